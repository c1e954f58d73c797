use super::*;

#[tokio::test]
async fn a_broker_says_what_it_is() {
    let broker = testing::shared().await;
    assert_eq!(broker.info().to_string(), format!("Apache Kafka {}", KafkaVersion::default()));
    assert_eq!(broker.info().transaction_protocol, 2);
}
