//! Topics, groups and transactional ids that a sink has hard-coded. Two runs that share one would
//! fence each other, and on a cluster of the user's it may be that of a job in production.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::history::{Api, ConnectionId, Event, InstanceId, Reply, Request, What};
use crate::journal::Journal;
use crate::proxy::{Admission, Decision, Hook, Treatment};

const MOST_TOLD: usize = 4;

/// The name that a request would act on though it is not the run's, in words.
fn fixed_in(request: &Request, prefix: &str) -> Option<String> {
    use Api::*;
    let joins = matches!(
        request.api,
        JoinGroup | ConsumerGroupHeartbeat | OffsetCommit | AddOffsetsToTxn | TxnOffsetCommit
    );
    let id = request.transactional_id.iter().filter(|_| request.api != FindCoordinator);
    let mut names = (id.map(|id| ("transactional id", id)))
        .chain(request.group.iter().filter(|_| joins).map(|group| ("group", group)))
        .chain(request.writes.iter().map(|write| ("topic", &write.topic)));
    names.find(|(_, name)| !name.contains(prefix)).map(|(noun, name)| told(noun, name))
}

fn told(noun: &str, name: &str) -> String {
    format!("the {noun} `{name:.100}`")
}

fn listed(names: impl Iterator<Item = String>) -> Option<String> {
    let names: Vec<_> = names.collect::<BTreeSet<_>>().into_iter().take(MOST_TOLD).collect();
    (!names.is_empty()).then(|| names.join(", "))
}

/// The fixed names that the sink used, in words.
pub(super) fn fixed(events: &[Event], prefix: &str) -> Option<String> {
    listed(events.iter().filter_map(|event| match &event.what {
        What::Request(request) => fixed_in(request, prefix),
        _ => None,
    }))
}

/// The topics that the sink looked for in vain, and that are not the run's, in words.
pub(super) fn not_found(events: &[Event], prefix: &str) -> Option<String> {
    listed(events.iter().filter_map(|event| match &event.what {
        What::UnknownTopic { topic } if !topic.contains(prefix) => Some(told("topic", topic)),
        _ => None,
    }))
}

/// Keeps every request that acts on a fixed name from a cluster that we did not start.
pub(super) struct Barrier {
    pub behind: Arc<dyn Hook>,
    pub prefix: String,
    pub journal: Journal,
}

impl Hook for Barrier {
    fn admit(&self, instance: InstanceId, connection: ConnectionId) -> Admission {
        self.behind.admit(instance, connection)
    }

    fn label(&self, request: &mut Request) {
        self.behind.label(request);
    }

    fn request(&self, request: &Arc<Request>) -> Decision {
        let Some(name) = fixed_in(request, &self.prefix) else {
            return self.behind.request(request);
        };
        let reason = format!(
            "the sink uses {name}, which is not the run's, so it was kept from a cluster that \
             onecopy did not start; make such names from ONECOPY_ID, or drop --bootstrap"
        );
        self.journal.record(What::Void { reason });
        Decision::Now(Treatment::Cut)
    }

    fn reply(&self, request: &Arc<Request>, reply: &Reply) -> Decision {
        self.behind.reply(request, reply)
    }
}
