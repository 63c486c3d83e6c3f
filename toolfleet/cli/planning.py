"""The command that has a model write a workflow."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolfleet.cli.common import (
    FAILED,
    INTERRUPTED,
    InputOption,
    ProfileOption,
    build_bundle,
    mode_of,
    open_session,
    read_json,
    write_file,
)
from toolfleet.identity import user_name
from toolfleet.terminal.text import say, show
from toolfleet_language.errors import InvalidError

if TYPE_CHECKING:
    from toolfleet.session import Session
    from toolfleet.settings import Settings
    from toolfleet_language.definitions.bundle import Bundle
    from toolfleet_language.definitions.common import Json

app = typer.Typer()


@app.command(rich_help_panel="Projects")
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
        (say if run else show)(made.text.rstrip("\n"))
        if output is not None:
            write_file(output, made.text.encode(), "xb")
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
