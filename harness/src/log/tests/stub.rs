//! A one-node server that behaves as Redpanda's source says it does: old request versions, offsets
//! that hold no record, empty fetches below the high watermark and an unsorted aborted list.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::describe_configs_response::{
    DescribeConfigsResourceResult, DescribeConfigsResult,
};
use kafka_protocol::messages::fetch_response::{
    AbortedTransaction, FetchableTopicResponse, PartitionData,
};
use kafka_protocol::messages::list_offsets_response::{
    ListOffsetsPartitionResponse, ListOffsetsTopicResponse,
};
use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::{
    ApiKey, ApiVersionsResponse, DescribeConfigsResponse, FetchRequest, FetchResponse,
    FindCoordinatorResponse, ListOffsetsRequest, ListOffsetsResponse, MetadataResponse, TopicName,
};
use kafka_protocol::protocol::{Decodable, decode_request_header_from_buffer};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::by_key;
use crate::client::{Client, Endpoint, Security};
use crate::log::Reader;
use crate::wire::{batch, frame};

pub(super) const TOPIC: &str = "t";

const HIGHEST_VERSIONS: [(ApiKey, i16); 7] = [
    (ApiKey::Produce, 7),
    (ApiKey::Fetch, 11),
    (ApiKey::ListOffsets, 4),
    (ApiKey::Metadata, 8),
    (ApiKey::FindCoordinator, 3),
    (ApiKey::ApiVersions, 3),
    (ApiKey::DescribeConfigs, 4),
];

#[derive(Default)]
pub(super) struct Partition {
    pub batches: Vec<Bytes>,
    pub start: i64,
    pub high_watermark: i64,
    /// Each producer id with its transaction's first offset.
    pub aborted: Vec<(i64, i64)>,
}

#[derive(Default)]
pub(super) struct State {
    pub partitions: Vec<Partition>,
    pub compacted: bool,
    /// Only a fetch's first partition gets records, as when the broker is short of memory.
    pub serves_first_only: bool,
    /// So many more fetches get no records.
    pub empty_fetches: usize,
    /// What the next ListOffsets requests get in place of the truth, last first.
    pub wrong_ends: Vec<Result<i64, ResponseError>>,
    /// So many more fetches are answered by hanging up.
    pub hang_ups: usize,
}

pub(super) struct Stub {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
    _server: AbortOnDropHandle<()>,
}

impl Stub {
    pub async fn start(state: State) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, state) = (listener.local_addr().unwrap(), Arc::new(Mutex::new(state)));
        let shared = state.clone();
        let server = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                connections.spawn(serve(socket, shared.clone()));
            }
        });
        Self { address, state, _server: AbortOnDropHandle::new(server) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn reader(&self) -> Reader {
        let bootstrap = vec![self.address.to_string()];
        let client = Client::new(Endpoint { bootstrap, security: Security::default() });
        Reader::new(client, &[(TOPIC.into(), self.state().partitions.len() as u32)], by_key())
    }
}

async fn serve(mut socket: TcpStream, state: Arc<Mutex<State>>) -> Option<()> {
    let port = socket.local_addr().unwrap().port().into();
    socket.set_nodelay(true).unwrap();
    loop {
        let request = frame::read(&mut socket).await.ok()??;
        let reply = state.lock().unwrap().answer(request, port)?;
        socket.write_all(&reply).await.ok()?;
    }
}

impl State {
    fn answer(&mut self, mut request: Bytes, port: i32) -> Option<Bytes> {
        let header = decode_request_header_from_buffer(&mut request).unwrap();
        let key = ApiKey::try_from(header.request_api_key).unwrap();
        let (version, id) = (header.request_api_version, header.correlation_id);
        let offered = HIGHEST_VERSIONS.iter().any(|offer| offer.0 == key && version <= offer.1);
        assert!(offered, "{key:?} version {version} was not offered");
        let reply = match key {
            ApiKey::ApiVersions => frame::reply(&versions(), version, id),
            ApiKey::Metadata => frame::reply(&self.metadata(port), version, id),
            ApiKey::DescribeConfigs => frame::reply(&self.settings(), version, id),
            ApiKey::FindCoordinator => {
                let reply = FindCoordinatorResponse::default().with_host("127.0.0.1".into());
                frame::reply(&reply.with_port(port), version, id)
            }
            ApiKey::ListOffsets => {
                let request = ListOffsetsRequest::decode(&mut request, version).unwrap();
                frame::reply(&self.ends(&request), version, id)
            }
            _ if self.hang_ups > 0 => {
                self.hang_ups -= 1;
                return None;
            }
            _ => {
                let request = FetchRequest::decode(&mut request, version).unwrap();
                frame::reply(&self.fetch(&request), version, id)
            }
        };
        Some(reply.unwrap())
    }

