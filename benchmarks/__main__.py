"""Starts each system, checks every result, and prints medians, spread and ratios. Run it on an idle machine."""

import argparse
from pathlib import Path

from benchmarks.chart import chart
from benchmarks.report import Report
from benchmarks.suites import agents, engines, interfaces, large_runs, sandboxes, sizes, workers

SUITES = {
    "engines": engines.run,
    "sandboxes": sandboxes.run,
    "libraries": sandboxes.libraries,
    "commands": interfaces.commands,
    "producers": interfaces.producers,
    "values": sizes.values,
    "collections": sizes.collections,
    "large-runs": large_runs.run,
    "projects": sizes.projects,
    "environments": sizes.environments,
    "agents": agents.run,
    "workers": workers.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", type=Path, help="write an SVG of the rows that have peers")
    arguments, report = parser.parse_args(), Report()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {', '.join(sorted(unknown))}")
    try:
        for name in arguments.suites or SUITES:
            SUITES[name](report, arguments.rounds)
    finally:
        print(report.markdown())
    if arguments.chart:
        arguments.chart.write_text(chart(report))


main()
