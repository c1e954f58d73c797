//! librdkafka's transactional producer, with its errors sorted into classes.

use std::ops::Range;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseProducer, Producer as _, PurgeConfig};

use super::call::{Call, wait};
use super::deliveries::{Deliveries, Partition, undelivered};
use super::native::{self, TopicHandle};
use super::standstill::Standstill;
use super::{offsets, properties};
use crate::parts::Context;
use crate::progress::PARTITION;
use crate::recovery::{Class, Failure};
use crate::seam::{Producer, Topic};
use crate::{Fatal, Record};

/// librdkafka's own timeout for a commit or an abort, which [`Call`] explains.
const PATIENCE: Duration = Duration::from_secs(10);
/// How soon the thread that takes delivery reports notices that the producer is gone.
const POLL: Duration = Duration::from_millis(200);

type Client = BaseProducer<Deliveries>;

pub(crate) struct KafkaProducer {
    context: Context,
    client: Arc<Client>,
    output: TopicHandle,
    progress: TopicHandle,
    commit: Call<()>,
    abort: Call<()>,
    progress_offsets: Call<Range<i64>>,
    stable_offset: Call<(Partition, i64)>,
    /// Asks for stable offsets, while there are suspects.
    consumer: Option<Arc<BaseConsumer>>,
    standstill: Standstill,
    /// A topic that the client took for unknown or forbidden.
    doubted_topic: Option<String>,
    lookup: Call<()>,
}

impl KafkaProducer {
    pub fn new(context: &Context) -> Result<Self, Fatal> {
        let deliveries = Deliveries::new(context.monitor.clone());
        let client = properties::producer(context).create_with_context(deliveries);
        let client: Arc<Client> = Arc::new(client.map_err(properties::invalid)?);
        let output = TopicHandle::new(client.clone(), &context.config.output_topic)?;
        let progress = TopicHandle::new(client.clone(), &context.config.progress_topic)?;
        // The last holder closes the client. That is usually this thread, so a drop never blocks.
        let polled = Arc::clone(&client);
        thread::spawn(move || {
            while Arc::strong_count(&polled) > 1 {
                polled.poll(POLL);
            }
        });
        let standstill = Standstill::new(context.config.timeouts.delivery);
        let context = context.clone();
        Ok(Self {
            context,
            client,
            output,
            progress,
            commit: Call::idle(),
            abort: Call::idle(),
            progress_offsets: Call::idle(),
            stable_offset: Call::idle(),
            consumer: None,
            standstill,
            doubted_topic: None,
            lookup: Call::idle(),
        })
    }

    fn check_deliveries(&self) -> Result<(), Failure> {
        let deliveries = self.client.context();
        if !deliveries.any_failed() {
            return Ok(());
        }
        Err(deliveries.cause().unwrap_or_else(|| self.diagnose(Code::PurgeQueue)))
    }

    /// Makes sure that deliveries to suspect partitions were appended; see [`super::deliveries`].
    fn clear_suspects(&mut self) -> Result<(), Failure> {
        while let Some(suspect) = self.client.context().next_suspect() {
            let consumer = match &mut self.consumer {
                Some(consumer) => Arc::clone(consumer),
                none => {
                    let made = properties::consumer(&self.context.config);
                    Arc::clone(none.insert(made.map_err(|error| Failure::fatal(&error))?))
                }
            };
            let timeout = properties::request_timeout(&self.context.config);
            let (suspect, stable) = self.stable_offset.join_or_start(&self.context, move || {
                let stable = offsets(consumer.client(), &suspect.0, suspect.1, timeout)?.end;
                Ok((suspect, stable))
            })?;
            self.client.context().judge(&suspect, stable);
        }
        if let Some(consumer) = self.consumer.take() {
            thread::spawn(move || drop(consumer));
        }
        self.check_deliveries()
    }

    /// Left alone, librdkafka would refuse the topic's records until its next periodic refresh.
    fn look_up_doubted_topic(&mut self) {
        let Some(topic) = self.doubted_topic.take() else { return };
        let client = Arc::clone(&self.client);
        let timeout = properties::request_timeout(&self.context.config);
        // Whatever the answer, the next record shows whether the topic is back.
        let _ = self.lookup.join_or_start(&self.context, move || {
            client.client().fetch_metadata(Some(&topic), timeout).map(drop).map_err(classify)
        });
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

    fn progress_offsets(&mut self) -> Result<Range<i64>, Failure> {
        let (client, topic) =
            (Arc::clone(&self.client), self.context.config.progress_topic.clone());
        let timeout = properties::request_timeout(&self.context.config);
        let ask = move || offsets(client.client(), &topic, PARTITION, timeout);
        self.progress_offsets.join_or_start(&self.context, ask)
    }

    fn begin(&mut self) -> Result<(), Failure> {
        self.look_up_doubted_topic();
        self.client.begin_transaction().map_err(classify)
    }

    fn send(&mut self, topic: Topic, record: &Record<'_>) -> Result<(), Failure> {
        self.check_deliveries()?;
        let (handle, name) = match topic {
            Topic::Output => (&self.output, &self.context.config.output_topic),
            Topic::Progress => (&self.progress, &self.context.config.progress_topic),
        };
        let Err(code) = handle.produce(record) else {
            let counters = self.context.monitor.counters();
            self.standstill.reset();
            counters.sent_messages.add(1);
            counters.sent_bytes.add(record.payload_size() as u64);
            return Ok(());
        };
        Err(match code {
            Code::QueueFull => {
                self.standstill.look(self.client.in_flight_count(), Instant::now())?;
                Failure::new(Class::QueueFull, code)
            }
            Code::MessageSizeTooLarge => Failure {
                class: Class::Refused,
                code,
                cause: format!("too large: {} bytes, over message.max.bytes", record.size()),
            },
            Code::State | Code::Fatal => self.diagnose(code),
            // The topic or partition is unknown or forbidden, which may pass.
            _ => {
                self.doubted_topic = Some(name.clone());
                undelivered(name, code)
            }
        })
    }

    fn flush(&mut self) -> Result<(), Failure> {
        let context = self.context.clone();
        wait(&context, |slice| {
            let empty = native::flush(self.client.as_ref(), slice);
            match self.check_deliveries() {
                // Records that were queued for a retry just as the transaction failed get no
                // delivery report until they time out.
                Ok(()) if !empty => {
                    let still = self.standstill.look(self.client.in_flight_count(), Instant::now());
                    still.err().or_else(|| self.transaction_failure()).map(Err)
                }
                delivered => Some(delivered),
            }
        })?;
        self.clear_suspects()
    }

    fn commit(&mut self) -> Result<(), Failure> {
        let client = Arc::clone(&self.client);
        self.commit.join_or_start(&self.context, move || {
            client.commit_transaction(PATIENCE).map_err(classify)
        })
    }

    fn abort(&mut self) -> Result<(), Failure> {
        let client = Arc::clone(&self.client);
        self.stable_offset = Call::idle();
        self.abort.start(move || client.abort_transaction(PATIENCE).map_err(classify));
        wait(&self.context, |slice| {
            let answer = self.abort.poll(slice);
            // An abort purges once, and would then wait out the delivery timeout of records that
            // were in flight and came back to be retried.
            if answer.is_none() && self.client.in_flight_count() > 0 {
                self.client.purge(PurgeConfig::default().queue().non_blocking());
            }
            let unsettled = self.client.in_flight_count();
            answer.or_else(|| self.standstill.look(unsettled, Instant::now()).err().map(Err))
        })?;
        self.client.context().start_over();
        Ok(())
    }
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
