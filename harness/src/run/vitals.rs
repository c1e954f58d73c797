//! How the sink is doing, as a pure summary of the events so far.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use crate::history::{
    Api, BatchId, Event, ExitCause, GroupOffset, InstanceId, Moment, Request, RequestId, Stall,
    Treated, What,
};

/// A sink may be in its longest backoff when a fault is lifted.
const BACKOFF_ALLOWANCE: Duration = Duration::from_secs(10);
/// Under the newer group protocol the broker sets the session timeout; this is its default.
const BROKER_SESSION: Duration = Duration::from_secs(45);
/// A batch that comes late in a stall may be just what the sink waits for.
const NEW_BATCH_ALLOWANCE: Duration = Duration::from_secs(5);
const CRASH_LOOP_FAILURES: u32 = 6;
/// A sink that fails this often before its first request does not start at all.
const FALSE_STARTS: u32 = 3;

#[derive(Debug, Default)]
pub(super) struct Vitals {
    /// The last newly committed record, acknowledgement or lifted fault.
    pub progress: Moment,
    /// When an instance last became ready. A restart gets the whole deadline anew.
    ready: Moment,
    /// The last sign of work, polling and heartbeats aside.
    activity: Moment,
    /// The last request or reply that belongs to a transaction.
    transaction_traffic: Moment,
    awaited: HashSet<RequestId>,
    /// The last write to any topic, or newly visible record.
    pub output: Moment,
    /// How many times more records became visible.
    pub commits: u32,
    distinct: u64,
    acknowledged_to: u64,
    newest_batch: (BatchId, Moment),
    faults_in_force: HashSet<usize>,
    /// Exits and fatal errors since the last progress, with no fault in force.
    failures: u32,
    longest_transaction: Duration,
    longest_session: Duration,
    instances: BTreeMap<InstanceId, Instance>,
    pub reached_proxy: bool,
    pub was_ready: bool,
    /// The run was skipped or made void.
    pub over: bool,
}

#[derive(Debug, Default)]
struct Instance {
    ready: bool,
    /// A pipeline has asked for records, or the sink is driven and need not.
    reading: bool,
    /// It has exited unasked or reported a fatal error.
    failed: bool,
    exited: bool,
    acknowledged_to: u64,
    open_transactions: HashSet<String>,
    offsets: Vec<GroupOffset>,
}

impl Vitals {
    pub fn observe(&mut self, event: &Event, driven: bool) {
        let at = event.at;
        match &event.what {
            What::Request(request) => return self.request(at, request, driven),
            What::Reply(reply) if self.awaited.remove(&reply.request) => {
                self.transaction_traffic = at
            }
            What::Treated { request, treated: Treated::Discarded, .. } => {
                self.awaited.remove(request);
                return;
            }
            What::IdleClosed => self.transaction_traffic = at,
            What::Progress { distinct, .. } => {
                (self.output, self.commits) = (at, self.commits + 1);
                if std::mem::replace(&mut self.distinct, *distinct) < *distinct {
                    self.progressed(at);
                }
            }
            What::Acknowledged { instance, ids, .. } => {
                let to = ids.last.0 + 1;
                self.instances.entry(*instance).or_default().acknowledged_to = to;
                if to > self.acknowledged_to {
                    self.acknowledged_to = to;
                    self.progressed(at);
                }
            }
            What::Fed { batch, .. } if *batch > self.newest_batch.0 => {
                self.newest_batch = (*batch, at)
            }
            What::Fired { fault, .. } => drop(self.faults_in_force.insert(*fault)),
            What::Lifted { fault } => {
                self.faults_in_force.remove(fault);
                self.progressed(at);
            }
            What::Started { instance, .. } => {
                drop(self.instances.insert(*instance, Instance::default()))
            }
            What::Ready { instance } => {
                let instance = self.instances.entry(*instance).or_default();
                instance.ready = true;
                instance.reading |= driven;
                self.was_ready = true;
                // Under a fault that never ends, restarts would put the deadline off for ever.
                if self.faults_in_force.is_empty() {
                    self.ready = at;
                }
            }
            What::Error { instance, fatal: true, .. } => self.failed(*instance),
            What::Exited { instance, cause, .. } => {
                if *cause == ExitCause::Itself {
                    self.failed(*instance);
                }
                self.instances.entry(*instance).or_default().exited = true;
            }
            What::Skipped { .. } | What::Void { .. } => self.over = true,
            _ => return,
        }
        self.stir(at);
    }

