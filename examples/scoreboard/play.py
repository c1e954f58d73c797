"""Runs onecopy on a row's program, and records what its reports say."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rows import EXAMPLES, Finding, Row

FINDING_RUNS = 10
SEARCH_MINUTES = 10


@dataclass
class Player:
    row: Row
    out: Path
    flags: list[str]

    def onecopy(self, part: str, sink: str, words: list[str]) -> dict[str, Any]:
        out = self.out / self.row.id / part
        flags = ["--broker", "kafka", "--sink", str(EXAMPLES / sink), "--out", str(out)]
        command = [os.environ.get("ONECOPY", "onecopy"), *words, *flags, *self.flags]
        if subprocess.run(command, check=False).returncode not in (0, 1, 3):
            raise SystemExit(f"{self.row.name}: onecopy did not run {part}")
        report: dict[str, Any] = json.loads((out / "report.json").read_text())
        # A search that is too short to be a pass still counts for what it tried.
        problem = report.get("problem")
        if problem and not problem.startswith("the search is too short"):
            raise SystemExit(f"{self.row.name}: {problem}")
        return report

    def suites(self, part: str, sink: str) -> None:
        runs = self.onecopy(part, sink, ["run", "core", "protocol"])["runs"]
        self.row.record(part, {"runs": {run["scenario"]: outcome(run) for run in runs}})

    def explore(self) -> None:
        words = ["explore", "--budget", f"{SEARCH_MINUTES}m"]
        report = self.onecopy("explore", self.row.sink, words)
        kept = [run for run in report["runs"] if run["verdict"] != "pass"]
        runs = {run["scenario"]: outcome(run) for run in kept}
        self.row.record("explore", {"faults": report["explore"]["faults_fired"], "runs": runs})

    def finding(self, finding: Finding) -> None:
        scenario = str(EXAMPLES / finding.scenario) if finding.has_file else finding.scenario
        part = f"finding-{finding.id}"
        words = ["run", scenario, "--repeat", str(FINDING_RUNS)]
        report = self.onecopy(part, finding.sink or self.row.sink, words)
        self.row.record(part, {"outcomes": sorted(map(outcome, report["runs"]))})


def outcome(run: dict[str, Any]) -> str:
    """Its verdict, and after `fail` the kinds of its violations."""
    kinds = sorted({violation["kind"] for violation in run.get("violations", [])})
    return " ".join([run["verdict"], *kinds])
