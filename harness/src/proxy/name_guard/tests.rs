use std::slice;

use kafka_protocol::messages::*;
use kafka_protocol::protocol::{self, StrBytes};
use rstest::rstest;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use uuid::Uuid;

use super::*;
use crate::broker::testing;
use crate::client::{Client, Endpoint, NewTopic};
use crate::history::{EventKind, Scope};
use crate::proxy::message::finish_frame;
use crate::proxy::{NoFaults, Proxy, Settings};
use crate::wire::{Anonymous, Record, frame};

const PREFIX: &str = "onecopy-1";
const OWN: &str = "app-onecopy-1-x";
const FOREIGN: &str = "orders";

fn text<T: From<StrBytes>>(text: &str) -> T {
    StrBytes::from_string(text.to_owned()).into()
}

fn id_of(name: &str) -> Uuid {
    Uuid::from_u128(if name == OWN { 1 } else { 2 })
}

fn checked(frame: Bytes) -> Result<Bytes, String> {
    let name_of = |id| [OWN, FOREIGN].into_iter().find(|it| id_of(it) == id).map(str::to_owned);
    check(frame, PREFIX, &name_of)
}

fn encoded(request: &impl protocol::Request, version: i16) -> Bytes {
    frame::request(request, version, 1).unwrap()
}

/// The request is forwarded as it is with the run's name in it, and refused with another.
#[track_caller]
fn assert_guarded(make: impl Fn(&str) -> Bytes) {
    assert_eq!(checked(make(OWN)), Ok(make(OWN)));
    let refusal = checked(make(FOREIGN)).unwrap_err();
    assert!(refusal.contains("`orders`, which is not the run's"), "{refusal}");
}

#[track_caller]
fn assert_guarded_in_each_version<R: protocol::Request>(make: impl Fn(&str, i16) -> R) {
    for version in R::VERSIONS.min..=R::VERSIONS.max {
        assert_guarded(|name| encoded(&make(name, version), version));
    }
}

// In each of these, `name` comes after a whole entry of the run's own.

fn create_topics(name: &str) -> CreateTopicsRequest {
    use create_topics_request::*;
    let topic = |name| {
        let config = CreatableTopicConfig::default().with_name(text("retention.ms"));
        let replicas = CreatableReplicaAssignment::default().with_broker_ids(vec![0.into()]);
        CreatableTopic::default()
            .with_name(text(name))
            .with_num_partitions(-1)
            .with_replication_factor(-1)
            .with_assignments(vec![replicas])
            .with_configs(vec![config.with_value(Some(text("-1")))])
    };
    CreateTopicsRequest::default().with_topics([OWN, name].map(topic).into())
}

fn delete_topics(name: &str, version: i16) -> DeleteTopicsRequest {
    let state =
        |name| delete_topics_request::DeleteTopicState::default().with_name(Some(text(name)));
    match version {
        ..6 => DeleteTopicsRequest::default().with_topic_names([OWN, name].map(text).into()),
        _ => DeleteTopicsRequest::default().with_topics([OWN, name].map(state).into()),
    }
}

fn delete_records(name: &str) -> DeleteRecordsRequest {
    use delete_records_request::*;
    let all = vec![DeleteRecordsPartition::default().with_offset(-1)];
    let topic =
        |name| DeleteRecordsTopic::default().with_name(text(name)).with_partitions(all.clone());
    DeleteRecordsRequest::default().with_topics([OWN, name].map(topic).into())
}

fn create_partitions(name: &str) -> CreatePartitionsRequest {
    use create_partitions_request::*;
    let replicas = vec![CreatePartitionsAssignment::default().with_broker_ids(vec![0.into()])];
    let topic = CreatePartitionsTopic::default().with_count(2).with_assignments(Some(replicas));
    let topics = [OWN, name].map(|name| topic.clone().with_name(text(name)));
    CreatePartitionsRequest::default().with_topics(topics.into())
}

fn alter_configs(resource_type: i8, name: &str) -> IncrementalAlterConfigsRequest {
    use incremental_alter_configs_request::*;
    let config =
        AlterableConfig::default().with_name(text("retention.ms")).with_value(Some(text("1")));
    let resource = AlterConfigsResource::default()
        .with_resource_type(resource_type)
        .with_configs(vec![config]);
    let resources = [OWN, name].map(|name| resource.clone().with_resource_name(text(name)));
    IncrementalAlterConfigsRequest::default().with_resources(resources.into())
}

