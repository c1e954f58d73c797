//! The lines that the sink sends.

use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;

use crate::{Event, Metrics, Monitor};

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Said<'a> {
    Hello { version: u32, capabilities: &'a [&'a str] },
    Ready,
    Committed { batch: u64 },
    Aborted { batch: u64 },
    Rewind { batch: u64 },
    Bundled { first: u64, last: u64 },
    Skipped { last: u64 },
    Refused { id: u64, reason: &'a str },
    Health { healthy: bool },
    Metrics { values: Metrics },
    Error { message: &'a str, fatal: bool },
}

impl Said<'_> {
    pub const HELLO: Self = Self::Hello {
        version: 1,
        capabilities: &["health", "metrics", "refusals", "rewind", "bundles", "settings"],
    };
}

/// Writes whole lines, from any thread.
#[derive(Clone)]
pub(super) struct Output(Arc<Mutex<dyn Write + Send>>);

impl Output {
    pub fn new(to: impl Write + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(to)))
    }

    pub fn say(&self, said: &Said<'_>) {
        write_line(&mut *self.lock(), said);
    }

    /// Reads the values under the lock, so that older ones never follow newer ones.
    pub fn metrics(&self, monitor: &Monitor) -> Metrics {
        let mut to = self.lock();
        let values = monitor.metrics();
        write_line(&mut *to, &Said::Metrics { values });
        values
    }

    pub fn error(&self, message: &str, fatal: bool) {
        self.say(&Said::Error { message, fatal });
        eprintln!("{}: {message}", if fatal { "fatal" } else { "error" });
    }

    pub fn event(&self, event: Event) {
        match event {
            Event::Health(healthy) => self.say(&Said::Health { healthy }),
            Event::Refused { position, reason } => {
                self.say(&Said::Refused { id: position, reason: &reason });
            }
            Event::Struggling { message } => self.error(&message, false),
        }
    }

    fn lock(&self) -> MutexGuard<'_, dyn Write + Send + 'static> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A source that has stopped listening also ends the input, so a failed write needs no handling.
fn write_line(to: &mut dyn Write, said: &Said<'_>) {
    let mut line = serde_json::to_vec(said).expect("every line can be written as JSON");
    line.push(b'\n');
    let _ = to.write_all(&line).and_then(|()| to.flush());
}
