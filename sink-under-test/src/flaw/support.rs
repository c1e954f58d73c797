//! What several flaws need.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::wrapper::RealProducer;
use crate::Record;
use crate::parts::{Context, Make, Parts};
use crate::recovery::{Class, Failure};
use crate::seam::{Producer, Topic};

/// A record that owns its bytes.
pub(super) struct OwnedRecord {
    position: u64,
    partition: Option<i32>,
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    headers: Vec<(String, Option<Vec<u8>>)>,
}

impl OwnedRecord {
    pub fn of(record: &Record<'_>) -> Self {
        let own = |bytes: Option<&[u8]>| bytes.map(<[u8]>::to_vec);
        Self {
            position: record.position,
            partition: record.partition,
            key: own(record.key),
            value: own(record.value),
            headers: record.headers.iter().map(|&(key, value)| (key.into(), own(value))).collect(),
        }
    }

    pub fn lend<T>(&self, to: impl FnOnce(&Record<'_>) -> T) -> T {
        let headers: Vec<_> =
            self.headers.iter().map(|(k, v)| (k.as_str(), v.as_deref())).collect();
        to(&Record {
            position: self.position,
            partition: self.partition,
            key: self.key.as_deref(),
            value: self.value.as_deref(),
            headers: &headers,
        })
    }
}

/// Remembers what the open transaction was sent, to send it again with a new producer.
pub(super) struct StartOver {
    make: Make<dyn Producer>,
    context: Context,
    sent: Vec<(Topic, OwnedRecord)>,
}

impl StartOver {
    pub fn new(sound: &Parts, context: &Context) -> Self {
        Self { make: sound.producer.clone(), context: context.clone(), sent: Vec::new() }
    }

    pub fn forget(&mut self) {
        self.sent.clear();
    }

    pub fn remember(&mut self, topic: Topic, record: &Record<'_>) {
        self.sent.push((topic, OwnedRecord::of(record)));
    }

    /// Replaces `real` with a producer that has delivered the same records in a new transaction.
    pub fn replace(&self, real: &mut RealProducer) -> Result<(), Failure> {
        *real = (self.make)(&self.context).map_err(|error| Failure::fatal(&error))?;
        persist(&self.context, || real.fence())?;
        real.begin()?;
        for (topic, record) in &self.sent {
            persist(&self.context, || record.lend(|record| real.send(*topic, record)))?;
        }
        persist(&self.context, || real.flush())
    }
}

/// Repeats a call for as long as that may help.
pub(super) fn persist<T>(
    context: &Context,
    mut call: impl FnMut() -> Result<T, Failure>,
) -> Result<T, Failure> {
    loop {
        match call() {
            Err(Failure { class: Class::Retriable | Class::QueueFull, .. })
                if context.shutdown.sleep(crate::recovery::backoff(0)).is_ok() => {}
            answer => return answer,
        }
    }
}

pub(super) fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
