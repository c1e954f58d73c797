//! The sink's end of a connection. It is read all the time, so that a hang-up is seen at once.

use std::future::{pending, poll_fn};
use std::sync::Arc;

use bytes::Bytes;
use futures::StreamExt;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio_util::codec::FramedRead;
use tokio_util::sync::CancellationToken;

use super::PostgresUpstream;
use super::message::{Codec, Message};
use super::relay::Relay;
use crate::history::{ConnectionId, EventKind, InstanceId};
use crate::proxy::proxy_state::ProxyState;
use crate::proxy::switch::{LinkState, Registration, Switch};
use crate::proxy::{Admission, HUNG_UP};

/// How many pieces of output may wait for a slow sink.
const OUTPUT_BACKLOG: usize = 16;

/// What both ends of a connection share. They run in one task, since a switch wakes only one.
pub(super) struct Link {
    pub proxy_state: Arc<ProxyState>,
    pub id: ConnectionId,
    pub instance: InstanceId,
    pub switch: Arc<Switch>,
    /// Cancelled when the sink's connection has ended.
    pub ended: CancellationToken,
}

impl Link {
    pub fn register(&self) -> Registration {
        self.proxy_state.switches.register(self.id, self.instance, self.switch.clone())
    }

    pub fn is_relaying(&self) -> bool {
        self.switch.state() == LinkState::Relay
    }

    pub async fn past(&self, state: LinkState) {
        poll_fn(|cx| self.switch.poll_past(state, cx)).await;
    }
}

/// Records a connection that was just accepted, and serves it in a task of its own.
pub(super) fn start(
    proxy_state: &Arc<ProxyState>,
    upstream: &Arc<PostgresUpstream>,
    socket: TcpStream,
    instance: InstanceId,
) {
    let (id, (switch, ended)) = (proxy_state.next_connection(), Default::default());
    let link = Link { proxy_state: proxy_state.clone(), id, instance, switch, ended };
    // Registered before the hook is asked, so that an outage which begins now finds it either way.
    let registration = link.register();
    proxy_state.journal.record(EventKind::Connected { connection: id, instance, node: None });
    match proxy_state.hook.admit(instance, id) {
        Admission::Reset => link.switch.advance(LinkState::Reset),
        Admission::Silence => link.switch.advance(LinkState::Silence),
        _ => {}
    }
    let upstream = upstream.clone();
    tokio::spawn(proxy_state.stopped.clone().run_until_cancelled_owned(async move {
        let (to_relay, from_sink) = mpsc::unbounded_channel();
        let (to_sink, from_relay) = mpsc::channel(OUTPUT_BACKLOG);
        let relay = Relay::serve(&link, &upstream, registration, from_sink, to_sink);
        let _registration = tokio::join!(serve(&link, socket, to_relay, from_relay), relay);
    }));
}

async fn serve(
    link: &Link,
    mut socket: TcpStream,
    to_relay: mpsc::UnboundedSender<Message>,
    mut from_relay: mpsc::Receiver<Bytes>,
) {
    let _already_closed = socket.set_nodelay(true);
    let (input, mut output) = socket.split();
    let read = async {
        let mut messages = FramedRead::new(input, Codec::CLIENT);
        loop {
            match messages.next().await {
                Some(Ok(message)) => drop(to_relay.send(message)),
                Some(Err(error)) if error.kind() == std::io::ErrorKind::InvalidData => {
                    break format!("the sink does not speak PostgreSQL's protocol: {error}");
                }
                _ => break HUNG_UP.to_owned(),
            }
        }
    };
    let write = async {
        while let Some(bytes) = from_relay.recv().await {
            if link.is_relaying() {
                // Reading finds the end, after all that the sink has sent.
                let _hung_up = output.write_all(&bytes).await;
            }
        }
        if !link.is_relaying() {
            pending::<()>().await;
        }
    };
    let reason = tokio::select! {
        biased;
        () = link.past(LinkState::Silence) => "reset by a fault".to_owned(),
        reason = read => reason,
        () = write => "the database closed the connection".to_owned(),
    };
    if !link.is_relaying() {
        let _already_closed = socket.set_zero_linger();
    }
    link.proxy_state.journal.record(EventKind::Disconnected { connection: link.id, reason });
    link.ended.cancel();
}
