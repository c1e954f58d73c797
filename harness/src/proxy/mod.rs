//! The Kafka proxy between a sink and its broker. Each run has its own.
//!
//! It rewrites every broker address, records all traffic in the journal, and asks a [`Hook`] what
//! happens to each connection and frame. It knows no fault by name.
//!
//! What the checks rely on:
//! - Requests reach the broker, and replies the sink, in their order, synthetic replies included.
//! - A request is recorded before the broker can see it. A reply is recorded when it reaches the
//!   proxy, also while it is held and after the sink has gone.
//! - A frame that was discarded is never delivered later.

mod connection;
#[cfg(any(test, feature = "fuzz"))]
mod fuzz;
mod hook;
mod message;
mod name_guard;
mod peer;
mod postgres;
mod proxy_state;
mod security;
mod switch;
#[cfg(test)]
mod tests;

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use async_trait::async_trait;

pub(crate) use hook::{Admission, BadCertificate, Decision, Hook, NoFaults, TopicNames, Treatment};
pub(crate) use name_guard::NameGuard;
pub(crate) use postgres::{PostgresProxy, PostgresUpstream, SqlNames};
use proxy_state::ProxyState;
pub(crate) use security::ClientSecurity;
use switch::LinkState;

use crate::client::Endpoint;
use crate::history::InstanceId;
use crate::history::Scope;
use crate::journal::Journal;
use crate::wire::Identify;

/// How the reason for a connection's end begins if the sink closed it without saying why.
pub(crate) const HUNG_UP: &str = "the sink hung up";

/// Longer than a connection waits for the broker's last replies.
const CLOSING_LIMIT: std::time::Duration = std::time::Duration::from_secs(20);

/// What a [`Proxy`] is made from.
pub(crate) struct Settings {
    pub upstream: Endpoint,
    pub journal: Journal,
    pub hook: Arc<dyn Hook>,
    pub identify: Arc<dyn Identify>,
    pub security: ClientSecurity,
    pub listen: Listen,
}

/// Where a sink finds the proxy.
#[derive(Debug, Clone)]
pub(crate) struct Listen {
    pub address: IpAddr,
    /// The host that sinks are told to connect to. By default, the address at which they came in.
    pub advertise: Option<String>,
    /// The first instance's bootstrap port. By default, a free one.
    pub port: Option<u16>,
}

impl Default for Listen {
    fn default() -> Self {
        Self { address: Ipv4Addr::LOCALHOST.into(), advertise: None, port: None }
    }
}

/// An extra hop between the proxy and the brokers.
#[async_trait]
pub(crate) trait Route: Send + Sync {
    /// Where to connect in order to reach `broker`, a `host:port`.
    async fn to(&self, broker: &str) -> io::Result<SocketAddr>;
}

/// A running proxy. Dropping it closes every listener and connection.
///
/// A [`Hook`] may call any of its methods that are not `async`.
pub(crate) struct Proxy {
    proxy_state: Arc<ProxyState>,
}

impl Proxy {
    pub fn new(settings: Settings) -> io::Result<Self> {
        Ok(Self { proxy_state: Arc::new(ProxyState::new(settings)?) })
    }

    /// The instance's bootstrap address, which is the same at each call.
    pub async fn address(&self, instance: InstanceId) -> io::Result<SocketAddr> {
        self.proxy_state.listener(instance, None)
    }

    /// [`Self::address`], in the form that the sink is given.
    pub async fn bootstrap(&self, instance: InstanceId) -> io::Result<String> {
        let address = self.address(instance).await?;
        Ok(match &self.proxy_state.listen.advertise {
            Some(host) => format!("{host}:{}", address.port()),
            None if address.ip().is_unspecified() => format!("127.0.0.1:{}", address.port()),
            None => address.to_string(),
        })
    }

    /// The variables that tell a sink how to secure its connections.
    pub fn environment(&self) -> Vec<(String, String)> {
        self.proxy_state.credentials.environment()
    }

    /// Resets the open connections, or one instance's. Once this returns, they pass nothing more.
    pub fn reset(&self, instance: Option<InstanceId>) {
        self.proxy_state.switches.of(instance).for_each(|switch| switch.advance(LinkState::Reset));
    }

    /// Makes the open connections silent, as [`Treatment::Discard`] does.
    pub fn silence(&self, instance: Option<InstanceId>) {
        self.proxy_state
            .switches
            .of(instance)
            .for_each(|switch| switch.advance(LinkState::Silence));
    }

    /// Resets every connection that is silent.
    pub fn reset_silent(&self) {
        let silent = self
            .proxy_state
            .switches
            .of(None)
            .filter(|switch| switch.state() == LinkState::Silence);
        silent.for_each(|switch| switch.advance(LinkState::Reset));
    }

    /// Waits until the instance has no connection open, and the broker has answered what was
    /// forwarded from them or the proxy has given up on that. For an instance that has exited: if
    /// its connections live on, then so does the sink, the run is inconclusive, and this returns
    /// false.
    pub async fn closed(&self, instance: InstanceId) -> bool {
        let all_closed = self.proxy_state.switches.all_closed(instance);
        let closed = tokio::time::timeout(CLOSING_LIMIT, all_closed).await.is_ok();
        if !closed {
            let reason = format!(
                "the process of instance {instance} has ended, but its connections are still open, \
                 so it was only a wrapper such as `docker run`; start the sink itself, or name its \
                 `image` in the sink file"
            );
            self.proxy_state.journal.record(Scope::Output.problem(reason));
        }
        closed
    }

    /// Connections opened from now on reach the broker through `via`.
    pub fn route(&self, via: Option<Arc<dyn Route>>) {
        self.proxy_state.set_route(via);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.proxy_state.stopped.cancel();
        self.reset(None);
    }
}
