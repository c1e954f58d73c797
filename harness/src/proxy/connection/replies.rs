//! Handles replies, from the broker to the sink.

use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use tokio::sync::oneshot;

use super::{Connection, Ending, Pending, Upstream};
use crate::history::{Direction, EventKind, FrameAction, Origin, Reply, Request, RequestId};
use crate::proxy::Treatment;
use crate::proxy::message::{self, FrameError, Head, ParsedReply, Refusal};
use crate::proxy::peer::End;
use crate::proxy::switch::LinkState;

/// Stands for the request of a frame that answers none. Real ids start at 1.
const NO_REQUEST: RequestId = RequestId(0);

/// One entry in the order of replies. The first is always a forwarded request.
pub(super) enum Awaited {
    Forwarded(Forwarded),
    Synthetic(QueuedReply),
}

pub(super) struct Forwarded {
    pub request: Arc<Request>,
    pub head: Head,
    /// The answer for the partitions that were kept from the broker.
    pub refused: Option<ParsedReply>,
    pub answered: Option<oneshot::Sender<Reply>>,
}

/// A reply that is recorded and has not been forwarded.
pub(super) struct QueuedReply {
    request: RequestId,
    answer: ParsedReply,
    refused: Option<ParsedReply>,
}

impl Awaited {
    pub fn request(&self) -> RequestId {
        match self {
            Self::Forwarded(forwarded) => forwarded.request.id,
            Self::Synthetic(due) => due.request,
        }
    }

    /// Whether the broker answers it as soon as it can.
    pub fn expects_prompt_reply(&self) -> bool {
        matches!(self, Self::Forwarded(it) if it.answered.is_some() || !it.head.is_long_poll())
    }
}

impl Connection {
    pub(super) fn read_reply(&mut self, cx: &mut Context<'_>) -> bool {
        let Upstream::Open(broker) = &mut self.broker else { return false };
        if !self.due.has_room() {
            return false;
        }
        let Poll::Ready(frame) = broker.poll_frame(cx, message::measure_reply) else {
            return false;
        };
        match frame.and_then(|frame| self.take_reply(frame).map_err(End::FrameError)) {
            Ok(()) => {}
            Err(End::Closed) => {
                self.close_upstream(Ending::close("the broker closed the connection"))
            }
            Err(End::Failed(error)) => {
                self.close_upstream(Ending::reset(format!(
                    "the broker's connection failed: {error}"
                )));
            }
            Err(End::FrameError(error)) => {
                self.close_upstream(Ending::reset(format!("the broker sent {error}")));
            }
        }
        true
    }

    fn take_reply(&mut self, frame: Bytes) -> Result<(), FrameError> {
        let Some(Awaited::Forwarded(forwarded)) = self.awaited.pop_front() else {
            return Err(FrameError::malformed("it answers no request"));
        };
        let Forwarded { request, head, refused, answered } = forwarded;
        let size = frame.len();
        let mut answer = ParsedReply::read(head, frame)?;
        let reply = answer.summary(request.id, Origin::Broker, &*self.info.proxy_state);
        self.info.proxy_state.journal.record(EventKind::Reply(reply.clone()));
        let pending = Pending(self.info.proxy_state.hook.reply(&request, &reply));
        if let Some(answered) = answered {
            let _nobody_waits = answered.send(reply);
        }
        self.translate(&mut answer)?;
        self.queue(QueuedReply { request: request.id, answer, refused }, size, pending);
        while let Some(Awaited::Synthetic(due)) =
            self.awaited.pop_front_if(|next| matches!(next, Awaited::Synthetic(_)))
        {
            self.queue(due, 0, Pending::PASS);
        }
        Ok(())
    }

    /// Rewrites a broker's reply so that it has the proxy's addresses and versions.
    fn translate(&mut self, answer: &mut ParsedReply) -> Result<(), FrameError> {
        let proxy_state = self.info.proxy_state.clone();
        answer.cap_versions()?.into_iter().for_each(|cap| proxy_state.record_cap(cap));
        if let Some(metadata) = answer.metadata() {
            proxy_state.learn_topics(metadata);
        }
        let own_host =
            || proxy_state.listen.advertise.clone().unwrap_or_else(|| self.host.to_string());
        let rewritten = answer.rewrite_addresses(|node, host, port| {
            proxy_state
                .port_for_node(self.info.instance, node, host, port)
                .map(|it| (own_host(), it))
        });
        if let Err(error) = rewritten {
            self.fail(format!("the proxy could not open a port: {error}"));
        }
        Ok(())
    }

    /// Ends the connection because the proxy itself failed, which must not count against the sink.
    fn fail(&mut self, reason: String) {
        self.info.proxy_state.record_problem(reason.clone());
        self.cut(Ending::reset(reason));
    }

