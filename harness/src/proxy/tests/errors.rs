//! Errors in place of a request, and in place of its reply.

use std::sync::Arc;

use kafka_protocol::messages::*;
use kafka_protocol::protocol::{self, StrBytes};
use rstest::rstest;
use uuid::Uuid;

use super::fixture::*;
use crate::history::Scope;
use crate::history::{Direction, EventKind, FrameAction, Origin};
use crate::proxy::Treatment;

fn error(code: i16, partitions: Option<&[i32]>) -> Treatment {
    Treatment::error(code, partitions.map(<[i32]>::to_vec))
}

/// The proxy's answer to `request`, which must not reach the broker. The history names the code.
async fn refused<R: protocol::Request>(request: &R, version: i16, error: Treatment) -> R::Response {
    let fixture = Fixture::new().await;
    let Treatment::Error { code, .. } = error else { panic!("not an error") };
    fixture.treat(Direction::Request, 1, error);
    let (mut sink, mut broker) = fixture.connect().await;
    sink.send_request(request, version, 1).await;
    let reply = sink.read_reply(version, 1).await;
    drop(sink);
    broker.ends().await;
    let recorded: Vec<_> = fixture.replies().iter().map(|it| (it.origin, it.error)).collect();
    assert_eq!(recorded, [(Origin::Proxy, code)]);
    reply
}

fn produced(partitions: &[i32], version: i16) -> ProduceResponse {
    let partition = produce_response::PartitionProduceResponse::default().with_base_offset(9);
    let partitions = partitions.iter().map(|index| partition.clone().with_index(*index));
    let out = produce_response::TopicProduceResponse::default()
        .with_name(topic(if version < 13 { "out" } else { "" }))
        .with_topic_id(topic_id(version))
        .with_partition_responses(partitions.collect());
    ProduceResponse::default().with_responses(vec![out])
}

fn topic_id(version: i16) -> Uuid {
    Uuid::from_u128(if version < 13 { 0 } else { 77 })
}

fn produce_in(partitions: &[i32], version: i16) -> ProduceRequest {
    let mut request = produce(partitions);
    request.topic_data[0].topic_id = topic_id(version);
    request
}

/// Partition, error code and offset.
fn outcomes(reply: &ProduceResponse, version: i16) -> Vec<(i32, i16, i64)> {
    let ([out], [like]) = (&reply.responses[..], &produced(&[], version).responses[..]) else {
        panic!("{reply:?}")
    };
    assert_eq!((&out.name, out.topic_id), (&like.name, like.topic_id));
    out.partition_responses.iter().map(|it| (it.index, it.error_code, it.base_offset)).collect()
}

#[tokio::test]
async fn a_produce_is_refused_in_every_version() {
    for version in 3..=13 {
        let reply = refused(&produce_in(&[0, 1], version), version, error(19, None)).await;
        assert_eq!(outcomes(&reply, version), [(0, 19, -1), (1, 19, -1)]);
    }
}

#[tokio::test]
async fn the_other_partitions_of_a_produce_are_forwarded_and_merged() {
    for version in 3..=13 {
        let fixture = Fixture::new().await;
        fixture.treat(Direction::Request, 1, error(19, Some(&[1, 5])));
        let (mut sink, mut broker) = fixture.connect().await;
        let request = produce_in(&[0, 1, 2], version);
        sink.send_request(&request, version, 1).await;
        let mut kept = request.topic_data[0].partition_data.clone();
        kept.remove(1);
        assert_eq!(
            broker.read_request::<ProduceRequest>(version).await.topic_data[0].partition_data,
            kept
        );
        broker.send_reply(&produced(&[0, 2], version), version, 1).await;
        let reply = sink.read_reply(version, 1).await;
        assert_eq!(outcomes(&reply, version), [(0, 0, 9), (2, 0, 9), (1, 19, -1)]);
    }
}

#[tokio::test]
async fn a_rewritten_reply_is_recorded_twice() {
    let fixture = Fixture::new().await;
    fixture.treat(Direction::Reply, 1, error(20, Some(&[1])));
    let reply =
        exchange(&mut fixture.connect().await, &produce(&[0, 1]), &produced(&[0, 1], 7), 7).await;
    assert_eq!(outcomes(&reply, 7), [(0, 0, 9), (1, 20, -1)]);
    let recorded: Vec<_> = fixture.replies().iter().map(|it| (it.origin, it.error)).collect();
    assert_eq!(recorded, [(Origin::Broker, 0), (Origin::Proxy, 20)]);
    assert_eq!(fixture.frame_actions(), [(1, Direction::Reply, FrameAction::Replaced)]);
}