fn metadata(name: &str) -> MetadataRequest {
    let topic =
        |name| metadata_request::MetadataRequestTopic::default().with_name(Some(text(name)));
    MetadataRequest::default().with_topics(Some([OWN, name].map(topic).into()))
}

/// A member that joins with one subtopology. `kafka-protocol` cannot write this request.
fn streams_heartbeat(group: &str, changelog: &str, repartition: &str) -> Bytes {
    let string = |it: &str| [&[it.len() as u8 + 1], it.as_bytes()].concat();
    let topics = |name| [&[2][..], &string(name), b"\0\0\0\0\0\0\x01\0"].concat();
    let parts: [&[u8]; 13] = [
        b"\0\0\0\0\0\x58\0\0\0\0\0\x01\xff\xff\0",
        &string(group),
        b"\x07member\0\0\0\0\0\0\0\0\0\0\0\0\x75\x30",
        b"\x01\0\0\0\0\x02\x020",
        &[&[2][..], &string(OWN), &[1]].concat(),
        &topics(changelog),
        &[&[2][..], &string(repartition)].concat(),
        &topics(repartition),
        b"\x01\0\0",
        b"\x01\x01\x01",
        &string("8e0f6f2c-4f0b-4c5e-9d55-0d6a3a1d7b11"),
        b"\xff\x01\0\0",
        b"\0\0",
    ];
    finish_frame(BytesMut::from(&parts.concat()[..]))
}

#[test]
fn only_the_runs_topics_are_administered() {
    assert_guarded_in_each_version(|name, _| create_topics(name));
    assert_guarded_in_each_version(delete_topics);
    assert_guarded_in_each_version(|name, _| delete_records(name));
    assert_guarded_in_each_version(|name, _| create_partitions(name));
    assert_guarded_in_each_version(|name, _| alter_configs(2, name));
    assert_guarded_in_each_version(|name, _| {
        use alter_configs_request::*;
        let resource = AlterConfigsResource::default()
            .with_resource_type(2)
            .with_configs(vec![AlterableConfig::default().with_name(text("retention.ms"))]);
        let resources = [OWN, name].map(|name| resource.clone().with_resource_name(text(name)));
        AlterConfigsRequest::default().with_resources(resources.into())
    });
    assert_guarded(|name| {
        let topic = delete_topics_request::DeleteTopicState::default().with_topic_id(id_of(name));
        encoded(&DeleteTopicsRequest::default().with_topics(vec![topic.with_name(None)]), 6)
    });
}

#[test]
fn only_the_runs_topics_are_written_to() {
    assert_guarded_in_each_version(|name, version| {
        use produce_request::*;
        let partition = PartitionProduceData::default().with_records(Some("records".into()));
        let topic = TopicProduceData::default().with_partition_data(vec![partition]);
        let topics = [OWN, name].map(|name| match version {
            ..13 => topic.clone().with_name(text(name)),
            _ => topic.clone().with_topic_id(id_of(name)),
        });
        ProduceRequest::default().with_transactional_id(None).with_topic_data(topics.into())
    });
    for version in 0..=3 {
        assert_guarded(|name| {
            let topic = add_partitions_to_txn_request::AddPartitionsToTxnTopic::default();
            let topics =
                [OWN, name].map(|it| topic.clone().with_name(text(it)).with_partitions(vec![0]));
            let request =
                AddPartitionsToTxnRequest::default().with_v3_and_below_transactional_id(text(OWN));
            encoded(&request.with_v3_and_below_topics(topics.into()), version)
        });
    }
    for version in 4..=5 {
        assert_guarded(|name| {
            let topic = add_partitions_to_txn_request::AddPartitionsToTxnTopic::default();
            let topics =
                [OWN, name].map(|it| topic.clone().with_name(text(it)).with_partitions(vec![0]));
            let one = add_partitions_to_txn_request::AddPartitionsToTxnTransaction::default();
            let one = one.with_transactional_id(text(OWN)).with_topics(topics.into());
            encoded(&AddPartitionsToTxnRequest::default().with_transactions(vec![one]), version)
        });
    }
}

