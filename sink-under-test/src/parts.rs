//! Puts a sink together from one implementation of each seam.

use std::sync::Arc;

use crate::kafka::{KafkaProducer, KafkaProgressLog};
use crate::seam::{Producer, ProgressLog, Spool, Writer};
use crate::{Config, Error, Monitor, Shutdown, spool, workers};

/// What every part of one worker knows.
#[derive(Clone)]
pub(crate) struct Context {
    pub config: Config,
    pub worker: u16,
    pub monitor: Monitor,
    pub shutdown: Shutdown,
}

impl Context {
    /// Worker 0 has the sink's own id, so that instances fence each other however many workers
    /// they have.
    pub fn transactional_id(&self) -> String {
        match self.worker {
            0 => self.config.id.clone(),
            worker => format!("{}-worker-{worker}", self.config.id),
        }
    }
}

pub(crate) type Make<T> = Arc<dyn Fn(&Context) -> Result<Box<T>, Error> + Send + Sync>;
type MakeWriter = Arc<dyn Fn(&Parts, &Context) -> Result<Box<dyn Writer>, Error> + Send + Sync>;

/// How each part is made.
#[derive(Clone)]
pub(crate) struct Parts {
    pub producer: Make<dyn Producer>,
    pub progress: Make<dyn ProgressLog>,
    pub spool: Make<dyn Spool>,
    pub writer: MakeWriter,
}

impl Parts {
    pub fn kafka() -> Self {
        Self {
            producer: Arc::new(|context| Ok(Box::new(KafkaProducer::new(context)?))),
            progress: Arc::new(|context| Ok(Box::new(KafkaProgressLog::new(context)))),
            spool: Arc::new(|context| Ok(spool::for_strategy(context))),
            writer: Arc::new(workers::open),
        }
    }
}
