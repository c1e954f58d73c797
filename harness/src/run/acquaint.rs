//! What is found out about a sink before its first scenario: whether it works at all, whether its
//! names are fixed, and what a job writes when nothing goes wrong.

use std::sync::{Arc, PoisonError};

use tokio::sync::{OnceCell, Semaphore};

use super::play::Footing;
use super::{Played, Run, RunError, Runner, names};
use crate::broker::{BrokerError, Pool};
use crate::check::{Kind, Verdict};
use crate::history::What;
use crate::os::cores;
use crate::report::Update;
use crate::scenario::Scenario;
use crate::sink::SinkSpec;

/// A broker's start takes a core for some seconds.
const OWN_BROKERS_FOR_EACH_CORE: usize = 2;

/// A sink that a runner has been asked to play.
pub(super) struct Guest {
    sink: SinkSpec,
    /// Brokers with the sink's own settings.
    pub pool: Arc<Pool>,
    acquaintance: OnceCell<Arc<Acquaintance>>,
}

pub(crate) struct Acquaintance {
    /// The last run with no fault. The reference sink needs none.
    pub fault_free: Option<Played>,
    /// Why the sink cannot be tested at all.
    pub unfit: Option<String>,
    /// The fixed names that it was seen to use.
    fixed: Option<String>,
    pub(super) footing: Footing,
    pub(super) seats: Semaphore,
}

impl Acquaintance {
    /// Tells what the user could do to make the runs quicker.
    pub fn tell(&self, on: &mut (dyn FnMut(Update<'_>) + Send)) {
        if let Some(names) = self.fixed.as_ref().filter(|_| self.unfit.is_none()) {
            on(Update::Note(&format!(
                "the sink has fixed names ({names}), so each run gets a broker to itself; \
                 with names made from ONECOPY_ID the runs could share one"
            )));
        }
    }
}

impl Runner {
    pub(crate) async fn acquaint(&self, sink: &SinkSpec) -> Result<Arc<Acquaintance>, RunError> {
        let guest = self.guest(sink);
        let meet = async || Box::pin(self.meet(&guest)).await.map(Arc::new);
        guest.acquaintance.get_or_try_init(meet).await.cloned()
    }

    fn guest(&self, sink: &SinkSpec) -> Arc<Guest> {
        let mut guests = self.guests.lock().unwrap_or_else(PoisonError::into_inner);
        let known = guests.iter().find(|guest| guest.sink.is(sink)).cloned();
        known.unwrap_or_else(|| {
            let settings = &sink.broker_settings;
            let pool = if settings.is_empty() {
                self.pool.clone()
            } else {
                self.pool.fork(settings).into()
            };
            let guest = Arc::new(Guest { sink: sink.clone(), pool, acquaintance: OnceCell::new() });
            guests.push(guest.clone());
            guest
        })
    }

    async fn meet(&self, guest: &Guest) -> Result<Acquaintance, RunError> {
        let sink = &guest.sink;
        if sink.topics.fixed && self.pool.is_external() {
            let refusal = "the sink's topics are fixed, so each run needs a broker to itself; drop --bootstrap";
            return Err(BrokerError::Usage(refusal.to_owned()).into());
        }
        let mut footing =
            Footing { pool: guest.pool.clone(), own_broker: sink.topics.fixed, clean: None };
        let (mut fault_free, mut unfit, mut fixed) = (None, None, None);
        if !sink.info.reference {
            let mut first = self.play_fault_free(sink, &footing, Scenario::fault_free()).await?;
            fixed = names::fixed(&first.history.events, &first.prefix);
            footing.own_broker |= fixed.is_some();
            unfit = why_unfit(&first);
            if unfit.is_none() && sink.job.as_ref().is_some_and(|job| job.needs_clean_run()) {
                footing.clean = first.job_output.take().map(Arc::new);
                // In other batches, since scenarios have theirs.
                let mut again = Scenario::fault_free();
                again.file.workload.batches += 2;
                first = self.play_fault_free(sink, &footing, again).await?;
                unfit = why_unfit(&first).or_else(|| excuse_unsteady(&mut first));
            }
            fault_free = Some(first);
        }
        let seats = match (sink.port, footing.own_broker) {
            (Some(_), _) => 1,
            (None, true) => cores() * OWN_BROKERS_FOR_EACH_CORE,
            (None, false) => Semaphore::MAX_PERMITS,
        };
        Ok(Acquaintance { fault_free, unfit, fixed, footing, seats: Semaphore::new(seats) })
    }

    /// Like any other run, it is played once more if only a starved machine spoilt it.
    async fn play_fault_free(
        &self,
        sink: &SinkSpec,
        footing: &Footing,
        scenario: Scenario,
    ) -> Result<Played, RunError> {
        let run = Run { scenario, sink: sink.clone(), seed: 0, stress: false };
        let played = self.play_on(&run, footing).await?;
        let has = |is: fn(&What) -> bool| played.history.events.iter().any(|event| is(&event.what));
        let doubted = has(|it| matches!(it, What::Doubt { .. }))
            && !has(|it| matches!(it, What::Void { .. }));
        if doubted && played.judgement.verdict == Verdict::Inconclusive {
            let own_broker = footing.own_broker
                || names::fixed(&played.history.events, &played.prefix).is_some();
            return self.play_on(&run, &Footing { own_broker, ..footing.clone() }).await;
        }
        Ok(played)
    }
}

/// Why a fault-free run shows that the sink cannot be tested at all, with its last output.
pub(crate) fn why_unfit(fault_free: &Played) -> Option<String> {
    let judgement = &fault_free.judgement;
    let bars = |kind| matches!(kind, Kind::Stuck | Kind::Rejected);
    let barring = judgement.violations.iter().find(|violation| bars(violation.kind));
    let why = match judgement.verdict {
        Verdict::Inconclusive => judgement.reasons.first()?,
        _ => &barring?.message,
    };
    Some(format!(
        "The sink does not get through a run with no fault: {}.{}",
        why.trim_end_matches('.'),
        fault_free.last_words
    ))
}

/// A second clean run that differs from the first shows no violation, only that there is nothing
/// to compare with.
fn excuse_unsteady(second: &mut Played) -> Option<String> {
    let difference = second.judgement.violations.first()?.message.clone();
    second.make_void("the job's output differs from that of another run with no fault");
    Some(format!(
        "The job differs from itself: two runs with no fault, fed the same records in 4 batches and \
         in 6, gave different output. In the second, {difference} List what may differ under \
         `ignore`, compare only last values, supply closing records, or use `verify`."
    ))
}
