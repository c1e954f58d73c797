//! However an invocation ends, it leaves no process and no temporary file.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use onecopy::check::Verdict;
use rstest::rstest;

use crate::support::{Folder, NEVER_ENDS};

/// Its grandchildren ignore SIGTERM, and one has left the process group.
const FAMILY: &str = "set -m; (trap '' TERM; sleep 1000 &) >/dev/null 2>&1 & set +m
    (trap '' TERM; sleep 1000 &) >/dev/null 2>&1
    reference $FLAW";

/// An invocation whose every descendant can be told by the `TMPDIR` that it inherits.
struct Watched {
    folder: Folder,
    temporary: Folder,
}

impl Watched {
    fn new() -> Self {
        let folder = Folder::new();
        folder.shell_sink("mode: driven", FAMILY).write("long.yaml", NEVER_ENDS);
        Self { folder, temporary: Folder::new() }
    }

    fn start(&self, flaw: &str, scenarios: &[&str]) -> Child {
        let mut run = self.folder.command(&["run", "--broker", "kafka", "--sink", "sink.yaml"]);
        run.args(scenarios).env("TMPDIR", self.temporary.path()).env("FLAW", flaw);
        run.stdout(Stdio::piped()).spawn().unwrap()
    }

    fn processes(&self) -> Vec<String> {
        let all = Command::new("ps").arg("axeww").output().expect("ps must be installed").stdout;
        let mark = format!("TMPDIR={}", self.temporary.path().display());
        let all = String::from_utf8_lossy(&all);
        all.lines().filter(|line| line.contains(&mark)).map(str::to_owned).collect()
    }

    /// The shell that cleans up after SIGKILL is not our child, so its end can only be polled for.
    fn assert_nothing_is_left(&self) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !self.processes().is_empty() {
            assert!(Instant::now() < deadline, "{:#?}", self.processes());
        }
        let files: Vec<_> = self.temporary.path().read_dir().unwrap().collect();
        assert!(files.is_empty(), "{files:?}");
    }
}

#[test]
fn two_invocations_at_once_pass_and_fail_by_themselves_and_leave_nothing() {
    let invocations = [("", 0), ("no-replay", 1)].map(|(flaw, code)| {
        let watched = Watched::new();
        let onecopy = watched.start(flaw, &["core/outage-mid-batch"]);
        (watched, onecopy, code)
    });
    for (watched, onecopy, code) in invocations {
        watched.folder.finished(onecopy.wait_with_output().unwrap()).exits(code);
        watched.assert_nothing_is_left();
    }
}

#[rstest]
fn a_signal_leaves_nothing(#[values("INT", "TERM", "KILL")] signal: &str) {
    let watched = Watched::new();
    let mut onecopy = watched.start("", &["long.yaml", "core/no-fault"]);
    let mut lines = BufReader::new(onecopy.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("core/no-fault")));
    let running = watched.processes().concat();
    assert!(running.contains("kafka.Kafka") && running.contains("sleep 1000"), "{running}");

    Command::new("kill").args(["-s", signal, &onecopy.id().to_string()]).status().unwrap();
    let finished = watched.folder.finished(onecopy.wait_with_output().unwrap());
    watched.assert_nothing_is_left();
    if signal != "KILL" {
        assert_eq!(finished.run_of("long").verdict, Verdict::Inconclusive);
        assert_eq!(finished.exits(3).run_of("no-fault").verdict, Verdict::Pass);
    }
}
