use std::path::PathBuf;
use std::process::ExitCode;

use onecopy::scenario;
use onecopy::sink::{self, SinkSpec};

use crate::shared::{Outcome, say};

/// Check scenario files, folders of them, or sink files, without starting a broker
#[derive(clap::Args)]
pub struct Args {
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Args {
    pub fn run(self) -> Outcome {
        let mut errors = Vec::new();
        for path in &self.paths {
            let found = if sink::is_sink_file(path) {
                SinkSpec::load(path)
                    .map(|_| "a valid sink file".to_owned())
                    .map_err(|error| vec![error])
            } else {
                scenario::load_all(path).map(|scenarios| match scenarios.len() {
                    1 => "1 valid scenario".to_owned(),
                    count => format!("{count} valid scenarios"),
                })
            };
            match found {
                Ok(found) => say(format_args!("{}: {found}", path.display())),
                Err(wrong) => errors.extend(wrong),
            }
        }
        if errors.is_empty() { Ok(ExitCode::SUCCESS) } else { Err(errors.into()) }
    }
}
