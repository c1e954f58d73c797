//! librdkafka's transactional producer, with its errors sorted into classes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{DeliveryResult, Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer as _, ProducerContext};
use rdkafka::{ClientContext, Message};

use super::call::{Call, wait};
use super::native::{self, TopicHandle};
use super::properties;
use crate::parts::Context;
use crate::recovery::{Class, Failure};
use crate::seam::{Producer, Topic};
use crate::{Fatal, Monitor, Record};

/// librdkafka's own timeout for a commit or an abort, which [`Call`] explains.
const PATIENCE: Duration = Duration::from_secs(10);
/// How soon the thread that takes delivery reports notices that the producer is gone.
const POLL: Duration = Duration::from_millis(50);

type Client = BaseProducer<Deliveries>;

pub(crate) struct KafkaProducer {
    context: Context,
    client: Arc<Client>,
    _topics: [TopicHandle; 2],
    commit: Call<()>,
    abort: Call<()>,
}

impl KafkaProducer {
    pub fn new(context: &Context) -> Result<Self, Fatal> {
        let deliveries = Deliveries {
            monitor: context.monitor.clone(),
            failed: AtomicBool::new(false),
            cause: Mutex::new(None),
        };
        let client = properties::transactional_producer(context).create_with_context(deliveries);
        let client: Arc<Client> = Arc::new(client.map_err(properties::invalid)?);
        let topics = [
            TopicHandle::new(client.clone(), &context.config.output_topic)?,
            TopicHandle::new(client.clone(), &context.config.progress_topic)?,
        ];
        // The last holder closes the client. That is usually this thread, so a drop never blocks.
        let polled = Arc::clone(&client);
        thread::spawn(move || {
            while Arc::strong_count(&polled) > 1 {
                polled.poll(POLL);
            }
        });
        let context = context.clone();
        Ok(Self { context, client, _topics: topics, commit: Call::idle(), abort: Call::idle() })
    }

    fn check_deliveries(&self) -> Result<(), Failure> {
        let deliveries = self.client.context();
        if !deliveries.failed.load(Ordering::Acquire) {
            return Ok(());
        }
        let cause = deliveries.cause.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Err(cause.unwrap_or_else(|| self.diagnose(Code::PurgeQueue)))
    }

    /// What has failed the open transaction, if anything. A second begin changes nothing, and
    /// answers with that error.
    fn transaction_failure(&self) -> Option<Failure> {
        let answer = self.client.begin_transaction().err().map(classify);
        answer.filter(|failure| failure.code != Code::State)
    }

    fn diagnose(&self, symptom: Code) -> Failure {
        self.transaction_failure().unwrap_or_else(|| Failure::new(Class::Abortable, symptom))
    }
}

impl Producer for KafkaProducer {
    fn fence(&mut self) -> Result<(), Failure> {
        // Each call makes librdkafka try again at once; left alone it pauses for 500 ms.
        let mut patience = Duration::from_millis(2);
        wait(&self.context, |slice| {
            patience = slice.min(patience * 2).max(Duration::from_millis(1));
            match self.client.init_transactions(patience).map_err(classify) {
                Err(failure) if failure.class == Class::Retriable => None,
                answer => Some(answer),
            }
        })
    }

    fn begin(&mut self) -> Result<(), Failure> {
        self.client.begin_transaction().map_err(classify)
    }

    fn send(&mut self, topic: Topic, record: &Record<'_>) -> Result<(), Failure> {
        self.check_deliveries()?;
        let topic = match topic {
            Topic::Output => &self.context.config.output_topic,
            Topic::Progress => &self.context.config.progress_topic,
        };
        let Err((error, _)) = self.client.send(message(topic, record)) else {
            let counters = self.context.monitor.counters();
            counters.sent_messages.add(1);
            counters.sent_bytes.add(record.payload_size() as u64);
            return Ok(());
        };
        Err(match error.rdkafka_error_code() {
            Some(code @ Code::QueueFull) => Failure::new(Class::QueueFull, code),
            Some(code @ Code::MessageSizeTooLarge) => Failure {
                class: Class::Refused,
                code,
                cause: format!("too large: {} bytes, over message.max.bytes", record.size()),
            },
            Some(code @ (Code::State | Code::Fatal)) => self.diagnose(code),
            // The topic or partition is unknown or forbidden, which may pass.
            Some(code) => undelivered(topic, code),
            None => classify(error),
        })
    }

