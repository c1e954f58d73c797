//! Runs the `onecopy` binary in a folder of its own.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use onecopy::check::{Kind, Verdict};
use onecopy::history::History;
use onecopy::report::{Report, RunReport};
use tempfile::TempDir;

/// A path in the repository.
pub fn repository(path: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path).display().to_string()
}

/// An empty working folder, with a space in its path.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("onecopy test ").unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, text: &str) -> &Self {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
        self
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_onecopy"));
        command.args(arguments).current_dir(self.path());
        command
    }

    pub fn onecopy(&self, arguments: &[&str]) -> Finished {
        self.finished(self.command(arguments).output().unwrap())
    }

    /// `onecopy run` on local Kafka, whatever else this machine has.
    pub fn run(&self, arguments: &[&str]) -> Finished {
        self.onecopy(&[&["run", "--broker", "kafka"], arguments].concat())
    }

    pub fn finished(&self, output: Output) -> Finished {
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        Finished { code: output.status.code(), text, out: self.path().join("onecopy-out") }
    }
}

pub struct Finished {
    code: Option<i32>,
    /// Standard output, then standard error.
    pub text: String,
    pub out: PathBuf,
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.text);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.text.contains(words), "no {words:?} in:\n{}", self.text);
        self
    }

    pub fn report(&self) -> Report {
        Report::load(&self.out).unwrap()
    }

    /// The first run whose scenario's name ends with `name`.
    #[track_caller]
    pub fn run_of(&self, name: &str) -> RunReport {
        let found = self.report().runs.into_iter().find(|run| run.scenario.ends_with(name));
        found.unwrap_or_else(|| panic!("no run of {name} in:\n{}", self.text))
    }

    pub fn history_of(&self, name: &str) -> History {
        History::load(&self.out.join(self.run_of(name).evidence.unwrap())).unwrap()
    }

    /// Every run passed; none was skipped.
    #[track_caller]
    pub fn all_pass(self) -> Self {
        assert!(self.report().runs.iter().all(|run| run.verdict == Verdict::Pass), "{}", self.text);
        self.exits(0)
    }

    #[track_caller]
    pub fn fails(self, scenario: &str, kind: Kind) -> Self {
        let run = self.run_of(scenario);
        let found = run.violations.iter().any(|violation| violation.kind == kind);
        assert!(run.verdict == Verdict::Fail && found, "{scenario} has no {kind}:\n{}", self.text);
        self.exits(1)
    }
}
