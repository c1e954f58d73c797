//! Handles requests, from the sink to the broker.

use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures::FutureExt;
use tokio::sync::oneshot;

use super::replies::{Awaited, Forwarded};
use super::{Connection, Ending, Pending, Upstream};
use crate::history::{Direction, EventKind, FrameAction, Reply, Request, RequestId};
use crate::proxy::HUNG_UP;
use crate::proxy::message::{
    self, Catalog, FrameError, ParsedReply, ParsedRequest, Refusal, Refused,
};
use crate::proxy::peer::End;
use crate::proxy::security::Login;
use crate::proxy::switch::LinkState;
use crate::proxy::{Decision, Treatment};

/// A request that is recorded and has not been forwarded.
pub(super) struct Queued {
    request: Arc<Request>,
    parsed: ParsedRequest,
}

/// A request that may outlive the connection that it came on.
pub(super) struct Detached {
    queued: Queued,
    release: oneshot::Receiver<()>,
    answered: oneshot::Sender<Reply>,
}

impl Connection {
    pub(super) fn read_request(&mut self, cx: &mut Context<'_>) -> bool {
        let Some(sink) = self.sink.as_mut().filter(|_| self.queued.has_room()) else {
            return false;
        };
        let is_token = self.login.as_ref().is_some_and(Login::expects_bare_token);
        let measure =
            if is_token { message::measure_login_token } else { message::measure_request };
        let Poll::Ready(frame) = sink.poll_frame(cx, measure) else { return false };
        let taken = frame.and_then(|frame| {
            if is_token {
                self.take_bare_token(&frame);
                return Ok(());
            }
            self.take_request(frame).map_err(End::FrameError)
        });
        match taken {
            Ok(()) => {}
            Err(End::FrameError(error)) => self.reject_bad_frame(&error),
            Err(End::Closed | End::Failed(_)) => self.hang_up(),
        }
        true
    }

    fn reject_bad_frame(&mut self, error: &FrameError) {
        self.cut(Ending::reset(format!("the sink sent {error}")));
    }

    /// As on a network, what the sink sent still arrives, unless a fault stands in its way.
    pub(super) fn hang_up(&mut self) {
        let is_blocked = self.detached.is_some();
        for queued in self.queued.remove_from(|pending| is_blocked || !pending.is_pass()) {
            self.mark_request(queued.request.id, FrameAction::Discarded);
        }
        self.end(Ending::close(HUNG_UP));
    }

    fn take_bare_token(&mut self, frame: &[u8]) {
        match self.login.as_mut().map(|login| login.take_bare_token(frame)) {
            Some(Ok(accepted)) => self.send_raw(accepted),
            Some(Err(reason)) => self.cut(Ending::close(reason)),
            None => {}
        }
    }

    fn take_request(&mut self, frame: Bytes) -> Result<(), FrameError> {
        let proxy_state = &*self.info.proxy_state;
        let (mut parsed, mut request) = ParsedRequest::read(frame, proxy_state)?;
        let id = proxy_state.next_request();
        (request.id, request.connection, request.instance) = (id, self.info.id, self.info.instance);
        proxy_state.hook.label(&mut request);
        proxy_state.journal.record(EventKind::Request(Box::new(request.clone())));
        if self.info.switch.state() != LinkState::Relay || self.ending.is_some() {
            self.mark_request(id, FrameAction::Discarded);
            return Ok(());
        }
        let request = Arc::new(request);
        let pending = Pending(
            match proxy_state.hook.filter(parsed.frame.clone(), &|id| proxy_state.topic_name(id)) {
                Some(frame) => {
                    parsed.frame = frame;
                    proxy_state.hook.request(&request)
                }
                None => Decision::Now(Treatment::Cut),
            },
        );
        if pending.is_held() {
            self.mark_request(id, FrameAction::Held);
        }
        let size = parsed.frame.len();
        self.queued.push(Queued { request, parsed }, size, pending);
        if let Some(ending) = self.queued.overflow() {
            self.cut(ending);
        }
        Ok(())
    }

    fn can_forward(&self) -> bool {
        self.detached.is_none() && matches!(&self.broker, Upstream::Open(it) if !it.is_sending())
    }

    pub(super) fn treat_request(&mut self, cx: &mut Context<'_>) -> bool {
        if !self.can_forward() {
            return false;
        }
        let Some((queued, treatment, was_held)) = self.queued.next(cx) else { return false };
        let id = queued.request.id;
        let is_forwarded =
            !matches!(treatment, Treatment::Discard | Treatment::Cut | Treatment::Detach { .. });
        if was_held && is_forwarded {
            self.mark_request(id, FrameAction::Released);
        }
        match treatment {
            Treatment::Pass => self.pass(queued),
            Treatment::Discard => {
                self.mark_request(id, FrameAction::Discarded);
                self.info.switch.advance(LinkState::Silence);
            }
            Treatment::Cut => {
                self.mark_request(id, FrameAction::Discarded);
                self.cut(self.info.forced_reset());
            }
            Treatment::Error { code, partitions, applied } => {
                let refused = Refusal { code, partitions }.answer(&queued.parsed);
                let applied = applied.filter(|_| !matches!(refused, Some(Refused::Nothing)));
                self.refuse(queued, refused);
                applied.map(|it| it.send(()));
            }
            Treatment::Metadata(_) => {
                self.info.record_unapplied_fault(id);
                self.pass(queued);
            }
            Treatment::Detach { cut, release, answered } => {
                if !was_held {
                    self.mark_request(id, FrameAction::Held);
                }
                if cut {
                    self.cut(self.info.forced_reset());
                }
                self.detached = Some(Detached { queued, release, answered });
            }
        }
        true
    }