#[rstest]
#[tokio::test]
async fn an_error_for_other_partitions_changes_nothing(
    #[values(Direction::Request, Direction::Reply)] direction: Direction,
) {
    let fixture = Fixture::new().await;
    fixture.treat(direction, 1, error(20, Some(&[4])));
    let reply = exchange(&mut fixture.connect().await, &produce(&[0]), &produced(&[0], 7), 7).await;
    assert_eq!(reply, produced(&[0], 7));
    assert_eq!(fixture.frame_actions(), []);
}

#[tokio::test]
async fn a_refused_produce_without_acks_closes_the_connection() {
    let fixture = Fixture::new().await;
    fixture.treat(Direction::Request, 1, error(6, None));
    let (mut sink, mut broker) = fixture.connect().await;
    sink.send_request(&produce(&[0]).with_acks(0), 7, 1).await;
    sink.ends().await;
    broker.ends().await;
}

#[tokio::test]
async fn one_refused_partition_keeps_all_out_of_a_transaction() {
    let out = add_partitions_to_txn_request::AddPartitionsToTxnTopic::default();
    let out = out.with_name(topic("out")).with_partitions(vec![0, 1]);
    let older = AddPartitionsToTxnRequest::default().with_v3_and_below_topics(vec![out.clone()]);
    let one = add_partitions_to_txn_request::AddPartitionsToTxnTransaction::default();
    let one = one.with_transactional_id(TransactionalId("txn".into())).with_topics(vec![out]);
    let newer = AddPartitionsToTxnRequest::default().with_transactions(vec![one]);
    for version in 0..=5 {
        let request = if version < 4 { &older } else { &newer };
        let reply = refused(request, version, error(3, Some(&[1]))).await;
        let out = match version {
            ..4 => &reply.results_by_topic_v3_and_below[0],
            _ => {
                assert_eq!(reply.results_by_transaction[0].transactional_id.as_str(), "txn");
                &reply.results_by_transaction[0].topic_results[0]
            }
        };
        let codes: Vec<_> =
            out.results_by_partition.iter().map(|it| it.partition_error_code).collect();
        assert_eq!((&out.name, codes), (&topic("out"), vec![55, 3]));
    }
}

#[tokio::test]
async fn a_coordinator_s_requests_are_refused_in_every_version() {
    for version in 0..=5 {
        let reply = refused(&InitProducerIdRequest::default(), version, error(14, None)).await;
        assert_eq!((reply.error_code, reply.producer_id.0, reply.producer_epoch), (14, -1, -1));
        assert_eq!(
            refused(&EndTxnRequest::default(), version, error(51, None)).await.error_code,
            51
        );

        let partitions =
            vec![txn_offset_commit_request::TxnOffsetCommitRequestPartition::default()];
        let out = txn_offset_commit_request::TxnOffsetCommitRequestTopic::default();
        let request =
            TxnOffsetCommitRequest::default().with_topics(vec![out.with_partitions(partitions)]);
        assert_eq!(
            refused(&request, version, error(16, None)).await.topics[0].partitions[0].error_code,
            16
        );
    }
    for version in 0..=4 {
        let reply = refused(&AddOffsetsToTxnRequest::default(), version, error(15, None)).await;
        assert_eq!(reply.error_code, 15);
    }
    for version in 2..=9 {
        let partitions = vec![offset_commit_request::OffsetCommitRequestPartition::default()];
        let out = offset_commit_request::OffsetCommitRequestTopic::default();
        let request =
            OffsetCommitRequest::default().with_topics(vec![out.with_partitions(partitions)]);
        assert_eq!(
            refused(&request, version, error(16, None)).await.topics[0].partitions[0].error_code,
            16
        );
    }
}

