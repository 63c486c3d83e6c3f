"""Commands that start a run or wait for one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolfleet.cli import common
from toolfleet.cli.common import (
    IdOption,
    InputOption,
    JsonOption,
    MockOption,
    PathArgument,
    ProfileOption,
    RunArgument,
    ScenarioOption,
    WaitOption,
)
from toolfleet.terminal.text import say
from toolfleet_language.errors import InvalidError

if TYPE_CHECKING:
    from toolfleet_language.definitions.bundle import Bundle

app = typer.Typer()
_PANEL = "Run"


@app.command(rich_help_panel=_PANEL)
def run(
    path: PathArgument = Path(),
    workflow: Annotated[str | None, typer.Option(metavar="ID", help="Which workflow, if there are several.")] = None,
    input: InputOption = None,
    id: IdOption = None,
    profile: ProfileOption = None,
    mock: MockOption = False,
    scenario: ScenarioOption = None,
) -> None:
    """Run a workflow to its end, and print its result as JSON.

    Nothing is deployed. Ctrl-C pauses the run. The same --id resumes it, or prints its result again.
    """
    with common.open_session() as session:
        from toolfleet_language.project import project_root

        root, value = project_root(path), common.read_json(input, "--input", session.settings)
        session.start_crew()
        bundle = common.build_bundle(path, session.settings, profile)

        from toolfleet.cli.following import run_bundle

        chosen = workflow or _only_workflow(bundle)
        run_bundle(session, bundle, chosen, value, id=id, mode=common.mode_of(mock, scenario), root=root)


def _only_workflow(bundle: "Bundle") -> str:
    if not bundle.workflows:
        raise InvalidError(f'Project "{bundle.project}" has no workflow. Put one in its folder `workflows`.')
    if len(bundle.workflows) > 1:
        names = ", ".join(bundle.workflows)
        raise InvalidError(f'Project "{bundle.project}" has several workflows. Choose one with --workflow: {names}')
    return next(iter(bundle.workflows))


@app.command(rich_help_panel=_PANEL)
def start(
    workflow: Annotated[str, typer.Argument(metavar="WORKFLOW", help="A deployed workflow: its id, or project/id.")],
    input: InputOption = None,
    id: IdOption = None,
    mock: MockOption = False,
    scenario: ScenarioOption = None,
    wait: WaitOption = False,
) -> None:
    """Start a run of a deployed workflow, and print its id."""
    from toolfleet.cli.following import hand_over

    with common.open_session_of(f'workflow "{workflow}"') as session:
        value, mode = common.read_json(input, "--input", session.settings), common.mode_of(mock, scenario)
        [started] = session.operations.start(workflow, [value], None if id is None else [id], mode)
        if wait:
            say(f'Started run "{started}".')
        else:
            print(started, flush=True)
        hand_over(session, started, wait=wait)


@app.command(rich_help_panel=_PANEL)
def result(
    run: RunArgument, as_json: Annotated[bool, typer.Option("--json", help="The result is always JSON.")] = False
) -> None:
    """Wait for a run, and print its result as JSON."""
    from toolfleet.cli.following import await_result

    with common.open_run(run) as session:
        await_result(session, run)


@app.command(rich_help_panel=_PANEL)
def watch(run: RunArgument, as_json: JsonOption = False) -> None:
    """Follow a run until it ends. With --json, print each event on a line."""
    from toolfleet.cli import following
    from toolfleet.cli.events import EventDisplay

    with common.open_run(run) as session:
        display = EventDisplay(session.operations) if as_json else following.choose_display()
        following.exit_if_failed(following.watch(session, run, display, drives=False))
