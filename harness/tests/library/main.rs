//! The library as a test of a user's meets it. All of these share one broker.

mod console;
mod lab;
mod processes;
mod sink;
#[path = "../../../examples/rust/src/lib.rs"]
mod writer;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use onecopy::lab::Lab;
use rdkafka::ClientConfig;
use rdkafka::producer::BaseRecord;
use writer::Writer;

const ORDERS: [(&str, &str); 2] = [("order-1", "tea"), ("order-2", "rice")];
const PATIENCE: Duration = Duration::from_secs(60);

fn writer_at(bootstrap: &str, id: &str, topic: &str) -> Writer {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", bootstrap).set("reconnect.backoff.max.ms", "200");
    Writer::open(&config, id, topic, PATIENCE).unwrap()
}

fn writer_in(lab: &Lab) -> Writer {
    writer_at(lab.bootstrap(), lab.id(), lab.topic())
}

fn begin(writer: &mut Writer, topic: &str, batch: i64, records: &[(&str, &str)]) {
    writer.begin(batch).unwrap();
    for (key, value) in records {
        writer.send(BaseRecord::to(topic).key(key.as_bytes()).payload(value.as_bytes())).unwrap();
    }
}

fn commit(writer: &mut Writer, topic: &str, batch: i64, records: &[(&str, &str)]) {
    begin(writer, topic, batch, records);
    writer.commit().unwrap();
}

/// Asserts that `test` panics with each of these words, and gives the message.
#[track_caller]
fn fails_with(words: &[&str], test: impl FnOnce()) -> String {
    let panic = catch_unwind(AssertUnwindSafe(test)).expect_err("it passed");
    let message = *panic.downcast::<String>().unwrap();
    assert!(words.iter().all(|word| message.contains(word)), "not all of {words:?} in:\n{message}");
    message
}
