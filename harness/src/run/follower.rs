//! Follows the output while the sink works, so that the runner knows how far it has got.
//!
//! This only steers the run. The verdict comes from a fresh read at the end.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::fault::Stage;
use crate::history::{Batch, Span, What};
use crate::log::Reader;
use crate::workload::Workload;

pub(super) const LONG_POLL: Duration = Duration::from_millis(500);
/// A poll that takes longer than this counts the rest as time in which someone was starved.
const PUNCTUAL: Duration = Duration::from_millis(520);

pub(super) struct Follower {
    tally: Arc<Mutex<Tally>>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Tally {
    /// One bit for each record id.
    seen: Vec<u64>,
    /// How many different records of each batch are visible.
    by_batch: Vec<u64>,
    committed: u64,
    distinct: u64,
    responsive: Duration,
}

fn lock(tally: &Mutex<Tally>) -> MutexGuard<'_, Tally> {
    tally.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Follower {
    pub fn start(stage: Arc<Stage>) -> Self {
        let tally = Arc::new(Mutex::default());
        Self { _task: AbortOnDropHandle::new(tokio::spawn(follow(stage, tally.clone()))), tally }
    }

    pub fn holds(&self, batch: &Batch) -> bool {
        lock(&self.tally).by_batch.get(batch.id.0 as usize) == Some(&batch.ids.count())
    }

    /// For how long, in all, both the broker and this process have been answering on time.
    pub fn responsive(&self) -> Duration {
        lock(&self.tally).responsive
    }
}

async fn follow(stage: Arc<Stage>, tally: Arc<Mutex<Tally>>) {
    let source = &stage.fleet.terms.source;
    let ids = source.batches.last().map_or(0, |closing| closing.ids.last.0 + 1);
    let output = stage.output_topics();
    let mut reader = Reader::new(stage.broker.client().clone(), &output, stage.identify.clone());
    loop {
        let asked = Instant::now();
        let Ok(visible) = reader.poll(LONG_POLL).await else {
            // A fault may have taken the topic or its leader away; a lasting error shows as starvation.
            sleep(LONG_POLL).await;
            continue;
        };
        let mut tally = lock(&tally);
        tally.responsive += asked.elapsed().min(PUNCTUAL);
        for (_, span) in &visible {
            tally.add(span, &source.records.workload, ids);
        }
        if !visible.is_empty() {
            // A job's records have no id by which a second copy could be known.
            let is_job = stage.fleet.terms.job.is_some();
            let distinct = if is_job { tally.committed } else { tally.distinct };
            stage.journal.record(What::Progress { committed: tally.committed, distinct });
        }
    }
}

impl Tally {
    /// `ids` is the number of ids that the workload has.
    fn add(&mut self, span: &Span, workload: &Workload, ids: u64) {
        self.seen.resize(ids.div_ceil(64) as usize, 0);
        self.by_batch.resize(workload.batches as usize + 2, 0);
        self.committed += span.count;
        for (_, id) in span.records().filter(|(_, id)| id.0 < ids) {
            let (word, bit) = (&mut self.seen[(id.0 / 64) as usize], 1 << (id.0 % 64));
            if *word & bit == 0 {
                *word |= bit;
                self.distinct += 1;
                self.by_batch[workload.batch_of(id).0 as usize] += 1;
            }
        }
    }
}
