//! Runs each fault of a scenario as a task: wait for the trigger, inject, lift.

use std::sync::Arc;

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{FaultError, Strike, Traps};
use crate::broker::{Broker, Control};
use crate::history::{Timeouts, Topics, What};
use crate::journal::Journal;
use crate::proxy::Proxy;
use crate::scenario::PlannedFault;
use crate::sink::Fleet;
use crate::toxiproxy::Toxiproxy;
use crate::wire::Identify;

/// All that a fault can act on.
pub(crate) struct Stage {
    /// `ONECOPY_ID`: what the names of all the run's topics, groups and ids begin with.
    pub prefix: String,
    pub topics: Topics,
    pub partitions: u32,
    pub timeouts: Timeouts,
    pub journal: Journal,
    pub traps: Arc<Traps>,
    pub proxy: Arc<Proxy>,
    pub fleet: Fleet,
    pub broker: Arc<dyn Broker>,
    pub identify: Arc<dyn Identify>,
    pub toxiproxy: Arc<Toxiproxy>,
}

impl Stage {
    pub fn control(&self) -> Result<&dyn Control, FaultError> {
        self.broker.control().ok_or_else(|| "onecopy did not start this broker".into())
    }

    /// The topics that the sink may write to, each with its number of partitions.
    pub fn written_topics(&self) -> [(String, u32); 2] {
        [(self.topics.output.clone(), self.partitions), (self.topics.progress.clone(), 1)]
    }

    /// On a cluster that we did not start, an id without the prefix may be someone else's.
    pub fn may_touch(&self, id: &str) -> bool {
        self.broker.control().is_some() || id.starts_with(&self.prefix)
    }
}

pub(crate) struct Schedule {
    stage: Arc<Stage>,
    tasks: JoinSet<()>,
    healing: CancellationToken,
}

impl Schedule {
    pub fn new(stage: Arc<Stage>) -> Self {
        Self { stage, tasks: JoinSet::new(), healing: CancellationToken::new() }
    }

    /// Arms a fault. Faults are numbered in the order in which they are added.
    pub fn add(&mut self, fault: PlannedFault) {
        let (stage, healing) = (self.stage.clone(), self.healing.clone());
        let place = stage.traps.enlist();
        let sprung = stage.traps.set(place, fault.when.clone());
        self.tasks.spawn(async move {
            let Ok(catch) = sprung.await else { return };
            let request = catch.request.as_ref().map(|request| request.id);
            stage.journal.record(What::Triggered { fault: place, request });
            let mut strike = Strike::new(stage.clone(), place, fault.clone(), catch, healing);
            if let Err(error) = fault.action.inject(&mut strike).await {
                let error = crate::told::with_causes(error.as_ref());
                let reason = format!("fault {} ({fault}) went wrong: {error}", place + 1);
                stage.journal.record(What::Doubt { reason });
            }
            strike.lift();
        });
    }

    /// Lifts every fault that is in force, and forgets those that never triggered.
    pub async fn heal(&mut self) {
        self.stage.traps.disarm();
        self.healing.cancel();
        while let Some(outcome) = self.tasks.join_next().await {
            if let Err(error) = outcome {
                self.stage
                    .journal
                    .record(What::Doubt { reason: format!("a fault failed: {error}") });
            }
        }
    }
}
