//! One fault from its trigger until it is cleared: the frame that matched, and what the fault can
//! do.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::end_rule::is_retry;
use super::frame::{Frame, describe_request};
use super::triggers::TriggerMatch;
use super::{FaultContext, FaultError, Milestone, State};
use crate::fault::PlannedFault;
use crate::history::{Api, ConnectionId, Direction, Elapsed, EventKind, InstanceId, Request};
use crate::journal::Cursor;
use crate::proxy::{Admission, Decision, Treatment};
use crate::spec::{End, EndWord, FaultDependency};
use crate::toxiproxy::Chain;

/// Receives each frame as it is held, and releases them all when it is dropped.
type HeldFrames = mpsc::UnboundedReceiver<oneshot::Sender<Treatment>>;

pub(crate) struct Injection {
    pub context: Arc<FaultContext>,
    pub fault: PlannedFault,
    /// The matched request, or the request that the matched reply answers.
    pub request: Option<Arc<Request>>,
    /// The run's proxies on Toxiproxy, if a fault has asked for them.
    pub chain: Option<Arc<Chain>>,
    pub(super) index: usize,
    pub(super) frame: Option<oneshot::Sender<Treatment>>,
    /// The client's retries of the matched request, while they are held.
    retries: Option<HeldFrames>,
    on_clear: Vec<Box<dyn FnOnce() + Send + Sync>>,
    pub(super) began: Elapsed,
    /// The events since the trigger matched.
    pub(super) events: Cursor,
    pub(super) end_trigger: Option<oneshot::Receiver<TriggerMatch>>,
    pub(super) healing: CancellationToken,
}

impl Injection {
    pub(super) fn new(
        context: Arc<FaultContext>,
        index: usize,
        fault: PlannedFault,
        trigger_match: TriggerMatch,
        healing: CancellationToken,
    ) -> Self {
        let (began, events) = (context.journal.now(), context.journal.upcoming());
        let TriggerMatch { request, frame, end_trigger } = trigger_match;
        Self {
            context,
            fault,
            request,
            chain: None,
            index,
            frame,
            retries: None,
            on_clear: Vec::new(),
            began,
            events,
            end_trigger,
            healing,
        }
    }

    /// The instance that sent the matched request, or else the newest.
    pub fn instance(&self) -> InstanceId {
        self.request
            .as_ref()
            .map_or_else(|| self.context.supervisor.newest(), |request| request.instance)
    }

    /// The transactional id of the matched request. If it has none, the id that its instance used
    /// last, preferring one that wrote to the output.
    pub fn transactional_id(&self) -> Option<String> {
        let (instance, topics) = (self.instance(), &self.context.topics);
        self.request.as_ref().and_then(|request| request.transactional_id.clone()).or_else(|| {
            self.context.journal.read(|events| {
                let used = events.iter().filter_map(|event| match &event.kind {
                    EventKind::Request(sent) if sent.instance == instance => Some(sent),
                    _ => None,
                });
                let last = used
                    .filter(|sent| sent.transactional_id.is_some())
                    .max_by_key(|sent| sent.writes.iter().any(|it| topics.is_output(&it.topic)));
                last?.transactional_id.clone()
            })
        })
    }

    /// How a message names an instance.
    pub fn name_of(&self, instance: InstanceId) -> String {
        let is_only = self.context.supervisor.count() == 1;
        if is_only { "the sink".to_owned() } else { format!("instance {instance}") }
    }

    pub fn matched_a_reply(&self) -> bool {
        self.fault.when.pattern().is_some_and(|pattern| pattern.direction == Direction::Reply)
    }

    /// Describes the matched frame, such as `the reply to the commit of batch 2`.
    pub fn describe_frame(&self) -> String {
        let request =
            self.request.as_deref().map_or_else(|| "the request".to_owned(), describe_request);
        if self.matched_a_reply() { format!("the reply to {request}") } else { request }
    }

    /// Says when the fault fired, to end a message with. The text begins with a space.
    pub fn timing(&self) -> String {
        match self.request.as_deref() {
            Some(request) if self.matched_a_reply() => {
                format!(" just after {} landed", describe_request(request))
            }
            Some(request) => {
                let server = if request.sql.is_some() { "database" } else { "broker" };
                format!(" just before {} reached the {server}", describe_request(request))
            }
            None => format!(" {}", self.fault.when),
        }
    }

    /// Releases the matched frame now. Without this call, it passes when the fault is cleared.
    pub fn treat(&mut self, treatment: Treatment) {
        if let Some(frame) = self.frame.take() {
            // The frame is already gone if its client has disconnected.
            frame.send(treatment).ok();
        }
        self.retries = None;
    }

    /// Holds the client's retries for as long as the matched frame waits. A change on a busy broker
    /// can outlast the client's request timeout, and a retry would then get past the fault.
    pub fn hold_retries(&mut self) {
        let is_reply = self.matched_a_reply();
        self.retries = self.request.clone().map(|matched| {
            self.hold_until_dropped(move |it| {
                it.reply.is_some() == is_reply && is_retry(&matched, it.request)
            })
        });
    }

