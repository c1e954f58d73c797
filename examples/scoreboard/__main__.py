"""Plays the scoreboard's programs, records their results, and writes docs/scoreboard.md."""

import argparse
import sys
from pathlib import Path

import page
import rows
from play import Player

PAGE = rows.EXAMPLES.parent / "docs" / "scoreboard.md"
PARTS = ["default", "cured", "findings", "explore"]


def play(player: Player, part: str, only_finding: str | None) -> None:
    row = player.row
    if part == "default":
        player.suites(part, row.sink)
    elif part == "cured" and row.cured:
        player.suites(part, row.cured)
    elif part == "explore":
        player.explore()
    elif part == "findings":
        for finding in row.findings:
            if only_finding in (None, finding.id):
                player.finding(finding)


def main() -> None:
    known = rows.load()
    parser = argparse.ArgumentParser(prog="python3 examples/scoreboard", description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(known)}; by default all")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS, help="what to play")
    parser.add_argument("--finding", help="of the findings, play only the one with this id")
    parser.add_argument("--jobs", help="passed on to onecopy")
    parser.add_argument("--out", type=Path, default=Path("onecopy-out/scoreboard"))
    parser.add_argument("--check", action="store_true", help="only check that the page is current")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(known):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    if options.check:
        is_current = PAGE.read_text() == page.render(known)
        sys.exit(0 if is_current else f"{PAGE} is out of date: run `{parser.prog} --parts`")
    flags = ["--jobs", options.jobs] if options.jobs else []
    for name in options.rows or known:
        for part in options.parts:
            play(Player(known[name], options.out, flags), part, options.finding)
    PAGE.write_text(page.render(rows.load()))


if __name__ == "__main__":
    main()
