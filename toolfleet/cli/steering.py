"""Commands that act on a run as a whole."""

from pathlib import Path
from typing import Annotated

import typer

from toolfleet.cli import common
from toolfleet.cli.common import IdOption, RunArgument, WaitOption
from toolfleet.identity import user_name
from toolfleet.terminal.text import command, reason_text, say

app = typer.Typer()
_PANEL = "Steer"


@app.command(rich_help_panel=_PANEL)
def cancel(run: RunArgument) -> None:
    """Stop a run and its child runs, then run its compensations."""
    with common.acting_on(run, f'Cancelled run "{run}".') as session:
        session.operations.cancel(run, user_name())
        for reason in session.operations.why(run):
            if reason.kind in ("doubt", "undo"):
                say(f"The run ends only once this is settled. {reason_text(reason)}")


@app.command(rich_help_panel=_PANEL)
def pause(run: RunArgument) -> None:
    """Let a run begin no more steps. Those under way finish."""
    with common.open_run(run) as session:
        session.operations.pause(run, user_name())
    say(f'Paused run "{run}". To resume it:\n  {command("resume", run)}')


@app.command(rich_help_panel=_PANEL)
def resume(run: RunArgument, wait: WaitOption = False) -> None:
    """Go on with a paused run."""
    with common.acting_on(run, f'Resumed run "{run}".', wait=wait) as session:
        session.operations.resume(run, user_name())


@app.command(rich_help_panel=_PANEL)
def retry(run: RunArgument, wait: WaitOption = False) -> None:
    """Continue a failed or cancelled run from its failed steps."""
    with common.acting_on(run, f'Retrying run "{run}".', wait=wait) as session:
        session.operations.retry(run, user_name())


@app.command(rich_help_panel=_PANEL)
def fork(
    run: RunArgument,
    task: Annotated[str, typer.Option("--from", metavar="TASK", help="The first task to run again.")],
    path: Annotated[
        Path | None, typer.Argument(metavar="[PATH]", help="A new definition. Default: the deployed one, or the run's.")
    ] = None,
    id: IdOption = None,
    wait: WaitOption = False,
) -> None:
    """Start a new run that keeps the results before a task, and print its id."""
    from toolfleet.cli.following import hand_over

    with common.open_run(run) as session:
        bundle = None
        if path is not None:
            from toolfleet_language.project import project_root

            profile = session.operations.run(run).profile
            bundle = common.build_bundle(path, session.settings, None if profile == "default" else profile)
            session.remember_project(bundle, project_root(path))
        forked = session.operations.fork(run, task, user_name(), id, bundle)
        if wait:
            say(f'Started run "{forked}".')
        else:
            print(forked, flush=True)
        hand_over(session, forked, wait=wait)


@app.command(rich_help_panel=_PANEL)
def signal(
    run: RunArgument,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The signal's name.")],
    payload: Annotated[str | None, typer.Option(metavar="JSON", help="Its payload: JSON, @file or -.")] = None,
) -> None:
    """Send a signal to a run. It is kept until a wait takes it."""
    with common.acting_on(run, f'Sent the signal "{name}" to run "{run}".') as session:
        value = common.read_json(payload, "--payload", session.settings)
        session.operations.signal(run, name, user_name(), value)
