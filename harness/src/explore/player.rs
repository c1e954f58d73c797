//! Plays scenarios against one sink, a limited number at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::Semaphore;

use super::Options;
use crate::check::{Kind, Verdict};
use crate::run::{Played, Run, RunError, Runner, default_jobs};
use crate::scenario::Scenario;
use crate::sink::SinkSpec;

#[derive(Clone)]
pub(super) struct Player {
    pub runner: Runner,
    pub jobs: usize,
    sink: SinkSpec,
    stress: bool,
    seats: Arc<Semaphore>,
    next_seed: Arc<AtomicU64>,
}

/// How often a scenario gave a violation.
#[derive(Default)]
pub(super) struct Trial {
    pub runs: u32,
    pub failures: u32,
    pub example: Option<Played>,
}

impl Player {
    /// It plays one run at a time until [`Self::fit_to`] has seen the sink.
    pub fn new(runner: &Runner, sink: &SinkSpec, options: &Options) -> Self {
        Self {
            runner: runner.clone(),
            jobs: 1,
            sink: sink.clone(),
            stress: options.stress,
            seats: Arc::new(Semaphore::new(1)),
            next_seed: Arc::new(options.seed.into()),
        }
    }

    pub fn fit_to(&mut self, first: &Played, options: &Options) {
        let measured = (!self.sink.info.reference).then_some(first);
        self.jobs = options.jobs.map_or_else(|| default_jobs(measured), Into::into);
        self.seats.add_permits(self.jobs - 1);
    }

    /// The run goes on, and cleans up after itself, even if this future is dropped.
    pub fn play(
        &self,
        scenario: Scenario,
    ) -> impl Future<Output = Result<Played, RunError>> + use<> {
        let seed = self.next_seed.fetch_add(1, Ordering::Relaxed);
        let run = Run { scenario, sink: self.sink.clone(), seed, stress: self.stress };
        let (runner, seats) = (self.runner.clone(), self.seats.clone());
        let task = tokio::spawn(async move {
            let _seat = seats.acquire().await;
            runner.play(&run).await
        });
        async move { task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())) }
    }

    /// Counts the runs that fail with `kind`, or with any violation.
    pub async fn trial(
        &self,
        scenario: &Scenario,
        runs: u32,
        kind: Option<Kind>,
    ) -> Result<Trial, RunError> {
        let mut playing: FuturesUnordered<_> =
            (0..runs).map(|_| self.play(scenario.clone())).collect();
        let (mut trial, mut outcome) = (Trial { runs, ..Trial::default() }, Ok(()));
        while let Some(played) = playing.next().await {
            match played {
                Ok(played) if gives(&played, kind) => {
                    trial.failures += 1;
                    trial.example.get_or_insert(played);
                }
                Ok(_) => {}
                Err(error) => outcome = Err(error),
            }
        }
        outcome.and(self.runner.interruption().or(async { trial }).await)
    }
}

fn gives(played: &Played, kind: Option<Kind>) -> bool {
    let judgement = &played.judgement;
    judgement.verdict == Verdict::Fail
        && kind
            .is_none_or(|kind| judgement.violations.iter().any(|violation| violation.kind == kind))
}

impl Trial {
    pub fn add(&mut self, more: Self) {
        self.runs += more.runs;
        self.failures += more.failures;
        self.example = self.example.take().or(more.example);
    }
}