    fn metadata(&self, port: i32) -> MetadataResponse {
        let partitions = (0..self.partitions.len() as i32).map(|index| {
            MetadataResponsePartition::default().with_partition_index(index).with_leader_epoch(1)
        });
        let topic = MetadataResponseTopic::default()
            .with_name(Some(TopicName(TOPIC.into())))
            .with_partitions(partitions.collect());
        let node = MetadataResponseBroker::default().with_host("127.0.0.1".into()).with_port(port);
        MetadataResponse::default().with_brokers(vec![node]).with_topics(vec![topic])
    }

    fn settings(&self) -> DescribeConfigsResponse {
        let policy = DescribeConfigsResourceResult::default()
            .with_name("cleanup.policy".into())
            .with_value(Some(if self.compacted { "compact,delete" } else { "delete" }.into()));
        let result = DescribeConfigsResult::default().with_configs(vec![policy]);
        DescribeConfigsResponse::default().with_results(vec![result])
    }

    fn ends(&mut self, request: &ListOffsetsRequest) -> ListOffsetsResponse {
        let wrong = self.wrong_ends.pop();
        let partitions = request.topics[0].partitions.iter().map(|asked| {
            let index = asked.partition_index;
            let reply = ListOffsetsPartitionResponse::default().with_partition_index(index);
            match wrong.unwrap_or(Ok(self.partitions[index as usize].high_watermark)) {
                Ok(end) => reply.with_offset(end),
                Err(error) => reply.with_error_code(error.code()),
            }
        });
        let topic = ListOffsetsTopicResponse::default().with_name(TopicName(TOPIC.into()));
        ListOffsetsResponse::default()
            .with_topics(vec![topic.with_partitions(partitions.collect())])
    }

    /// One batch of each partition at most, and never a wait.
    fn fetch(&mut self, request: &FetchRequest) -> FetchResponse {
        let is_empty = self.empty_fetches > 0;
        self.empty_fetches = self.empty_fetches.saturating_sub(1);
        let partitions =
            request.topics[0].partitions.iter().enumerate().map(|(position, asked)| {
                let partition = &self.partitions[asked.partition as usize];
                let reply = PartitionData::default().with_partition_index(asked.partition);
                if asked.fetch_offset < partition.start {
                    return reply.with_error_code(ResponseError::OffsetOutOfRange.code());
                }
                let next = partition.batches.iter().find(|bytes| {
                    batch::split((*bytes).clone())
                        .flatten()
                        .any(|it| it.last_offset >= asked.fetch_offset)
                });
                let is_skipped = is_empty || (self.serves_first_only && position > 0);
                let aborted = partition.aborted.iter().map(|&(id, offset)| {
                    AbortedTransaction::default()
                        .with_producer_id(id.into())
                        .with_first_offset(offset)
                });
                reply
                    .with_high_watermark(partition.high_watermark)
                    .with_last_stable_offset(partition.high_watermark)
                    .with_log_start_offset(partition.start)
                    .with_aborted_transactions(Some(aborted.collect()))
                    .with_records(Some(next.filter(|_| !is_skipped).cloned().unwrap_or_default()))
            });
        let topic = FetchableTopicResponse::default().with_topic(TopicName(TOPIC.into()));
        FetchResponse::default().with_responses(vec![topic.with_partitions(partitions.collect())])
    }
}

fn versions() -> ApiVersionsResponse {
    let offers = HIGHEST_VERSIONS
        .map(|(key, max)| ApiVersion::default().with_api_key(key as i16).with_max_version(max));
    ApiVersionsResponse::default().with_api_keys(offers.into())
}
