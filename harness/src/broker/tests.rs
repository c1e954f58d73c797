use std::{net::TcpListener, path::Path, time::Duration};

use futures::FutureExt;
use rstest::rstest;
use tokio::time::{sleep, timeout};

use super::{layout::Layout, *};
use crate::{
    client::{Client, NewTopic, TopicPartition},
    log::{LogError, count_records},
    wire::Record,
};

pub(super) const THREE: Shape = Shape { nodes: 3, ..Shape::SINGLE };

pub(super) fn at_protocol(level: u8) -> Shape {
    Shape { transaction_protocol: Some(level), ..Shape::SINGLE }
}

pub(super) async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            sleep(Duration::from_millis(50)).await;
        }
    };
    timeout(Duration::from_secs(120), wait).await.unwrap_or_else(|_| panic!("never: {what}"));
}

/// Options from words such as `redpanda version=3.9`.
fn options(words: &str) -> Options {
    let mut options = Options::default();
    for word in words.split_whitespace() {
        match word.split_once('=').unwrap_or((word, "")) {
            ("kafka", _) => options.choice = Choice::Kafka,
            ("redpanda", _) => options.choice = Choice::Redpanda,
            ("bootstrap", list) => options.choice = Choice::External(list.into()),
            ("image", image) => options.image = Some(image.into()),
            ("version", version) => options.kafka_version = Some(version.parse().unwrap()),
            ("protocol", level) => options.transaction_protocol = Some(level.parse().unwrap()),
            ("properties", path) => options.properties = Some(path.into()),
            _ => panic!("{word}"),
        }
    }
    options
}

fn external_pool(broker: &dyn Broker, more: &str) -> Pool {
    let address = &broker.client().endpoint().bootstrap[0];
    Pool::new(options(&format!("bootstrap={address} {more}"))).unwrap()
}

async fn new_topic(client: &Client) -> String {
    let name = testing::unique("broker");
    let topic = NewTopic { name: name.clone(), partitions: 1, settings: Vec::new() };
    client.create_topics(&[topic]).await.unwrap();
    name
}

/// Returns the offset after the record.
async fn write(client: &Client, topic: &str) -> i64 {
    let record = Record { key: None, value: Some("value".into()), headers: Vec::new() };
    client.writer(None).await.unwrap().write(topic, 0, &[record]).await.unwrap()
}

/// Kills, stops and pauses the leader of a partition in turn, and leaves two nodes down.
pub(super) async fn three_nodes_lose_no_write(pool: &Pool) {
    let lease = pool.lease(&THREE, true).await.unwrap();
    let (client, control) = (lease.broker().client(), lease.broker().control().unwrap());
    let topic = new_topic(client).await;
    let mut end = write(client, &topic).await;
    for action in ["kill", "shut down", "pause"] {
        let leader = client.leader(&topic, 0).await.unwrap();
        match action {
            "kill" => control.kill(leader).await.unwrap(),
            "shut down" => control.shut_down(leader).await.unwrap(),
            _ => control.pause(leader).await.unwrap(),
        }
        assert_eq!(write(client, &topic).await, end + 1, "after {action}");
        end += 1;
        eventually("a new leader", async || client.leader(&topic, 0).await.unwrap() != leader)
            .await;
        control.start(leader).await.unwrap();
        eventually("in sync", async || client.all_in_sync().await.unwrap()).await;
    }
    control.kill(0).await.unwrap();
    control.pause(1).await.unwrap();
    assert_eq!(lease.broker().death().await, None);
    assert!(pool.lease(&THREE, false).now_or_never().is_none(), "control is not shared");
    drop(lease);

    let lease = pool.lease(&THREE, false).await.unwrap();
    assert_eq!(write(lease.broker().client(), &topic).await, end + 1);
    assert_eq!(lease.broker().client().cluster().await.unwrap().nodes.len(), 3);
}

pub(super) async fn one_node_loses_no_write(pool: &Pool) {
    let lease = pool.lease(&Shape::SINGLE, true).await.unwrap();
    let (client, control) = (lease.broker().client(), lease.broker().control().unwrap());
    let topic = new_topic(client).await;
    let end = write(client, &topic).await;
    control.kill(0).await.unwrap();
    assert!(client.try_high_watermarks(&[TopicPartition::new(&topic, 0)]).await.is_err());
    control.start(0).await.unwrap();
    assert_eq!(write(client, &topic).await, end + 1);
}

#[tokio::test]
async fn three_local_nodes_lose_no_write() {
    three_nodes_lose_no_write(&Pool::new(Options::default()).unwrap()).await;
}

#[tokio::test]
async fn one_local_node_loses_no_write() {
    one_node_loses_no_write(&Pool::new(Options::default()).unwrap()).await;
}