    fn request(&mut self, at: Moment, request: &Request, driven: bool) {
        self.reached_proxy = true;
        let instance = self.instances.entry(request.instance).or_default();
        let timeout = Duration::from_millis(request.timeout_ms.unwrap_or(0).into());
        let id = request.transactional_id.as_ref();
        if id.is_some() {
            self.awaited.insert(request.id);
            // A producer with no transactional id sends the largest timeout there is.
            self.longest_transaction = self.longest_transaction.max(timeout);
        }
        match request.api {
            Api::Produce => {
                self.output = at;
                instance.open_transactions.extend(id.cloned());
            }
            Api::AddOffsetsToTxn => instance.open_transactions.extend(id.cloned()),
            Api::EndTxn if id.is_some_and(|id| instance.open_transactions.remove(id)) => {}
            Api::OffsetCommit if instance.offsets != request.offsets => {
                instance.offsets.clone_from(&request.offsets);
            }
            // Flink opens a producer and commits at each checkpoint, with or without records.
            Api::InitProducerId
            | Api::EndTxn
            | Api::OffsetCommit
            | Api::FindCoordinator
            | Api::ApiVersions
                if !driven && instance.reading && self.faults_in_force.is_empty() =>
            {
                // Nor is its reply a sign of work.
                self.awaited.remove(&request.id);
                return;
            }
            Api::JoinGroup => self.longest_session = self.longest_session.max(timeout),
            Api::Fetch if !driven && !instance.reading => instance.reading = true,
            Api::ConsumerGroupHeartbeat => {
                return self.longest_session = self.longest_session.max(BROKER_SESSION);
            }
            Api::Fetch | Api::Heartbeat | Api::Metadata | Api::ListOffsets | Api::Other => return,
            _ => {}
        }
        self.stir(at);
    }

    pub fn stir(&mut self, at: Moment) {
        self.activity = self.activity.max(at);
    }

    fn progressed(&mut self, at: Moment) {
        (self.progress, self.failures) = (at, 0);
    }

    fn failed(&mut self, instance: InstanceId) {
        let again =
            std::mem::replace(&mut self.instances.entry(instance).or_default().failed, true);
        self.failures += u32::from(!again && self.faults_in_force.is_empty());
    }

    fn newest(&self) -> Option<&Instance> {
        self.instances.values().next_back()
    }

    /// For how long the sink has been up with nothing to do.
    pub fn idle_for(&self, now: Moment) -> Duration {
        let at_rest = |i: &Instance| {
            i.ready && i.reading && !i.failed && !i.exited && i.open_transactions.is_empty()
        };
        if self.newest().is_some_and(at_rest) { now.since(self.activity) } else { Duration::ZERO }
    }

    /// For how long the sink has had a transaction open, with nothing of it on the wire and no fault in force.
    pub fn silent_in_transaction(&self, now: Moment) -> Duration {
        let is_open = self
            .newest()
            .is_some_and(|i| !i.exited && !i.failed && !i.open_transactions.is_empty());
        if is_open && self.awaited.is_empty() && self.faults_in_force.is_empty() {
            now.since(self.transaction_traffic.max(self.progress))
        } else {
            Duration::ZERO
        }
    }

    pub fn newest_has_failed(&self) -> bool {
        self.newest().is_some_and(|instance| instance.failed)
    }

    /// Whether each instance has failed, exited or acknowledged all that any has.
    pub fn all_caught_up(&self) -> bool {
        self.instances
            .values()
            .all(|i| i.failed || i.exited || i.acknowledged_to >= self.acknowledged_to)
    }

    /// How long a correct sink may go without progress: it may have to start, wait out a dead
    /// instance's session and transaction, and come out of a backoff.
    pub fn patience(&self, startup: Duration, transaction: Duration) -> Duration {
        startup
            + self.longest_session
            + self.longest_transaction.max(transaction)
            + BACKOFF_ALLOWANCE
    }

