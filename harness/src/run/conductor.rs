//! Drive, heal and settle: the phases of a run in which the sink is at work.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::follower::{Follower, LONG_POLL};
use super::input::Input;
use super::job_watch::JobWatch;
use super::vitals::Vitals;
use super::{names, read};
use crate::fault::{Milestone, Schedule, Stage, State};
use crate::history::{Batch, Expectation, Moment, Phase, Stall, What};
use crate::journal::Cursor;
use crate::scenario::{End, EndWord, Scenario};
use crate::told::with_causes;

/// How often the deadlines are looked at when nothing happens.
const TICK: Duration = Duration::from_millis(50);
/// A pipeline that has been idle this long is fed its next batch, committed or not.
pub(super) const QUIET: Duration = Duration::from_secs(2);
/// Longer than the 5 s at which consumers commit their offsets by default.
const PIPELINE_DONE: Duration = Duration::from_secs(6);
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);
const DRIVEN_DONE: Duration = Duration::from_millis(500);
const PIPELINE_WATCH: Duration = Duration::from_secs(1);
const DRIVEN_WATCH: Duration = Duration::from_millis(250);
/// Output that keeps coming for this many watches is a runaway.
const WATCHES: u32 = 10;
/// A stall is the sink's only if the broker and onecopy were on time for this share of it.
const RESPONSIVE_SHARE: f32 = 0.9;

pub(super) struct Conductor<'a> {
    scenario: &'a Scenario,
    stage: Arc<Stage>,
    schedule: Schedule,
    follower: Follower,
    input: Input,
    events: Cursor,
    vitals: Vitals,
    job: Option<JobWatch>,
    /// How many batches were fed, and how many were found committed.
    fed: usize,
    committed: usize,
    idle_closes: usize,
    /// The last progress, and the follower's responsive time as of then.
    responsive_at: (Moment, Duration),
}

/// Why a wait ended before what it waited for.
enum Setback {
    /// The run is skipped or void.
    Over,
    Stalled(Stall),
    /// The sink has failed, and may not be started again.
    Held,
    /// A job keeps writing, and never comes to rest.
    Restless,
}

impl<'a> Conductor<'a> {
    pub fn new(scenario: &'a Scenario, stage: Arc<Stage>) -> Self {
        let mut schedule = Schedule::new(stage.clone());
        scenario.faults.iter().for_each(|fault| schedule.add(fault.clone()));
        Self {
            scenario,
            schedule,
            follower: Follower::start(stage.clone()),
            input: Input::default(),
            events: stage.journal.all(),
            vitals: Vitals::default(),
            job: stage.fleet.terms.job.as_ref().map(|job| JobWatch::new(job.rest())),
            fed: 0,
            committed: 0,
            idle_closes: 0,
            responsive_at: Default::default(),
            stage,
        }
    }

    /// Plays until the sink has stopped. False if the log is not worth reading.
    pub async fn conduct(mut self) -> bool {
        self.enter(Phase::Drive);
        // A sink that is held up here gets another chance once the faults are lifted.
        let driven = self.drive().await;
        self.enter(Phase::Heal);
        self.schedule.heal().await;
        let healed = if matches!(driven, Err(Setback::Over)) { driven } else { self.heal().await };
        if let Err(setback) = healed {
            self.give_up(setback);
        }
        self.catch_up();
        if self.vitals.over {
            return false;
        }
        self.enter(Phase::Settle);
        self.watch_for_late_writes().await;
        self.stage.fleet.stop().await;
        true
    }

    fn enter(&self, phase: Phase) {
        self.stage.journal.record(What::Phase { phase });
    }

    fn batches(&self) -> &[Batch] {
        &self.stage.fleet.terms.source.batches
    }

    fn is_driven(&self) -> bool {
        self.stage.topics.input.is_none()
    }

    fn idle_for(&self) -> Duration {
        self.vitals.idle_for(self.stage.journal.now())
    }

    async fn drive(&mut self) -> Result<(), Setback> {
        self.stage.traps.reach(Milestone::Start);
        self.wait(|run| !run.any_fault(|state, _| state == State::Changing)).await?;
        self.stage.fleet.start();
        while self.fed + 1 < self.batches().len() {
            self.feed().await?;
            self.wait(Self::is_ready_for_more).await?;
        }
        self.wait(Self::faults_are_done).await
    }

    fn is_ready_for_more(&self) -> bool {
        let quiet = !self.is_driven()
            && self.idle_for() >= QUIET
            && !self.any_fault(|state, _| state == State::InForce);
        (self.is_done(&self.batches()[self.fed - 1]) || quiet)
            && !self.any_fault(|state, _| state == State::Changing)
    }