#[rstest]
#[case("3.9", None, 1)]
#[case("4.0", None, 2)]
#[case("4.4", Some(1), 1)]
#[tokio::test]
async fn a_release_starts_and_is_recognised_from_outside(
    #[case] release: &str,
    #[case] asked: Option<u8>,
    #[case] protocol: u8,
) {
    let pool = Pool::new(options(&format!("version={release}"))).unwrap();
    let lease =
        pool.lease(&Shape { transaction_protocol: asked, ..Shape::SINGLE }, false).await.unwrap();
    let pinned = release.parse::<KafkaVersion>().unwrap();
    assert_eq!(lease.broker().info().to_string(), format!("Apache Kafka {pinned}"));
    assert_eq!(lease.broker().info().transaction_protocol, protocol);

    let seen =
        external_pool(lease.broker().as_ref(), "").lease(&Shape::SINGLE, false).await.unwrap();
    assert_eq!(seen.broker().info().to_string(), format!("Kafka {release}"));
    assert_eq!(seen.broker().info().transaction_protocol, protocol);
}

#[tokio::test]
async fn a_changelog_with_old_timestamps_is_deleted_only_where_compaction_was_asked_for() {
    let pool = Pool::new(Options::default()).unwrap();
    let place = TopicPartition::new("changelog", 0);
    let mut leases = Vec::new();
    for compacts in [false, true] {
        leases.push(pool.lease(&Shape { compacts, ..Shape::SINGLE }, false).await.unwrap());
        let client = leases.last().unwrap().broker().client();
        // As Kafka Streams creates it for a window store.
        let settings = [("cleanup.policy", "compact,delete"), ("retention.ms", "86460000")];
        let settings = settings.map(|(key, value)| (key.into(), value.into())).to_vec();
        let topic = NewTopic { name: "changelog".into(), partitions: 1, settings };
        client.create_topics(&[topic]).await.unwrap();
        let record = Record { key: Some("key".into()), value: Some("1".into()), headers: vec![] };
        let mut writer = client.writer(None).await.unwrap();
        writer.write_at("changelog", 0, &[record], &[1_700_000_000_000]).await.unwrap();
    }
    let count = async |lease: &Lease| count_records(lease.broker().client(), &place).await;
    let starts_later = async || matches!(count(&leases[1]).await, Err(LogError::Gap { .. }));
    eventually("a deletion", starts_later).await;
    assert_eq!(count(&leases[0]).await.unwrap(), 1);
    pool.stop().await;
}

/// The folder that holds a local node's settings and data.
async fn folder_of(broker: &dyn Broker) -> String {
    let output = broker.log_since(&LogMark::default()).await;
    output.split_once("Rewriting ").unwrap().1.split_once("/data/meta").unwrap().0.into()
}

#[tokio::test]
async fn a_broker_is_shared_until_it_dies_and_leaves_nothing() {
    let pool = Pool::new(Options::default()).unwrap();
    let (first, second) =
        tokio::join!(pool.lease(&Shape::SINGLE, false), pool.lease(&Shape::SINGLE, false));
    let (first, second) = (first.unwrap(), second.unwrap());
    assert!(std::sync::Arc::ptr_eq(first.broker(), second.broker()));

    // Kafka halts when it loses its data folder.
    let broker = first.broker();
    let folder = folder_of(broker.as_ref()).await;
    std::fs::rename(format!("{folder}/data"), format!("{folder}/gone")).unwrap();
    std::fs::write(format!("{folder}/data"), "").unwrap();
    tokio::select! {
        biased;
        () = eventually("a death", async || broker.death().await.is_some()) => {}
        _ = async {
            let topic = NewTopic { name: "last".into(), partitions: 1, settings: Vec::new() };
            broker.client().create_topics(&[topic]).await.unwrap_err();
            std::future::pending::<()>().await
        } => {}
    }
    assert!(
        broker.death().await.unwrap().starts_with("node 0 exited unexpectedly (exit status: 1)")
    );

    let third = pool.lease(&Shape::SINGLE, false).await.unwrap();
    assert_eq!(third.broker().death().await, None);
    assert!(!Path::new(&folder).exists());
    let folder = folder_of(third.broker().as_ref()).await;
    pool.stop().await;
    assert!(!Path::new(&folder).exists());
    assert!(TcpListener::bind(&third.broker().client().endpoint().bootstrap[0]).is_ok());
    assert!(pool.lease(&Shape::SINGLE, false).await.is_err());
}

