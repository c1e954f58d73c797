//! The program under test: how it is described, started, fed and supervised.

mod command;
mod container;
mod driven;
mod environment;
mod file;
mod in_process;
mod instance;
mod job;
mod known_failure;
mod output;
mod program;
mod readiness;
pub mod role;
mod starting;
mod state;
mod store;
mod supervisor;
mod topics;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::broker::BrokerName;
use crate::document::{Document, InputError, typed};
use crate::history::{Claims, Delivery, Mode, SinkInfo};
use crate::oracle::IdRule;
use crate::oracle::{Ignored, Normalizer};
use crate::spec::{SecurityFile, TimeoutsFile};
pub(crate) use command::CommandLine;
pub(crate) use driven::Source;
pub(crate) use file::SinkFile;
pub use in_process::{Context, Record, Sink, SinkResult};
use job::Job;
pub(crate) use job::{Item, JobInput, Output as JobOutput, RecordBuffer, read_records};
pub(crate) use known_failure::KnownFailure;
use program::{Environment, Program, Unsupervised};
use readiness::Readiness;
pub(crate) use starting::starting_processes;
pub(crate) use state::StateChange;
use store::PostgresSpec;
pub(crate) use store::Stores;
pub(crate) use supervisor::{Down, LaunchConfig, StopMode, Supervisor};
use topics::TopicNames;
pub(crate) use topics::is_sink_topic;

/// The version of the sink file format that this build reads.
pub const FORMAT_VERSION: u32 = 1;

const DEFAULT_STARTUP: Duration = Duration::from_secs(10);

/// A sink that scenarios can be run against: how to start it, and what it claims.
#[derive(Debug, Clone)]
pub struct SinkSpec {
    pub(crate) info: SinkInfo,
    program: Arc<dyn Program>,
    build: Option<CommandLine>,
    readiness: Readiness,
    pub(crate) set_up: Option<CommandLine>,
    pub(crate) tear_down: Option<CommandLine>,
    pub(crate) topics: TopicNames,
    pub(crate) job: Option<Arc<Job>>,
    pub(crate) postgres: Option<Arc<PostgresSpec>>,
    pub(crate) read_output: Option<CommandLine>,
    /// The one port at which it looks for its broker.
    pub(crate) port: Option<u16>,
    pub(crate) broker_name: Option<BrokerName>,
    pub(crate) broker_settings: BTreeMap<String, String>,
    schema_registry: Option<String>,
    pub(crate) id: IdRule,
    ignored: Ignored,
    /// Timeouts that the sink uses, whatever a scenario asks for.
    pub(crate) timeouts: TimeoutsFile,
    pub(crate) startup: Duration,
    pub(crate) restart: bool,
    pub(crate) second_instance: bool,
    /// The security that it supports.
    pub(crate) security: SecurityFile,
    /// The longest that it keeps a record before it writes it, if its sink file says.
    pub(crate) quiet: Option<Duration>,
    pub(crate) known_failures: BTreeMap<String, KnownFailure>,
    pub(crate) real_time: bool,
}

/// Why a sink cannot be made ready for its first run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SinkError {
    /// Its build step failed, or its program is not there.
    #[error("{0}")]
    Program(String),
    /// A file with a job's input is wrong.
    #[error("{0}")]
    Input(String),
}

