"""Makes docs/scoreboard.md from the rows, their results and the prose in page.md."""

from collections import Counter
from string import Template
from typing import Any

from rows import HERE, Finding, Row

VERDICTS = ["pass", "fail", "inconclusive", "skipped"]
PARTS = {"default": "With default settings", "cured": "With the cure", "explore": "In `explore`"}


def render(rows: dict[str, Row]) -> str:
    shown = [it for row in rows.values() for it in row.findings if any(runs_showing(row, it))]
    bugs = [finding for finding in shown if not finding.by_design]
    new = [finding for finding in bugs if not finding.report]
    ordered = sorted(rows.values(), key=lambda row: (row.kind, row.name.lower().lstrip("@")))
    return Template((HERE / "page.md").read_text()).substitute(
        clients="\n".join(table_line(row) for row in ordered if row.kind == "client"),
        frameworks="\n".join(table_line(row) for row in ordered if row.kind == "framework"),
        bugs=len(bugs),
        new=len(new),
        new_that_break_data=sum(finding.breaks_data for finding in new),
        findings="\n".join(index_lines(ordered)),
        rows="\n\n".join(section(row, rows) for row in ordered),
    )


def anchor(heading: str) -> str:
    kept = (letter for letter in heading.lower() if letter.isalnum() or letter in " -_")
    return "#" + "".join(kept).replace(" ", "-")


def table_line(row: Row) -> str:
    results = row.results()
    default = results.get("default")
    if row.cured:
        cured = tally(results.get("cured"))
    elif default:
        cured = "none known" if failures(default) else "the suites need none"
    else:
        cured = ""
    search = results.get("explore")
    searched = (
        f"{search['faults']:,} faults, {len(failures(search))} found" if search else "not run"
    )
    name = f"[{row.name}]({anchor(row.name)}) {row.installed_version()}"
    findings = len(row.findings) + len(row.inherits)
    return f"| {name} | {tally(default)} | {cured} | {searched} | {findings} |"


def failures(result: dict[str, Any]) -> dict[str, list[str]]:
    """The kinds of violation, by scenario."""
    outcomes = {scenario: outcome.split() for scenario, outcome in result["runs"].items()}
    return {scenario: words[1:] for scenario, words in outcomes.items() if words[0] == "fail"}


def tally(result: dict[str, Any] | None) -> str:
    if not result:
        return "not run"
    verdicts = Counter(outcome.split()[0] for outcome in result["runs"].values())
    kinds = Counter(" and ".join(kinds) for kinds in failures(result).values())
    failed = ", ".join(f"{count} {kind}" for kind, count in sorted(kinds.items()))
    counts = {verdict: f"{count} {verdict}" for verdict, count in verdicts.items()}
    counts["fail"] = f"**{verdicts['fail']} fail** ({failed})"
    return ", ".join(counts[verdict] for verdict in VERDICTS if verdicts[verdict])


def runs_showing(row: Row, finding: Finding) -> list[bool]:
    outcomes = row.results().get(f"finding-{finding.id}", {}).get("outcomes", [])
    return [finding.violation in outcome.split() for outcome in outcomes]


def rate(row: Row, finding: Finding) -> str:
    runs = runs_showing(row, finding)
    return f"{sum(runs)} of {len(runs)}" if runs else "not run"


def public_report(finding: Finding) -> str:
    if finding.by_design:
        return f"[documented]({finding.report})" if finding.report else "documented"
    return f"[reported]({finding.report})" if finding.report else "none found"


def index_lines(rows: list[Row]) -> list[str]:
    found = [(row, finding) for row in rows for finding in row.findings]
    found.sort(key=lambda it: (it[1].by_design, bool(it[1].report), not it[1].breaks_data))
    return [
        f"| [{finding.title}]({anchor(finding.title)}) | `{finding.violation}` "
        f"| {rate(row, finding)} | {public_report(finding)} |"
        for row, finding in found
    ]


def section(row: Row, rows: dict[str, Row]) -> str:
    program = f"The sink file is [`{row.sink}`](../examples/{row.sink})."
    paragraphs = [f"### {row.name}", f"{program} {row.note}".strip()]
    if row.cured:
        untried = "" if "cured" in row.results() else " The suites have not been run with it."
        link = f"[`{row.cured}`](../examples/{row.cured})"
        paragraphs.append(f"**The cure** is in {link}. {row.cure}{untried}")
    if lines := failure_lines(row, rows):
        paragraphs.append("\n".join(["| When | Scenarios | Cause |", "|---|---|---|", *lines]))
    return "\n\n".join(paragraphs + [finding_text(row, finding) for finding in row.findings])


def causes(row: Row, rows: dict[str, Row]) -> dict[str, Finding]:
    """By the scenario that it explains."""
    known = {f"{it.id}/{finding.id}": finding for it in rows.values() for finding in it.findings}
    inherited = {name: known[id] for id, names in row.inherits.items() for name in names}
    return inherited | {name: finding for finding in row.findings for name in finding.explains}


def failure_lines(row: Row, rows: dict[str, Row]) -> list[str]:
    results, explained = row.results(), causes(row, rows)
    groups: dict[tuple[str, str], list[str]] = {}
    for part in filter(results.__contains__, PARTS):
        for scenario, outcome in results[part]["runs"].items():
            verdict, *kinds = outcome.split()
            if verdict == "inconclusive":
                cause = "The run was inconclusive."
            elif verdict != "fail":
                continue
            elif finding := explained.get(scenario):
                cause = f"[{finding.title}]({anchor(finding.title)})"
            else:
                cause = "It has not been found."
            shown = f"`{scenario}` ({', '.join(kinds)})" if kinds else f"`{scenario}`"
            groups.setdefault((PARTS[part], cause), []).append(shown)
    return [f"| {part} | {', '.join(names)} | {cause} |" for (part, cause), names in groups.items()]


def finding_text(row: Row, finding: Finding) -> str:
    scenario = f"examples/{finding.scenario}" if finding.has_file else finding.scenario
    sink = f"examples/{finding.sink or row.sink}"
    facts = {
        "Version": row.installed_version(),
        f"Runs with `{finding.violation}`": rate(row, finding),
        "Public report": public_report(finding),
        "Workaround": finding.workaround,
        "On a real cluster": finding.real,
    }
    return "\n\n".join(
        [
            f"#### {finding.title}",
            " ".join(finding.cause.split()),
            "\n".join(
                f"- **{it}:** {' '.join(text.split())}" for it, text in facts.items() if text
            ),
            f"```sh\nonecopy run {scenario} --sink {sink} --broker kafka\n```",
        ]
    )
