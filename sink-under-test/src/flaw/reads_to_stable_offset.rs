//! A `read_committed` consumer's end of the log is the last stable offset. This sink reads its
//! progress up to there, and misses all that it committed since someone else opened a transaction.

use std::ops::Range;

use rdkafka::consumer::Consumer;

use super::Flaw;
use super::wrapper::{ProducerFlaw, RealProducer};
use crate::Config;
use crate::kafka::{offsets, properties};
use crate::progress::PARTITION;
use crate::recovery::Failure;

pub(super) static FLAW: Flaw = Flaw {
    name: "reads-to-stable-offset",
    summary: "Reads its progress only up to the last stable offset",
    violations: &["duplicate"],
    scenario: "sink/open-progress-transaction",
    install: |parts| parts.wrap_producer(|_, context| Shortsighted(context.config.clone())),
};

struct Shortsighted(Config);

impl ProducerFlaw for Shortsighted {
    fn progress_offsets(&mut self, _: &mut RealProducer) -> Result<Range<i64>, Failure> {
        let Self(config) = self;
        let consumer = properties::consumer(config).map_err(|error| Failure::fatal(&error))?;
        offsets(consumer.client(), &config.progress_topic, PARTITION, config.timeouts.request)
    }
}