impl SinkSpec {
    /// Reads a sink file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, InputError> {
        let path = path.as_ref();
        let document = Document::read(path)?;
        document.check_version("sink file", FORMAT_VERSION.into())?;
        let mut spec = typed::<SinkFile>(document.value.clone())
            .and_then(|file| file.into_spec(path))
            .map_err(|invalid| document.locate(invalid))?;
        let content = document.value.to_string();
        spec.info.checksum = Some(crc32c::crc32c(content.as_bytes()));
        spec.info.variables = environment::variables_read(&content);
        Ok(spec)
    }

    /// The reference sink, which `program` with `arguments` serves; `flaw` names its flaw in reports.
    pub fn reference(program: &Path, arguments: &[&str], flaw: Option<&str>) -> Self {
        let name = match flaw {
            Some(flaw) => format!("reference sink with the flaw {flaw}"),
            None => "reference sink".to_owned(),
        };
        let mut spec =
            Self::new(name, Mode::Driven, Arc::new(CommandLine::literal(program, arguments)));
        spec.info.reference = true;
        spec.info.flaw = flaw.map(str::to_owned);
        spec
    }

    /// A [`Sink`] that runs on a thread of this process.
    pub(crate) fn in_process<S: Sink>() -> Self {
        let program = in_process::InProcess::<S>(std::marker::PhantomData);
        Self::new(std::any::type_name::<S>().to_owned(), Mode::Driven, Arc::new(program))
    }

    /// A producer that a lab's user runs. It is checked only for exactly one copy of each record.
    pub(crate) fn unsupervised(name: &str) -> Self {
        let mut spec = Self::new(name.to_owned(), Mode::Driven, Arc::new(Unsupervised));
        spec.info.claims = Claims::default();
        spec
    }

    /// A sink with the usual claims of its mode.
    fn new(name: String, mode: Mode, program: Arc<dyn Program>) -> Self {
        let driven = mode == Mode::Driven;
        let claims = Claims {
            delivery: Delivery::ExactlyOnce,
            order: driven,
            atomic: driven,
            headers: driven,
            fencing: driven,
        };
        Self {
            info: SinkInfo { name, mode, claims, ..SinkInfo::default() },
            program,
            build: None,
            readiness: Readiness::default(),
            set_up: None,
            tear_down: None,
            topics: TopicNames::default(),
            job: None,
            postgres: None,
            read_output: None,
            port: None,
            broker_name: None,
            broker_settings: BTreeMap::new(),
            schema_registry: None,
            id: IdRule::default(),
            ignored: Ignored::default(),
            timeouts: TimeoutsFile::default(),
            startup: DEFAULT_STARTUP,
            restart: true,
            second_instance: true,
            security: SecurityFile { tls: true, sasl: true },
            quiet: None,
            known_failures: BTreeMap::new(),
            real_time: false,
        }
    }

    pub fn name(&self) -> &str {
        &self.info.name
    }

    /// With `true`, the sessions and transactions of a dead instance last until the broker ends
    /// them, even while a live instance waits for that.
    pub fn real_time(self, real_time: bool) -> Self {
        Self { real_time, ..self }
    }

    pub fn info(&self) -> &SinkInfo {
        &self.info
    }

    /// Runs the sink file's build step, if it has one, and makes sure that its command exists.
    pub async fn build(&self) -> Result<(), SinkError> {
        if let Some(build) = &self.build {
            build.build().await.map_err(SinkError::Program)?;
        }
        if let Some(job) = &self.job {
            job.check().await.map_err(SinkError::Input)?;
        }
        self.program.check().await.map_err(SinkError::Program)
    }

    /// Whether the other is a clone of this one.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.program, &other.program)
    }

    pub(crate) async fn advertised_host(&self) -> Option<String> {
        self.program.advertised_host().await
    }

    /// The variables that do not depend on the run. `registry` is the one that the broker has.
    pub(crate) fn shared_variables(&self, registry: Option<&str>) -> Environment {
        let named =
            self.schema_registry.as_ref().map(|it| environment::expand(it, &Environment::new()));
        let registry = named.or(registry.map(str::to_owned));
        registry
            .map(|address| ("ONECOPY_SCHEMA_REGISTRY".to_owned(), address))
            .into_iter()
            .collect()
    }

    pub(crate) fn normalizer(&self) -> Normalizer {
        let compares_headers = self.info.claims.headers;
        // A store may keep JSON in a form of its own.
        let as_json = self.postgres.is_some() || self.read_output.is_some();
        Normalizer { ignored: self.ignored.clone(), compares_headers, as_json }
    }

    /// How many partitions its topics have, if that is not for a scenario to say.
    pub(crate) fn partitions(&self) -> Option<u32> {
        (self.job.is_some() || self.topics.sets_partitions()).then(|| self.topics.partitions())
    }
}

/// Whether a YAML file is meant as a sink file, and not as a scenario.
pub fn is_sink_file(path: &Path) -> bool {
    let keys = Document::read(path).ok().and_then(|document| document.value.as_object().cloned());
    let is_sink_key =
        |key: &String| ["mode", "command", "image"].contains(&key.to_lowercase().as_str());
    keys.is_some_and(|keys| keys.keys().any(is_sink_key))
}

/// The JSON Schema of sink files, for editors.
pub fn schema() -> serde_json::Value {
    schemars::schema_for!(SinkFile).to_value()
}
