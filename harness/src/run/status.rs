//! How the sink is doing, as a pure summary of the events so far.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use super::position::Position;
use crate::broker::DEFAULT_GROUP_SESSION;
use crate::history::{
    Api, BatchId, ConnectionId, Elapsed, Event, EventKind, ExitCause, FrameAction, InstanceId,
    Request, RequestId, Scope, Topics,
};

/// ConsumerGroupHeartbeat, ShareGroupHeartbeat and StreamsGroupHeartbeat.
const NEWER_HEARTBEATS: [i16; 3] = [68, 76, 88];
/// For how long Kafka Connect leaves the tasks of a worker whose session has ended, by default.
const CONNECT_REBALANCE_DELAY: Duration = Duration::from_secs(300);

#[derive(Debug)]
pub(super) struct SinkStatus {
    topics: Topics,
    pub position: Position,
    instances: BTreeMap<InstanceId, Instance>,
    /// Writes and commits that have no reply yet.
    in_flight: HashMap<RequestId, ConnectionId>,
    /// By producer id: who last wrote with it, unless the broker has since accepted its EndTxn.
    writers: HashMap<i64, InstanceId>,
    ending: HashMap<RequestId, i64>,
    /// The producers with an open transaction in the output.
    open: Vec<i64>,
    pub faults_in_force: HashSet<usize>,
    pub visible_batches: HashSet<BatchId>,
    /// The id after the last record that any instance has answered for.
    pub answered_to: u64,
    pub aborted_batches: HashSet<BatchId>,
    pub deleted_batches: HashSet<BatchId>,
    /// How many times the output has grown, and to how many records, and different ones.
    pub growths: u32,
    pub committed: u64,
    pub distinct: u64,
    /// Whether nothing was missing when a job's output was last compared.
    pub compared_complete: bool,
    /// Exits and fatal errors since the last progress, with no fault in force.
    pub failures: u32,
    pub has_connected: bool,
    /// The run cannot go on.
    pub is_over: bool,
    pub longest_transaction: Duration,
    pub longest_session: Duration,
    pub last: Times,
}

/// When each of these last happened.
#[derive(Debug, Default)]
pub(super) struct Times {
    /// A new record, an acknowledgement, a higher offset or the end of a fault.
    pub progress: Elapsed,
    /// An instance was started or became ready, with no fault in force.
    pub start: Elapsed,
    /// A write to the output, or a record that became visible. Time in which the broker did not
    /// answer is added, since the sink could not have written then.
    pub output: Elapsed,
    /// Anything after which the sink has work to do, or any sign of that work.
    pub activity: Elapsed,
    /// The committed output grew.
    pub growth: Elapsed,
    /// A new batch, a higher offset or the end of a fault.
    pub input: Elapsed,
    /// A request or reply of a transaction.
    pub transaction: Elapsed,
}

#[derive(Debug, Default)]
struct Instance {
    ready: bool,
    /// It has exited unasked or reported a fatal error.
    failed: bool,
    exited: bool,
    answered_to: u64,
}

impl SinkStatus {
    pub fn new(topics: Topics, committed_topics: HashSet<String>) -> Self {
        Self {
            position: Position::new(topics.clone(), committed_topics),
            topics,
            instances: BTreeMap::new(),
            in_flight: HashMap::new(),
            writers: HashMap::new(),
            ending: HashMap::new(),
            open: Vec::new(),
            faults_in_force: HashSet::new(),
            visible_batches: HashSet::new(),
            answered_to: 0,
            aborted_batches: HashSet::new(),
            deleted_batches: HashSet::new(),
            growths: 0,
            committed: 0,
            distinct: 0,
            compared_complete: false,
            failures: 0,
            has_connected: false,
            is_over: false,
            longest_transaction: Duration::ZERO,
            longest_session: Duration::ZERO,
            last: Times::default(),
        }
    }

    pub fn observe(&mut self, event: &Event) {
        let (at, was_fetched) = (event.at, self.position.is_fetched());
        if self.position.observe(&event.kind) {
            self.last.input = at;
            self.progressed(at);
        } else if !was_fetched && self.position.is_fetched() {
            self.last.activity = at;
        }
        match &event.kind {
            EventKind::Request(request) => self.request(at, request),
            EventKind::Reply(reply) => {
                if self.in_flight.remove(&reply.request).is_some() {
                    self.last.transaction = at;
                }
                if let Some(producer) =
                    self.ending.remove(&reply.request).filter(|_| reply.accepted())
                {
                    self.writers.remove(&producer);
                }
            }
            EventKind::FrameAction { request, action: FrameAction::Discarded, .. } => {
                self.in_flight.remove(request);
            }
            EventKind::Disconnected { connection, .. } => {
                self.in_flight.retain(|_, on| on != connection)
            }
            EventKind::IdleClosed => self.last.transaction = at,
            EventKind::OpenTransactions { producers } => self.open.clone_from(producers),
            EventKind::BatchVisible { batch } => drop(self.visible_batches.insert(*batch)),
            EventKind::Compared { complete } => self.compared_complete = *complete,
            EventKind::Unresponsive { duration } => {
                self.last.output =
                    at.min(Elapsed(self.last.output.0 + duration.as_micros() as u64));
            }
            EventKind::Progress { committed, distinct } => {
                (self.last.growth, self.last.output, self.last.activity) = (at, at, at);
                (self.growths, self.committed) = (self.growths + 1, *committed);
                if std::mem::replace(&mut self.distinct, *distinct) < *distinct {
                    self.progressed(at);
                }
            }
            EventKind::Acknowledged { instance, ids, .. } => {
                let to = ids.last.0 + 1;
                self.instances.entry(*instance).or_default().answered_to = to;
                self.last.activity = at;
                if to > self.answered_to {
                    self.answered_to = to;
                    self.progressed(at);
                }
            }
            EventKind::Aborted { batch, .. } => drop(self.aborted_batches.insert(*batch)),
            EventKind::InputDeleted { batches } => self.deleted_batches.extend(batches),
            // It is never started again, so what it left open is for the broker to end.
            EventKind::Removed { instance } => drop(self.instances.remove(instance)),
            EventKind::Fed { .. } | EventKind::Woken { .. } => self.last.activity = at,
            EventKind::InputWritten { .. } => (self.last.input, self.last.activity) = (at, at),
            EventKind::Fired { fault, .. } => drop(self.faults_in_force.insert(*fault)),
            EventKind::Cleared { fault } => {
                self.faults_in_force.remove(fault);
                self.last.input = at;
                self.progressed(at);
            }
            EventKind::Started { instance, .. } => {
                self.instances.insert(*instance, Instance::default());
                self.starting(at);
            }
            EventKind::Ready { instance } => {
                self.instances.entry(*instance).or_default().ready = true;
                self.starting(at);
            }
            EventKind::Error { instance, fatal: true, .. } => self.failed(*instance),
            EventKind::Exited { instance, cause, .. } => {
                if *cause == ExitCause::Itself {
                    self.failed(*instance);
                }
                self.instances.entry(*instance).or_default().exited = true;
            }
            EventKind::Skipped { .. }
            | EventKind::NotApplicable { .. }
            | EventKind::Problem { scope: Scope::Output, .. }
            | EventKind::Problem { scope: Scope::Run, .. } => self.is_over = true,
            _ => {}
        }
    }