    /// Holds the matched frame until the fault is cleared, and then applies `treatment`. In the
    /// history, `message` follows the frame's description.
    pub async fn hold(&mut self, message: &str, treatment: Treatment) -> Result<(), FaultError> {
        // Otherwise a client's own retry would get an answer before its caller has timed out.
        let awaits_poll = self.fault.end == Some(End::Word(EndWord::PollInterval));
        if awaits_poll || self.awaits_undeclared_timeout() {
            self.hold_retries();
        }
        let frame = self.frame.take();
        self.when_cleared(move || drop(frame.map(|frame| frame.send(treatment))));
        self.fired(format!("{} {message}", self.describe_frame()));
        self.wait_for_end().await
    }

    /// Holds the matched request until the fault ends, and then delivers it even if the sink no
    /// longer waits. The frame that ends the fault is released once the broker has answered.
    pub async fn deliver_late(&mut self, cut: bool, message: &str) -> Result<(), FaultError> {
        let ((deliver, release), (answered, reply)) = (oneshot::channel(), oneshot::channel());
        self.fired(format!("{} {message}", self.describe_frame()));
        self.treat(Treatment::Detach { cut, release, answered });
        self.wait_for_end().await?;
        deliver.send(()).ok();
        // Another fault may have discarded it; `proves: [late_request]` asks that it arrived.
        reply.await.ok();
        Ok(())
    }

    /// Stops the matched instance from ending a transaction until the fault is cleared. On a slow
    /// machine a client may resend a held request, and so get past the fault.
    pub fn hold_commits(&mut self) {
        let instance = self.instance();
        self.hold_frames(move |frame| {
            frame.reply.is_none()
                && frame.request.instance == instance
                && matches!(frame.request.api, Api::EndTxn | Api::SqlCommit)
                && !frame.labeller.ends_unrelated_transaction(frame.request)
        });
    }

    /// Holds these frames until the fault is cleared.
    pub fn hold_frames(&mut self, is_held: impl Fn(&Frame<'_>) -> bool + Send + 'static) {
        let held = self.hold_until_dropped(is_held);
        self.when_cleared(move || drop(held));
    }

    /// Holds these frames until the result is dropped.
    pub fn hold_until_dropped(
        &self,
        is_held: impl Fn(&Frame<'_>) -> bool + Send + 'static,
    ) -> HeldFrames {
        // A frame is released when its sender is dropped, which happens when this channel is
        // dropped.
        let (hold, held) = mpsc::unbounded_channel();
        self.add_frame_rule(move |frame| {
            (!hold.is_closed() && is_held(frame)).then(|| {
                let (release, treatment) = oneshot::channel();
                hold.send(release).ok();
                Decision::Later(treatment)
            })
        });
        held
    }

    /// Decides about other frames until the fault is cleared. `None` leaves a frame to other faults.
    pub fn add_frame_rule(
        &self,
        rule: impl FnMut(&Frame<'_>) -> Option<Decision> + Send + 'static,
    ) {
        self.context.triggers.add_frame_rule(self.index, Box::new(rule));
    }

    /// Decides about new connections until the fault is cleared.
    pub fn add_admission_rule(
        &self,
        rule: impl FnMut(ConnectionId) -> Option<Admission> + Send + 'static,
    ) {
        self.context.triggers.add_admission_rule(self.index, Box::new(rule));
    }

    /// Runs once the fault's end is recorded and its rules are gone.
    pub fn when_cleared(&mut self, undo: impl FnOnce() + Send + Sync + 'static) {
        self.on_clear.push(Box::new(undo));
    }

    /// Returns a call that arms the faults which come `after` this one. It is for a fault whose last
    /// act the sink may answer before the fault is cleared.
    pub fn arm_next_faults(&self) -> impl Fn() + use<> {
        let (context, cleared) = (self.context.clone(), FaultDependency::Cleared(self.index));
        move || context.triggers.reach(Milestone::Fault(cleared))
    }

    /// Records that the fault has taken effect. `message` is a lower-case clause in the past tense.
    pub fn fired(&self, message: String) {
        let state = if self.fault.end.is_some() { State::Active } else { State::Changing };
        self.fired_with_state(state, message);
    }

    /// Like [`Self::fired`], but the fault chooses its state, which decides whether input
    /// continues.
    pub fn fired_with_state(&self, state: State, message: String) {
        self.context.journal.record(EventKind::Fired { fault: self.index, message });
        self.context.triggers.fired(self.index, state);
    }

    pub fn set_state(&self, state: State) {
        self.context.triggers.set_state(self.index, state);
    }

    /// Waits for something that a stuck sink may never do.
    pub async fn unless_healed<T>(&self, wait: impl Future<Output = T>) -> Result<T, FaultError> {
        let outcome = self.healing.run_until_cancelled(wait).await;
        outcome.ok_or_else(|| "the run stopped making progress before the fault took effect".into())
    }

    pub(super) fn clear(self) {
        self.context.journal.record(EventKind::Cleared { fault: self.index });
        self.context.triggers.cleared(self.index);
        self.on_clear.into_iter().for_each(|undo| undo());
    }
}
