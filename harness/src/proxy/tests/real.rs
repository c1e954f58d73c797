//! Real clients through the proxy to a real broker.

use std::sync::Arc;

use super::fixture::*;
use crate::broker::{Broker, testing};
use crate::client::{Client, Endpoint, NewTopic, Security};
use crate::history::{Api, EventKind};
use crate::proxy::ClientSecurity;

/// A proxy in front of `broker`, and a new topic of three partitions on it.
async fn in_front_of(broker: &Arc<dyn Broker>, security: ClientSecurity) -> (Fixture, String) {
    let name = testing::unique("proxy");
    let topic = NewTopic { name: name.clone(), partitions: 3, settings: Vec::new() };
    broker.client().create_topics(&[topic]).await.unwrap();
    (Fixture::with(security, |_| broker.client().endpoint().bootstrap.clone()).await, name)
}

/// The topic and the first id of each write that the broker accepted.
fn accepted_writes(fixture: &Fixture) -> Vec<(String, u64)> {
    let accepted: Vec<_> = fixture.replies().into_iter().filter(|it| it.accepted()).collect();
    let requests = fixture.all(|kind| match kind {
        EventKind::Request(it) if accepted.iter().any(|reply| reply.request == it.id) => {
            Some(it.clone())
        }
        _ => None,
    });
    let writes = requests.into_iter().flat_map(|request| request.writes);
    writes.map(|write| (write.topic, write.ids.unwrap().first.0)).collect()
}

#[tokio::test]
async fn a_transaction_over_three_nodes_stays_inside_the_proxy_with_no_version_capped() {
    let broker = testing::three_nodes().await;
    let (fixture, topic) = in_front_of(&broker, ClientSecurity::default()).await;
    let bootstrap = vec![fixture.address().await.to_string()];
    let client = Client::new(Endpoint { bootstrap, security: Security::default() });
    let mut writer = client.writer(Some(&topic)).await.unwrap();
    for partition in 0..3 {
        writer.write(&topic, partition, &[record(partition as u64)]).await.unwrap();
    }
    broker.client().move_leader(&topic, 0).await.unwrap();
    writer.write(&topic, 0, &[record(3)]).await.unwrap();
    writer.end(true).await.unwrap();

    assert_eq!(accepted_writes(&fixture), [0, 1, 2, 3].map(|id| (topic.clone(), id)));
    fixture
        .until(|kind| matches!(kind, EventKind::Request(it) if it.api == Api::EndTxn).then_some(()))
        .await;
    assert_eq!(
        fixture.all(|kind| matches!(kind, EventKind::VersionCapped { .. }).then(|| kind.clone())),
        []
    );
}

#[cfg(feature = "rdkafka")]
mod librdkafka {
    use std::time::Duration;

    use rdkafka::ClientConfig;
    use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
    use rstest::rstest;

    use super::*;
    use crate::history::Direction;
    use crate::proxy::tests::security::variable;
    use crate::proxy::{Admission, BadCertificate, Decision, Treatment};

    /// Commits record `n` to partition `n`, for three partitions.
    async fn commit_three(fixture: &Fixture, topic: &str) {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", fixture.address().await.to_string());
        config.set("transactional.id", topic).set("compression.type", "lz4");
        for (property, name) in [
            ("security.protocol", "ONECOPY_SECURITY_PROTOCOL"),
            ("ssl.ca.location", "ONECOPY_CA_FILE"),
            ("sasl.mechanism", "ONECOPY_SASL_MECHANISM"),
            ("sasl.username", "ONECOPY_SASL_USERNAME"),
            ("sasl.password", "ONECOPY_SASL_PASSWORD"),
        ] {
            variable(fixture, name).map(|value| config.set(property, value));
        }
        let topic = topic.to_owned();
        let committed = tokio::task::spawn_blocking(move || {
            let producer: ThreadedProducer<DefaultProducerContext> = config.create().unwrap();
            producer.init_transactions(Duration::from_secs(60)).unwrap();
            producer.begin_transaction().unwrap();
            for partition in 0..3 {
                let (key, value) = (partition.to_string(), "compressible ".repeat(100));
                let record = BaseRecord::to(&topic).partition(partition).key(&key).payload(&value);
                producer.send(record).unwrap();
            }
            producer.commit_transaction(Duration::from_secs(60)).unwrap();
        });
        committed.await.unwrap();
    }

    fn assert_written_once(fixture: &Fixture, topic: &str) {
        let mut writes = accepted_writes(fixture);
        writes.sort();
        assert_eq!(writes, [0, 1, 2].map(|id| (topic.to_owned(), id)));
    }

    #[rstest]
    #[case(true, false, Admission::Certificate(BadCertificate::Expired), "TLS handshake failed")]
    #[case(false, true, Admission::RefuseLogin, "login was refused")]
    #[case(true, true, Admission::CutHandshake, "was cut")]
    #[tokio::test]
    async fn it_commits_with_each_security_protocol_after_a_refusal(
        #[case] tls: bool,
        #[case] sasl: bool,
        #[case] first: Admission,
        #[case] reason: &str,
    ) {
        let (fixture, topic) =
            in_front_of(&testing::shared().await, ClientSecurity { tls, sasl }).await;
        fixture.admit(first);
        commit_three(&fixture, &topic).await;
        assert_written_once(&fixture, &topic);
        let message = fixture.disconnected().await;
        assert!(message.contains(reason), "{message}");
    }

    #[tokio::test]
    async fn it_retries_after_each_injected_error() {
        let (fixture, topic) =
            in_front_of(&testing::shared().await, ClientSecurity::default()).await;
        let errors = [
            (Api::FindCoordinator, 15),
            (Api::InitProducerId, 14),
            (Api::AddPartitionsToTxn, 51),
            (Api::Produce, 19),
            (Api::EndTxn, 16),
        ];
        for (api, code) in errors {
            let error = Decision::Now(Treatment::error(code, None));
            fixture.plan(Direction::Request, move |request| request.api == api, error);
        }
        commit_three(&fixture, &topic).await;
        assert_written_once(&fixture, &topic);
        assert_eq!(
            fixture.frame_actions().iter().filter(|it| it.1 == Direction::Request).count(),
            errors.len()
        );
    }
}