    fn request(&mut self, at: Elapsed, request: &Request) {
        self.has_connected = true;
        let timeout = Duration::from_millis(request.timeout_ms.unwrap_or(0).into());
        // A write with no producer may have `acks=0`, and then no reply comes.
        let is_answered = matches!(request.api, Api::OffsetCommit | Api::SqlWrite | Api::SqlCommit);
        if request.producer.is_some() || is_answered {
            self.in_flight.insert(request.id, request.connection);
            self.last.transaction = at;
        }
        let has_rows = request.sql.as_ref().is_some_and(|sql| sql.ids.is_some());
        if has_rows || request.writes.iter().any(|write| self.topics.is_output(&write.topic)) {
            (self.last.output, self.last.activity) = (at, at);
        }
        let producer = request.producer.filter(|_| request.transactional_id.is_some());
        match (request.api, producer) {
            (Api::InitProducerId, _) => {
                self.longest_transaction = self.longest_transaction.max(timeout)
            }
            (Api::JoinGroup, _) => {
                let is_worker =
                    request.member.as_ref().is_some_and(|it| it.poll_interval_ms.is_none());
                let delay = if is_worker { CONNECT_REBALANCE_DELAY } else { Duration::ZERO };
                self.longest_session = self.longest_session.max(timeout + delay);
            }
            (Api::EndTxn, Some(producer)) => drop(self.ending.insert(request.id, producer.id)),
            (_, Some(producer)) => drop(self.writers.insert(producer.id, request.instance)),
            _ if NEWER_HEARTBEATS.contains(&request.key) => {
                self.longest_session = self.longest_session.max(DEFAULT_GROUP_SESSION);
            }
            _ => {}
        }
    }

    fn starting(&mut self, at: Elapsed) {
        self.last.activity = at;
        // Under a fault that never ends, restarts would put the deadline off for ever.
        if self.faults_in_force.is_empty() {
            self.last.start = at;
        }
    }

    fn progressed(&mut self, at: Elapsed) {
        (self.last.progress, self.last.activity, self.failures) = (at, at, 0);
    }

    fn failed(&mut self, instance: InstanceId) {
        let again =
            std::mem::replace(&mut self.instances.entry(instance).or_default().failed, true);
        self.failures += u32::from(!again && self.faults_in_force.is_empty());
    }

    pub fn newest(&self) -> Option<InstanceId> {
        self.instances.keys().next_back().copied()
    }

    pub fn newest_has_failed(&self) -> bool {
        self.instances.values().next_back().is_some_and(|instance| instance.failed)
    }

    /// Whether an instance is ready and, if the sink is one that fetches, has begun to.
    pub fn is_up(&self) -> bool {
        self.instances.values().any(|it| it.ready && !it.failed && !it.exited)
            && (self.position.is_being_read() || !self.position.has_fetched)
    }

    /// Whether each instance has failed, exited or answered for all that any has.
    pub fn all_caught_up(&self) -> bool {
        self.instances
            .values()
            .all(|it| it.failed || it.exited || it.answered_to >= self.answered_to)
    }

    pub fn has_requests_in_flight(&self) -> bool {
        !self.in_flight.is_empty()
    }

    /// Whether the wire shows a transaction that the sink has begun and not ended.
    pub fn is_in_transaction(&self) -> bool {
        !self.writers.is_empty()
    }

    pub fn has_open_transactions(&self) -> bool {
        !self.open.is_empty()
    }

    /// The instances that have exited, and left a transaction open in the output.
    pub fn exited_in_transaction(&self) -> BTreeSet<InstanceId> {
        self.open.iter().filter_map(|producer| self.exited_writer(*producer)).collect()
    }

    /// Whether a transaction is open that its instance, the broker or its markers will end.
    pub fn has_transactions_under_way(&self) -> bool {
        self.open.iter().any(|producer| self.exited_writer(*producer).is_none())
    }

    fn exited_writer(&self, producer: i64) -> Option<InstanceId> {
        let writer = *self.writers.get(&producer)?;
        self.instances.get(&writer)?.exited.then_some(writer)
    }
}
