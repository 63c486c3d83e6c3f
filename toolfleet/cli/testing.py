"""Commands that test a project."""

import re
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from toolfleet.cli.common import (
    FAILED,
    INVALID,
    PathArgument,
    ProfileOption,
    RunArgument,
    open_run,
    write_file,
)
from toolfleet.terminal.text import indented, safe_json, say, show
from toolfleet_language.errors import InvalidError

app = typer.Typer()
_PANEL = "Projects"


@app.command(rich_help_panel=_PANEL)
def test(
    path: PathArgument = Path(),
    crash: Annotated[
        bool, typer.Option("--crash", help="Then interrupt each tool call in turn, and say what becomes of it.")
    ] = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the results as JUnit XML.")] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Run only this test, or this workflow's. It can be repeated.")
    ] = None,
    profile: ProfileOption = None,
    timeout: Annotated[str, typer.Option(metavar="DURATION", help="The real time that a test may take.")] = "5m",
) -> None:
    """Run the workflows' tests, with mocks, and with time skipped."""
    from toolfleet.settings import read_settings
    from toolfleet.testing.rig import open_rig
    from toolfleet_language.values import parse_duration

    began, settings, seconds = time.monotonic(), read_settings(), parse_duration(timeout)
    with open_rig(settings) as rig:
        # Imported while the worker starts.
        from toolfleet.testing import bench, crashes, reporting, suite

        cases, verdicts = suite.find_cases(path, settings, profile, only or (), say), []
        with closing(bench.Bench(rig, seconds)) as own:
            for verdict in suite.run_cases(own, cases):
                show(reporting.verdict_text(verdict))
                verdicts.append(verdict)
            findings = crashes.crash_test(own, [each.played for each in verdicts if not each.faults]) if crash else []
    if crash:
        show("\n".join(["", *map(reporting.finding_text, findings), reporting.crash_summary_text(findings)]))
    seconds = time.monotonic() - began
    show(f"\n{reporting.summary_text(verdicts, seconds)}")
    if junit is not None:
        write_file(junit, reporting.junit(cases[0].bundle.project, verdicts, findings, seconds), "wb")
    if any(verdict.played.is_invalid for verdict in verdicts):
        raise typer.Exit(INVALID)
    if any(verdict.faults for verdict in verdicts) or any(finding.fate == "repeated" for finding in findings):
        raise typer.Exit(FAILED)


@app.command(rich_help_panel=_PANEL)
def export(
    run: RunArgument,
    into: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add them to the workflow's file, and do not print them.")
    ] = None,
    name: Annotated[str | None, typer.Option(metavar="ID", help="The id of both. Default: the run's.")] = None,
) -> None:
    """Turn a finished run into a scenario and a test that replay it offline."""
    from toolfleet.testing.bench import Bench
    from toolfleet.testing.export import recording, replaying, writing
    from toolfleet.testing.rig import open_rig

    as_id = re.sub(r"[^A-Za-z0-9_-]", "-", run if name is None else name)
    if name is not None and (name != as_id or not name):
        raise InvalidError(f'--name: "{name}" is not an id. Use letters, digits, _ and -.')
    with open_run(run) as session:
        settings, recorded = session.settings, recording.record(session.operations, run, as_id)
    with open_rig(settings) as rig, closing(Bench(rig)) as bench:
        recorded, faults = replaying.tried_out(bench, recorded)
    if into is None:
        print(safe_json(writing.as_yaml(recorded)), end="")
    else:
        writing.add_to_file(recorded, into, settings)
        say("\n".join([f'Added the scenario and the test "{as_id}" to {into}.', *recorded.notes]))
    if faults:
        say("The test does not pass as it is, so it needs editing:\n" + indented(faults[0].message))
        raise typer.Exit(FAILED)
