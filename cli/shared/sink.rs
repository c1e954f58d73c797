//! The flags that choose a sink.

use std::path::PathBuf;

use onecopy::history::History;
use onecopy::sink::SinkSpec;
use sink_under_test::flaw::{self, Flaw};

use super::Failure;

#[derive(clap::Args, Debug, Clone, Default)]
#[command(next_help_heading = "Sink")]
pub struct SinkArgs {
    /// The sink file of the program to test. By default, the reference sink is tested
    #[arg(long, value_name = "FILE")]
    pub sink: Option<PathBuf>,
    /// Give the reference sink a flaw; `onecopy flaws` lists them
    #[arg(long, value_name = "NAME", conflicts_with = "sink", value_parser = flaw_named)]
    pub flaw: Option<String>,
}

pub fn flaw_named(name: &str) -> Result<String, &'static str> {
    let found = flaw::named(&name.to_lowercase()).map(Flaw::name);
    found.map(str::to_owned).ok_or("there is no such flaw; `onecopy flaws` lists them")
}

impl SinkArgs {
    /// These flags or, if they name no sink, the one that a stored run had.
    pub fn or_as_in(self, history: &History) -> Result<Self, Failure> {
        let stored = &history.setup.sink;
        if self.sink.is_some() || self.flaw.is_some() {
            Ok(self)
        } else if stored.reference {
            let flaw =
                stored.flaw.as_deref().map(flaw_named).transpose().map_err(Failure::usage)?;
            Ok(Self { sink: None, flaw })
        } else {
            let file = stored.file.as_ref().map(PathBuf::from).filter(|file| file.exists());
            let missing = || {
                Failure::usage(format!(
                    "the run's sink, {}, is not here; name it with --sink",
                    stored.name
                ))
            };
            Ok(Self { sink: Some(file.ok_or_else(missing)?), flaw: None })
        }
    }

    /// Reads the sink file. Call [`SinkSpec::build`] before playing it.
    pub fn spec(&self) -> Result<SinkSpec, Failure> {
        if let Some(file) = &self.sink {
            return Ok(SinkSpec::load(file)?);
        }
        let program = std::env::current_exe().map_err(|error| {
            Failure::obstacle(format!("cannot find the onecopy program: {error}"))
        })?;
        let flaw = self.flaw.as_deref();
        let arguments: Vec<&str> = ["reference-sink"].into_iter().chain(flaw).collect();
        Ok(SinkSpec::reference(&program, &arguments, flaw))
    }

    /// The same choice, as words for another command line.
    pub fn flags(&self) -> Vec<String> {
        let sink = self.sink.iter().map(|file| ["--sink".to_owned(), file.display().to_string()]);
        sink.chain(self.flaw.iter().map(|flaw| ["--flaw".to_owned(), flaw.clone()]))
            .flatten()
            .collect()
    }
}
