use std::path::PathBuf;

use onecopy::report::Report;
use onecopy_reports::Terminal;

use crate::shared::{self, Outcome};

/// Make every report again from an output folder, and exit as that run did
#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "DIR", default_value = shared::DEFAULT_OUT)]
    out: PathBuf,
}

impl Args {
    pub fn run(self) -> Outcome {
        shared::publish(
            &Report::load(&self.out.join(Report::FILE_NAME))?,
            &self.out,
            Terminal::new(),
        )
    }
}
