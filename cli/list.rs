use std::process::ExitCode;

use crate::shared::{Outcome, Selection, say};

/// List the scenarios that `run` would play with the same arguments
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
}

impl Args {
    pub fn run(self) -> Outcome {
        let scenarios = self.selection.scenarios()?;
        let width = scenarios.iter().map(|scenario| scenario.name().len()).max().unwrap_or(0);
        for scenario in &scenarios {
            let tags: String = scenario.tags().iter().map(|tag| format!(" [{tag}]")).collect();
            let description =
                scenario.description().split_whitespace().collect::<Vec<_>>().join(" ");
            say(format_args!("{:width$}  {description}{tags}", scenario.name()));
        }
        Ok(ExitCode::SUCCESS)
    }
}
