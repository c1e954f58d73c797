//! Runs the `onecopy` binary in a folder of its own.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Arc;

use onecopy::check::{Kind, Verdict};
use onecopy::history::History;
use onecopy::report::{Report, RunReport};
use tempfile::TempDir;

/// A scenario that lasts until it is interrupted.
pub const NEVER_ENDS: &str = "
version: 1
faults:
  - when: {request: EndTxn, batch: 2}
    do: pause_sink
    for: 1h
";

/// A path in the repository.
pub fn repository(path: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path).display().to_string()
}

/// An empty working folder, with a space in its path.
#[derive(Clone)]
pub struct Folder(Arc<TempDir>);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("onecopy test ").unwrap().into())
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

    /// Writes `sink.yaml` for a sink in bash, in which `reference` is the reference sink.
    pub fn shell_sink(&self, keys: &str, script: &str) -> &Self {
        let reference =
            concat!("reference() { '", env!("CARGO_BIN_EXE_onecopy"), "' reference-sink \"$@\"; }");
        self.write("sink.sh", &format!("{reference}\n{script}"))
            .write("sink.yaml", &format!("version: 1\ncommand: [bash, sink.sh]\n{keys}"))
    }

    /// Writes `sink.yaml` for `tests/pipelines/copier.py`.
    pub fn python_sink(&self, keys: &str) -> &Self {
        let paths = [
            "examples/python/build.sh",
            "examples/python/.venv/bin/python",
            "tests/pipelines/copier.py",
        ];
        let [build, python, program] = paths.map(|path| serde_json::json!(repository(path)));
        let start = format!("mode: pipeline\nbuild: [{build}]\ncommand: [{python}, {program}]");
        self.write("sink.yaml", &format!("version: 1\n{start}\n{keys}\n"))
    }

    /// Plays scenarios against `sink.yaml`.
    pub fn play(&self, arguments: &[&str]) -> Finished {
        self.run(&[&["--sink", "sink.yaml"], arguments].concat())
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
        Finished {
            code: output.status.code(),
            text,
            out: self.path().join("onecopy-out"),
            _folder: self.clone(),
        }
    }
}

pub struct Finished {
    code: Option<i32>,
    /// Standard output, then standard error.
    pub text: String,
    pub out: PathBuf,
    _folder: Folder,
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
