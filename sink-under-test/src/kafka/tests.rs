//! The real client against librdkafka's mock cluster, which shows how errors are classed. It keeps
//! no transaction markers, so what is committed is left to the scenarios on a real broker.

use std::time::Duration;

use crossbeam_channel::Receiver;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;
use rdkafka::types::RDKafkaApiKey::{self, AddPartitionsToTxn, EndTxn, Produce};
use rdkafka::types::RDKafkaRespErr::{self, *};
use rstest::rstest;

use crate::fake::{batch, feed, record};
use crate::{Config, Error, Event, Fatal, Monitor, Shutdown, Sink};

struct Lab {
    cluster: MockCluster<'static, DefaultProducerContext>,
    config: Config,
    monitor: Monitor,
    shutdown: Shutdown,
    events: Receiver<Event>,
}

impl Lab {
    fn new() -> Self {
        let cluster = MockCluster::new(1).unwrap();
        cluster.create_topic("output", 3, 1).unwrap();
        cluster.create_topic("progress", 1, 1).unwrap();
        let config = Config::new(cluster.bootstrap_servers(), "sink", "output", "progress");
        let (sender, events) = crossbeam_channel::unbounded();
        let monitor = Monitor::new(move |event| drop(sender.send(event)));
        Self { cluster, config, monitor, shutdown: Shutdown::default(), events }
    }

    fn open(&self) -> Result<Sink, Error> {
        Sink::open(self.config.clone(), self.monitor.clone(), self.shutdown.clone())
    }

    fn await_event(&self, wanted: impl Fn(&Event) -> bool) -> Event {
        let next = || self.events.recv_timeout(Duration::from_secs(120)).unwrap();
        std::iter::repeat_with(next).find(wanted).unwrap()
    }
}

#[test]
fn a_restart_finds_the_last_position() {
    let lab = Lab::new();
    let mut sink = lab.open().unwrap();
    assert_eq!(sink.position(), None);
    batch(&mut sink, 0..12).and_then(|()| batch(&mut sink, 12..24)).unwrap();
    let metrics = lab.monitor.metrics();
    assert_eq!((metrics.queued_messages, metrics.queued_bytes), (0, 0));
    assert_eq!(lab.open().unwrap().position(), Some(23));
}

#[rstest]
#[case(Produce, RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS, false)]
#[case(Produce, RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE, true)]
#[case(Produce, RD_KAFKA_RESP_ERR_INVALID_RECORD, true)]
#[case(AddPartitionsToTxn, RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, true)]
#[case(EndTxn, RD_KAFKA_RESP_ERR_CONCURRENT_TRANSACTIONS, false)]
#[case(EndTxn, RD_KAFKA_RESP_ERR__TRANSPORT, false)]
fn a_broker_error_is_mended_and_drops_nothing(
    #[case] request: RDKafkaApiKey,
    #[case] code: RDKafkaRespErr,
    #[case] aborts: bool,
) {
    let lab = Lab::new();
    let mut sink = lab.open().unwrap();
    lab.cluster.request_errors(request, &[code]);
    batch(&mut sink, 0..12).unwrap();
    let metrics = lab.monitor.metrics();
    assert_eq!((metrics.aborts > 0, metrics.committed_records), (aborts, 12));
}

#[rstest]
#[case(Produce, RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH)]
#[case(AddPartitionsToTxn, RD_KAFKA_RESP_ERR_PRODUCER_FENCED)]
#[case(EndTxn, RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH)]
fn fencing_is_recognised_on_any_request(
    #[case] request: RDKafkaApiKey,
    #[case] code: RDKafkaRespErr,
) {
    let lab = Lab::new();
    let mut sink = lab.open().unwrap();
    lab.cluster.request_errors(request, &[code]);
    let error = batch(&mut sink, 0..12).unwrap_err();
    assert!(matches!(error, Error::Fatal(Fatal::Fenced { .. })), "{error}");
}

#[test]
fn a_forbidden_topic_is_named_as_the_cause() {
    let lab = Lab::new();
    let mut sink = lab.open().unwrap();
    let forbidden = [RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED; 8];
    lab.cluster.request_errors(AddPartitionsToTxn, &forbidden);
    let writing = std::thread::spawn(move || batch(&mut sink, 0..12));
    let report = lab.await_event(|event| matches!(event, Event::Struggling { .. }));
    assert!(format!("{report:?}").contains("authorization failed"), "{report:?}");
    lab.cluster.clear_request_errors(AddPartitionsToTxn);
    assert_eq!(writing.join().unwrap(), Ok(()));
}

#[test]
fn calls_that_time_out_are_retried_and_never_fatal() {
    let mut lab = Lab::new();
    lab.config.timeouts.call = Duration::from_millis(1);
    lab.cluster.broker_round_trip_time(1, Duration::from_millis(30)).unwrap();
    batch(&mut lab.open().unwrap(), 0..12).unwrap();
    assert_eq!(lab.open().unwrap().position(), Some(11));
    let metrics = lab.monitor.metrics();
    assert_eq!((metrics.commit_retries > 0, metrics.aborts), (true, 0));
}

#[test]
fn a_full_queue_slows_the_source_and_fails_nothing() {
    let mut lab = Lab::new();
    lab.config.client.insert("queue.buffering.max.messages".into(), "2".into());
    batch(&mut lab.open().unwrap(), 0..12).unwrap();
    let metrics = lab.monitor.metrics();
    assert_eq!((metrics.aborts, metrics.committed_records), (0, 12));
}

#[test]
fn a_record_too_large_for_the_client_is_refused_and_its_batch_goes_on() {
    let lab = Lab::new();
    let mut sink = lab.open().unwrap();
    sink.write(&record(0).value(&vec![0; 2 << 20])).and_then(|()| batch(&mut sink, 1..3)).unwrap();
    let refusal = lab.await_event(|event| matches!(event, Event::Refused { .. }));
    assert!(matches!(refusal, Event::Refused { position: 0, .. }));
    assert_eq!(lab.monitor.metrics().committed_records, 2);
}

#[test]
fn shutdown_ends_a_commit_that_waits_for_a_dead_broker() {
    let mut lab = Lab::new();
    lab.config.timeouts.call = Duration::MAX;
    let mut sink = lab.open().unwrap();
    lab.cluster.broker_down(1).unwrap();
    feed(&mut sink, 0..12).unwrap();
    let committing = std::thread::spawn(move || sink.commit());
    while lab.monitor.metrics().queued_messages < 13 {
        std::thread::yield_now();
    }
    lab.shutdown.request();
    assert_eq!(committing.join().unwrap(), Err(Error::Shutdown));
}

#[test]
fn timeouts_longer_than_the_transaction_timeout_are_capped() {
    let mut lab = Lab::new();
    lab.config.timeouts.transaction = Duration::from_secs(2);
    assert_eq!(lab.open().map(|sink| sink.position()), Ok(None));
}

#[test]
fn a_bad_client_property_is_named_without_its_value() {
    let mut lab = Lab::new();
    lab.config.client.insert("sasl.pasword".into(), "hunter2".into());
    let error = lab.open().unwrap_err().to_string();
    assert!(error.contains("sasl.pasword"), "{error}");
    assert!(!format!("{error} {:?}", lab.config).contains("hunter2"));
}
