use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::Cli;
use crate::shared::Outcome;

/// Print completions for a shell
#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

impl Args {
    pub fn run(self) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "onecopy", &mut script);
        std::io::copy(&mut &script[..], &mut std::io::stdout()).ok();
        Ok(ExitCode::SUCCESS)
    }
}
