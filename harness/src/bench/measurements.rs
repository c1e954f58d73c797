//! The figures of one sink, as `bench.json` stores them. That file is also a baseline.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs, io};

use serde::{Deserialize, Serialize};

use super::{FEWEST_TO_COMPARE, Metric};
use crate::history::{BrokerInfo, StoredFileError, load_versioned};
use crate::scenario::Scenario;

/// The version of the baseline format that this build writes.
pub const FORMAT_VERSION: u32 = 1;

/// Every figure of one sink.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Measurements {
    pub version: u32,
    /// The version of onecopy.
    pub onecopy: String,
    /// The name of the sink.
    pub sink: String,
    /// That of the first scenario.
    pub broker: BrokerInfo,
    /// Such as `linux x86_64, 2 cores`.
    pub machine: String,
    /// Each scenario as resolved, in YAML, by name.
    pub scenarios: BTreeMap<String, String>,
    pub series: Vec<Series>,
}

/// One figure, with its value in each round.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Series {
    /// Of the scenario, or of the criterion benchmark.
    pub name: String,
    pub metric: Metric,
    pub values: Vec<f64>,
}

impl Series {
    pub fn new(name: &str, metric: Metric, values: Vec<f64>) -> Self {
        Self { name: name.to_owned(), metric, values }
    }
}

impl Measurements {
    /// The name of the measurements in an output folder.
    pub const FILE_NAME: &str = "bench.json";

    pub(super) fn new(sink: &str, broker: BrokerInfo) -> Self {
        let cores = crate::os::cores();
        let plural = if cores == 1 { "" } else { "s" };
        Self {
            version: FORMAT_VERSION,
            onecopy: env!("CARGO_PKG_VERSION").to_owned(),
            sink: sink.to_owned(),
            broker,
            machine: format!("{} {}, {cores} core{plural}", env::consts::OS, env::consts::ARCH),
            scenarios: BTreeMap::new(),
            series: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, scenario: &Scenario, figures: Vec<(Metric, f64)>) {
        let name = scenario.name();
        self.scenarios.entry(name.to_owned()).or_insert_with(|| scenario.to_yaml());
        for (metric, value) in figures {
            match self.series.iter_mut().find(|it| it.name == name && it.metric == metric) {
                Some(series) => series.values.push(value),
                None => self.series.push(Series::new(name, metric, vec![value])),
            }
        }
    }

    pub fn find(&self, name: &str, metric: Metric) -> Option<&Series> {
        self.series.iter().find(|series| series.name == name && series.metric == metric)
    }

    /// Why these figures cannot be the baseline for a scenario, if they cannot.
    pub fn unfit_for(&self, scenario: &Scenario) -> Option<String> {
        let name = scenario.name();
        let Some(stored) = self.scenarios.get(name) else {
            return Some(format!("it has no figures for {name}"));
        };
        if !Scenario::parse(name, stored).is_ok_and(|stored| plays_alike(&stored, scenario)) {
            return Some(format!("{name} has changed since it was measured"));
        }
        Metric::of_scenario(!scenario.faults.is_empty()).iter().find_map(|&metric| {
            let values = self.find(name, metric).map_or(&[][..], |series| &series.values);
            if values.len() < FEWEST_TO_COMPARE {
                Some(format!("it has fewer than {FEWEST_TO_COMPARE} rounds of {name}"))
            } else {
                let is_negative = values.iter().any(|value| *value < 0.0);
                is_negative.then(|| format!("it has a negative figure for {name}"))
            }
        })
    }

    /// Reads a baseline file, or the measurements in an output folder.
    pub fn load(path: &Path) -> Result<Self, StoredFileError> {
        let path = if path.is_dir() { &path.join(Self::FILE_NAME) } else { path };
        load_versioned(path, "baseline", FORMAT_VERSION)
    }

    /// Writes `bench.json` into an output folder.
    pub fn save(&self, folder: &Path) -> io::Result<()> {
        fs::write(folder.join(Self::FILE_NAME), serde_json::to_string_pretty(self)? + "\n")
    }
}

fn plays_alike(stored: &Scenario, current: &Scenario) -> bool {
    let mut reworded = stored.clone();
    reworded.file.description.clone_from(&current.file.description);
    reworded.file.tags.clone_from(&current.file.tags);
    reworded.to_yaml() == current.to_yaml()
}
