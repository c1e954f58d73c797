//! After its replacement was ready, an old instance took the id back or began a commit, and the
//! broker accepted it.
//!
//! ```text
//! instance 2   starts in place of 1, and is ready
//! instance 1   sends InitProducerId: accepted
//! ```
//!
//! A commit that was first sent before then may stand, and so may its retries. `ready` reaches
//! the history late or on time, never early, so a race can only hide a zombie's first request.

use std::collections::{BTreeMap, HashMap};

use super::case::Case;
use super::evidence::first_few;
use super::traffic::Exchange;
use super::{Kind, Violation, words};
use crate::history::{Api, InstanceId, What};

pub(super) fn check(case: &Case) -> Vec<Violation> {
    if !case.history.setup.sink.claims.fencing {
        return Vec::new();
    }
    let replaced = replaced(case);
    let mut acts: BTreeMap<InstanceId, Vec<&Exchange>> = BTreeMap::new();
    for exchange in case.traffic.exchanges.iter().filter(|exchange| exchange.accepted) {
        let request = exchange.request;
        let began = match request.api {
            Api::InitProducerId if request.transactional_id.is_some() => exchange.sent,
            Api::EndTxn if request.commit == Some(true) => exchange.first_sent,
            _ => continue,
        };
        if replaced.get(&request.instance).is_some_and(|(_, ready)| *ready < began) {
            acts.entry(request.instance).or_default().push(exchange);
        }
    }
    first_few(acts.into_iter(), "instance", |(old, acts)| {
        let ((new, ready), first) = (replaced[&old], acts[0]);
        let at = |index: usize| case.history.events[index].at;
        let act = match first.request.api {
            Api::EndTxn => "began a commit",
            _ => "took the transactional id back",
        };
        let mut clause = format!(
            "instance {old} {act} at {} and the broker accepted it, though its replacement, \
             instance {new}, was ready at {}",
            at(first.sent),
            at(ready),
        );
        if let more @ 1.. = acts.len() as u64 - 1 {
            clause += &format!(". It accepted {} after that", words::counted(more, "such request"));
        }
        let events = std::iter::once(ready).chain(acts.iter().map(|act| act.sent));
        Violation::in_events(case, Kind::Zombie, &clause, events.collect())
    })
}

/// For each instance that was replaced: its replacement, and the event of its first `ready`.
fn replaced(case: &Case) -> HashMap<InstanceId, (InstanceId, usize)> {
    let (mut starting, mut replaced) = (HashMap::new(), HashMap::new());
    for (index, what) in case.events() {
        match what {
            What::Started { instance, replaces: Some(old) } => drop(starting.insert(instance, old)),
            What::Ready { instance } => {
                if let Some(old) = starting.remove(instance) {
                    replaced.entry(*old).or_insert((*instance, index));
                }
            }
            _ => {}
        }
    }
    replaced
}
