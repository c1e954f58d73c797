//! Plays a test's script against the machine.
//!
//! A step is an event, `+N` for N seconds, or `> A, B` for the commands since the last such step.

use super::*;
use crate::history::{
    Api, ConnectionId, EventKind, ExitCause, FrameAction, GroupOffset, Origin, Producer, Reply,
    Request, RequestId, Scope, Write,
};

struct Script {
    machine: Machine,
    now: Elapsed,
    faults: Vec<State>,
    commands: Vec<String>,
    committed: u64,
    distinct: u64,
    requests: u64,
}

impl Script {
    fn event(&mut self, kind: EventKind) {
        self.machine.observe(&Event { at: self.now, kind });
    }

    fn request(&mut self, api: Api, change: impl FnOnce(&mut Request)) {
        self.requests += 1;
        let mut request = Request {
            id: RequestId(self.requests),
            instance: InstanceId(1),
            api,
            ..Request::default()
        };
        change(&mut request);
        self.event(EventKind::Request(request.into()));
    }

    fn transactional(&mut self, api: Api, topic: Option<&str>) {
        self.request(api, |it| {
            (it.producer, it.transactional_id) =
                (Some(Producer { id: 7, epoch: 0 }), Some("id".into()));
            it.writes.extend(topic.map(|topic| Write { topic: topic.into(), ..Write::default() }));
        });
    }

    fn reply(&mut self) {
        let request = RequestId(self.requests);
        self.event(EventKind::Reply(Reply { request, origin: Origin::Broker, ..Reply::default() }));
    }

    fn grow(&mut self, distinct: u64) {
        (self.committed, self.distinct) = (self.committed + 1, self.distinct + distinct);
        self.event(EventKind::Progress { committed: self.committed, distinct: self.distinct });
    }

    fn exit(&mut self, instance: u32, cause: ExitCause) {
        let instance = InstanceId(instance);
        self.event(EventKind::Exited { instance, cause, status: String::new(), peak_memory: None });
    }

    fn start(&mut self, instance: u32) {
        self.event(EventKind::Started { instance: InstanceId(instance), replaces: None });
        self.event(EventKind::Ready { instance: InstanceId(instance) });
    }

    fn happen(&mut self, step: &str) {
        let (word, number) = step.split_once(' ').unwrap_or((step, "0"));
        let number: u32 = number.parse().unwrap();
        let at = vec![GroupOffset { topic: "in".into(), partition: 0, offset: number.into() }];
        match word {
            "fetch" => self.request(Api::Fetch, |it| it.positions = at),
            "offset" | "plain-offset" | "backlog" => {
                let api = if word == "offset" { Api::TxnOffsetCommit } else { Api::OffsetCommit };
                self.request(api, |it| it.offsets.clone_from(&at));
                self.reply();
                let backlog = Vec::from_iter((word == "backlog").then(|| "retry".into()));
                self.event(EventKind::Positions { committed: at, backlog });
            }
            "lag-check" => self.request(Api::OffsetFetch, |_| {}),
            "session" => self.request(Api::JoinGroup, |it| it.timeout_ms = Some(number * 1000)),
            "transaction-timeout" => {
                self.request(Api::InitProducerId, |it| it.timeout_ms = Some(number * 1000));
            }
            "connect-group" => self.request(Api::JoinGroup, |it| it.member = Some(Box::default())),
            "streams-group" => self.request(Api::Other, |it| it.key = 88),
            "visible" => {
                self.grow(1);
                self.event(EventKind::BatchVisible { batch: BatchId(number) });
            }
            "output" => self.grow(1),
            "copy" => self.grow(0),
            "ack" => {
                let ids = self.machine.plan.batches[number as usize - 1].ids;
                self.event(EventKind::Acknowledged {
                    instance: InstanceId(1),
                    ids,
                    skipped: false,
                });
            }
            "open" => {
                self.transactional(Api::Produce, Some("out"));
                self.reply();
                self.event(EventKind::OpenTransactions { producers: vec![7] });
            }
            "heartbeat" => {
                self.transactional(Api::Produce, Some("heartbeats"));
                self.reply();
            }
            "end-txn" => self.transactional(Api::EndTxn, None),
            "reply" => self.reply(),
            "discarded" => {
                let (request, direction) =
                    (RequestId(self.requests), crate::history::Direction::Request);
                self.event(EventKind::FrameAction {
                    request,
                    direction,
                    action: FrameAction::Discarded,
                });
            }
            "hang-up" => self.event(EventKind::Disconnected {
                connection: ConnectionId(0),
                reason: String::new(),
            }),
            "marker" => self.event(EventKind::OpenTransactions { producers: vec![] }),
            "complete" | "incomplete" => {
                self.event(EventKind::Compared { complete: word == "complete" })
            }
            "frozen" => {
                self.event(EventKind::Unresponsive { duration: Duration::from_secs(number.into()) })
            }
            "start" => self.start(number),
            "launch" => self.event(EventKind::Started { instance: InstanceId(1), replaces: None }),
            "crash" => self.exit(1, ExitCause::Itself),
            "crashes" => (0..number).for_each(|_| {
                self.exit(1, ExitCause::Itself);
                self.start(1);
            }),
            "fire" => {
                self.faults[0] = State::Active;
                self.event(EventKind::Fired { fault: 0, message: String::new() });
            }
            "changing" => self.faults[0] = State::Changing,
            "lift" => {
                self.faults[0] = State::Cleared;
                self.event(EventKind::Cleared { fault: 0 });
            }
            "abandon" => self.event(Scope::Run.problem(String::new())),
            other => panic!("no such step: {other}"),
        }
    }

