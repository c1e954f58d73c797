//! A sink file as it is written. The comments on the fields are what editors show.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::Path;
use std::sync::Arc;

use regex::bytes::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::SinkSpec;
use super::command::Commands;
use super::container::Image;
use super::job::{CompareWord, InputFile, JobKeys, OutputWord};
use super::known_failure::{KnownFailure, OneOrMore};
use super::program::Program;
use super::readiness::{Readiness, ReadyFile};
use super::store::{self, PostgresFile};
use super::topics::TopicNames;
use crate::broker::BrokerName;
use crate::document::{DurationValue, Text, ValidationError, WordOr};
use crate::history::{Claims, Delivery, Mode};
use crate::oracle::IdRule;
use crate::oracle::Ignored;
use crate::spec::{SecurityFile, TimeoutsFile};

/// How to start the program under test, and what it promises.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "onecopy sink file")]
pub(crate) struct SinkFile {
    /// The version of the file format: 1.
    #[expect(dead_code, reason = "checked before the file is read as this type")]
    version: u32,
    /// The sink's name in reports. By default, the file's path.
    name: Option<String>,
    mode: Mode,
    /// The program and its arguments, run in this file's folder. `${NAME}` is replaced.
    command: Option<Vec<Text>>,
    /// A container image to run, with `command` or else the image's own command.
    image: Option<String>,
    /// A command that is run once, before the first scenario.
    build: Option<Vec<Text>>,
    /// More environment variables. `${NAME}` is replaced.
    #[serde(default)]
    env: BTreeMap<String, Text>,
    /// A command that is run before each run, once the topics exist.
    set_up: Option<Vec<Text>>,
    /// A command that is run after each run, however it ends.
    tear_down: Option<Vec<Text>>,
    /// How onecopy knows that a pipeline has started. By default, by its first request.
    ready: Option<ReadyFile>,
    /// A command that is run each time a pipeline becomes ready. It is retried until it succeeds.
    after_start: Option<Vec<Text>>,
    #[serde(default)]
    topics: TopicNames,
    postgres: Option<PostgresFile>,
    /// A command that prints the committed records as JSON lines, in place of an output topic.
    read_output: Option<Vec<Text>>,
    input: Option<InputFile>,
    /// What the output must equal: the input, or the output of a run with no fault.
    output: Option<OutputWord>,
    /// How the output is compared with the clean run's.
    compare: Option<CompareWord>,
    /// A command that rewrites the committed records before they are compared. It reads and prints
    /// JSON lines.
    decode: Option<Vec<Text>>,
    /// A command that exits with 0 if the output is right for the input, and with 1 if not.
    verify: Option<Vec<Text>>,
    /// The longest time that a pipeline keeps a record before it writes it. By default onecopy
    /// measures it.
    quiet: Option<DurationValue>,
    /// The loopback port of the broker, for a program whose broker address cannot be changed.
    port: Option<NonZeroU16>,
    /// The broker to test on: `kafka`, `redpanda`, or a mapping with `name` and `settings`.
    broker: Option<WordOr<BrokerName, BrokerNeeds>>,
    /// The address that the program gets in `ONECOPY_SCHEMA_REGISTRY`. `${NAME}` is replaced.
    schema_registry: Option<String>,
    /// Where a record's id is found, if the program transforms records.
    id: Option<IdFile>,
    /// The parts of a record that the program may change.
    #[serde(default)]
    ignore: Ignored,
    #[serde(default)]
    claims: ClaimsFile,
    /// The timeouts that the program really uses. A fault that waits for one of them is then
    /// cleared sooner.
    #[serde(default)]
    timeouts: TimeoutsFile,
    /// How long the program may take to start. By default 10s.
    startup: Option<DurationValue>,
    /// With `false`, the program is never restarted, and scenarios that need a restart are skipped.
    restart: Option<bool>,
    /// With `false`, two instances never run at once, and scenarios that need a second one are
    /// skipped.
    second_instance: Option<bool>,
    /// The security that the program supports when its environment asks for it. Scenarios that need
    /// more are skipped.
    #[serde(default)]
    security: SecurityFile,
    /// The scenarios that the program is known to fail, each with the kinds of violation to expect.
    /// For a race, list `pass` beside them.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, OneOrMore>")]
    known_failures: BTreeMap<String, serde_json::Value>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct BrokerNeeds {
    /// The broker to test on, unless the command line names one.
    name: Option<BrokerName>,
    /// Settings for the brokers that onecopy starts, such as `transaction.max.timeout.ms`.
    settings: BTreeMap<String, Text>,
}

/// Where a record's id is found. It must be written as `7` or `id-7`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum IdFile {
    Key,
    /// The header of this name.
    Header(String),
    /// The value is JSON, with the id at this pointer, such as `/payload/id`.
    Json(String),
    /// The first group of this regular expression, in the value or else the key.
    Pattern(String),
}

/// The guarantees that the sink gives. By default a driven sink claims all of them, and a pipeline
/// claims only exactly-once delivery.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct ClaimsFile {
    delivery: Delivery,
    /// Each partition's records are committed in the order in which they were sent.
    order: Option<bool>,
    /// A batch is committed whole, in one transaction.
    atomic: Option<bool>,
    /// Headers are copied.
    headers: Option<bool>,
}

