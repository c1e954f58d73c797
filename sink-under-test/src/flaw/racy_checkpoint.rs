//! A true race. Once a second a timer asks for a checkpoint, and takes the request back when the
//! sink seems idle. The sink looks for requests after each write, where it should look between
//! batches. So a batch that is being written in those few milliseconds is committed in two parts.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use super::Flaw;
use super::wrapper::{RealWriter, WriterFlaw};
use crate::{Error, Record, Shutdown};

pub(super) static FLAW: Flaw = Flaw {
    name: "racy-checkpoint",
    summary: "Commits for a timer, which now and then falls inside a batch",
    violations: &["torn"],
    scenario: "core/no-fault",
    install: |parts| parts.wrap_writer(|_, context| Timed::start(context.shutdown.clone())),
};

/// With the four batches of a usual run, the odds are about one in fifty.
const SEEMS_IDLE_AFTER: Duration = Duration::from_millis(4);

struct Timed {
    requested: Arc<AtomicBool>,
}

impl Timed {
    fn start(shutdown: Shutdown) -> Self {
        let requested = Arc::default();
        let timed = Arc::downgrade(&requested);
        thread::spawn(move || tick(&timed, &shutdown));
        Self { requested }
    }
}

fn tick(requested: &Weak<AtomicBool>, shutdown: &Shutdown) {
    while let (Ok(()), Some(requested)) = (shutdown.sleep(until_next_second()), requested.upgrade())
    {
        requested.store(true, Ordering::Relaxed);
        thread::sleep(SEEMS_IDLE_AFTER);
        requested.store(false, Ordering::Relaxed);
    }
}

/// Ticks follow the wall clock, as a scheduler's do, and so bear no relation to the sink's start.
fn until_next_second() -> Duration {
    let past = UNIX_EPOCH.elapsed().unwrap_or_default().subsec_nanos();
    Duration::from_secs(1) - Duration::from_nanos(past.into())
}

impl WriterFlaw for Timed {
    fn write(&mut self, real: &mut RealWriter, record: &Record<'_>) -> Result<(), Error> {
        real.write(record)?;
        if self.requested.swap(false, Ordering::Relaxed) { real.commit() } else { Ok(()) }
    }
}
