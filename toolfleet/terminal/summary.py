"""What `show` prints for a person."""

from rich.text import Text

from toolfleet.terminal.observer import Picture
from toolfleet.terminal.screen import console
from toolfleet.terminal.text import error_text, indented, local_time, reason_text, safe
from toolfleet.terminal.tree import Tree
from toolfleet_language.values import shown
from toolfleet_scheduler.views import RunDetail

_MOST_OF_A_VALUE = 500


def print_run(run: RunDetail, picture: Picture) -> None:
    screen = console()
    for line in Tree(picture, screen.width).lines():
        screen.print(line.text, no_wrap=True, overflow="ellipsis")
    screen.print()
    for name, value in _facts(run, picture).items():
        if value:
            text = indented(safe(value), 10).lstrip()
            screen.print(Text.assemble((f"{name:<10}", "bold"), text), soft_wrap=True)


def _facts(run: RunDetail, picture: Picture) -> dict[str, str | None]:
    return {
        "Workflow": f"{run.project}/{run.workflow}",
        "Profile": run.profile,
        "Scenario": run.scenario,
        "Started": local_time(run.created_at),
        "Due": run.scheduled_at,
        "Parent": run.parent,
        "Fork of": run.forked_from,
        "Steps": f"{run.step_count:,}",
        "Input": shown(run.input, _MOST_OF_A_VALUE),
        "Output": shown(run.output, _MOST_OF_A_VALUE) if run.status == "succeeded" else None,
        "Error": error_text(run.error) if run.error else None,
        "Actions": "\n".join(
            f"{local_time(each.at)}  {each.verb}{f' {each.path}' if each.path else ''} by {each.by}"
            for each in run.actions
        ),
        "Waits": "\n".join(map(reason_text, picture.reasons[:10])),
    }