#[test]
fn only_the_runs_transactional_ids_are_used() {
    assert_guarded_in_each_version(|id, _| {
        ProduceRequest::default().with_transactional_id(Some(text(id)))
    });
    assert_guarded_in_each_version(|id, _| {
        InitProducerIdRequest::default().with_transactional_id(Some(text(id)))
    });
    assert_guarded_in_each_version(|id, _| {
        EndTxnRequest::default().with_transactional_id(text(id))
    });
    assert_guarded_in_each_version(|id, _| {
        AddOffsetsToTxnRequest::default().with_transactional_id(text(id)).with_group_id(text(OWN))
    });
    let idempotent = encoded(&InitProducerIdRequest::default().with_transactional_id(None), 4);
    assert_eq!(checked(idempotent.clone()), Ok(idempotent));
}

#[test]
fn only_the_runs_groups_are_changed() {
    macro_rules! begin_with_a_group {
        ($($request:ident),+) => {
            $(assert_guarded_in_each_version(|id, _| $request::default().with_group_id(text(id)));)+
        };
    }
    begin_with_a_group!(JoinGroupRequest, SyncGroupRequest, HeartbeatRequest, LeaveGroupRequest);
    begin_with_a_group!(ConsumerGroupHeartbeatRequest, OffsetCommitRequest, OffsetDeleteRequest);
    begin_with_a_group!(ShareGroupHeartbeatRequest);
    begin_with_a_group!(AlterShareGroupOffsetsRequest, DeleteShareGroupOffsetsRequest);
    assert_guarded_in_each_version(|id, _| {
        ShareFetchRequest::default().with_group_id(Some(text(id)))
    });
    assert_guarded_in_each_version(|id, _| {
        ShareAcknowledgeRequest::default().with_group_id(Some(text(id)))
    });
    assert_guarded_in_each_version(|id, _| {
        DeleteGroupsRequest::default().with_groups_names([OWN, id].map(text).into())
    });
    assert_guarded_in_each_version(|id, _| alter_configs(32, id));
    assert_guarded_in_each_version(|id, _| {
        AddOffsetsToTxnRequest::default().with_transactional_id(text(OWN)).with_group_id(text(id))
    });
    assert_guarded_in_each_version(|id, _| {
        TxnOffsetCommitRequest::default().with_transactional_id(text(OWN)).with_group_id(text(id))
    });
}

#[test]
fn a_streams_group_creates_only_the_runs_topics() {
    assert_guarded(|name| streams_heartbeat(name, OWN, OWN));
    assert_guarded(|name| streams_heartbeat(OWN, name, OWN));
    assert_guarded(|name| streams_heartbeat(OWN, OWN, name));
}

#[test]
fn a_metadata_request_creates_only_the_runs_topics() {
    for version in 0..=3 {
        assert_guarded(|name| encoded(&metadata(name), version));
    }
    for version in 4..=13 {
        let request = |name, creates| {
            encoded(&metadata(name).with_allow_auto_topic_creation(creates), version)
        };
        assert_eq!(checked(request(OWN, true)), Ok(request(OWN, true)));
        assert_eq!(checked(request(FOREIGN, true)), Ok(request(FOREIGN, false)));
    }
}

#[test]
fn any_topic_may_be_read() {
    let topic = fetch_request::FetchTopic::default().with_topic(text(FOREIGN));
    let fetch = encoded(&FetchRequest::default().with_topics(vec![topic]), 12);
    assert_eq!(checked(fetch.clone()), Ok(fetch));
}

fn relabelled(frame: Bytes, key: u8, version: u8) -> Bytes {
    [&frame[..4], &[0, key, 0, version], &frame[8..]].concat().into()
}

