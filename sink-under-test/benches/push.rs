//! What the sink adds to bare rdkafka: the time to push a transaction's records, on the mock broker.
//!
//! Every push of a sink is paired with one of bare rdkafka, next to it in time, and the figure to
//! read is the median of those ratios. Criterion's own times drift with the load on the machine.

use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use rdkafka::ClientConfig;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use sink_under_test::{Config, Monitor, Record, Shutdown, Sink, Strategy};

const RECORDS: u64 = 50_000;
const PARTITIONS: u64 = 3;
const PATIENCE: Duration = Duration::from_secs(60);
static VALUE: [u8; 1024] = [7; 1024];

/// Pushes one transaction's records and commits them. Gives the time of the push alone.
type Contender = Box<dyn FnMut() -> Duration>;

fn bare(bootstrap: &str, id: &str) -> Contender {
    let producer: ThreadedProducer<DefaultProducerContext> = ClientConfig::new()
        .set("bootstrap.servers", bootstrap)
        .set("transactional.id", id)
        .create()
        .unwrap();
    producer.init_transactions(PATIENCE).unwrap();
    Box::new(move || {
        let started = Instant::now();
        producer.begin_transaction().unwrap();
        for position in 0..RECORDS {
            let key = position.to_be_bytes();
            let record = BaseRecord::to("output").key(&key).payload(&VALUE);
            producer.send(record.partition((position % PARTITIONS) as i32)).unwrap();
        }
        let pushed = started.elapsed();
        producer.commit_transaction(PATIENCE).unwrap();
        pushed
    })
}

fn sink(bootstrap: &str, id: &str, configure: fn(&mut Config)) -> Contender {
    let mut config = Config::new(bootstrap, id, "output", "progress");
    configure(&mut config);
    let mut sink = Sink::open(config, Monitor::default(), Shutdown::default()).unwrap();
    Box::new(move || {
        let first = sink.position().map_or(0, |last| last + 1);
        let started = Instant::now();
        for position in first..first + RECORDS {
            let key = position.to_be_bytes();
            let record = Record::at(position).key(&key).value(&VALUE);
            sink.write(&record.partition((position % PARTITIONS) as i32)).unwrap();
        }
        let pushed = started.elapsed();
        sink.commit().unwrap();
        pushed
    })
}

fn push(criterion: &mut Criterion) {
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("output", PARTITIONS as i32, 1).unwrap();
    cluster.create_topic("progress", 1, 1).unwrap();
    let bootstrap = &cluster.bootstrap_servers();

    let mut baseline = bare(bootstrap, "baseline");
    let contenders = [
        // Against itself, which shows how far a ratio can be trusted.
        ("bare", bare(bootstrap, "bare")),
        ("spool in memory", sink(bootstrap, "memory", |_| ())),
        ("spool spilled", sink(bootstrap, "spilled", |config| config.spool.memory = 1 << 20)),
        ("rewind", sink(bootstrap, "rewind", |config| config.strategy = Strategy::Rewind)),
    ];

    let mut group = criterion.benchmark_group("push");
    group.throughput(Throughput::Elements(RECORDS)).sampling_mode(SamplingMode::Flat);
    group.sample_size(50).warm_up_time(Duration::from_secs(1));
    for (name, mut contender) in contenders {
        let mut ratios = Vec::new();
        let mut pair = || {
            let (before, time, after) = if ratios.len().is_multiple_of(2) {
                (baseline(), contender(), Duration::ZERO)
            } else {
                (Duration::ZERO, contender(), baseline())
            };
            ratios.push(time.div_duration_f64(before + after));
            time
        };
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|iterations| (0..iterations).map(|_| pair()).sum());
        });
        print_ratios(name, ratios);
    }
    group.finish();
}

fn print_ratios(name: &str, mut ratios: Vec<f64>) {
    ratios.sort_by(f64::total_cmp);
    let pairs = ratios.len();
    if let [Some(low), Some(median), Some(high)] = [1, 2, 3].map(|n| ratios.get(pairs * n / 4)) {
        println!(
            "{name}: {median:.2} x bare rdkafka (quartiles {low:.2}-{high:.2}, {pairs} pairs)\n"
        );
    }
}

criterion_group!(benches, push);
criterion_main!(benches);
