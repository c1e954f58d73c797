//! Watching a sink, also while one of its calls is busy recovering.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::metrics::{Counters, Metrics};

/// Something that the sink's owner should know, and that does not end a call.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The sink became healthy, or unhealthy.
    Health(bool),
    /// The client will never take this record, so it is dropped and its batch goes on.
    #[non_exhaustive]
    Refused {
        /// The record's position.
        position: u64,
        /// The client's words.
        reason: String,
    },
    /// Three transactions in a row were aborted, or three attempts in a row to fence or to read
    /// the progress failed. The sink keeps trying.
    #[non_exhaustive]
    Struggling {
        /// A sentence that names the causes.
        message: String,
    },
}

/// A sink's health, metrics and events. Clones share them, and work from any thread.
#[derive(Clone)]
pub struct Monitor(Arc<Watch>);

struct Watch {
    counters: Counters,
    healthy: AtomicBool,
    /// Keeps health events in the order of the changes.
    changing: Mutex<()>,
    listener: Box<dyn Fn(Event) + Send + Sync>,
}

impl Monitor {
    /// A monitor that passes each event to `listener`, on the thread where it arose.
    pub fn new(listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self(Arc::new(Watch {
            counters: Counters::default(),
            healthy: AtomicBool::new(true),
            changing: Mutex::new(()),
            listener: Box::new(listener),
        }))
    }

    /// False from the first failure to the next commit.
    pub fn is_healthy(&self) -> bool {
        self.0.healthy.load(Ordering::Relaxed)
    }

    /// The current values.
    pub fn metrics(&self) -> Metrics {
        self.0.counters.read()
    }

    pub(crate) fn counters(&self) -> &Counters {
        &self.0.counters
    }

    pub(crate) fn report(&self, event: Event) {
        (self.0.listener)(event);
    }

    pub(crate) fn set_healthy(&self, healthy: bool) {
        let _changing = self.0.changing.lock();
        if self.0.healthy.swap(healthy, Ordering::Relaxed) != healthy {
            self.report(Event::Health(healthy));
        }
    }
}

/// Keeps health and metrics, and ignores events.
impl Default for Monitor {
    fn default() -> Self {
        Self::new(drop)
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor")
            .field("healthy", &self.is_healthy())
            .field("metrics", &self.metrics())
            .finish()
    }
}
