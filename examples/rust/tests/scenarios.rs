//! Every scenario of the `core` suite against the writer, one test case for each file.

use std::path::PathBuf;

use onecopy::lab::{Context, Record, Sink, SinkResult, play};
use orders::Writer;
use rdkafka::ClientConfig;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;
use rstest::rstest;

struct WriterSink {
    writer: Writer,
    topic: String,
}

impl Sink for WriterSink {
    fn start(context: &Context) -> SinkResult<Self> {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", &context.bootstrap)
            .set("transaction.timeout.ms", context.transaction_timeout.as_millis().to_string())
            .set("message.timeout.ms", context.delivery_timeout.as_millis().to_string());
        let topic = context.output_topic.clone();
        Ok(Self {
            writer: Writer::open(&config, &context.id, &topic, context.call_timeout)?,
            topic,
        })
    }

    fn begin(&mut self, batch: u32) -> SinkResult {
        Ok(self.writer.begin(batch.into())?)
    }

    fn record(&mut self, record: &Record) -> SinkResult {
        let headers = record.headers.iter().fold(OwnedHeaders::new(), |all, (key, value)| {
            all.insert(Header { key, value: value.as_ref() })
        });
        let mut message = BaseRecord::to(&self.topic).partition(record.partition).headers(headers);
        (message.key, message.payload) = (record.key.as_deref(), record.value.as_deref());
        Ok(self.writer.send(message)?)
    }

    fn commit(&mut self, _batch: u32) -> SinkResult {
        Ok(self.writer.commit()?)
    }

    fn abort(&mut self, _batch: u32) -> SinkResult {
        Ok(self.writer.abort()?)
    }
}

#[rstest]
fn the_writer_passes(#[files("../../scenarios/core/*.yaml")] scenario: PathBuf) {
    play::<WriterSink>(scenario);
}
