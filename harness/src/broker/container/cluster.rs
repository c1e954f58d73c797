//! Runs the nodes of a cluster in containers, for any vendor.
//!
//! The nodes of a cluster share the network of one idle container, which publishes their ports on
//! the host's loopback. So `127.0.0.1:PORT` names the same node inside and outside, an address
//! outlasts a restart, and no network or name service has to be set up or removed.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use nix::sys::resource::{Resource, getrlimit};
use testcontainers::{
    ContainerRequest, GenericImage, ImageExt,
    bollard::{Docker, models::PortBinding},
    core::ContainerPort,
};

use super::{
    engine::{self, name_and_tag},
    node::Container,
};
use crate::{
    broker::{
        BrokerError,
        error::Context,
        managed::{BrokerEnv, Managed},
        node::Host,
        ports::Ports,
        vendor::Vendor,
    },
    os::CleanupAction,
};

/// From Docker 29 a container gets 1,024, with which Redpanda takes only 204 partitions.
pub(super) const OPEN_FILES: i64 = 65_535;
const FEWEST_OPEN_FILES: i64 = 16_384;

/// A rootless or nested engine starts no container that asks for more than its own hard limit,
/// which is most likely ours.
pub(super) fn open_files(hard_limit: u64) -> i64 {
    i64::try_from(hard_limit).unwrap_or(OPEN_FILES).clamp(FEWEST_OPEN_FILES, OPEN_FILES)
}

/// The arguments and environment of one node's container.
#[derive(Debug, Default)]
pub(super) struct Launch {
    /// Empty for the image's own command.
    pub arguments: Vec<String>,
    pub environment: Vec<(String, String)>,
}

/// Starts one container for each of `ports`, from `launch` of its node id.
pub(super) async fn start(
    vendor: &Vendor,
    image: &str,
    ports: Vec<Ports>,
    launch: impl Fn(usize, &[Ports]) -> Launch,
) -> Result<Managed, BrokerError> {
    let docker = engine::connect().await?;
    let name = format!("onecopy-{:012x}", rand::random::<u64>() >> 16);
    let network = format!("{name}-network");
    let nodes = (0..ports.len()).map(|id| {
        let name = format!("{name}-node-{id}");
        let request = node_request(image, &name, &network, launch(id, &ports));
        Arc::new(Container::new(docker.clone(), name, request))
    });
    let containers = ClusterContainers::new(docker.clone(), nodes.collect(), network.clone())?;
    if docker.inspect_image(image).await.is_err() {
        tracing::info!("pulling {image}");
    }
    engine::create(network_request(image, &network, &ports))
        .await
        .cannot(format_args!("start a container of {image}"))?;
    Managed::start(vendor, Box::new(containers), ports).await
}

pub(super) fn node_request(
    image: &str,
    name: &str,
    network: &str,
    launch: Launch,
) -> ContainerRequest<GenericImage> {
    let (image, tag) = name_and_tag(image);
    let network = format!("container:{network}");
    let request = GenericImage::new(image, tag).with_container_name(name);
    let files = getrlimit(Resource::RLIMIT_NOFILE).map_or(OPEN_FILES, |(_, hard)| open_files(hard));
    let request = request.with_ulimit("nofile", files, Some(files));
    let request = request.with_cmd(launch.arguments).with_host_config_modifier(move |config| {
        config.network_mode = Some(network.clone());
        config.publish_all_ports = Some(false);
    });
    launch.environment.into_iter().fold(request, |all, (key, value)| all.with_env_var(key, value))
}

pub(super) fn network_request(
    image: &str,
    name: &str,
    ports: &[Ports],
) -> ContainerRequest<GenericImage> {
    let (image, tag) = name_and_tag(image);
    let numbers =
        ports.iter().flat_map(|it| [it.clients.number, it.registry.number, it.admin.number]);
    let on_loopback = |port: u16| {
        let binding =
            PortBinding { host_ip: Some("127.0.0.1".into()), host_port: Some(port.to_string()) };
        (format!("{port}/tcp"), Some(vec![binding]))
    };
    let bindings: HashMap<_, _> = numbers.clone().map(on_loopback).collect();
    numbers
        .map(ContainerPort::Tcp)
        .fold(GenericImage::new(image, tag), GenericImage::with_exposed_port)
        .with_entrypoint("sleep")
        .with_cmd([i32::MAX.to_string()])
        .with_container_name(name)
        .with_host_config_modifier(move |config| {
            config.port_bindings = Some(bindings.clone());
            config.publish_all_ports = Some(false);
        })
}

/// The containers of one cluster.
struct ClusterContainers {
    docker: Docker,
    nodes: Vec<Arc<Container>>,
    /// The nodes' containers, and last the one whose network they use.
    names: Vec<String>,
    cleanup: std::sync::Mutex<Option<CleanupAction>>,
}

impl ClusterContainers {
    fn new(
        docker: Docker,
        nodes: Vec<Arc<Container>>,
        network: String,
    ) -> Result<ClusterContainers, BrokerError> {
        let names: Vec<_> = nodes.iter().map(|node| node.name.clone()).chain([network]).collect();
        let cleanup = engine::removal(&names).cannot("run a shell")?;
        Ok(ClusterContainers { docker, nodes, names, cleanup: Some(cleanup).into() })
    }

    fn take_cleanup(&self) -> Option<CleanupAction> {
        self.cleanup.lock().ok()?.take()
    }
}

#[async_trait]
impl BrokerEnv for ClusterContainers {
    fn hosts(&self) -> Vec<Arc<dyn Host>> {
        self.nodes.iter().map(|node| node.clone() as _).collect()
    }

    async fn clear(&self) {
        let all_created = self.nodes.iter().all(|node| node.exists());
        if engine::remove(&self.docker, &self.names).await && all_created {
            drop(self.take_cleanup());
        }
    }
}

impl Drop for ClusterContainers {
    fn drop(&mut self) {
        let Some(cleanup) = self.take_cleanup() else { return };
        // The engine may still be creating a container, so the reaper tries again at exit.
        std::mem::forget(cleanup);
        // On a thread of its own, as this one may be inside a runtime, or have none.
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
                runtime.map(|runtime| runtime.block_on(engine::remove(&self.docker, &self.names)))
            });
        });
    }
}
