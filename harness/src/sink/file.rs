//! A sink file as it is written. The comments on the fields are what editors show.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use regex::bytes::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{CommandLine, SinkSpec};
use crate::check::Kind;
use crate::document::{Objection, Span, Text};
use crate::history::{Claims, Delivery, Mode};
use crate::scenario::TimeoutsFile;
use crate::workload::{IdRule, Ignored};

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
    command: Vec<Text>,
    /// A command that is run once, before the first scenario.
    build: Option<Vec<Text>>,
    /// More environment variables. `${NAME}` is replaced.
    #[serde(default)]
    env: BTreeMap<String, Text>,
    /// Where a record's id is found, if the program transforms records.
    id: Option<IdFile>,
    /// The parts of a record that the program may change.
    #[serde(default)]
    ignore: Ignored,
    #[serde(default)]
    claims: ClaimsFile,
    /// Timeouts that the program keeps, whatever its environment says.
    #[serde(default)]
    timeouts: TimeoutsFile,
    /// How long the program may take to start. By default 10s.
    startup: Option<Span>,
    /// With `false` it is never started again, and scenarios that need that are skipped.
    restart: Option<bool>,
    /// Scenarios that it is known to fail, each with the kinds of violation that it gives.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, OneOrMore>")]
    known_failures: BTreeMap<String, serde_json::Value>,
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its schema is used; `kinds` reads it, with better errors")]
enum OneOrMore {
    One(Kind),
    More(Vec<Kind>),
}

/// The id is written there as `7` or `id-7`.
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

/// The guarantees that the sink gives. A driven sink claims all of them by default; a pipeline,
/// only exactly once.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct ClaimsFile {
    delivery: Delivery,
    /// Each partition's records are in the order fed.
    order: Option<bool>,
    /// A batch is committed whole, in one transaction.
    atomic: Option<bool>,
    /// Headers are copied.
    headers: Option<bool>,
}

impl SinkFile {
    pub fn into_spec(self, path: &Path) -> Result<SinkSpec, Objection> {
        let folder =
            std::path::absolute(path).map_err(|error| Objection::new("", error.to_string()))?;
        let folder = folder.parent().unwrap_or(&folder);
        let command = CommandLine::new("command", self.command, self.env, folder)?;
        let build =
            self.build.map(|words| CommandLine::new("build", words, BTreeMap::new(), folder));
        let file = path.display().to_string();
        let mut spec =
            SinkSpec::new(self.name.unwrap_or(file.clone()), self.mode, Arc::new(command));

        spec.info.file = Some(file);
        spec.info.claims = self.claims.over(spec.info.claims);
        spec.build = build.transpose()?;
        spec.id = self.id.map(IdFile::rule).transpose()?.unwrap_or_default();
        for (place, field) in self.ignore.fields.iter().enumerate() {
            check_pointer(format!("ignore.fields.{place}"), field)?;
        }
        spec.ignored = self.ignore;
        spec.timeouts = self.timeouts;
        spec.startup = self.startup.map_or(spec.startup, |span| span.0);
        spec.restart = self.restart.unwrap_or(true);
        for (scenario, listed) in self.known_failures {
            let kinds =
                kinds(listed).map_err(|o| o.within(format!("known_failures.{scenario}")))?;
            spec.known_failures.insert(scenario, kinds);
        }
        Ok(spec)
    }
}

fn kinds(listed: serde_json::Value) -> Result<Vec<Kind>, Objection> {
    use crate::document::typed;
    if listed.is_array() { typed(listed) } else { typed(listed).map(|kind| vec![kind]) }
}

impl ClaimsFile {
    fn over(&self, usual: Claims) -> Claims {
        // A sink that may write twice has no use for transactions or fencing.
        let once = self.delivery == Delivery::ExactlyOnce;
        Claims {
            delivery: self.delivery,
            order: self.order.unwrap_or(usual.order),
            atomic: self.atomic.unwrap_or(usual.atomic && once),
            headers: self.headers.unwrap_or(usual.headers),
            fencing: usual.fencing && once,
        }
    }
}

impl IdFile {
    fn rule(self) -> Result<IdRule, Objection> {
        match self {
            Self::Key => Ok(IdRule::Key),
            Self::Header(name) => Ok(IdRule::Header(name)),
            Self::Json(pointer) => {
                check_pointer("id.json".to_owned(), &pointer).map(|()| IdRule::JsonPointer(pointer))
            }
            Self::Pattern(pattern) => match Regex::new(&pattern) {
                Ok(pattern) if pattern.captures_len() > 1 => Ok(IdRule::Pattern(pattern)),
                Ok(_) => Err(Objection::new("id.pattern", "the pattern has no group")
                    .help(r"put the id in brackets, as in `order-(\d+)`")),
                Err(error) => Err(Objection::new("id.pattern", error.to_string())),
            },
        }
    }
}

fn check_pointer(path: String, pointer: &str) -> Result<(), Objection> {
    if pointer.starts_with('/') {
        return Ok(());
    }
    Err(Objection::new(path, "a JSON pointer begins with `/`")
        .help(format!("did you mean `/{}`?", pointer.replace('.', "/"))))
}