#[tokio::test]
async fn a_coordinator_is_not_found_in_every_version() {
    for version in 0..=3 {
        let reply = refused(&FindCoordinatorRequest::default(), version, error(15, None)).await;
        assert_eq!((reply.error_code, reply.node_id.0), (15, -1));
    }
    for version in 4..=6 {
        let request = FindCoordinatorRequest::default().with_coordinator_keys(vec!["txn".into()]);
        let found = &refused(&request, version, error(15, None)).await.coordinators[0];
        assert_eq!(
            (&found.key, found.error_code, found.node_id.0),
            (&StrBytes::from("txn"), 15, -1)
        );
    }
}

#[tokio::test]
async fn txn_offset_commit_6_is_divided_and_answered_by_topic_id() {
    let id = Uuid::from_u128(77);
    let reply = |partitions: &[u8]| {
        framed(&[b"\0\0\0\x01\0\0\0\0\0\x02", id.as_bytes(), partitions, b"\0\0"])
    };
    let fixture = Fixture::new().await;
    fixture.treat(Direction::Request, 1, error(3, Some(&[1])));
    let (mut sink, mut broker) = fixture.connect().await;
    let request = txn_offset_commit_6(id);
    sink.send(&request).await;
    const ONE_PARTITION: usize = 18;
    assert_eq!(broker.frame().await.len(), request.len() - 4 - ONE_PARTITION);
    broker.send(&reply(b"\x02\0\0\0\0\0\0\0")).await;
    assert_eq!(sink.frame().await, reply(b"\x03\0\0\0\0\0\0\0\0\0\0\x01\0\x03\0")[4..]);
}

#[tokio::test]
async fn metadata_can_be_edited() {
    let fixture = Fixture::new().await;
    fixture.treat(
        Direction::Reply,
        1,
        Treatment::Metadata(Arc::new(|it| it.topics[0].error_code = 3)),
    );
    let known = MetadataResponse::default().with_topics(vec![Default::default()]);
    let reply =
        exchange(&mut fixture.connect().await, &MetadataRequest::default(), &known, 12).await;
    assert_eq!(reply.topics[0].error_code, 3);
    assert_eq!(fixture.replies().iter().map(|it| it.error).collect::<Vec<_>>(), [0, 3]);
}

#[rstest]
#[tokio::test]
async fn a_treatment_that_does_not_fit_records_a_problem(
    #[values(Direction::Request, Direction::Reply)] direction: Direction,
) {
    let fixture = Fixture::new().await;
    fixture.treat(direction, 1, error(7, None));
    let (request, reply) = (LeaveGroupRequest::default(), LeaveGroupResponse::default());
    assert_eq!(exchange(&mut fixture.connect().await, &request, &reply, 4).await, reply);
    assert_eq!(
        fixture
            .all(|kind| matches!(kind, EventKind::Problem { scope: Scope::Pass, .. }).then_some(()))
            .len(),
        1
    );
}

#[tokio::test]
async fn a_member_of_a_group_is_refused_in_old_and_new_versions() {
    for version in [0, 4] {
        let code = || error(27, None);
        assert_eq!(refused(&JoinGroupRequest::default(), version * 2, code()).await.error_code, 27);
        assert_eq!(refused(&SyncGroupRequest::default(), version, code()).await.error_code, 27);
        assert_eq!(refused(&HeartbeatRequest::default(), version, code()).await.error_code, 27);
    }
    let newer = ConsumerGroupHeartbeatRequest::default();
    assert_eq!(refused(&newer, 1, error(110, None)).await.error_code, 110);
}

#[rstest]
#[case::for_the_group(16, (16, vec![]))]
#[case::for_each_partition(88, (0, vec![88, 88]))]
#[tokio::test]
async fn an_offset_fetch_gets_its_error_where_a_broker_puts_it(
    #[case] code: i16,
    #[case] expected: (i16, Vec<i16>),
) {
    let input = offset_fetch_request::OffsetFetchRequestTopics::default().with_name(topic("in"));
    let topics = Some(vec![input.with_partition_indexes(vec![0, 1])]);
    let group = offset_fetch_request::OffsetFetchRequestGroup::default().with_topics(topics);
    let request = OffsetFetchRequest::default().with_groups(vec![group]);
    let group = refused(&request, 9, error(code, None)).await.groups.remove(0);
    let partitions = group.topics.iter().flat_map(|topic| &topic.partitions);
    assert_eq!((group.error_code, partitions.map(|it| it.error_code).collect()), expected);
}
