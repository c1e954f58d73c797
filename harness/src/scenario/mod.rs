//! Scenarios: a workload, faults and expectations, read from YAML and validated.

mod any_file;
mod suite;
mod validate;

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use crate::broker::Shape;
pub use crate::document::InputError;
use crate::document::{Document, ValidationError, typed};
use crate::fault::{self, PlannedFault};
pub use any_file::schema_of_any_file;
pub use suite::load_all;

use crate::spec::{FORMAT_VERSION, ScenarioFile};

/// A scenario that has passed validation.
#[derive(Debug, Clone)]
pub struct Scenario {
    name: String,
    path: Option<PathBuf>,
    fault_lines: Vec<u32>,
    pub(crate) file: ScenarioFile,
    pub(crate) faults: Vec<PlannedFault>,
}

impl Scenario {
    /// Reads a scenario file. The scenario is named after the file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, InputError> {
        let path = path.as_ref();
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let scenario = Self::from_document(&name, &Document::read(path)?)?;
        Ok(Self { path: Some(path.to_owned()), ..scenario })
    }

    /// Reads a scenario from YAML text.
    pub fn parse(name: &str, yaml: &str) -> Result<Self, InputError> {
        Self::from_document(name, &Document::parse(name, yaml)?)
    }

    fn from_document(name: &str, document: &Document) -> Result<Self, InputError> {
        document.check_version("scenario", FORMAT_VERSION.into())?;
        let scenario = typed(document.value.clone())
            .and_then(|file| Self::from_file(name, file))
            .map_err(|invalid| document.locate(invalid))?;
        let indexes = 0..scenario.faults.len();
        let fault_lines = indexes.map(|index| document.line(&format!("faults.{index}"))).collect();
        Ok(Self { fault_lines, ..scenario })
    }

    pub(crate) fn from_file(name: &str, mut file: ScenarioFile) -> Result<Self, ValidationError> {
        let faults = validate::validate(&mut file)?;
        Ok(Self { name: name.to_owned(), path: None, fault_lines: Vec::new(), file, faults })
    }

    /// The default workload, with no faults.
    pub(crate) fn fault_free() -> Self {
        let description = "No fault: the sink starts, and copies its input.".to_owned();
        let file = ScenarioFile { description, ..ScenarioFile::default() };
        Self {
            name: "fault-free".to_owned(),
            path: None,
            fault_lines: Vec::new(),
            file,
            faults: Vec::new(),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn description(&self) -> &str {
        &self.file.description
    }

    pub fn tags(&self) -> &[String] {
        &self.file.tags
    }

    /// The file that the scenario was read from.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub(crate) fn fault_lines(&self) -> &[u32] {
        &self.fault_lines
    }

    pub(crate) fn shape(&self) -> Shape {
        Shape {
            nodes: self.file.broker.nodes.unwrap_or(1),
            transaction_protocol: self.file.broker.transaction_protocol,
            compacts: self.file.workload.compacted,
        }
    }

    /// Whether a fault acts on the broker's nodes.
    pub(crate) fn needs_control(&self) -> bool {
        self.faults.iter().any(|fault| fault.action.profile().needs_control)
    }

    /// The scenario as YAML, with its workload's defaults written out.
    pub fn to_yaml(&self) -> String {
        // By way of JSON, so that enums become plain mappings and not `!tags`.
        let value = serde_json::to_value(&self.file).expect("a scenario has only text keys");
        serde_yaml::to_string(&value).expect("every JSON value is YAML")
    }
}

/// The JSON Schema of scenario files, for editors.
pub fn schema() -> serde_json::Value {
    fault::describe_in_schema(schemars::schema_for!(ScenarioFile))
}
