//! A connection from its accept to its first frame.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;

use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio_openssl::SslStream;
use tokio_util::either::Either;

use super::{Connection, ConnectionInfo, Ending};
use crate::history::{EventKind, InstanceId};
use crate::proxy::proxy_state::ProxyState;
use crate::proxy::security::{Authority, Login};
use crate::proxy::switch::LinkState;
use crate::proxy::{Admission, HUNG_UP};

/// Records a connection that was just accepted, and serves it in a task of its own.
pub(in crate::proxy) fn start(
    proxy_state: Arc<ProxyState>,
    socket: TcpStream,
    instance: InstanceId,
    node: Option<i32>,
) {
    let id = proxy_state.next_connection();
    let mut info = ConnectionInfo {
        proxy_state,
        id,
        instance,
        node,
        switch: Arc::default(),
        registration: None,
    };
    // Registered before the hook is asked, so that an outage which begins now finds it either way.
    info.register();
    info.proxy_state.journal.record(EventKind::Connected { connection: id, instance, node });
    let admission = info.proxy_state.hook.admit(instance, id);
    tokio::spawn(admit(info, socket, admission));
}

async fn admit(info: ConnectionInfo, socket: TcpStream, admission: Admission) {
    let proxy_state = info.proxy_state.clone();
    let credentials = &proxy_state.credentials;
    match admission {
        Admission::Reset => return info.disconnect(&socket, info.forced_reset()),
        Admission::Silence => info.switch.advance(LinkState::Silence),
        Admission::Certificate(_) | Admission::CutHandshake if credentials.authority.is_none() => {
            proxy_state.record_problem("a TLS fault fired on a connection without TLS".into());
        }
        Admission::RefuseLogin if credentials.account.is_none() => {
            proxy_state.record_problem("a SASL fault fired on a connection without SASL".into());
        }
        _ => {}
    }
    let host = match socket.set_nodelay(true).and_then(|()| socket.local_addr()) {
        Ok(address) => address.ip().to_canonical(),
        Err(error) => return info.disconnect(&socket, Ending::reset(error.to_string())),
    };
    let sink = match &credentials.authority {
        None => Either::Left(socket),
        Some(authority) => match secure(&info, authority, socket, admission).await {
            Some(secured) => Either::Right(secured),
            None => return,
        },
    };
    let login = credentials
        .account
        .as_ref()
        .map(|account| Login::new((admission != Admission::RefuseLogin).then(|| account.clone())));
    Connection::new(info, host, sink, login).serve().await;
}

/// Does the TLS handshake, or records why the connection ended.
async fn secure(
    info: &ConnectionInfo,
    authority: &Authority,
    socket: TcpStream,
    admission: Admission,
) -> Option<SslStream<TcpStream>> {
    let defect = if let Admission::Certificate(defect) = admission { Some(defect) } else { None };
    let tls = authority.session(defect).and_then(|session| Ok(SslStream::new(session, socket)?));
    let mut tls = tls
        .inspect_err(|error| info.proxy_state.record_problem(format!("TLS failed: {error}")))
        .ok()?;
    let state_past = |applied| poll_fn(move |cx| info.switch.poll_past(applied, cx));
    let interrupted = tokio::select! {
        biased;
        () = info.proxy_state.stopped.cancelled() => Some(info.forced_reset()),
        _ = state_past(LinkState::Relay) => None,
        ending = handshake(&mut tls, admission) => match ending {
            Ok(()) => return Some(tls),
            Err(ending) => Some(ending),
        },
    };
    let ending = match interrupted {
        Some(ending) => ending,
        // Silent before the handshake is done: there are no requests to record.
        None => tokio::select! {
            _ = state_past(LinkState::Silence) => info.forced_reset(),
            _ = discard_input(tls.get_mut()) => Ending::close(HUNG_UP),
        },
    };
    info.disconnect(tls.get_ref(), ending);
    None
}

async fn handshake(tls: &mut SslStream<TcpStream>, admission: Admission) -> Result<(), Ending> {
    let hung_up = || Ending::close(format!("{HUNG_UP} during the TLS handshake"));
    if admission == Admission::CutHandshake {
        let _hello = tls.get_mut().read_u8().await.map_err(|_| hung_up())?;
        return Err(Ending::reset("the TLS handshake was cut by a fault"));
    }
    Pin::new(tls).accept().await.map_err(|error| {
        let cause = error.ssl_error().and_then(|stack| stack.errors().first()?.reason());
        cause.map_or_else(hung_up, |cause| {
            Ending::close(format!("the TLS handshake failed: {cause}"))
        })
    })
}

async fn discard_input(socket: &mut TcpStream) -> io::Result<u64> {
    tokio::io::copy(socket, &mut tokio::io::sink()).await
}
