//! A `read_committed` consumer's end of the log is the last stable offset. This sink reads its
//! progress up to there, and misses all that it committed since someone else opened a transaction.

use std::ops::Range;
use std::sync::Arc;

use rdkafka::consumer::{BaseConsumer, Consumer};

use super::Flaw;
use crate::kafka::properties;
use crate::parts::{Context, Parts};
use crate::progress::PARTITION;
use crate::recovery::Failure;
use crate::seam::{Entry, ProgressLog};

pub(super) static FLAW: Flaw = Flaw {
    name: "reads-to-stable-offset",
    summary: "Reads its progress only up to the last stable offset",
    violations: &["duplicate"],
    install,
};

fn install(parts: Parts) -> Parts {
    let make = parts.progress.clone();
    let progress = Arc::new(move |context: &Context| {
        Ok(Box::new(Shortsighted { real: make(context)?, context: context.clone() }) as _)
    });
    Parts { progress, ..parts }
}

struct Shortsighted {
    real: Box<dyn ProgressLog>,
    context: Context,
}

impl ProgressLog for Shortsighted {
    fn offsets(&mut self) -> Result<Range<i64>, Failure> {
        let config = &self.context.config;
        let consumer = properties::consumer(config, "read_committed").create::<BaseConsumer>();
        let consumer = consumer.map_err(|error| Failure::fatal(&error))?;
        let timeout = config.timeouts.request;
        let stable = consumer.fetch_watermarks(&config.progress_topic, PARTITION, timeout);
        stable.map(|(low, high)| low..high).map_err(|_| Failure::timed_out())
    }

    fn read(&mut self, offsets: Range<i64>) -> Result<Vec<Entry>, Failure> {
        self.real.read(offsets)
    }
}
