//! The topic that a fault on the broker is aimed at.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Stage;

/// A topic that the sink writes to.
#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Written {
    #[default]
    Output,
    Progress,
}

impl Written {
    /// Its name and its number of partitions.
    pub fn on(self, stage: &Stage) -> (String, u32) {
        match self {
            Self::Output => (stage.topics.output.clone(), stage.partitions),
            Self::Progress => (stage.topics.progress.clone(), 1),
        }
    }

    pub fn told(self) -> &'static str {
        match self {
            Self::Output => "the output topic",
            Self::Progress => "the progress topic",
        }
    }
}
