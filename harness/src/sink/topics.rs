//! The topics that a sink reads and writes, as its sink file names them.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::document::ValidationError;
use crate::history::{Mode, Topics};
use crate::spec::is_topic_name;
use crate::workload::Workload;

const MAX_TOPICS: usize = 64;
/// Kafka's 249, less room for a run's prefix.
const MAX_NAME_LENGTH: usize = 200;

/// Whether a sink file may name this topic.
pub(crate) fn is_sink_topic(name: &str) -> bool {
    name.len() <= MAX_NAME_LENGTH && is_topic_name(name)
}

/// The sink's topics. A run creates each as `${ONECOPY_ID}-NAME`, unless they are `fixed`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct TopicNames {
    input: Vec<String>,
    output: Vec<String>,
    /// Topics that must exist, but that onecopy neither writes to nor checks.
    other: Vec<String>,
    /// The program uses exactly these names, with no prefix, so each run gets a broker to itself.
    pub fixed: bool,
    /// How many partitions each topic has, whatever a scenario says.
    partitions: Option<u32>,
}

impl Default for TopicNames {
    fn default() -> Self {
        let (input, output) = (vec!["input".to_owned()], vec!["output".to_owned()]);
        Self { input, output, other: Vec::new(), fixed: false, partitions: None }
    }
}

impl TopicNames {
    pub(super) fn validate(&self) -> Result<(), ValidationError> {
        let mut known = vec!["progress"];
        for (key, names, least) in
            [("input", &self.input, 1), ("output", &self.output, 1), ("other", &self.other, 0)]
        {
            if !(least..=MAX_TOPICS).contains(&names.len()) {
                return Err(ValidationError::new(
                    key,
                    format!("list {least} to {MAX_TOPICS} topics"),
                ));
            }
            for (index, name) in names.iter().enumerate() {
                let help = if known.contains(&name.as_str()) {
                    "give each topic a name of its own; `progress` is onecopy's"
                } else if !is_sink_topic(name) {
                    "write up to 200 letters, digits, `.`, `_` and `-`; onecopy adds `${ONECOPY_ID}-`"
                } else {
                    known.push(name);
                    continue;
                };
                return Err(ValidationError::new(
                    format!("{key}.{index}"),
                    "this topic name cannot be used",
                )
                .help(help));
            }
        }
        Workload { partitions: self.partitions(), ..Workload::default() }.validate()
    }

    /// Whether they are more than a driven sink can use.
    pub(super) fn need_a_pipeline(&self) -> bool {
        self.input.len() > 1 || self.output.len() > 1 || self.partitions.is_some()
    }

    pub fn sets_partitions(&self) -> bool {
        self.partitions.is_some()
    }

    pub(super) fn partitions(&self) -> u32 {
        self.partitions.unwrap_or(Workload::default().partitions)
    }

    pub(super) fn inputs(&self) -> &[String] {
        &self.input
    }

    pub fn outputs(&self) -> &[String] {
        &self.output
    }

    /// The index of an input topic. It need not be named if it is the only one.
    pub(super) fn input_named(&self, name: Option<&str>) -> Result<usize, String> {
        let index = match name {
            Some(name) => self.input.iter().position(|input| input == name),
            None => (self.input.len() == 1).then_some(0),
        };
        index.ok_or_else(|| {
            format!(
                "`topic` must be one of the sink file's `topics.input`: {}",
                self.input.join(", ")
            )
        })
    }

    fn in_run<'a>(
        &self,
        names: &'a [String],
        prefix: &'a str,
    ) -> impl Iterator<Item = String> + 'a {
        let fixed = self.fixed;
        names.iter().map(move |name| if fixed { name.clone() } else { format!("{prefix}-{name}") })
    }

    pub fn of_run(&self, prefix: &str, mode: Mode) -> Topics {
        let mut inputs = self.in_run(&self.input, prefix).filter(|_| mode == Mode::Pipeline);
        let mut outputs = self.in_run(&self.output, prefix);
        Topics {
            input: inputs.next(),
            output: outputs.next().unwrap_or_default(),
            progress: format!("{prefix}-progress"),
            more_inputs: inputs.collect(),
            more_outputs: outputs.collect(),
        }
    }

    pub fn others_of_run(&self, prefix: &str) -> Vec<String> {
        self.in_run(&self.other, prefix).collect()
    }
}