    /// Carries out each command as a testbed would.
    fn decide(&mut self) {
        while let Some(command) = self.machine.next(self.now, &self.faults) {
            let shown = match command {
                Command::Enter(_) | Command::ReachStart | Command::ClearFaults => continue,
                Command::Finish => return,
                Command::Start => {
                    self.start(1);
                    continue;
                }
                Command::Feed(Batch { id, .. }) => {
                    let ends =
                        vec![GroupOffset { topic: "in".into(), partition: 0, offset: id.0.into() }];
                    self.event(match self.machine.plan.source {
                        SourceKind::Topics => EventKind::InputWritten { batch: id, ends },
                        _ => EventKind::Fed { batch: id, instance: None },
                    });
                    format!("feed {id}")
                }
                Command::ReachCommitted(batch) => format!("committed {batch}"),
                Command::Stop(grace) => {
                    (1..=self.machine.status.newest().map_or(0, |it| it.0))
                        .for_each(|it| self.exit(it, ExitCause::Stopped));
                    format!("stop {}", grace.as_secs())
                }
                Command::Restart(instances) => {
                    instances.iter().for_each(|instance| self.start(instance.0));
                    format!("restart {}", instances.first().unwrap())
                }
                Command::End(Ending::Unsettled, since) => {
                    format!("Unsettled for {}", self.now.since(since).as_secs())
                }
                Command::End(ending, _) => format!("{ending:?}"),
                other => format!("{other:?}"),
            };
            self.commands.push(shown);
        }
    }
}

#[track_caller]
pub(super) fn follows(plan: Plan, script: &str) {
    let faults = vec![State::Waiting; plan.faults.len()];
    let (now, commands, committed, distinct, requests) = Default::default();
    let mut run = Script {
        machine: Machine::new(plan),
        now,
        faults,
        commands,
        committed,
        distinct,
        requests,
    };
    run.decide();
    for (index, step) in script.split(';').map(str::trim).enumerate() {
        if let Some(expected) = step.strip_prefix('>') {
            assert_eq!(
                std::mem::take(&mut run.commands).join(", "),
                expected.trim(),
                "step {index}"
            );
        } else if let Some(seconds) = step.strip_prefix('+') {
            for _ in 0..(seconds.parse::<f32>().unwrap() * 10.0).round() as u32 {
                run.now.0 += 100_000;
                run.decide();
            }
        } else {
            run.happen(step);
            run.decide();
        }
    }
}
