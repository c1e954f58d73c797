//! A timer closes a bundle while the input is idle. This sink's timer never clears the bundle that
//! it finds, so it commits the last one again at every tick.

use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use super::Flaw;
use super::support::{OwnedRecord, lock, persist};
use super::wrapper::RealProducer;
use crate::Record;
use crate::parts::{Context, Parts};
use crate::recovery::Failure;
use crate::seam::{Producer, Topic};

pub(super) static FLAW: Flaw = Flaw {
    name: "timer-repeats-bundle",
    summary: "Commits its last bundle again and again after the input has stopped",
    violations: &["runaway", "duplicate"],
    scenario: "sink/bundles-by-age",
    install,
};

const TICK: Duration = Duration::from_millis(40);

fn install(parts: Parts) -> Parts {
    let make = parts.producer.clone();
    let producer = Arc::new(move |context: &Context| {
        let shared =
            Arc::new(Mutex::new(Shared { real: make(context)?, bundle: vec![], idle: None }));
        let (timed, context) = (Arc::downgrade(&shared), context.clone());
        thread::spawn(move || tick(&timed, &context));
        Ok(Box::new(Timed(shared)) as _)
    });
    Parts { producer, ..parts }
}

fn tick(shared: &Weak<Mutex<Shared>>, context: &Context) {
    while let (Ok(()), Some(shared)) = (context.shutdown.sleep(TICK), shared.upgrade()) {
        let mut shared = lock(&shared);
        let due = shared.idle.is_some_and(|since| since.elapsed() >= TICK);
        if due && shared.emit(context).is_err() {
            let _ = persist(context, || shared.real.abort());
        }
    }
}

struct Shared {
    real: RealProducer,
    bundle: Vec<OwnedRecord>,
    /// Since when no transaction has been open.
    idle: Option<Instant>,
}

impl Shared {
    fn emit(&mut self, context: &Context) -> Result<(), Failure> {
        self.real.begin()?;
        for record in &self.bundle {
            record.lend(|record| self.real.send(Topic::Output, record))?;
        }
        persist(context, || self.real.flush())?;
        persist(context, || self.real.commit())
    }
}

struct Timed(Arc<Mutex<Shared>>);

impl Producer for Timed {
    fn fence(&mut self) -> Result<(), Failure> {
        lock(&self.0).real.fence()
    }

    fn progress_offsets(&mut self) -> Result<Range<i64>, Failure> {
        lock(&self.0).real.progress_offsets()
    }

    fn begin(&mut self) -> Result<(), Failure> {
        let mut shared = lock(&self.0);
        shared.idle = None;
        shared.bundle.clear();
        shared.real.begin()
    }

    fn send(&mut self, topic: Topic, record: &Record<'_>) -> Result<(), Failure> {
        let mut shared = lock(&self.0);
        shared.real.send(topic, record)?;
        shared.bundle.extend((topic == Topic::Output).then(|| OwnedRecord::of(record)));
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Failure> {
        lock(&self.0).real.flush()
    }

    fn commit(&mut self) -> Result<(), Failure> {
        let mut shared = lock(&self.0);
        shared.real.commit().inspect(|()| shared.idle = Some(Instant::now()))
    }

    fn abort(&mut self) -> Result<(), Failure> {
        lock(&self.0).real.abort()
    }
}
