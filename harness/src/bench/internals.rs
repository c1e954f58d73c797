//! The proxy and the reader on their own, for `benches/speed`. None of this is stable.

use std::any::Any;
use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use kafka_protocol::messages::ProduceRequest;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::protocol::StrBytes;
use tokio_util::task::AbortOnDropHandle;

use crate::broker::Shape;
use crate::client::{Client, Endpoint, NewTopic};
use crate::fault::{Labeller, Triggers};
use crate::history::{InstanceId, Log, RecordId, Topics};
use crate::journal::Journal;
use crate::log::Reader;
use crate::oracle::IdOracle;
use crate::proxy::{ClientSecurity, Proxy, Route, Settings};
use crate::run::{Runner, prepare};
use crate::scenario::Scenario;
use crate::wire::{Record, encode, frame};
use crate::workload::Records;

pub type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// Something that serves at an address until it is dropped.
pub struct Server {
    pub address: String,
    _parts: Box<dyn Any>,
}

impl Server {
    fn new(address: impl ToString, parts: impl Any) -> Self {
        Self { address: address.to_string(), _parts: Box::new(parts) }
    }

    /// The runner's single broker.
    pub async fn broker(runner: &Runner) -> Result<Self> {
        let lease = runner.pool.lease(&Shape::SINGLE, false).await?;
        Ok(Self::new(lease.broker().client().endpoint().bootstrap.join(","), lease))
    }

    /// Toxiproxy, with no toxic.
    pub async fn toxiproxy(runner: &Runner, upstream: &str) -> Result<Self> {
        let chain = runner.toxiproxy.chain(&prepare::new_prefix()).await?;
        Ok(Self::new(chain.to(upstream).await?, chain))
    }
}

/// An output topic for a scenario's workload.
pub struct Output {
    pub topic: String,
    records: Arc<Records>,
}

impl Output {
    pub fn new(scenario: &Scenario) -> Self {
        let records = Arc::new(Records::new(scenario.file.workload.clone(), 0));
        Self { topic: format!("{}-output", prepare::new_prefix()), records }
    }

    fn identify(&self) -> Arc<IdOracle> {
        Arc::new(IdOracle::exact(self.records.clone(), &self.topic))
    }

    /// The key and value of each record of the first batch.
    pub fn first_batch(&self) -> Vec<(Bytes, Bytes)> {
        let records = self.first_records().into_iter();
        records.map(|it| (it.key.unwrap_or_default(), it.value.unwrap_or_default())).collect()
    }

    fn first_records(&self) -> Vec<Record> {
        (0..self.records.workload.records).map(|id| self.records.record(RecordId(id))).collect()
    }

    /// The first batch as one Produce request of version 7, with correlation id 0.
    pub fn produce_frame(&self) -> Result<Bytes> {
        let batch = encode::batch(encode::Header::default(), &self.first_records());
        let topic = TopicProduceData::default()
            .with_name(StrBytes::from_string(self.topic.clone()).into())
            .with_partition_data(vec![PartitionProduceData::default().with_records(Some(batch))]);
        let request = ProduceRequest::default().with_acks(-1).with_topic_data(vec![topic]);
        Ok(frame::request(&request, 7, 0)?)
    }

    /// The proxy as a run has it: it finds each record's id, asks the faults about each frame,
    /// and records a history that another task follows.
    pub async fn proxy(&self, upstream: &str) -> Result<Server> {
        let topics = Topics { output: self.topic.clone(), ..Topics::default() };
        let journal = Journal::new();
        let mut events = journal.all();
        let tailer = tokio::spawn(async move { events.until(|_| false).await });
        let proxy = Proxy::new(Settings {
            upstream: endpoint(upstream),
            journal,
            hook: Arc::new(Triggers::new(
                Labeller::new(topics, self.records.workload.clone()),
                None,
            )),
            identify: self.identify(),
            security: ClientSecurity::default(),
            listen: Default::default(),
        })?;
        let address: SocketAddr = proxy.address(InstanceId(1)).await?;
        Ok(Server::new(address, (proxy, AbortOnDropHandle::new(tailer))))
    }

    pub async fn create(&self, broker: &str) -> Result<()> {
        let (name, partitions) = (self.topic.clone(), self.records.workload.partitions);
        let topic = NewTopic { name, partitions, settings: Vec::new() };
        Ok(Client::new(endpoint(broker)).create_topics(&[topic]).await?)
    }

    pub async fn delete(&self, broker: &str) -> Result<()> {
        Ok(Client::new(endpoint(broker)).delete_prefixed(&self.topic).await?)
    }

    /// Commits each batch of the workload, as a correct sink would.
    pub async fn fill(&self, broker: &str) -> Result<()> {
        let mut writer = Client::new(endpoint(broker)).writer(Some(&self.topic)).await?;
        let (records, workload) = (&self.records, &self.records.workload);
        for batch in workload.expected().batches {
            for partition in 0..workload.partitions.cast_signed() {
                let ids = batch.ids.iter().filter(|id| records.partition(*id) == partition);
                let share: Vec<_> = ids.map(|id| records.record(id)).collect();
                writer.write(&self.topic, partition, &share).await?;
            }
            writer.end(true).await?;
        }
        Ok(())
    }

    /// Reads the raw log, and compares each record with the one fed.
    pub async fn read(&self, broker: &str) -> Result<Log> {
        let topics = [(self.topic.clone(), self.records.workload.partitions)];
        let mut reader = Reader::new(Client::new(endpoint(broker)), &topics, self.identify());
        reader.catch_up().await?;
        Ok(reader.into_log())
    }
}

fn endpoint(address: &str) -> Endpoint {
    Endpoint { bootstrap: vec![address.to_owned()], security: Default::default() }
}
