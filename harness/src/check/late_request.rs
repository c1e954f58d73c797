//! The protocol's fault: a request that acts after its transaction has ended (KAFKA-17754).
//!
//! ```text
//! sink     aborts; the request is held up, and its retry is accepted
//! sink     writes 0
//! broker   accepts the first abort, which ends the wrong transaction
//! sink     writes 1, and commits
//! ```
//!
//! Under transaction protocol 1 a request names its producer but not its transaction, so no sink
//! can guard against this.

use std::collections::{HashMap, HashSet};

use super::case::Case;
use super::traffic::{Exchange, fills_a_transaction, write_key};
use super::{Cause, Kind, Violation, words};
use crate::history::{Api, Origin, What};

/// The last request versions of transaction protocol 1.
const LAST_END_TXN: i16 = 4;
const LAST_PRODUCE: i16 = 11;

/// A request that the broker answered after it had accepted a later EndTxn of the same producer.
pub(super) struct Late<'a> {
    exchange: &'a Exchange<'a>,
    /// The event of the broker's reply.
    answered: usize,
    harmful: bool,
}

pub(super) fn find<'a>(case: &'a Case) -> Vec<Late<'a>> {
    // For each producer id, as events: the latest EndTxn that was accepted, and the latest
    // request that filled a transaction.
    let (mut ended, mut filled) = (HashMap::new(), HashMap::new());
    let mut written = HashSet::new();
    let mut late = Vec::new();
    for (index, what) in case.events() {
        let exchange = match what {
            What::Request(request) if fills_a_transaction(request.api) => {
                filled.extend(request.producer.map(|producer| (producer.id, index)));
                continue;
            }
            What::Reply(reply) if reply.origin == Origin::Broker => {
                case.traffic.exchange(reply.request)
            }
            _ => continue,
        };
        let Some(exchange @ &Exchange { request, sent, accepted, .. }) = exchange else { continue };
        let Some(producer) = request.producer else { continue };
        let writes = request.writes.iter().filter(|write| accepted && write.transactional);
        let new_writes = writes.filter(|write| written.insert(write_key(write))).count();
        match ended.get(&producer.id) {
            Some(&end) if sent < end => {
                let harmful = match request.api {
                    // With no other transaction open, it is taken for a retry.
                    Api::EndTxn if accepted && request.version <= LAST_END_TXN => {
                        filled.get(&producer.id).is_some_and(|filled| *filled > end)
                    }
                    // The broker drops a write that it has seen before.
                    Api::Produce => request.version <= LAST_PRODUCE && new_writes > 0,
                    _ => false,
                };
                late.push(Late { exchange, answered: index, harmful });
            }
            _ if request.api == Api::EndTxn && accepted => drop(ended.insert(producer.id, sent)),
            _ => {}
        }
    }
    late
}

/// Marks the violations that a late request accounts for. If the sink may be blameless, says why.
pub(super) fn attribute(case: &Case, violations: &mut [Violation]) -> Option<String> {
    let Late { exchange, answered, .. } = find(case).into_iter().find(|late| late.harmful)?;
    let api = exchange.request.api;
    let told = format!(
        "the broker accepted the {api} of {} at {}, after its transaction had ended, which \
         transaction protocol 1 allows (KAFKA-17754)",
        case.history.events[exchange.sent].at, case.history.events[answered].at,
    );
    let advice = "No sink can prevent that: use a broker with transaction protocol 2 (Kafka 4.0 \
                  or later) and a client that speaks it";
    let (mut explained, mut sinks_own) = (false, false);
    for violation in violations {
        match violation.kind {
            Kind::Corrupted | Kind::Zombie | Kind::Runaway => sinks_own = true,
            Kind::Hanging if api != Api::Produce => sinks_own = true,
            // These follow from records that went astray, and prove nothing beside them.
            Kind::Stuck | Kind::Expectation => {}
            _ => {
                explained = true;
                violation.cause = Some(Cause::Protocol);
                violation.message += &format!(" {}. {advice}.", words::capitalised(&told));
                violation.events.extend([exchange.sent, answered]);
                violation.events.sort_unstable();
                violation.events.dedup();
            }
        }
    }
    (explained && !sinks_own).then(|| format!("the protocol is at fault, not the sink: {told}"))
}
