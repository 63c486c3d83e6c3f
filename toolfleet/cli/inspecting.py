"""Commands that read runs."""

from typing import Annotated

import typer

from toolfleet.cli import common
from toolfleet.cli.common import JsonOption, RunArgument
from toolfleet.terminal.text import error_text, local_time, reason_text, safe, say
from toolfleet_language.errors import InvalidError

app = typer.Typer()
_PANEL = "Inspect"
_MOST = 10_000_000


@app.command(rich_help_panel=_PANEL)
def runs(
    workflow: Annotated[str | None, typer.Option(metavar="ID", help="Only runs of this workflow.")] = None,
    status: Annotated[
        str | None, typer.Option(help="Only those running, waiting, paused, succeeded, failed or cancelled.")
    ] = None,
    search: Annotated[str, typer.Option(metavar="TEXT", help="Only those with this in their id.")] = "",
    limit: Annotated[int, typer.Option(min=1, max=_MOST, metavar="N", help="How many to list.")] = 50,
    as_json: JsonOption = False,
) -> None:
    """List runs, newest first."""
    from toolfleet_language.values import format_duration

    with common.open_session() as session:
        page = session.operations.runs(workflow, status, search, limit=limit) if session.has_state else None
    found = page.runs if page else []
    if as_json:
        common.print_json(found)
    else:
        from toolfleet.terminal.screen import print_table, status_text

        rows = [
            (
                run.id,
                run.workflow + " (mocked)" * run.mock,
                status_text(run.status),
                local_time(run.created_at),
                format_duration(run.ended_at - run.created_at) if run.ended_at else "",
            )
            for run in found
        ]
        if_empty = "No run matches these options." if workflow or status or search else "There are no runs."
        print_table(("Run", "Workflow", "Status", "Started", "Took"), rows, if_empty)
    if page and page.next:
        say(f"These are the newest {limit:,}. Raise --limit for more.")


@app.command(rich_help_panel=_PANEL)
def show(
    run: RunArgument,
    steps: Annotated[
        int | None, typer.Option(min=0, max=_MOST, metavar="N", help="How many steps --json gives. Default: 1000.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show a run: its status, steps, input, and output or error."""
    if steps is None:
        steps = 1000 if as_json else 0
    elif not as_json:
        raise InvalidError("--steps is for --json. Add that.")
    with common.open_run(run) as session:
        detail = session.operations.show(run, steps)
        if as_json:
            common.print_json(detail)
            return
        from toolfleet.terminal.observer import Observer
        from toolfleet.terminal.summary import print_run

        print_run(detail, Observer(session.operations, reads_events=False).look(detail))


@app.command(rich_help_panel=_PANEL)
def logs(run: RunArgument, as_json: JsonOption = False) -> None:
    """Print what a run's tools printed, and what each attempt failed with."""
    with common.open_run(run) as session:
        found = session.operations.logs(run)
    if as_json:
        common.print_json(found)
        return
    for entry in found:
        step = entry.path if entry.run == run else f"{entry.run}/{entry.path}"
        label = step if entry.attempt == 1 else f"{step} (attempt {entry.attempt})"
        text = "\n".join(filter(None, (entry.log.removesuffix("\n"), error_text(entry.error) if entry.error else "")))
        print("\n".join(f"{safe(label)} | {line}" for line in safe(text).split("\n")))
    if not found:
        say(f'No step of run "{run}" has printed anything.')


@app.command(rich_help_panel=_PANEL)
def why(run: RunArgument, as_json: JsonOption = False) -> None:
    """Say what a run waits for, and which command clears it."""
    with common.open_run(run) as session:
        reasons, view = session.operations.why(run), session.operations.run(run)
    if as_json:
        common.print_json(reasons)
    else:
        print(safe("\n".join(map(reason_text, reasons)) or f'Run "{run}" has ended ({view.status}).'))
