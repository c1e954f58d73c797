//! The writer in a lab, with records and a fault of the test's own choosing.

use std::time::Duration;

use onecopy::lab::{Lab, lab};
use orders::Writer;
use rdkafka::ClientConfig;
use rdkafka::producer::BaseRecord;
use rstest::rstest;

#[rstest]
fn a_lost_commit_reply_leaves_one_copy(lab: Lab) {
    lab.inject("{when: {request: EndTxn}, do: drop_reply}");
    let orders = [("order-1", "tea"), ("order-2", "rice")];

    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", lab.bootstrap());
    let mut writer = Writer::open(&config, lab.id(), lab.topic(), Duration::from_secs(30)).unwrap();
    writer.begin(1).unwrap();
    for (key, value) in orders {
        writer
            .send(BaseRecord::to(lab.topic()).key(key.as_bytes()).payload(value.as_bytes()))
            .unwrap();
    }
    writer.commit().unwrap();

    lab.assert_one_copy(orders);
}
