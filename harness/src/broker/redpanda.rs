//! All that is particular to Redpanda: its image, its arguments and its ready line.

use super::{
    BrokerError,
    container::{self, Launch},
    managed::{EXPIRY_SCAN, Make, Managed},
    pool::Layout,
    ports::Ports,
};

const IMAGE: &str = "redpandadata/redpanda:v26.2.7";

const MAKE: Make = Make {
    name: "Redpanda",
    ready_line: "Successfully started Redpanda!",
    before_version: " - Redpanda v",
    has_authorizer: false,
};

/// The development mode skips fsync, and acknowledges writes that are still in memory. Both are
/// taken back (the second in [`SETTINGS`]), so that an acknowledged write survives a kill.
const FLAGS: [&str; 4] =
    ["--mode=dev-container", "--unsafe-bypass-fsync=false", "--smp=1", "--memory=1G"];

const SETTINGS: [&str; 8] = [
    "write_caching_default=false",
    // Nothing happens that a run did not ask for.
    "auto_create_topics_enabled=false",
    "enable_leader_balancer=false",
    "enable_metrics_reporter=false",
    // Room for the partitions of many runs, each of which would take 32 MiB of disk at once.
    "topic_memory_per_partition=65536",
    "segment_fallocation_step=1048576",
    "group_min_session_timeout_ms=500",
    "transaction_coordinator_partitions=3",
];

pub(super) async fn start(
    image: Option<&str>,
    layout: Layout,
    overrides: &[(&str, &str)],
) -> Result<Managed, BrokerError> {
    let ports = Ports::reserve(layout.nodes)?;
    let registry = format!("http://127.0.0.1:{}", ports[0].registry);
    let launch = |id, all: &[Ports]| launch(id, all, overrides);
    let mut cluster = container::start(&MAKE, image.unwrap_or(IMAGE), ports, launch).await?;
    cluster.schema_registry = Some(registry);
    Ok(cluster)
}

fn launch(id: usize, all: &[Ports], overrides: &[(&str, &str)]) -> Launch {
    let rpc = |ports: &Ports| format!("127.0.0.1:{}", ports.peers);
    let own = &all[id];
    let mut arguments = vec!["redpanda".into(), "start".into()];
    arguments.extend(FLAGS.map(String::from));
    arguments.extend([
        format!("--kafka-addr=0.0.0.0:{}", own.clients),
        format!("--advertise-kafka-addr={}", own.address()),
        format!("--rpc-addr={}", rpc(own)),
        format!("--advertise-rpc-addr={}", rpc(own)),
        format!("--schema-registry-addr=0.0.0.0:{}", own.registry),
        // Not used, but the nodes share a network and must not ask for the same port.
        format!("--pandaproxy-addr=127.0.0.1:{}", 8082 + 10 * id),
    ]);
    let mut settings = vec![
        format!("node_id={id}"),
        format!("admin[0].port={}", 9644 + id),
        format!("internal_topic_replication_factor={}", all.len()),
    ];
    if all.len() > 1 {
        let seeds: Vec<_> = all.iter().map(rpc).collect();
        arguments.push(format!("--seeds={}", seeds.join(",")));
        settings.push("empty_seed_starts_cluster=false".into());
    }
    // rpk takes `--set` only as two arguments.
    let overrides =
        overrides.iter().filter_map(|(key, value)| Some(format!("{}={value}", own_name(key)?)));
    let settings = settings.into_iter().chain(cluster_settings()).chain(overrides);
    arguments.extend(settings.flat_map(|setting| ["--set".into(), format!("redpanda.{setting}")]));
    Launch { arguments, environment: Vec::new() }
}

/// Redpanda's settings have no dots. Of Kafka's, only the one that jobs most often need is put
/// into its words, so that a sink file can hold the settings of both.
fn own_name(setting: &str) -> Option<&str> {
    match setting {
        "transaction.max.timeout.ms" => Some("transaction_max_timeout_ms"),
        other => (!other.contains('.')).then_some(other),
    }
}

fn cluster_settings() -> impl Iterator<Item = String> {
    let scan = format!("abort_timed_out_transactions_interval_ms={}", EXPIRY_SCAN.as_millis());
    SETTINGS.into_iter().map(String::from).chain([scan])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_compose_file_runs_the_same_redpanda() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docker-compose.yml");
        let compose: serde_yaml::Value =
            serde_yaml::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
        let service = &compose["services"]["redpanda"];
        assert_eq!(service["image"], IMAGE);
        let command: Vec<_> = service["command"].as_str().unwrap().split_whitespace().collect();
        for flag in FLAGS {
            assert!(command.contains(&flag), "{flag}");
        }
        for setting in cluster_settings() {
            let pair = ["--set", &format!("redpanda.{setting}")];
            assert!(command.windows(2).any(|found| found == pair), "{setting}");
        }
    }
}
