//! A scenario's `proves` lines: whether the run took the path that it is there to reach.

use std::collections::HashSet;

use super::case::Case;
use super::{expectation, late_request};
use crate::history::{Fate, IdRange, Origin, Proof, RecordId, What};

const INVALID_PRODUCER_EPOCH: i16 = 47;
const PRODUCER_FENCED: i16 = 90;

/// A clause for each line that is not met.
pub(super) fn unmet(case: &Case) -> Vec<String> {
    let mut lines = Vec::new();
    for proof in &case.history.setup.proves {
        if !lines.contains(proof) {
            lines.push(*proof);
        }
    }
    let unmet = lines.into_iter().filter(|proof| !is_met(case, *proof));
    unmet
        .map(|proof| format!("the scenario is there to show that {proof}, and this run does not"))
        .collect()
}

fn is_met(case: &Case, proof: Proof) -> bool {
    let happened = |is_it: fn(&What) -> bool| case.events().any(|(_, what)| is_it(what));
    match proof {
        Proof::AbortedCopy => aborted_copies(case).next().is_some(),
        Proof::TwoAbortedCopies => {
            let mut seen = case.no_ids();
            aborted_copies(case).any(|id| !seen.insert(id))
        }
        Proof::Retry => retried(case),
        Proof::Restart => !expectation::restarts(case).is_empty(),
        Proof::Fenced => happened(|what| {
            matches!(what, What::Reply(reply) if reply.origin == Origin::Broker
                && matches!(reply.error, INVALID_PRODUCER_EPOCH | PRODUCER_FENCED))
        }),
        Proof::FedAgain => fed_again(case),
        Proof::Rewind => happened(|what| matches!(what, What::Rewound { .. })),
        Proof::LateRequest => !late_request::find(case).is_empty(),
    }
}

/// The id of each aborted copy of a record that is also committed.
fn aborted_copies(case: &Case) -> impl Iterator<Item = RecordId> {
    let aborted = case.spans().filter(|(_, span)| span.fate == Fate::Aborted);
    let ids = aborted.flat_map(|(_, span)| case.copies(span)).map(|(_, id)| id);
    ids.filter(|id| case.visible.contains(*id))
}

fn retried(case: &Case) -> bool {
    let struck = case.events().filter_map(|(_, what)| match what {
        What::Triggered { request, .. } => *request,
        _ => None,
    });
    let struck: HashSet<_> = struck.collect();
    let mut awaited = HashSet::new();
    case.traffic.exchanges.iter().any(|exchange| {
        let again = awaited.contains(&exchange.first_sent);
        if struck.contains(&exchange.request.id) {
            awaited.insert(exchange.first_sent);
        }
        again
    })
}

fn fed_again(case: &Case) -> bool {
    let mut commits = case.traffic.commits().into_iter().peekable();
    let batch_of = |id| case.history.setup.expected.batch_of(id).map(|batch| batch.id);
    let batches = |ids: IdRange| [ids.first, ids.last].into_iter().filter_map(batch_of);
    let mut committed = HashSet::new();
    case.events().any(|(index, what)| {
        if let Some(commit) = commits.next_if(|commit| commit.sent == index) {
            committed.extend(commit.writes.iter().filter_map(|write| write.ids).flat_map(batches));
        }
        if let What::Acknowledged { ids, .. } = what {
            committed.extend(batches(*ids));
        }
        matches!(what, What::Fed { batch, .. } if committed.contains(batch))
    })
}