impl SinkFile {
    pub fn into_spec(self, path: &Path) -> Result<SinkSpec, ValidationError> {
        let folder = std::path::absolute(path)
            .map_err(|error| ValidationError::new("", error.to_string()))?;
        let folder = folder.parent().unwrap_or(&folder);
        // A build step sees none of the variables that belong to a run.
        let build = Commands::new(folder, BTreeMap::new())?.optional("build", self.build)?;
        let commands = Commands::new(folder, self.env)?;
        let program = program(self.command, self.image, &commands)?;
        let file = path.display().to_string();
        let mut spec = SinkSpec::new(self.name.unwrap_or(file.clone()), self.mode, program);

        spec.info.file = Some(file);
        spec.info.claims = self.claims.with_defaults(spec.info.claims);
        spec.build = build;
        spec.set_up = commands.optional("set_up", self.set_up)?;
        spec.tear_down = commands.optional("tear_down", self.tear_down)?;
        if self.mode == Mode::Driven && (self.ready.is_some() || self.after_start.is_some()) {
            return Err(ValidationError::new(
                "mode",
                "a driven sink reports by itself when it is ready",
            )
            .help("remove `ready` and `after_start`"));
        }
        spec.readiness = Readiness::new(self.ready, self.after_start, &commands)?;
        self.topics.validate().map_err(|error| error.within("topics"))?;
        spec.topics = self.topics;
        spec.port = self.port.map(NonZeroU16::get);
        let broker = match self.broker {
            Some(WordOr::Word(name)) => BrokerNeeds { name: Some(name), ..BrokerNeeds::default() },
            Some(WordOr::Mapping(needs)) => needs,
            None => BrokerNeeds::default(),
        };
        spec.broker_name = broker.name;
        spec.broker_settings = broker.settings.into_iter().map(|(key, it)| (key, it.0)).collect();
        spec.schema_registry = self.schema_registry;
        spec.id = self.id.map(IdFile::rule).transpose()?.unwrap_or_default();
        for (index, field) in self.ignore.fields.iter().enumerate() {
            check_pointer(format!("ignore.fields.{index}"), field)?;
        }
        spec.ignored = self.ignore;
        spec.timeouts = self.timeouts;
        spec.startup = self.startup.map_or(spec.startup, |time| time.0);
        spec.restart = self.restart.unwrap_or(true);
        spec.second_instance = self.second_instance.unwrap_or(true) && spec.port.is_none();
        spec.security = self.security;
        for (scenario, listed) in self.known_failures {
            let known = KnownFailure::read(listed)
                .map_err(|error| error.within(format!("known_failures.{scenario}")))?;
            spec.known_failures.insert(scenario, known);
        }
        spec.quiet = self.quiet.map(|time| time.0);
        let for_pipelines =
            [("quiet", spec.quiet.is_some()), ("topics", spec.topics.need_a_pipeline())];
        if self.mode == Mode::Driven
            && let Some((key, _)) = for_pipelines.into_iter().find(|(_, given)| *given)
        {
            return Err(only_for_pipelines(key));
        }
        store::add_to(&mut spec, self.postgres, self.read_output, &commands)?;
        let Self { input, output, compare, decode, verify, .. } = self;
        let keys = JobKeys { input, output, compare, decode, verify };
        spec.job = keys.into_job(&spec, &commands)?.map(Arc::new);
        Ok(spec)
    }
}

pub(super) fn only_for_pipelines(key: &str) -> ValidationError {
    ValidationError::new(key, format!("this `{key}` is only for a pipeline"))
        .help("a driven sink copies the records that onecopy sends it to one topic")
}

fn program(
    command: Option<Vec<Text>>,
    image: Option<String>,
    commands: &Commands,
) -> Result<Arc<dyn Program>, ValidationError> {
    match (commands.optional("command", command.clone())?, image) {
        (_, Some(name)) => {
            let (arguments, variables) = (command.unwrap_or_default(), commands.variables.clone());
            Ok(Arc::new(Image { name, arguments, variables }))
        }
        (Some(command), None) => Ok(Arc::new(command)),
        (None, None) => Err(ValidationError::new("", "the key `command` is missing")
            .help("add `command`, or `image` for a container")),
    }
}

impl ClaimsFile {
    fn with_defaults(&self, defaults: Claims) -> Claims {
        // A sink that may write twice has no use for transactions or fencing.
        let once = self.delivery == Delivery::ExactlyOnce;
        Claims {
            delivery: self.delivery,
            order: self.order.unwrap_or(defaults.order),
            atomic: self.atomic.unwrap_or(defaults.atomic && once),
            headers: self.headers.unwrap_or(defaults.headers),
            fencing: defaults.fencing && once,
        }
    }
}

impl IdFile {
    fn rule(self) -> Result<IdRule, ValidationError> {
        match self {
            Self::Key => Ok(IdRule::Key),
            Self::Header(name) => Ok(IdRule::Header(name)),
            Self::Json(pointer) => {
                check_pointer("id.json".to_owned(), &pointer).map(|()| IdRule::JsonPointer(pointer))
            }
            Self::Pattern(pattern) => match Regex::new(&pattern) {
                Ok(pattern) if pattern.captures_len() > 1 => Ok(IdRule::Pattern(pattern)),
                Ok(_) => Err(ValidationError::new("id.pattern", "the pattern has no group")
                    .help(r"put the id in brackets, as in `order-(\d+)`")),
                Err(error) => Err(ValidationError::new("id.pattern", error.to_string())),
            },
        }
    }
}

fn check_pointer(path: String, pointer: &str) -> Result<(), ValidationError> {
    if pointer.starts_with('/') {
        return Ok(());
    }
    Err(ValidationError::new(path, "a JSON pointer begins with `/`")
        .help(format!("did you mean `/{}`?", pointer.replace('.', "/"))))
}
