"""Commands for starting, planning and testing a project."""

import re
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolfleet.cli.common import (
    FAILED,
    INTERRUPTED,
    INVALID,
    InputOption,
    PathArgument,
    ProfileOption,
    RunArgument,
    build_bundle,
    mode_of,
    open_run,
    open_session,
    read_json,
)
from toolfleet.identity import user_name
from toolfleet.terminal.text import command, indented, safe, safe_json, say
from toolfleet_language.errors import InvalidError

if TYPE_CHECKING:
    from toolfleet.session import Session
    from toolfleet.settings import Settings
    from toolfleet_language.definitions.bundle import Bundle
    from toolfleet_language.definitions.common import Json

app = typer.Typer()
_PANEL = "Projects"


@app.command(rich_help_panel=_PANEL)
def init(
    folder: Annotated[Path, typer.Argument(metavar="[FOLDER]", help="It is made if it does not exist.")] = Path(),
) -> None:
    """Write a starter project."""
    from toolfleet.starter import write_starter

    _show("\n".join(str(folder / name) for name in write_starter(folder)))
    path = str(folder)
    say(f"\nTest it, with no key and no Docker:\n  {command('test', path)}")
    say(f"Run its tools for real, with a scripted model:\n  {command('run', path, '--scenario', 'real-tools')}")
    say(f"Copy .env.example to .env and give a key, and run it all:\n  {command('run', path)}")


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
                _show(reporting.verdict_text(verdict))
                verdicts.append(verdict)
            findings = crashes.crash_test(own, [each.played for each in verdicts if not each.faults]) if crash else []
    if crash:
        _show("\n".join(["", *map(reporting.finding_text, findings), reporting.crash_summary_text(findings)]))
    seconds = time.monotonic() - began
    _show(f"\n{reporting.summary_text(verdicts, seconds)}")
    if junit is not None:
        _write(junit, reporting.junit(cases[0].bundle.project, verdicts, findings, seconds), "wb")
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


@app.command(rich_help_panel=_PANEL)
def plan(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What the workflow should do.")],
    project: Annotated[Path, typer.Option(metavar="PATH", help="Whose tools, agents and model to use.")] = Path(),
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the workflow in this new file.")] = None,
    run: Annotated[bool, typer.Option("--run", help="Run it, and print its result.")] = False,
    input: InputOption = None,
    profile: ProfileOption = None,
) -> None:
    """Have the project's default model write a workflow. It runs only with --run."""
    from functools import partial

    from toolfleet.cli.following import run_bundle
    from toolfleet.planning import PlanError, generate
    from toolfleet_language.project import project_root

    if input is not None and not run:
        raise InvalidError("--input is for a run. Add --run.")
    if output is not None and output.exists():
        raise InvalidError(f"{output} exists already. Name a new file.")
    with open_session() as session:
        root, given = project_root(project), read_json(input, "--input", session.settings)
        try:
            made = generate(partial(_ask, session, root), text, project, session.settings, (), profile, say)
        except PlanError as error:
            say(str(error))
            raise typer.Exit(FAILED) from None
        (say if run else _show)(made.text.rstrip("\n"))
        if output is not None:
            _write(output, made.text.encode(), "xb")
            say(f"Saved the plan as {output}.")
            _check_project_with(output, project, session.settings, profile)
        if run:
            run_bundle(session, made.bundle, made.workflow, given, id=None, mode=mode_of(False), root=root)


def _ask(session: "Session", root: Path, bundle: "Bundle", workflow: str, input: "Json") -> "Json":
    from toolfleet.cli.following import exit_if_failed
    from toolfleet_scheduler.records import ENDED

    operations = session.operations
    session.remember_project(bundle, root)
    [run] = operations.start(workflow, [input], bundle=bundle)
    view, told = operations.run(run), set[str]()
    try:
        while view.status not in ENDED:
            session.serve(run)
            view = operations.wait(run, 2.0)
            for reason in () if session.is_local else operations.why(run):
                if reason.kind in ("no_worker", "no_scheduler") and reason.kind not in told:
                    told.add(reason.kind)
                    say(reason.message)
    except KeyboardInterrupt:
        operations.cancel(run, user_name())
        raise typer.Exit(INTERRUPTED) from None
    exit_if_failed(view)
    return operations.output(run)


def _check_project_with(saved: Path, project: Path, settings: "Settings", profile: str | None) -> None:
    """A plan can use what one workflow defines for itself, which another file of the project cannot."""
    try:
        build_bundle(project, settings, profile)
    except InvalidError:
        say(f"With {saved} in it, the project is not valid. Move what the plan needs to toolfleet.yaml.")
        raise


def _show(text: str) -> None:
    print(safe(text), flush=True)


def _write(path: Path, content: bytes, mode: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode) as file:
            file.write(content)
    except OSError as error:
        raise InvalidError(f"Cannot write {path}: {error.strerror}.") from None
