//! The threads on which labs live, so that a test may block, or bring any runtime of its own.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_multi_thread().thread_name("onecopy").enable_all().build();
    runtime.expect("the system should have threads to give")
});

/// Starts `work` on the labs' threads. What it returns can be awaited anywhere.
pub(super) fn spawn<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> impl Future<Output = T> + Send {
    let task = RUNTIME.spawn(work);
    async { task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())) }
}

/// Does `work` on the labs' threads, and blocks this one meanwhile.
pub(super) fn block<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    // Not an executor's `block_on`, which refuses to run inside another.
    let (done, outcome) = std::sync::mpsc::channel();
    RUNTIME.spawn(async move { done.send(tokio::spawn(work).await).ok() });
    let outcome = outcome.recv().expect("the runtime is never shut down");
    outcome.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
