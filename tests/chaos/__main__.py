"""Runs a mixed workload on a real fleet while faults strike it, and checks that nothing was lost or done twice."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from tests.chaos.world import Options, run_chaos

_HELP = {
    "seed": "picks the runs, and the faults and their order; timing is the machine's own",
    "runs": "the least number of runs",
    "orders": "the least number of keyed calls in real containers",
    "faults": "the number of faults",
    "lease": "the lease, in seconds",
    "pause": "the least seconds between two faults",
    "patience": "the seconds without a run ending after which the fleet counts as stuck",
}
_PROBLEMS_SHOWN = 5


def read_options():
    parser = argparse.ArgumentParser("python -m tests.chaos", description=__doc__)
    for name, text in _HELP.items():
        default = getattr(Options, name)
        parser.add_argument(f"--{name}", type=type(default), default=default, help=f"{text} ({default:g})")
    options = Options(**vars(parser.parse_args()))
    if options.faults < 1 or options.lease < 1:
        parser.error("--faults and --lease must be at least 1")
    return options


def describe(report):
    engines = f"one Docker engine, since {report.one_engine_because}" if report.one_engine_because else "two engines"
    yield f"{report.runs.total()} runs in {report.seconds:.0f} s, on three workers, two schedulers and {engines}"
    yield "  " + ", ".join(f"{count} {workflow}" for workflow, count in sorted(report.runs.items()))
    yield f"{report.faults.total()} faults, {report.while_running.total()} of them while containers ran"
    for kind, count in sorted(report.faults.items()):
        yield f"  {kind.replace('_', ' '):22}{count:4}{report.while_running[kind]:4}"
    yield f"{report.calls} effects of keyed calls in containers: {report.adopted} adopted, {len(report.held)} held"
    yield f"  {sum(happened for _, happened in report.held)} of those held had had their effect"
    yield "Checks"
    for check, problems in report.problems.items():
        yield f"  {check.replace('_', ' '):22}{len(problems) or 'none':>4}"
        yield from (f"    {problem}" for problem in problems[:_PROBLEMS_SHOWN])


def main():
    options, folder = read_options(), Path(tempfile.mkdtemp(prefix="chaos-"))
    print(f"Seed {options.seed}. The processes' logs are in {folder}, which is kept if a check fails.", file=sys.stderr)
    report = run_chaos(
        folder, options, lambda number, kind: print(f"{number}/{options.faults} {kind}", file=sys.stderr)
    )
    print(*describe(report), sep="\n")
    if any(report.problems.values()):
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