    fn faults_are_done(&self) -> bool {
        let awaits_sink = |state, end: Option<&End>| match state {
            State::InForce => end != Some(&End::Word(EndWord::Healing)),
            other => other != State::Lifted,
        };
        let sink_is_done =
            self.idle_for() >= if self.is_driven() { DRIVEN_DONE } else { PIPELINE_DONE };
        !self.any_fault(|state, _| state == State::Changing)
            && !self.a_fault_will_end()
            && (sink_is_done || !self.any_fault(awaits_sink))
    }

    fn a_fault_will_end(&self) -> bool {
        self.any_fault(|state, end| state == State::InForce && end.is_some_and(End::is_certain))
    }

    fn any_fault(&self, is: impl Fn(State, Option<&End>) -> bool) -> bool {
        let states = self.stage.traps.states();
        states
            .into_iter()
            .zip(&self.scenario.faults)
            .any(|(state, fault)| is(state, fault.end.as_ref()))
    }

    async fn feed(&mut self) -> Result<(), Setback> {
        let (stage, batch) = (&self.stage, self.batches()[self.fed]);
        self.fed += 1;
        stage.traps.feeding(batch.id);
        if self.is_driven() {
            stage.fleet.terms.source.release(batch.id);
            return Ok(());
        }
        stage.journal.record(What::Fed { batch: batch.id, instance: None });
        let written = self.input.write(stage, &batch).await;
        // A slow write is no time in which the pipeline was idle.
        self.vitals.stir(stage.journal.now());
        written.map_err(|error| self.void("the input could not be written", &error))
    }

