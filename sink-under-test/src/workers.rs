//! Several workers, each with its own transactional id, partitions and progress.
//!
//! Partition `p` belongs to worker `p % workers`, so each partition keeps its order. A batch is
//! one transaction for each worker: a crash may leave some committed, and a restart adds the rest.

use std::{panic, thread};

use crate::parts::{Context, Parts};
use crate::seam::Writer;
use crate::worker::Worker;
use crate::{Error, Fatal, Record};

pub(crate) fn open(parts: &Parts, context: &Context) -> Result<Box<dyn Writer>, Error> {
    let open = |worker| Worker::open(parts, Context { worker, ..context.clone() });
    Ok(match context.config.workers.get() {
        1 => Box::new(open(0)?),
        count => {
            // At once, since each one's progress may lie behind a transaction that another fences.
            let workers = at_once(0..count, open).into_iter().collect::<Result<_, _>>()?;
            Box::new(Workers { workers, written: vec![None; count.into()] })
        }
    })
}

struct Workers {
    workers: Vec<Worker>,
    /// The last position in each worker's open transaction. When one worker asks for a rewind,
    /// the others keep what they have and pass over it the second time.
    written: Vec<Option<u64>>,
}

impl Workers {
    fn end(&mut self, end: fn(&mut Worker) -> Result<(), Error>) -> Result<(), Error> {
        self.written.fill(None);
        let errors = at_once(&mut self.workers, end).into_iter().filter_map(Result::err);
        errors.min_by_key(|error| *error == Error::Rewind).map_or(Ok(()), Err)
    }
}

impl Writer for Workers {
    fn position(&self) -> Option<u64> {
        self.workers.iter().map(Worker::position).min().flatten()
    }

    fn write(&mut self, record: &Record<'_>) -> Result<(), Error> {
        let Some(partition) = record.partition.and_then(|number| usize::try_from(number).ok())
        else {
            let cause = "with several workers, each record must name its partition".into();
            return Err(Fatal::Record { position: record.position, cause }.into());
        };
        let worker = partition % self.workers.len();
        if self.written[worker] < Some(record.position) {
            self.written[worker] = None;
            self.workers[worker].write(record)?;
            self.written[worker] = Some(record.position);
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<(), Error> {
        self.end(Worker::commit)
    }

    fn abort(&mut self) -> Result<(), Error> {
        self.end(Worker::abort)
    }
}

fn at_once<I: Send, O: Send>(
    inputs: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> O + Sync,
) -> Vec<O> {
    thread::scope(|scope| {
        let threads: Vec<_> = inputs.into_iter().map(|input| scope.spawn(|| work(input))).collect();
        let join = |thread: thread::ScopedJoinHandle<'_, O>| thread.join();
        threads.into_iter().map(|t| join(t).unwrap_or_else(|p| panic::resume_unwind(p))).collect()
    })
}
