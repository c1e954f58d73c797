//! The proxy's hook: fires the armed triggers, and applies the rules of active faults.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use super::Labeller;
use super::frame::Frame;
use super::late_expiry;
use crate::fault::PlannedFault;
use crate::history::{BatchId, ConnectionId, GroupOffset, InstanceId, Reply, Request};
use crate::proxy::{Admission, Decision, Hook, TopicNames, Treatment};
use crate::spec::{End, FaultDependency, Trigger, TriggerEvent};

pub(crate) type FrameRule = Box<dyn FnMut(&Frame<'_>) -> Option<Decision> + Send>;
pub(super) type AdmissionRule = Box<dyn FnMut(ConnectionId) -> Option<Admission> + Send>;

/// A point that the run has passed, and that triggers can wait for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Milestone {
    Start,
    Fed(BatchId),
    Committed(BatchId),
    Fault(FaultDependency),
}

/// How far a fault has got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    Waiting,
    /// It is taking effect, or being cleared. No new batch is sent meanwhile.
    Changing,
    /// It waits for the sink to send a frame or open a connection that it can affect.
    Armed,
    Active,
    Cleared,
}

/// The event that matched a trigger.
#[derive(Default)]
pub(super) struct TriggerMatch {
    pub request: Option<Arc<Request>>,
    /// The frame waits until this is used or dropped.
    pub frame: Option<oneshot::Sender<Treatment>>,
    /// Receives the event that ends the fault.
    pub end_trigger: Option<oneshot::Receiver<TriggerMatch>>,
}

struct ArmedTrigger {
    fault: usize,
    trigger: Trigger,
    /// Armed as this trigger fires, so that it cannot miss the very next frame.
    until: Option<Trigger>,
    seen: u32,
    sender: oneshot::Sender<TriggerMatch>,
}

pub(crate) struct Triggers {
    inner: Mutex<Inner>,
    changed: Notify,
    /// How much longer than the sink asked for the broker waits to expire a transaction.
    pub expiry_delay: Duration,
}

struct Inner {
    labeller: Labeller,
    triggers: Vec<ArmedTrigger>,
    reached: HashSet<Milestone>,
    states: Vec<State>,
    frame_rules: Vec<(usize, FrameRule)>,
    admission_rules: Vec<(usize, AdmissionRule)>,
    /// Decides about the frames that no fault affects.
    fallback_rule: Option<FrameRule>,
}

impl Triggers {
    pub fn new(labeller: Labeller, fallback_rule: Option<FrameRule>) -> Self {
        let (triggers, reached, states, frame_rules, admission_rules) = Default::default();
        let inner = Inner {
            labeller,
            triggers,
            reached,
            states,
            frame_rules,
            admission_rules,
            fallback_rule,
        };
        Self { inner: Mutex::new(inner), changed: Notify::new(), expiry_delay: Duration::ZERO }
    }

    pub fn feeding(&self, batch: BatchId) {
        self.inner.lock().labeller.feeding = batch;
    }

    pub fn input_written(&self, batch: BatchId, ends: &[GroupOffset]) {
        self.inner.lock().labeller.input_written(batch, ends);
    }

    pub fn reach(&self, milestone: Milestone) {
        let mut inner = self.inner.lock();
        inner.reached.insert(milestone);
        inner.fire_due();
    }

    /// The state of each fault, in the scenario's order.
    pub fn states(&self) -> Vec<State> {
        self.inner.lock().states.clone()
    }

    /// Resolves when a fault has fired or been cleared since the last call.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    /// Adds a fault, and returns its index.
    pub(super) fn register(&self, state: State) -> usize {
        let mut inner = self.inner.lock();
        inner.states.push(state);
        inner.states.len() - 1
    }

    pub(super) fn arm(
        &self,
        fault: usize,
        planned: &PlannedFault,
    ) -> oneshot::Receiver<TriggerMatch> {
        let until = match &planned.end {
            Some(End::Event(until)) => Some(until.clone()),
            _ => None,
        };
        let mut inner = self.inner.lock();
        let receiver = inner.arm(fault, planned.when.clone(), until);
        inner.fire_due();
        receiver
    }

    pub(super) fn set_state(&self, fault: usize, state: State) {
        self.inner.lock().states[fault] = state;
        self.changed.notify_one();
    }

    /// Arms the trigger of a fault that had to be set up first. If the trigger is already due, the
    /// fault stays `Changing` throughout.
    pub(super) fn arm_after_setup(
        &self,
        fault: usize,
        planned: &PlannedFault,
    ) -> oneshot::Receiver<TriggerMatch> {
        let receiver = self.arm(fault, planned);
        // Under the lock, so that the trigger cannot fire between the check and the change.
        let mut inner = self.inner.lock();
        if receiver.is_empty() {
            inner.states[fault] = State::Waiting;
        }
        self.changed.notify_one();
        receiver
    }

    pub(super) fn add_frame_rule(&self, fault: usize, rule: FrameRule) {
        self.inner.lock().frame_rules.push((fault, rule));
    }

    pub(super) fn add_admission_rule(&self, fault: usize, rule: AdmissionRule) {
        self.inner.lock().admission_rules.push((fault, rule));
    }

