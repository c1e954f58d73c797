//! Asking a sink to stop, from any thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::Error;

/// Makes a sink's calls return [`Error::Shutdown`]. Clones share one request.
#[derive(Debug, Clone, Default)]
pub struct Shutdown(Arc<Request>);

#[derive(Debug, Default)]
struct Request {
    made: AtomicBool,
    sleepers: Mutex<()>,
    wake: Condvar,
}

impl Shutdown {
    /// Asks the sink to stop. It cannot be taken back.
    pub fn request(&self) {
        let _sleepers = self.0.sleepers.lock();
        self.0.made.store(true, Ordering::Release);
        self.0.wake.notify_all();
    }

    /// Whether [`request`](Self::request) was called.
    pub fn is_requested(&self) -> bool {
        self.0.made.load(Ordering::Acquire)
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.is_requested() { Err(Error::Shutdown) } else { Ok(()) }
    }

    /// Sleeps for `time`, or until the request.
    pub(crate) fn sleep(&self, time: Duration) -> Result<(), Error> {
        let sleepers = self.0.sleepers.lock().unwrap_or_else(PoisonError::into_inner);
        drop(self.0.wake.wait_timeout_while(sleepers, time, |()| !self.is_requested()));
        self.check()
    }
}
