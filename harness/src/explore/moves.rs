//! Everything that a real cluster, network or supervisor can do at a step.

use std::collections::BTreeMap;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};
use serde_json::{Value, json};

use super::Options;
use super::step::Step;
use crate::fault::{ErrorClass, realistic_errors};
use crate::history::{Api, BatchId, History, Leg, Mode};

/// More than the handful of tries after which sinks tend to give up.
const PERSISTENT: u32 = 8;

/// Which moves make sense for a sink.
#[derive(Debug, Clone, Copy)]
pub(super) struct Repertoire {
    pub driven: bool,
    pub late_requests: bool,
    /// Late requests are tried though the sink's protocol cannot withstand them.
    pub at_protocol_1: bool,
}

impl Repertoire {
    pub fn of(clean: &History, options: &Options) -> Self {
        let at_protocol_1 = clean.requests().any(|(_, r)| r.api == Api::EndTxn && r.version < 5);
        let driven = clean.setup.sink.mode == Mode::Driven;
        Self { driven, late_requests: options.late_requests || !at_protocol_1, at_protocol_1 }
    }
}

/// A fault, not yet aimed at a step.
#[derive(Debug, Clone)]
pub(super) struct Move {
    pub name: String,
    /// `None` between batches.
    pub leg: Option<Leg>,
    /// The lower, the more sinks get it wrong, and the sooner it is tried.
    pub rank: u32,
    /// The timeout that has to be short for it.
    pub timeout: Option<(&'static str, &'static str)>,
    /// What it breaks under transaction protocol 1 is a finding, since it was asked for.
    pub is_late: bool,
    fault: Value,
    /// The other error codes of its class.
    codes: Vec<&'static str>,
}

impl Move {
    /// Its entries in a scenario, the first of which is fault `number`.
    pub fn faults(&self, when: Value, batch: BatchId, number: usize) -> Vec<Value> {
        let mut fault = self.fault.clone();
        fault["when"] = when;
        match fault["do"].as_str() {
            Some("pause_sink") if fault["until"].is_null() => {
                // Between batches it is the next one that the replacement takes over.
                fault["until"] = match self.leg {
                    Some(_) => json!({"committed": batch}),
                    None => json!({"after": number + 1}),
                };
                vec![fault, json!({"when": {"during": number}, "do": "replace_sink"})]
            }
            Some("hold_request") => {
                fault["until"] = json!({"request": "EndTxn", "batch": batch.0 + 1});
                vec![fault]
            }
            _ => vec![fault],
        }
    }

    pub fn vary(&mut self, random: &mut impl Rng) {
        if let Some(code) = self.codes.choose(random) {
            self.fault["code"] = json!(code);
            self.fault["times"] = json!(random.random_range(1..=3));
        }
    }

    fn short(self, timeout: &'static str, time: &'static str) -> Self {
        Self { timeout: Some((timeout, time)), ..self }
    }
}

pub(super) fn at(step: Step, repertoire: Repertoire) -> Vec<Move> {
    match step.api() {
        None => on(None, step, repertoire),
        Some(_) => [Leg::Reply, Leg::Request]
            .into_iter()
            .flat_map(|leg| on(Some(leg), step, repertoire))
            .collect(),
    }
}

fn on(leg: Option<Leg>, step: Step, repertoire: Repertoire) -> Vec<Move> {
    let new = |name: &str, rank, fault| Move {
        name: name.to_owned(),
        leg,
        rank,
        timeout: None,
        is_late: false,
        fault,
        codes: Vec::new(),
    };
    let (before, after) = (leg == Some(Leg::Request), leg == Some(Leg::Reply));
    // Once the broker has accepted an EndTxn there is no transaction left to lose.
    let open = step.is_in_transaction() && (before || step.api() != Some(Api::EndTxn));
    let (writes, commits) = (step == Step::Write, step == Step::Commit);
    let rank = |first: bool, rank: u32| if first { 0 } else { rank };
    let outage = |mode: &str| json!({"do": "outage", "mode": mode, "until": "delivery_timeout"});
    let metadata = |says: Value| json!({"do": "metadata", "says": says, "for": "1s"});
    let is_late = repertoire.at_protocol_1;

    let offered = [
        (true, new("kill", rank(commits, 2), json!({"do": "kill_sink"}))),
        (
            repertoire.driven,
            new(
                "kill, older checkpoint",
                rank(leg.is_none(), 4),
                json!({"do": "kill_sink", "feed_from": 1}),
            ),
        ),
        (true, new("stop", 3, json!({"do": "stop_sink"}))),
        (true, new("replace", rank(commits && before, 2), json!({"do": "replace_sink"}))),
        (true, new("pause and replace", 3, json!({"do": "pause_sink"}))),
        (
            true,
            new("pause", 5, json!({"do": "pause_sink", "until": "delivery_timeout"}))
                .short("delivery", "1s"),
        ),
        (true, new("fence", rank(commits && before, 3), json!({"do": "fence"}))),
        (
            open,
            new("expire", rank(commits, 3), json!({"do": "expire_transaction"}))
                .short("transaction", "3s"),
        ),
        (
            leg.is_some(),
            new("outage", rank(writes && after, 3), outage("reset")).short("delivery", "1s"),
        ),
        (leg.is_some(), new("black hole", 4, outage("black_hole")).short("delivery", "1s")),
        (before, new("lose", 2, json!({"do": "drop_request"}))),
        (after, new("lose", 2, json!({"do": "drop_reply"}))),
        (
            after,
            new(
                "late reply",
                rank(commits, 3),
                json!({"do": "delay_reply", "until": "call_timeout"}),
            )
            .short("call", "1s"),
        ),
        (
            before && open && repertoire.late_requests,
            Move { is_late, ..new("late request", 2, json!({"do": "hold_request"})) },
        ),
        (before && writes, new("unknown topic", 3, metadata(json!("unknown_topic")))),
        (before && writes, new("no leader", 3, metadata(json!({"no_leader": 0})))),
    ];
    let mut moves: Vec<Move> =
        offered.into_iter().filter(|(fits, _)| *fits).map(|(_, action)| action).collect();

    let mut classes = BTreeMap::<ErrorClass, Vec<&'static str>>::new();
    for (code, class) in
        step.api().zip(leg).map(|(api, leg)| realistic_errors(api, leg)).unwrap_or_default()
    {
        classes.entry(class).or_default().push(code);
    }
    for (class, codes) in classes {
        let name = format!("{class:?} error").to_lowercase();
        let aborts = class == ErrorClass::Refused && writes;
        let fault = json!({"do": "error", "code": codes.last()});
        if aborts || class == ErrorClass::Retriable {
            let mut fault = fault.clone();
            fault["times"] = json!(PERSISTENT * if aborts { 2 } else { 1 });
            moves.push(new(&format!("{name}, repeated"), if aborts { 1 } else { 4 }, fault));
        }
        moves.push(Move { codes, ..new(&name, rank(aborts, 2), fault) });
    }
    moves
}