    pub fn stall(&self, now: Moment, patience: Duration) -> Option<Stall> {
        let waited = now.since(self.progress);
        let looping = if self.reached_proxy {
            self.failures >= CRASH_LOOP_FAILURES && waited >= BACKOFF_ALLOWANCE
        } else {
            self.failures >= FALSE_STARTS
        };
        if looping {
            Some(Stall::CrashLoop)
        } else if waited.min(now.since(self.ready)) >= patience
            && now.since(self.newest_batch.1) >= NEW_BATCH_ALLOWANCE
        {
            Some(Stall::NoProgress)
        } else {
            None
        }
    }

    pub fn failures(&self) -> u32 {
        self.failures
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE: InstanceId = InstanceId(1);
    const SECOND: Duration = Duration::from_secs(1);

    fn at(seconds: u64) -> Moment {
        Moment(seconds * 1_000_000)
    }

    fn after(events: impl IntoIterator<Item = (u64, What)>) -> Vitals {
        let mut vitals = Vitals::default();
        let start =
            [(0, started()), (0, What::Ready { instance: ONE }), (0, request(Api::Fetch, None))];
        for (seconds, what) in start.into_iter().chain(events) {
            vitals.observe(&Event { at: at(seconds), what }, false);
        }
        vitals
    }

    fn started() -> What {
        What::Started { instance: ONE, replaces: None }
    }

    fn request(api: Api, timeout_ms: Option<u32>) -> What {
        let transactional_id = Some("id".to_owned());
        What::Request(Box::new(Request {
            instance: ONE,
            api,
            timeout_ms,
            transactional_id,
            ..Request::default()
        }))
    }

    fn crashes(count: u64) -> impl Iterator<Item = (u64, What)> {
        let cause = ExitCause::Itself;
        let exit =
            move || What::Exited { instance: ONE, cause, status: String::new(), peak_memory: None };
        (1..=count).flat_map(move |second| [(second, exit()), (second, started())])
    }

    #[test]
    fn patience_allows_for_the_timeouts_seen_on_the_wire() {
        let vitals = after([
            (1, request(Api::JoinGroup, Some(45_000))),
            (1, request(Api::InitProducerId, Some(60_000))),
        ]);
        assert_eq!(vitals.patience(SECOND, SECOND), 116 * SECOND);
    }

    #[test]
    fn only_a_new_record_is_progress() {
        let progress = |committed, distinct| What::Progress { committed, distinct };
        let vitals = after([(5, progress(1, 1)), (20, progress(2, 1))]);
        assert_eq!(vitals.stall(at(34), 30 * SECOND), None);
        assert_eq!(vitals.stall(at(35), 30 * SECOND), Some(Stall::NoProgress));
    }

    #[test]
    fn crashes_are_a_loop_only_with_no_fault_in_force() {
        assert_eq!(after(crashes(6)).stall(at(10), 60 * SECOND), Some(Stall::CrashLoop));
        assert_eq!(after(crashes(5)).stall(at(10), 60 * SECOND), None);
        let fault = (0, What::Fired { fault: 0, told: String::new() });
        assert_eq!(after([fault].into_iter().chain(crashes(9))).stall(at(10), 60 * SECOND), None);
    }

    #[test]
    fn a_pipeline_that_opens_a_producer_at_each_checkpoint_is_idle() {
        let reply =
            serde_json::json!({"type": "reply", "request": 0, "origin": "broker", "error": 0});
        let reply = serde_json::from_value(reply).unwrap();
        let vitals = after([(8, request(Api::InitProducerId, None)), (8, reply)]);
        assert_eq!(vitals.idle_for(at(9)), 9 * SECOND);
    }

    #[test]
    fn a_sink_with_an_open_transaction_is_not_idle() {
        let produce = || (1, request(Api::Produce, None));
        assert_eq!(after([produce()]).idle_for(at(9)), Duration::ZERO);
        let ended =
            after([produce(), (2, request(Api::EndTxn, None)), (8, request(Api::Fetch, None))]);
        assert_eq!(ended.idle_for(at(9)), 7 * SECOND);
    }
}