#[rstest]
#[case(encoded(&alter_configs(4, OWN), 1), "IncrementalAlterConfigs v1")]
#[case(encoded(&CreateAclsRequest::default(), 3), "CreateAcls v3")]
#[case(encoded(&WriteTxnMarkersRequest::default(), 1), "WriteTxnMarkers v1")]
#[case(encoded(&ElectLeadersRequest::default(), 2), "ElectLeaders v2")]
#[case(encoded(&DescribeDelegationTokenRequest::default(), 3), "DescribeDelegationToken v3")]
#[case::newer_version(relabelled(encoded(&delete_topics(OWN, 6), 6), 20, 7), "DeleteTopics v7")]
#[case::newer_key(relabelled(encoded(&delete_topics(OWN, 6), 6), 120, 0), "API key 120 v0")]
#[case::cut_off(encoded(&delete_topics(OWN, 6), 6).slice(..50), "DeleteTopics v6")]
fn a_request_that_is_not_shown_to_be_harmless_is_refused(#[case] frame: Bytes, #[case] name: &str) {
    let refusal = checked(frame).unwrap_err();
    assert!(refusal.starts_with(&format!("the sink's {name} request could change")), "{refusal}");
}

/// The reply, unless the connection ends first.
async fn send(proxy: &Proxy, request: Bytes) -> Option<Bytes> {
    let mut socket = TcpStream::connect(proxy.address(InstanceId(1)).await.unwrap()).await.unwrap();
    socket.write_all(&request).await.unwrap();
    frame::read(&mut socket).await.ok().flatten()
}

#[tokio::test]
async fn a_real_cluster_keeps_what_is_not_the_runs() {
    let broker = testing::with_settings(&[("auto.create.topics.enable", "true")]).await;
    let (direct, journal) = (broker.client(), Journal::new());
    let topic = |name: &str| NewTopic { name: name.into(), partitions: 1, settings: Vec::new() };
    direct.create_topics(&[topic(FOREIGN)]).await.unwrap();
    let mut writer = direct.writer(None).await.unwrap();
    writer.write(FOREIGN, 0, &[Record::default()]).await.unwrap();
    let guard =
        NameGuard { behind: Arc::new(NoFaults), prefix: PREFIX.into(), journal: journal.clone() };
    let proxy = Proxy::new(Settings {
        upstream: direct.endpoint().clone(),
        journal: journal.clone(),
        hook: Arc::new(guard),
        identify: Arc::new(Anonymous),
        security: Default::default(),
        listen: Default::default(),
    })
    .unwrap();

    let refused = [
        encoded(&delete_records(FOREIGN), 2),
        encoded(&alter_configs(2, FOREIGN), 1),
        encoded(&create_partitions(FOREIGN), 3),
        encoded(&delete_topics(FOREIGN, 6), 6),
        encoded(&create_topics("new"), 7),
        streams_heartbeat("billing", OWN, OWN),
    ];
    for request in &refused {
        assert_eq!(send(&proxy, request.clone()).await, None);
    }
    let is_problem = |event: &&crate::history::Event| {
        matches!(event.kind, EventKind::Problem { scope: Scope::Output, .. })
    };
    assert_eq!(journal.read(|events| events.iter().filter(is_problem).count()), refused.len());
    let mut asks_for_a_new_topic = metadata("new");
    asks_for_a_new_topic.topics.as_mut().unwrap().remove(0);
    assert!(send(&proxy, encoded(&asks_for_a_new_topic, 12)).await.is_some());

    // The same kinds of request work on the run's own names.
    let bootstrap = vec![proxy.bootstrap(InstanceId(1)).await.unwrap()];
    let proxied = Client::new(Endpoint { bootstrap, security: Default::default() });
    proxied.create_topics(&[topic(OWN)]).await.unwrap();
    let mut writer = proxied.writer(Some(OWN)).await.unwrap();
    writer.write(OWN, 0, &[Record::default()]).await.unwrap();
    writer.end(true).await.unwrap();
    let joined = streams_heartbeat(OWN, &format!("{OWN}-changelog"), &format!("{OWN}-repartition"));
    assert!(send(&proxy, joined).await.is_some(), "the broker cannot read the request");
    proxied.delete_topics(slice::from_ref(&OWN.to_owned())).await.unwrap();

    let mut others = direct.topics().await.unwrap();
    others.retain(|name| {
        !name.starts_with("__") && !name.contains(PREFIX) && !name.contains("warm-up")
    });
    assert_eq!(others, [FOREIGN]);
    let mut reader =
        crate::log::Reader::new(direct.clone(), &[(FOREIGN.into(), 1)], Arc::new(Anonymous));
    reader.catch_up().await.unwrap();
    assert_eq!(reader.into_log().partitions[0].spans.len(), 1);
    broker.stop().await;
}
