//! Writes numbered batches to Kafka exactly once. This is the code under test, and knows nothing of
//! onecopy.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerGroupMetadata};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

const RETRIES: u32 = 2;

/// After any error, drop it and open a new one: that settles what the last transaction did.
pub struct Writer {
    producer: ThreadedProducer<DefaultProducerContext>,
    group: ConsumerGroupMetadata,
    topic: String,
    timeout: Duration,
    /// The last batch that is committed. It is stored as a group offset, in that batch's transaction.
    committed: i64,
    /// The open batch, unless it is a committed one that has come again.
    open: Option<i64>,
}

impl Writer {
    /// `config` names the brokers. `timeout` is for each call to them.
    pub fn open(
        config: &ClientConfig,
        id: &str,
        topic: &str,
        timeout: Duration,
    ) -> KafkaResult<Self> {
        // Fence first. Until then an earlier writer could still move the position.
        let producer: ThreadedProducer<_> = config.clone().set("transactional.id", id).create()?;
        retry(|| producer.init_transactions(timeout))?;

        let consumer: BaseConsumer = config.clone().set("group.id", id).create()?;
        let stored = consumer.committed_offsets(position(topic, Offset::Invalid)?, timeout)?;
        let stored = &stored.elements()[0];
        stored.error()?;
        let committed = if let Offset::Offset(batch) = stored.offset() { batch } else { 0 };
        let group = consumer.group_metadata().expect("the consumer has a group");
        Ok(Self { producer, group, topic: topic.to_owned(), timeout, committed, open: None })
    }

    /// Batches are numbered from 1.
    pub fn begin(&mut self, batch: i64) -> KafkaResult<()> {
        self.open = (batch > self.committed).then_some(batch);
        self.open.map_or(Ok(()), |_| self.producer.begin_transaction())
    }

    pub fn send(&self, record: BaseRecord<'_, [u8], [u8]>) -> KafkaResult<()> {
        self.open.map_or(Ok(()), |_| self.producer.send(record).map_err(|(error, _)| error))
    }

    pub fn commit(&mut self) -> KafkaResult<()> {
        let Some(batch) = self.open.take() else { return Ok(()) };
        let position = position(&self.topic, Offset::Offset(batch))?;
        retry(|| self.producer.send_offsets_to_transaction(&position, &self.group, self.timeout))?;
        retry(|| self.producer.commit_transaction(self.timeout))?;
        self.committed = batch;
        Ok(())
    }

    pub fn abort(&mut self) -> KafkaResult<()> {
        self.open.take().map_or(Ok(()), |_| retry(|| self.producer.abort_transaction(self.timeout)))
    }
}

fn position(topic: &str, offset: Offset) -> KafkaResult<TopicPartitionList> {
    let mut position = TopicPartitionList::new();
    position.add_partition_offset(topic, 0, offset)?;
    Ok(position)
}

/// A call that timed out may yet succeed, so it is made again. If it never does, only the next
/// writer can tell what became of it.
fn retry(call: impl Fn() -> KafkaResult<()>) -> KafkaResult<()> {
    for _ in 0..RETRIES {
        match call() {
            Err(KafkaError::Transaction(error)) if error.is_retriable() => {}
            outcome => return outcome,
        }
    }
    call()
}
