use std::process::ExitCode;

use sink_under_test::flaw;

use crate::shared::{Outcome, say};

/// List the flaws that the reference sink can be given
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub async fn run(self) -> Outcome {
        let width = flaw::all().map(|flaw| flaw.name().len()).max().unwrap_or(0);
        for flaw in flaw::all() {
            say(format_args!("{:width$}  {}", flaw.name(), flaw.summary()));
        }
        Ok(ExitCode::SUCCESS)
    }
}
