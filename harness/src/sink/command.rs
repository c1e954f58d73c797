//! A sink that is a command on this machine.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use async_trait::async_trait;
use tokio::process::Command;

use super::environment::{check_names, expand};
use super::output::Tail;
use super::program::{Environment, Launched, Life, Program};
use crate::document::{Objection, Text};
use crate::os::{Process, Signals};

#[derive(Debug, Clone)]
pub(super) struct CommandLine {
    /// Never empty. No shell reads these: each stays one argument.
    words: Vec<OsString>,
    variables: BTreeMap<String, Text>,
    folder: Option<PathBuf>,
}

impl CommandLine {
    /// `key` is where the words stand in the sink file.
    pub fn new(
        key: &str,
        words: Vec<Text>,
        variables: BTreeMap<String, Text>,
        folder: &Path,
    ) -> Result<Self, Objection> {
        if words.is_empty() {
            return Err(Objection::new(key, "this names no program")
                .help("write the program and its arguments, as in `[python3, app.py]`"));
        }
        for (place, word) in words.iter().enumerate() {
            check_names(&word.0).map_err(|o| o.within(format!("{key}.{place}")))?;
        }
        for (name, value) in &variables {
            check_names(&value.0).map_err(|o| o.within(format!("env.{name}")))?;
        }
        let words = words.into_iter().map(|word| word.0.into()).collect();
        Ok(Self { words, variables, folder: Some(folder.to_owned()) })
    }

    pub fn literal(program: &Path, arguments: &[&str]) -> Self {
        let words = [program.into()].into_iter().chain(arguments.iter().map(OsString::from));
        Self { words: words.collect(), variables: BTreeMap::new(), folder: None }
    }

    fn command(&self, environment: &Environment) -> Command {
        let mut words = self.words.iter().map(|word| match word.to_str() {
            Some(text) => expand(text, environment).into(),
            None => word.clone(),
        });
        let mut program = PathBuf::from(words.next().unwrap_or_default());
        if let Some(folder) = self.folder.as_ref().filter(|_| program.components().count() > 1) {
            program = folder.join(program);
        }
        let mut command = Command::new(program);
        command.args(words).envs(environment);
        command
            .envs(self.variables.iter().map(|(name, value)| (name, expand(&value.0, environment))));
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs the command to its end. If it fails, tells how, with its last output.
    pub async fn run(&self) -> Result<(), String> {
        self.check()?;
        let failed = |how: String| format!("`{}` {how}", self.words[0].display());
        let mut process = Process::spawn(self.command(&Environment::new()).stdin(Stdio::null()))
            .map_err(|error| failed(format!("cannot be started: {error}")))?;
        let (stdout, stderr) =
            process.take_stdout().zip(process.take_stderr()).expect("both are piped");
        let tail = Tail::default();
        let (status, (), ()) =
            tokio::join!(process.wait(), tail.follow(stdout), tail.follow(stderr));
        match status.map_err(|error| failed(format!("was lost: {error}")))? {
            status if status.success() => Ok(()),
            status => Err(failed(format!("failed to build the sink ({status}).{}", tail.quoted()))),
        }
    }
}

#[async_trait]
impl Program for CommandLine {
    fn check(&self) -> Result<(), String> {
        let command = self.command(&Environment::new());
        let command = command.as_std();
        let program = command.get_program();
        let path = match command.get_envs().find(|(name, _)| *name == "PATH") {
            Some((_, path)) => path.map(OsString::from),
            None => std::env::var_os("PATH"),
        };
        let folder = self.folder.clone().unwrap_or_default();
        which::which_in(program, path, folder).map(drop).map_err(|_| {
            let hint = if program.to_string_lossy().contains(' ') {
                "write each argument as an item of its own"
            } else {
                "it must be executable, and on PATH or written as a path from the sink file's folder"
            };
            format!("the sink's program `{}` was not found: {hint}", program.display())
        })
    }

    async fn launch(&self, environment: &Environment) -> io::Result<Launched> {
        let mut process = Process::spawn(&mut self.command(environment))?;
        Ok(Launched {
            stdin: Box::new(process.take_stdin().expect("it is piped")),
            stdout: Box::new(process.take_stdout().expect("it is piped")),
            stderr: Box::new(process.take_stderr().expect("it is piped")),
            life: Box::new(Running { signals: process.signals(), process }),
        })
    }
}

struct Running {
    process: Process,
    signals: Signals,
}

#[async_trait]
impl Life for Running {
    fn terminate(&self) {
        self.signals.terminate();
    }

    fn kill(&self) {
        self.signals.kill();
    }

    fn pause(&self) {
        self.signals.pause();
    }

    fn wake(&self) {
        self.signals.wake();
    }

    fn peak_memory(&self) -> Option<u64> {
        self.signals.peak_memory()
    }

    async fn wait(&mut self) -> String {
        self.process
            .wait()
            .await
            .map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}