#[tokio::test]
async fn a_deleted_topic_gives_back_its_files() {
    let broker = testing::with_settings(&[]).await;
    let data = format!("{}/data", folder_of(broker.as_ref()).await);
    let topic = new_topic(broker.client()).await;
    write(broker.client(), &topic).await;
    let has_files = || {
        let mut entries = std::fs::read_dir(&data).unwrap().flatten();
        entries.any(|entry| entry.file_name().to_string_lossy().starts_with(&topic))
    };
    assert!(has_files());
    broker.client().delete_topics(std::slice::from_ref(&topic)).await.unwrap();
    eventually("its folder is gone", async || !has_files()).await;
}

#[tokio::test]
async fn a_port_that_was_taken_is_distinguished_from_other_failures() {
    let occupant = TcpListener::bind("127.0.0.1:0").unwrap();
    let listeners = format!("{{usual}},MORE://{}", occupant.local_addr().unwrap());
    let settings =
        [("listeners", &*listeners), ("listener.security.protocol.map", "{usual},MORE:PLAINTEXT")];
    let start =
        |settings| kafka::start_local(KafkaVersion::default(), false, Layout::SINGLE, settings);

    let error = start(&settings).await.err().unwrap();
    assert!(ports::was_taken(&error), "{error}");
    let error = start(&[("num.io.threads", "many")]).await.err().unwrap();
    assert!(!ports::was_taken(&error) && error.to_string().contains("num.io.threads"), "{error}");
}

#[rstest]
#[case("version=3.9 protocol=2", "needs Kafka 4.0 or later")]
#[case("redpanda protocol=2", "Redpanda has no transaction protocol 2")]
#[case("protocol=3", "choose 1 or 2")]
#[case("redpanda version=4.0", "--kafka-version is for Kafka")]
#[case("kafka image=apache/kafka version=4.0", "a version of its own")]
#[case("image=apache/kafka protocol=2", "cannot tell which broker --image is")]
#[case("kafka image=", "--image is empty")]
#[case("properties=client.properties", "only for a cluster named by --bootstrap")]
#[case("bootstrap=a:1 image=b", "starts no broker")]
#[case("bootstrap=", "HOST:PORT")]
#[case("bootstrap=a:1,b", r#""b" is not valid"#)]
#[case("bootstrap=a:70000", "HOST:PORT")]
#[case("bootstrap=SSL://a:1", "no scheme")]
#[case("bootstrap=me:secret@a:1", r#""a:1" is not valid"#)]
fn options_that_make_no_sense_are_refused(#[case] words: &str, #[case] message: &str) {
    let error = Pool::new(options(words)).err().unwrap();
    assert!(error.is_usage() && error.to_string().contains(message), "{error}");
}

#[rstest]
#[case("", THREE, true, None)]
#[case("version=3.9", at_protocol(1), false, None)]
#[case("version=3.9", at_protocol(2), false, Some("Kafka 3.9.2 has no transaction protocol 2"))]
#[case("redpanda", at_protocol(2), false, Some("Redpanda has no transaction protocol 2"))]
#[case("protocol=1", at_protocol(2), false, Some("1 was chosen"))]
#[case("bootstrap=a:1,[::1]:2", Shape::SINGLE, false, None)]
#[case("bootstrap=a:1", Shape::SINGLE, true, Some("needs control of the broker"))]
fn a_skip_has_its_reason_before_anything_starts(
    #[case] words: &str,
    #[case] shape: Shape,
    #[case] controlled: bool,
    #[case] reason: Option<&str>,
) {
    let found = Pool::new(options(words)).unwrap().unavailable_reason(&shape, controlled);
    assert_eq!(found.is_some(), reason.is_some(), "{found:?}");
    assert!(found.unwrap_or_default().contains(reason.unwrap_or_default()));
}

#[tokio::test]
async fn an_external_cluster_is_taken_as_it_is() {
    let broker = testing::shared().await;
    let pool = external_pool(broker.as_ref(), "");
    for shape in [THREE, at_protocol(1)] {
        assert!(matches!(pool.lease(&shape, false).await, Err(BrokerError::Unsuitable(_))));
        assert!(pool.unavailable_reason(&shape, false).is_some());
    }
    assert!(pool.lease(&at_protocol(2), false).await.unwrap().broker().control().is_none());
    pool.stop().await;
    assert_eq!(broker.client().cluster().await.unwrap().nodes.len(), 1);

    let error = external_pool(broker.as_ref(), "protocol=1")
        .lease(&Shape::SINGLE, false)
        .await
        .err()
        .unwrap();
    assert!(error.is_usage(), "{error}");
}

#[tokio::test]
async fn an_address_with_nothing_behind_it_is_refused_without_retries() {
    let port = ports::Port::reserve().unwrap();
    let pool = Pool::new(options(&format!("bootstrap=127.0.0.1:{port}"))).unwrap();
    let error = pool.lease(&Shape::SINGLE, false).await.err().unwrap().to_string();
    assert!(error.contains("refused") && !error.contains("gave up"), "{error}");
}
