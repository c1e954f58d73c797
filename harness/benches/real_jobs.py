#!/usr/bin/env python3
"""Measures this checkout against commit 7635a08, in turns, on the same example programs."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BASE_COMMIT = "7635a08"
SINKS = {
    "spring": "examples/spring/sink.yaml",
    "streams": "examples/streams/sink.yaml",
    "python": "examples/python/pipeline.yaml",
    "go": "examples/go/sink.yaml",
    "reference": None,
}
RATE_TARGETS = {"spring": 10, "streams": 10, "python": 3, "go": 3, "reference": 3}
# The base commit goes on shrinking after its budget, which adds no fault to its count.
OVERTIME = 30


@dataclass
class Finished:
    seconds: float
    out: Path

    def report(self) -> dict:
        report: dict = json.loads((self.out / "report.json").read_text())
        return report


@dataclass
class Bench:
    binaries: dict[str, Path]
    folder: Path
    rounds: int
    budget: int
    searches: int
    built: set[str] = field(default_factory=set)

    def onecopy(self, side: str, sink: str, words: list[str], limit: int | None = None) -> Finished:
        out = Path(tempfile.mkdtemp(prefix=f"{side}-{sink}-", dir=self.folder))
        command = [str(self.binaries[side]), *words, "--broker", "kafka", "--out", str(out)]
        print(" ".join(command), file=sys.stderr)
        began = time.monotonic()
        with (
            sink_option(sink) as option,
            out.with_suffix(".log").open("w") as log,
            subprocess.Popen(command + option, stdout=log, stderr=log) as process,
        ):
            try:
                process.wait(limit)
            except subprocess.TimeoutExpired:
                process.terminate()
        if process.returncode not in (0, 1, 3):
            sys.exit(out.with_suffix(".log").read_text())
        return Finished(time.monotonic() - began, out)

    def compare(self, work: str, sink: str, target: str, measure: Callable[[str], float]) -> None:
        """Prints the medians. The side that goes first alternates."""
        if sink not in self.built:
            # This builds the program, so that neither side pays for that.
            self.onecopy("new", sink, ["run", "core/lost-commit-reply"])
            self.built.add(sink)
        rounds = [
            {side: measure(side) for side in sorted(self.binaries, reverse=turn % 2 == 1)}
            for turn in range(self.rounds)
        ]
        new, base = (statistics.median(it[side] for it in rounds) for side in ("new", "base"))
        ratio = f"{new / base:.2f}" if base else "none"
        print(f"| {work} | {new:.1f} | {base:.1f} | {ratio} | {target} |", flush=True)

    def on_spring(self, side: str, scenario: str) -> Finished:
        finished = self.onecopy(side, "spring", ["run", scenario])
        if problem := finished.report().get("problem"):
            sys.exit(problem)
        return finished

    def faults_a_minute(self, side: str, sink: str) -> float:
        words = ["explore", "--budget", f"{self.budget}s"]
        finished = self.onecopy(side, sink, words, self.budget + OVERTIME)
        if figures := finished.report().get("explore"):
            return float(60 * figures["faults_fired"] / figures["seconds"])
        # The base commit counts runs, and names the faults of those that passed.
        summary = (finished.out / "findings.md").read_text()
        [runs] = re.findall(r"every fault fired in (\d+) runs", summary)
        further = sum(run["scenario"].count(", then ") for run in finished.report()["runs"])
        return 60 * (int(runs) + further) / self.budget

    def kill(self) -> None:
        scenario = "core/kill-before-commit"
        work = f"`{scenario}` on Spring, seconds"

        def run_alone(side: str) -> float:
            [run] = self.on_spring(side, scenario).report()["runs"]
            return float(run["seconds"])

        self.compare(work, "spring", "0.3 or less", run_alone)

    def core(self) -> None:
        work = "All of `core` on Spring, seconds"
        self.compare(work, "spring", "1 or less", lambda side: self.on_spring(side, "core").seconds)

    def rate(self, sink: str) -> None:
        work, target = f"`explore` on {sink}, faults a minute", f"{RATE_TARGETS[sink]} or more"
        self.compare(work, sink, target, lambda side: self.faults_a_minute(side, sink))

    def loss(self) -> None:
        searches = [
            self.onecopy("new", "spring", ["explore", "--budget", "3m"])
            for _ in range(self.searches)
        ]
        found = sum(any(map(is_shrunk_fence, it.out.glob("found/lost-*"))) for it in searches)
        work = "Searches of 3 minutes that find and shrink Spring's loss after a fence"
        print(f"| {work} | {found} of {self.searches} | | | all |", flush=True)


@contextmanager
def sink_option(sink: str) -> Iterator[list[str]]:
    """Names a copy of the sink file without its known failures, which the base cannot all read."""
    if (name := SINKS[sink]) is None:
        yield []
        return
    file = ROOT / name
    # In the same folder, because that is where its commands run.
    with tempfile.NamedTemporaryFile("w", dir=file.parent, suffix=".yaml") as copy:
        copy.write(re.sub(r"(?m)^known_failures:.*\n( .*\n)*", "", file.read_text()))
        copy.flush()
        yield ["--sink", copy.name]


def is_shrunk_fence(file: Path) -> bool:
    """Whether it has one fault that fences the producer, a small workload, and failed again."""
    text = file.read_text()
    return bool(
        re.findall(r"\bdo: (\w+)", text) in (["fence"], ["expire_transaction"])
        and re.search(r"\brecords: [12]\b", text)
        and re.search(r"failed in [1-9]", text)
    )


def build(source: Path) -> Path:
    target = source / "target"
    command = ["cargo", "build", "--release", "--workspace", "--target-dir", str(target)]
    subprocess.run(command, cwd=source, check=True)
    return target / "release/onecopy"


def build_base() -> Path:
    source = ROOT / "target" / BASE_COMMIT
    source.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "archive", BASE_COMMIT], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=source, check=True)
    return build(source)


def main() -> None:
    parts = ["kill", *SINKS, "loss", "core"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument(
        "--new", type=Path, help="a binary of this checkout; by default it is built"
    )
    parser.add_argument("--base", type=Path, help=f"the same for {BASE_COMMIT}")
    parser.add_argument("--rounds", type=int, default=3, help="how often each side is measured")
    parser.add_argument("--budget", type=int, default=180, help="of each search for a rate, in s")
    parser.add_argument("--searches", type=int, default=5, help="for the part `loss`")
    parser.add_argument("--out", type=Path, help="keep the reports and logs in this folder")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    binaries = {"new": options.new or build(ROOT), "base": options.base or build_base()}
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.out or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        bench = Bench(binaries, folder, options.rounds, options.budget, options.searches)
        print(f"| Work | This checkout | {BASE_COMMIT} | Ratio | Target |\n|---|---|---|---|---|")
        for part in options.parts or parts:
            if part in SINKS:
                bench.rate(part)
            else:
                {"kill": bench.kill, "loss": bench.loss, "core": bench.core}[part]()


if __name__ == "__main__":
    main()
