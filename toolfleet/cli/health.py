"""Commands about the fleet as a whole."""

from pathlib import Path
from typing import Annotated

import typer

from toolfleet.cli import common
from toolfleet.cli.common import JsonOption, ProfileOption
from toolfleet.terminal.text import indented, local_time, safe, say
from toolfleet_language.errors import InvalidError

app = typer.Typer()
_PANEL = "Fleet"


@app.command(rich_help_panel=_PANEL)
def workers(as_json: JsonOption = False) -> None:
    """List the workers and schedulers that are alive."""
    from toolfleet.terminal.screen import print_table
    from toolfleet_scheduler.queues import users_name

    with common.open_session() as session:
        members = session.operations.members() if session.has_state else []
    if as_json:
        common.print_json(members)
        return
    rows = [
        (
            each.id,
            f"{each.host}, pid {each.pid}",
            f"{each.busy}/{each.slots}" if each.role == "worker" else "",
            ", ".join(dict.fromkeys(users_name(name) for name in each.queues if not name.startswith("engine."))),
            f"down: {each.trouble}" if each.trouble else each.sandbox,
            local_time(each.started_at),
        )
        for each in members
    ]
    print_table(("Process", "Host", "Busy", "Queues", "Sandbox", "Since"), rows, "No worker or scheduler is running.")


@app.command(rich_help_panel=_PANEL)
def queues(as_json: JsonOption = False) -> None:
    """List the queues, with the steps that wait in each."""
    from toolfleet.terminal.screen import print_table
    from toolfleet_language.values import format_duration

    with common.open_session() as session:
        found = session.operations.queues() if session.has_state else []
    if as_json:
        common.print_json(found)
        return
    rows = [
        (each.name, f"{each.waiting:,}", format_duration(each.oldest_seconds) * bool(each.waiting), str(each.workers))
        for each in found
    ]
    print_table(("Queue", "Waiting", "Oldest", "Workers"), rows, "No queue has a worker or a step.")


@app.command(rich_help_panel=_PANEL)
def doctor(
    path: Annotated[
        Path | None, typer.Argument(metavar="[PATH]", help="A project whose secrets to check. Default: the one here.")
    ] = None,
    profile: ProfileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check Redis's durability, the sandbox, workers, the scheduler and a project's secrets."""
    from rich.text import Text

    from toolfleet.doctor import examine
    from toolfleet.terminal.screen import console
    from toolfleet_language.loading.layout import PROJECT_FILES

    if path is None and any(Path(name).is_file() for name in PROJECT_FILES):
        path = Path()
    if path is None and profile is not None:
        raise InvalidError("--profile is for a project, and there is none in this folder. Name its PATH.")
    with common.open_session() as session:
        findings = list(examine(session, path, profile, say))
    if as_json:
        common.print_json(findings)
    else:
        for each in findings:
            level = (f"{each.level:<9}", {"ok": "green", "warning": "yellow", "fault": "red"}[each.level])
            message = indented(safe(each.message), 20).lstrip()
            console().print(Text.assemble(level, (f"{each.check:<11}", "bold"), message), soft_wrap=True)
    if faults := {each.check for each in findings if each.level == "fault"}:
        raise typer.Exit(common.UNAVAILABLE if faults & {"redis", "sandbox"} else common.FAILED)


@app.command(rich_help_panel=_PANEL)
def forget(
    agent: Annotated[str, typer.Argument(metavar="AGENT", help="The agent's id.")],
    key: Annotated[str, typer.Argument(metavar="KEY", help="The memory's key.")],
    project: Annotated[str | None, typer.Option(metavar="NAME", help="Default: each deployed project.")] = None,
    profile: ProfileOption = None,
) -> None:
    """Erase what an agent remembers under a key."""
    with common.open_session_of(f'memory "{key}"') as session:
        session.operations.forget(agent, key, project, profile)
    say(f'Agent "{agent}" has forgotten "{key}".')