    /// Forwards a request, unless it is for the proxy's own SASL to answer or reject.
    fn pass(&mut self, queued: Queued) {
        let Some(login) = &mut self.login else { return self.forward(queued, None, None) };
        let Request { id, api, .. } = *queued.request;
        if !login.allows(&queued.parsed) {
            self.mark_request(id, FrameAction::Discarded);
            return self.cut(Ending::close(format!("the sink sent {api} before its SASL login")));
        }
        match login.answer(&queued.parsed) {
            Ok(None) => self.forward(queued, None, None),
            Ok(Some(step)) => {
                self.synthesize_reply(id, step.answer);
                if let Some(reason) = step.failure {
                    self.discard_requests();
                    self.ending = Some(Ending::close(reason));
                }
            }
            Err(error) => self.reject_bad_frame(&error),
        }
    }

    fn refuse(&mut self, mut queued: Queued, refused: Option<Refused>) {
        let id = queued.request.id;
        match refused {
            None => {
                self.info.record_unapplied_fault(id);
                self.pass(queued);
            }
            Some(Refused::Nothing) => self.pass(queued),
            // With no reply to put an error in, a broker closes the connection.
            Some(_) if !queued.parsed.expects_reply => {
                self.mark_request(id, FrameAction::Discarded);
                self.cut(Ending::close("a fault refused a Produce that has no reply"));
            }
            Some(Refused::Part { rest, answer }) => {
                self.mark_request(id, FrameAction::Replaced);
                queued.parsed.frame = rest;
                self.forward(queued, Some(answer), None);
            }
            Some(Refused::All(answer)) => {
                self.mark_request(id, FrameAction::Replaced);
                self.synthesize_reply(id, answer);
            }
        }
    }

    fn forward(
        &mut self,
        Queued { request, parsed }: Queued,
        refused: Option<ParsedReply>,
        answered: Option<oneshot::Sender<Reply>>,
    ) {
        let Upstream::Open(broker) = &mut self.broker else { return };
        broker.send(request.id, parsed.frame);
        if parsed.expects_reply {
            let forwarded = Forwarded { request, head: parsed.head, refused, answered };
            self.awaited.push_back(Awaited::Forwarded(forwarded));
        }
    }

    pub(super) fn release_detached(&mut self, cx: &mut Context<'_>) -> bool {
        let Some(detached) = &mut self.detached else { return false };
        let Poll::Ready(released) = detached.release.poll_unpin(cx) else { return false };
        match self.detached.take_if(|_| released.is_ok()) {
            Some(Detached { queued, answered, .. }) => {
                self.info.register();
                self.drain = None;
                self.mark_request(queued.request.id, FrameAction::Released);
                self.forward(queued, None, Some(answered));
            }
            None => {
                self.discard_detached();
                self.cut(self.info.forced_reset());
            }
        }
        true
    }

    pub(super) fn write_request(&mut self, cx: &mut Context<'_>) -> bool {
        let Upstream::Open(broker) = &mut self.broker else { return false };
        match self.info.switch.unless_past(self.applied, || broker.poll_sent(cx)) {
            Poll::Ready(Ok(())) => {}
            // Replies may still be on their way; reading finds the end behind them.
            Poll::Ready(Err(_)) => {
                self.discard_requests();
                self.ending.get_or_insert(Ending::reset("the broker closed the connection"));
            }
            Poll::Pending => return false,
        }
        true
    }

    /// Discards every request that has not been sent in full.
    pub(super) fn discard_requests(&mut self) {
        if let Upstream::Open(broker) = &mut self.broker
            && let Some(id) = broker.cancel_send()
        {
            self.awaited.pop_back_if(|last| last.request() == id);
            self.mark_request(id, FrameAction::Discarded);
        }
        for queued in self.queued.remove_from(|_| true) {
            self.mark_request(queued.request.id, FrameAction::Discarded);
        }
    }

    pub(super) fn discard_detached(&mut self) {
        if let Some(detached) = self.detached.take() {
            self.mark_request(detached.queued.request.id, FrameAction::Discarded);
        }
    }

    fn mark_request(&self, request: RequestId, action: FrameAction) {
        self.info.record_action(request, Direction::Request, action);
    }
}
