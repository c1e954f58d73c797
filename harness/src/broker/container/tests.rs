//! The ignored tests need a container engine; `.ci/containers` runs them. They use the Kafka
//! image that `ONECOPY_TEST_KAFKA_IMAGE` names, or on Redpanda without it.

use std::process::Stdio;

use nix::sys::signal::{Signal, raise};
use rstest::rstest;
use testcontainers::bollard::{models::ContainerSummary, query_parameters::ListContainersOptions};

use super::{
    cluster::{Launch, network_request, node_request},
    engine,
};
use crate::broker::{
    Choice, Lease, Options, Pool, Shape,
    tests::{at_protocol, eventually, one_node_loses_no_write, three_nodes_lose_no_write},
};

#[rstest]
#[case("apache/kafka:4.4.0", "apache/kafka:4.4.0")]
#[case("apache/kafka", "apache/kafka:latest")]
#[case("mirror:5000/kafka", "mirror:5000/kafka:latest")]
#[case("mirror:5000/kafka@sha256:0a1b", "mirror:5000/kafka@sha256:0a1b")]
fn an_image_keeps_its_name(#[case] image: &str, #[case] pulled: &str) {
    assert_eq!(network_request(image, "name", &[]).descriptor(), pulled);
}

#[test]
fn a_node_may_open_more_files_than_docker_allows_by_default() {
    let request = node_request("image", "name", "network", Launch::default());
    let (_, hard) =
        nix::sys::resource::getrlimit(nix::sys::resource::Resource::RLIMIT_NOFILE).unwrap();
    let files = super::cluster::open_files(hard);
    let limit = format!(r#"name: Some("nofile"), soft: Some({files}), hard: Some({files})"#);
    assert!(format!("{request:?}").contains(&limit), "{request:?}");
    let hard_limits = [4096, 20_000, 524_288, u64::MAX];
    assert_eq!(hard_limits.map(super::cluster::open_files), [16_384, 20_000, 65_535, 65_535]);
}

fn pool() -> Pool {
    let image = std::env::var("ONECOPY_TEST_KAFKA_IMAGE").ok();
    let choice = if image.is_some() { Choice::Kafka } else { Choice::Redpanda };
    Pool::new(Options { choice, image, ..Options::default() }).unwrap()
}

async fn containers(named: &str) -> Vec<ContainerSummary> {
    let filters = Some([("name".into(), vec![named.into()])].into());
    let options = ListContainersOptions { all: true, filters, ..Default::default() };
    engine::connect().await.unwrap().list_containers(Some(options)).await.unwrap()
}

/// How the names of a cluster's containers begin. Checks that all it publishes is on loopback.
async fn name_of(lease: &Lease) -> String {
    let address = &lease.broker().client().endpoint().bootstrap[0];
    for container in containers("onecopy-").await {
        let ports = container.ports.unwrap_or_default().into_iter();
        let published: Vec<_> =
            ports.filter_map(|port| Some(format!("{}:{}", port.ip?, port.public_port?))).collect();
        if published.contains(address) {
            assert!(published.iter().all(|it| it.starts_with("127.0.0.1:")), "{published:?}");
            return container.names.unwrap()[0].trim_matches('/').replace("-network", "");
        }
    }
    panic!("no container publishes {address}");
}

#[tokio::test]
#[ignore = "needs a container engine"]
async fn three_nodes_in_containers_lose_no_write() {
    three_nodes_lose_no_write(&pool()).await;
}

#[tokio::test]
#[ignore = "needs a container engine"]
async fn one_node_in_a_container_loses_no_write() {
    one_node_loses_no_write(&pool()).await;
}

#[tokio::test]
#[ignore = "needs a container engine"]
async fn a_container_that_dies_is_noticed_and_removed() {
    let pool = pool();
    let lease = pool.lease(&at_protocol(1), false).await.unwrap();
    let (broker, name) = (lease.broker(), name_of(&lease).await);
    assert!(broker.info().version.starts_with(char::is_numeric), "{}", broker.info());
    assert_eq!(broker.client().cluster().await.unwrap().transaction_protocol, 1);

    let docker = engine::connect().await.unwrap();
    docker.kill_container(&format!("{name}-node-0"), None).await.unwrap();
    eventually("a death", async || broker.death().await.is_some()).await;
    assert!(broker.death().await.unwrap().contains("exit status: 137"));
    pool.stop().await;
    assert_eq!(containers(&name).await, []);
}

#[tokio::test]
#[ignore = "needs a container engine"]
async fn a_dropped_pool_leaves_no_container() {
    let pool = pool();
    let name = name_of(&pool.lease(&Shape::SINGLE, false).await.unwrap()).await;
    assert_eq!(containers(&name).await.len(), 2);
    drop(pool);
    assert_eq!(containers(&name).await, []);
}

#[tokio::test]
#[ignore = "needs a container engine"]
async fn a_killed_onecopy_leaves_no_container() {
    if std::env::var_os("ONECOPY_TEST_MESS").is_some() {
        let pool = pool();
        let lease = pool.lease(&Shape::SINGLE, true).await.unwrap();
        lease.broker().control().unwrap().pause(0).await.unwrap();
        println!("left behind: {}", name_of(&lease).await);
        raise(Signal::SIGKILL).unwrap();
    }
    let child = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "--ignored", "--nocapture", std::thread::current().name().unwrap()])
        .env("ONECOPY_TEST_MESS", "1")
        .stderr(Stdio::inherit())
        .output();
    let output = String::from_utf8(child.unwrap().stdout).unwrap();
    let name = output.split_once("left behind: ").unwrap().1.trim();
    eventually("they are gone", async || containers(name).await.is_empty()).await;
}