    fn void(&self, what: &str, error: &(dyn std::error::Error + 'static)) -> Setback {
        let reason = format!("{what}: {}", with_causes(error));
        self.stage.journal.record(What::Void { reason });
        Setback::Over
    }

    /// A driven sink's word steers the run; whether it was true is for the checks to say.
    fn is_done(&self, batch: &Batch) -> bool {
        if self.is_driven() {
            self.stage.fleet.terms.source.is_answered(batch)
        } else if let Some(job) = &self.job {
            job.is_through(batch)
        } else {
            batch.aborted || self.follower.holds(batch)
        }
    }

    async fn heal(&mut self) -> Result<(), Setback> {
        while self.fed < self.batches().len() {
            self.feed().await?;
        }
        if self.job.is_some() {
            return self.await_job().await;
        }
        self.wait(|run| {
            // With the closing batch in and the sink at rest, what is missing is lost.
            let at_rest =
                run.is_done(&run.batches()[run.fed - 1]) && run.idle_for() >= PIPELINE_DONE;
            run.committed == run.fed || at_rest
        })
        .await?;
        if self.is_driven() {
            // A replaced instance gets the time to show what it does with what it was fed.
            let deadline = self.stage.timeouts.call;
            let waited = |run: &Self| run.stage.journal.now().since(run.vitals.progress);
            self.wait(|run| run.vitals.all_caught_up() || waited(run) >= deadline).await?;
        }
        Ok(())
    }

    /// Looks at a job's output each time that it has written more and come to rest.
    async fn await_job(&mut self) -> Result<(), Setback> {
        let mut seen = None;
        loop {
            let is_news = |run: &Self| seen != Some(run.vitals.commits) && run.job_rests();
            match self.wait(is_news).await {
                // It is up, and has had all its time: what is missing now is lost.
                Err(Setback::Stalled(Stall::NoProgress))
                    if self.job_rests() && !self.was_starved() =>
                {
                    return Ok(());
                }
                waited => waited?,
            }
            seen = Some(self.vitals.commits);
            match read::glance(&self.stage).await {
                Ok(comparison) if comparison.is_unfinished() => {}
                Ok(_) => return Ok(()),
                Err(error) => return Err(self.void("the output could not be compared", &*error)),
            }
        }
    }

    fn job_rests(&self) -> bool {
        self.job.as_ref().is_some_and(|job| job.rests(self.idle_for()))
    }

    async fn watch_for_late_writes(&mut self) {
        let usual = if self.is_driven() { DRIVEN_WATCH } else { PIPELINE_WATCH };
        let watch = self.scenario.file.watch.map_or(usual, |span| span.0);
        let (began, commits) = (self.stage.journal.now(), self.vitals.commits);
        loop {
            let now = self.stage.journal.now();
            let quiet = now.since(self.vitals.output.max(began));
            if quiet >= watch {
                return;
            }
            if now.since(began) >= watch * WATCHES {
                if self.vitals.commits - commits >= WATCHES / 2 {
                    self.stage.journal.record(What::NeverQuiet);
                }
                return;
            }
            sleep(watch - quiet).await;
            self.catch_up();
        }
    }

    /// Takes in the events so far, and tells the faults of each batch that is now committed.
    fn catch_up(&mut self) {
        let driven = self.is_driven();
        self.events.find_so_far(|event| {
            self.vitals.observe(event, driven);
            self.job.iter_mut().for_each(|job| job.observe(event));
            None::<()>
        });
        if self.job.is_some() {
            let (idle, struck) =
                (self.idle_for(), self.any_fault(|state, _| state == State::InForce));
            self.job.iter_mut().for_each(|job| job.idle(idle, struck));
        }
        if self.responsive_at.0 != self.vitals.progress {
            self.responsive_at = (self.vitals.progress, self.follower.responsive());
        }
        while self.committed < self.fed && self.is_done(&self.batches()[self.committed]) {
            self.stage.traps.reach(Milestone::Committed(self.batches()[self.committed].id));
            self.committed += 1;
        }
    }

    async fn wait(&mut self, is_met: impl Fn(&Self) -> bool) -> Result<(), Setback> {
        loop {
            let mut news = self.stage.journal.upcoming();
            self.catch_up();
            if self.vitals.over {
                return Err(Setback::Over);
            } else if is_met(self) {
                return Ok(());
            } else if let Some(setback) = self.setback() {
                return Err(setback);
            }
            self.close_idle_connections();
            let matters = |what: &What| !matches!(what, What::Request(_) | What::Reply(_));
            tokio::select! {
                () = news.until(matters) => {}
                () = self.stage.traps.changed() => {}
                () = sleep(TICK) => {}
            }
        }
    }

    /// A broker closes idle connections after ten minutes, and some clients stir only then. A sink
    /// that would recover at that point is slow and not stuck, so the wait is cut short for it. This
    /// is done once for each fault, and never to a sink that no fault has touched.
    fn close_idle_connections(&mut self) {
        let limit = self.scenario.file.broker.idle_timeout.map_or(IDLE_TIMEOUT, |span| span.0);
        if self.vitals.silent_in_transaction(self.stage.journal.now()) >= limit {
            let lifted =
                self.stage.traps.states().into_iter().filter(|state| *state == State::Lifted);
            if self.idle_closes < lifted.count() {
                self.idle_closes += 1;
                self.stage.journal.record(What::IdleClosed);
                self.stage.proxy.reset(None);
            }
        }
    }

    fn setback(&self) -> Option<Setback> {
        let terms = &self.stage.fleet.terms;
        if self.a_fault_will_end() {
            None
        } else if !terms.restart && self.vitals.newest_has_failed() {
            Some(Setback::Held)
        } else {
            let patience = self.vitals.patience(terms.sink.startup, terms.timeouts.transaction);
            let now = self.stage.journal.now();
            let restless = self.job.as_ref().is_some_and(|job| job.is_restless(now, patience));
            let stall = self.vitals.stall(now, patience).map(Setback::Stalled);
            stall.or(restless.then_some(Setback::Restless))
        }
    }

    fn was_starved(&self) -> bool {
        let waited = self.stage.journal.now().since(self.vitals.progress);
        self.follower.responsive() - self.responsive_at.1 + LONG_POLL
            < waited.mul_f32(RESPONSIVE_SHARE)
    }

    /// Records why healing failed: the sink's fault, unless something else may be to blame.
    fn give_up(&self, setback: Setback) {
        let seconds = self.stage.journal.now().since(self.vitals.progress).as_secs();
        let sought = self.stage.journal.read(|events| names::not_found(events, &self.stage.prefix));
        let sought = sought.filter(|_| self.vitals.commits == 0 && self.scenario.faults.is_empty());
        let holds = |line: &Expectation| matches!(line, Expectation::HoldsAtBatch(_));
        let void = |reason: &str| What::Void { reason: reason.to_owned() };
        self.stage.journal.record(match setback {
            Setback::Over => return,
            Setback::Stalled(Stall::NoProgress) if !self.vitals.reached_proxy => void(&format!(
                "the sink did not connect to the proxy within {seconds} s; it must use ONECOPY_BOOTSTRAP as its only broker address"
            )),
            _ if !self.vitals.reached_proxy => void("the sink fails at its start, before it connects to the proxy"),
            _ if let Some(topics) = sought => void(&format!(
                "the sink looked in vain for {topics}; if it has its topics hard-coded, list them in \
                 the sink file, as in `topics: {{fixed: true, input: [orders], output: [totals]}}`"
            )),
            _ if !self.vitals.was_ready && !self.is_driven() => void("the sink did not become ready, as `ready` and `after_start` in its sink file have it"),
            Setback::Restless => What::NeverQuiet,
            Setback::Held if self.scenario.file.expect.iter().any(holds) => return,
            Setback::Held => What::Stalled {
                stall: Stall::NoProgress,
                told: "the sink failed, and may not be restarted".to_owned(),
            },
            Setback::Stalled(_) if self.was_starved() => What::Doubt {
                reason: format!("nothing was committed for {seconds} s, but the broker or onecopy was starved in that time"),
            },
            Setback::Stalled(stall @ Stall::CrashLoop) => What::Stalled {
                stall,
                told: format!("the sink failed {} times in a row, and committed nothing new", self.vitals.failures()),
            },
            Setback::Stalled(stall) => {
                What::Stalled { stall, told: format!("the sink committed nothing new for {seconds} s") }
            }
        });
    }
}