    fn flush(&mut self) -> Result<(), Failure> {
        wait(&self.context, |slice| {
            let empty = native::flush(self.client.as_ref(), slice);
            match self.check_deliveries() {
                // Records that were queued for a retry just as the transaction failed get no
                // delivery report until they time out.
                Ok(()) if !empty => self.transaction_failure().map(Err),
                delivered => Some(delivered),
            }
        })
    }

    fn commit(&mut self) -> Result<(), Failure> {
        let client = Arc::clone(&self.client);
        self.commit.join_or_start(&self.context, move || {
            client.commit_transaction(PATIENCE).map_err(classify)
        })
    }

    fn abort(&mut self) -> Result<(), Failure> {
        let client = Arc::clone(&self.client);
        self.abort.join_or_start(&self.context, move || {
            client.abort_transaction(PATIENCE).map_err(classify)
        })?;
        // An abort waits for every delivery report, so none of this transaction's is still to come.
        let deliveries = self.client.context();
        *deliveries.cause.lock().unwrap_or_else(PoisonError::into_inner) = None;
        deliveries.failed.store(false, Ordering::Release);
        Ok(())
    }
}

fn message<'a>(topic: &'a str, record: &Record<'a>) -> BaseRecord<'a, [u8], [u8]> {
    let headers = (!record.headers.is_empty()).then(|| {
        let empty = OwnedHeaders::new_with_capacity(record.headers.len());
        record.headers.iter().fold(empty, |all, &(key, value)| all.insert(Header { key, value }))
    });
    let Record { partition, key, value: payload, .. } = *record;
    BaseRecord { topic, partition, key, payload, headers, timestamp: None, delivery_opaque: () }
}

fn classify(error: KafkaError) -> Failure {
    match error {
        KafkaError::Transaction(error) => {
            let class = match error.code() {
                Code::Fenced => Class::Fenced,
                _ if error.is_fatal() => Class::Fatal,
                _ if error.txn_requires_abort() => Class::Abortable,
                _ if error.is_retriable() => Class::Retriable,
                Code::OperationTimedOut => Class::Retriable,
                _ => Class::Fatal,
            };
            Failure { class, code: error.code(), cause: error.string() }
        }
        KafkaError::Flush(Code::OperationTimedOut) => Failure::timed_out(),
        other => Failure {
            class: Class::Fatal,
            code: other.rdkafka_error_code().unwrap_or(Code::Fail),
            cause: other.to_string(),
        },
    }
}

/// If the cause is in fact fatal, the abort says so.
fn undelivered(topic: &str, code: Code) -> Failure {
    Failure { class: Class::Abortable, code, cause: format!("writing to {topic} failed: {code}") }
}

/// Takes the delivery reports.
struct Deliveries {
    monitor: Monitor,
    /// Whether a delivery of the open transaction has failed.
    failed: AtomicBool,
    /// The first failure that is more than the echo of another.
    cause: Mutex<Option<Failure>>,
}

impl ClientContext for Deliveries {}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        let (Ok(message) | Err((_, message))) = result;
        let counters = self.monitor.counters();
        counters.settled_messages.add(1);
        counters.settled_bytes.add((message.key_len() + message.payload_len()) as u64);
        let Err((error, _)) = result else { return };
        counters.delivery_errors.add(1);
        let code = error.rdkafka_error_code().unwrap_or(Code::Fail);
        if !matches!(code, Code::PurgeQueue | Code::PurgeInflight) {
            let mut cause = self.cause.lock().unwrap_or_else(PoisonError::into_inner);
            cause.get_or_insert_with(|| undelivered(message.topic(), code));
        }
        self.failed.store(true, Ordering::Release);
    }
}
