use std::process::ExitCode;

use onecopy::broker;

use crate::shared::{Outcome, say};

/// Show what is installed, which broker `auto` would take, and what to install for the rest
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub async fn run(self) -> Outcome {
        for finding in broker::examine().await {
            match finding.found {
                Some(found) => say(format_args!("found    {}: {found}", finding.what)),
                None => say(format_args!(
                    "missing  {}, for {}: {}",
                    finding.what, finding.needed_for, finding.install
                )),
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
