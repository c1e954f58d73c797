//! The seams that reach Kafka, on librdkafka.

mod call;
mod deliveries;
mod native;
mod offsets;
mod producer;
mod progress_log;
pub(crate) mod properties;
mod standstill;

pub(crate) use offsets::offsets;
pub(crate) use producer::KafkaProducer;
pub(crate) use progress_log::KafkaProgressLog;

#[cfg(test)]
mod tests;
