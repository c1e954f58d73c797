//! A true race. This sink commits from a timer, and locks each call where it should lock the whole
//! batch. Most ticks find nothing to commit, or a commit under way. One that falls between two
//! writes commits half a batch.

use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use super::Flaw;
use super::support::lock;
use super::wrapper::RealWriter;
use crate::parts::{Context, Parts};
use crate::seam::Writer;
use crate::{Error, Record, Shutdown};

pub(super) static FLAW: Flaw = Flaw {
    name: "racy-checkpoint",
    summary: "Commits from a timer, which now and then falls inside a batch",
    violations: &["torn"],
    scenario: "core/no-fault",
    install,
};

const PERIOD: Duration = Duration::from_millis(250);

/// The writer, or the error that ended it in the timer's thread.
type Shared = Mutex<Result<RealWriter, Error>>;

fn install(parts: Parts) -> Parts {
    let make = parts.writer.clone();
    let writer = Arc::new(move |parts: &Parts, context: &Context| {
        let shared = Arc::new(Mutex::new(Ok(make(parts, context)?)));
        let (timed, shutdown) = (Arc::downgrade(&shared), context.shutdown.clone());
        thread::spawn(move || tick(&timed, &shutdown));
        Ok(Box::new(Racy(shared)) as _)
    });
    Parts { writer, ..parts }
}

fn tick(shared: &Weak<Shared>, shutdown: &Shutdown) {
    while let (Ok(()), Some(shared)) = (shutdown.sleep(until_next_tick()), shared.upgrade()) {
        let mut shared = lock(&shared);
        if let Ok(Err(error)) = shared.as_mut().map(|real| real.commit()) {
            *shared = Err(error);
        }
    }
}

/// Ticks follow the wall clock, as a scheduler's do, and so bear no relation to the sink's start.
fn until_next_tick() -> Duration {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default();
    PERIOD - Duration::from_nanos_u128(now.as_nanos() % PERIOD.as_nanos())
}

struct Racy(Arc<Shared>);

impl Racy {
    fn with<T>(&self, call: impl FnOnce(&mut RealWriter) -> Result<T, Error>) -> Result<T, Error> {
        lock(&self.0).as_mut().map_err(|error| error.clone()).and_then(call)
    }
}

impl Writer for Racy {
    fn position(&self) -> Option<u64> {
        self.with(|real| Ok(real.position())).unwrap_or_default()
    }

    fn write(&mut self, record: &Record<'_>) -> Result<(), Error> {
        self.with(|real| real.write(record))
    }

    fn commit(&mut self) -> Result<(), Error> {
        self.with(|real| real.commit())
    }

    fn abort(&mut self) -> Result<(), Error> {
        self.with(|real| real.abort())
    }
}