    /// Records an answer of the proxy's own, which then waits for its turn.
    pub(super) fn synthesize_reply(&mut self, request: RequestId, answer: ParsedReply) {
        self.record_own_reply(request, &answer);
        let due = QueuedReply { request, answer, refused: None };
        if self.awaited.is_empty() {
            self.queue(due, 0, Pending::PASS);
        } else {
            self.awaited.push_back(Awaited::Synthetic(due));
        }
    }

    fn record_own_reply(&self, request: RequestId, answer: &ParsedReply) {
        let proxy_state = &*self.info.proxy_state;
        let reply = answer.summary(request, Origin::Proxy, proxy_state);
        proxy_state.journal.record(EventKind::Reply(reply));
    }

    /// Sends a frame that is not a Kafka reply. A client waits for all replies before it asks for
    /// one.
    pub(super) fn send_raw(&mut self, frame: Bytes) {
        if let Some(sink) = &mut self.sink
            && self.applied == LinkState::Relay
            && !sink.is_sending()
        {
            sink.send(NO_REQUEST, frame);
        }
    }

    fn queue(&mut self, due: QueuedReply, size: usize, pending: Pending) {
        if !self.is_relaying() {
            return self.mark_reply(due.request, FrameAction::Discarded);
        }
        if pending.is_held() {
            self.mark_reply(due.request, FrameAction::Held);
        }
        self.due.push(due, size, pending);
        if let Some(ending) = self.due.overflow() {
            self.cut(ending);
        }
    }

    pub(super) fn treat_reply(&mut self, cx: &mut Context<'_>) -> bool {
        if self.sink.as_ref().is_none_or(|sink| sink.is_sending()) {
            return false;
        }
        let Some((due, treatment, was_held)) = self.due.next(cx) else { return false };
        let QueuedReply { request, mut answer, refused } = due;
        let is_changed = match treatment {
            Treatment::Discard => {
                self.mark_reply(request, FrameAction::Discarded);
                self.info.switch.advance(LinkState::Silence);
                return true;
            }
            Treatment::Cut => {
                self.mark_reply(request, FrameAction::Discarded);
                self.cut(self.info.forced_reset());
                return true;
            }
            Treatment::Pass => Some(false),
            Treatment::Error { code, partitions, applied } => {
                let is_changed = Refusal { code, partitions }.rewrite(&mut answer);
                applied.filter(|_| is_changed != Some(false)).map(|it| it.send(()));
                is_changed
            }
            Treatment::Metadata(edit) => answer.metadata().map(&*edit).map(|()| true),
            Treatment::Detach { .. } => None,
        };
        if was_held {
            self.mark_reply(request, FrameAction::Released);
        }
        if is_changed.is_none() {
            self.info.record_unapplied_fault(request);
        }
        if is_changed == Some(true) || refused.is_some() {
            refused.into_iter().for_each(|refused| answer.merge(refused));
            self.mark_reply(request, FrameAction::Replaced);
            self.record_own_reply(request, &answer);
        }
        match (answer.into_frame(), &mut self.sink) {
            (Ok(frame), Some(sink)) => sink.send(request, frame),
            (Ok(_), None) => {}
            (Err(error), _) => self.fail(format!("the proxy would have sent {error}")),
        }
        true
    }

    pub(super) fn write_reply(&mut self, cx: &mut Context<'_>) -> bool {
        let Some(sink) = &mut self.sink else { return false };
        match self.info.switch.unless_past(self.applied, || sink.poll_sent(cx)) {
            Poll::Ready(Ok(())) => {}
            Poll::Ready(Err(_)) => self.hang_up(),
            Poll::Pending => return false,
        }
        true
    }

    /// Discards every reply whose turn has come and that has not been sent in full.
    pub(super) fn discard_replies(&mut self) {
        let unsent = self.sink.as_mut().and_then(|sink| sink.cancel_send());
        let due = self.due.remove_from(|_| true).into_iter().map(|due| due.request);
        for request in unsent.into_iter().filter(|id| *id != NO_REQUEST).chain(due) {
            self.mark_reply(request, FrameAction::Discarded);
        }
    }

    /// Returns up on the broker's replies, and so on the synthetic ones behind them.
    pub(super) fn discard_awaited(&mut self) {
        for awaited in std::mem::take(&mut self.awaited) {
            if let Awaited::Synthetic(due) = awaited {
                self.mark_reply(due.request, FrameAction::Discarded);
            }
        }
    }

    fn mark_reply(&self, request: RequestId, action: FrameAction) {
        self.info.record_action(request, Direction::Reply, action);
    }
}