    pub(super) fn fired(&self, fault: usize, state: State) {
        let mut inner = self.inner.lock();
        inner.states[fault] = state;
        inner.reached.insert(Milestone::Fault(FaultDependency::Fired(fault)));
        inner.fire_due();
        self.changed.notify_one();
    }

    /// Ends a fault's rules and arms the faults that wait for it, as one step.
    pub(super) fn cleared(&self, fault: usize) {
        let mut inner = self.inner.lock();
        inner.states[fault] = State::Cleared;
        inner.triggers.retain(|armed| armed.fault != fault);
        inner.frame_rules.retain(|(owner, _)| *owner != fault);
        inner.admission_rules.retain(|(owner, _)| *owner != fault);
        inner.reached.insert(Milestone::Fault(FaultDependency::Cleared(fault)));
        inner.fire_due();
        self.changed.notify_one();
    }

    /// Forgets the faults from this index on, which never triggered. Others get their numbers.
    pub fn forget_from(&self, fault: usize) {
        self.inner.lock().states.truncate(fault);
    }

    /// From now on nothing triggers.
    pub(super) fn disarm(&self) {
        self.inner.lock().triggers.clear();
    }

    fn decide(&self, request: &Arc<Request>, reply: Option<&Reply>) -> Decision {
        let inner = &mut *self.inner.lock();
        if let Some(reply) = reply {
            inner.labeller.reading.reply(request, reply);
        }
        let frame = Frame { request, reply, labeller: &inner.labeller };
        // Every trigger counts the frame, but only the first that is due fires on it.
        let mut due = None;
        for (index, armed) in inner.triggers.iter_mut().enumerate() {
            if let Some(pattern) = armed.trigger.pattern()
                && is_met(armed.trigger.dependency, &inner.reached)
                && frame.matches(pattern)
            {
                armed.seen += 1;
                due = due.or((armed.seen >= pattern.nth).then_some(index));
            }
        }
        if let Some(index) = due {
            let (sender, treatment) = oneshot::channel();
            let (request, frame) = (Some(request.clone()), Some(sender));
            inner.fire(index, TriggerMatch { request, frame, end_trigger: None });
            inner.fire_due();
            return Decision::Later(treatment);
        }
        let rules = inner.frame_rules.iter_mut().map(|(_, rule)| rule);
        let decision = rules.chain(&mut inner.fallback_rule).find_map(|rule| rule(&frame));
        decision.unwrap_or(Decision::Now(Treatment::Pass))
    }
}

fn is_met(dependency: Option<FaultDependency>, reached: &HashSet<Milestone>) -> bool {
    dependency.is_none_or(|dependency| reached.contains(&Milestone::Fault(dependency)))
}

impl Inner {
    fn arm(
        &mut self,
        fault: usize,
        trigger: Trigger,
        until: Option<Trigger>,
    ) -> oneshot::Receiver<TriggerMatch> {
        let (sender, receiver) = oneshot::channel();
        self.triggers.push(ArmedTrigger { fault, trigger, until, seen: 0, sender });
        receiver
    }

    fn fire_due(&mut self) {
        while let Some(index) = self.triggers.iter().position(|armed| self.is_due(&armed.trigger)) {
            self.fire(index, TriggerMatch::default());
        }
    }

    fn is_due(&self, trigger: &Trigger) -> bool {
        is_met(trigger.dependency, &self.reached)
            && match trigger.on {
                TriggerEvent::Start => self.reached.contains(&Milestone::Start),
                TriggerEvent::Fed(batch) => self.reached.contains(&Milestone::Fed(batch)),
                TriggerEvent::Committed(batch) => {
                    self.reached.contains(&Milestone::Committed(batch))
                }
                TriggerEvent::AtOnce => true,
                TriggerEvent::Frame(_) => false,
            }
    }

    fn fire(&mut self, index: usize, trigger_match: TriggerMatch) {
        let armed = self.triggers.remove(index);
        let end_trigger = armed.until.map(|until| self.arm(armed.fault, until, None));
        if armed.sender.send(TriggerMatch { end_trigger, ..trigger_match }).is_ok() {
            self.states[armed.fault] = State::Changing;
        }
    }
}

impl Hook for Triggers {
    fn admit(&self, _: InstanceId, connection: ConnectionId) -> Admission {
        let rules = &mut self.inner.lock().admission_rules;
        rules.iter_mut().find_map(|(_, rule)| rule(connection)).unwrap_or(Admission::Accept)
    }

    fn label(&self, request: &mut Request) {
        self.inner.lock().labeller.label(request);
    }

    fn filter(&self, frame: Bytes, _: TopicNames<'_>) -> Option<Bytes> {
        let delay = Some(self.expiry_delay).filter(|delay| !delay.is_zero());
        delay.and_then(|delay| late_expiry::extend_timeout(&frame, delay)).or(Some(frame))
    }

    fn request(&self, request: &Arc<Request>) -> Decision {
        self.decide(request, None)
    }

    fn reply(&self, request: &Arc<Request>, reply: &Reply) -> Decision {
        self.decide(request, Some(reply))
    }
}
