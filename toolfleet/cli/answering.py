"""Commands that answer a step which waits for a person."""

from typing import Annotated, Literal

import typer

from toolfleet.cli import common
from toolfleet.cli.common import RunArgument
from toolfleet.identity import user_name
from toolfleet_language.errors import InvalidError

app = typer.Typer()
_PANEL = "Answer"
StepOption = Annotated[str | None, typer.Option("--step", metavar="STEP", help="Which step, if several wait.")]


@app.command(rich_help_panel=_PANEL)
def approve(
    run: RunArgument,
    output: Annotated[str | None, typer.Option(metavar="JSON", help="The answer, if the task asks for one.")] = None,
    step: StepOption = None,
) -> None:
    """Approve a task or a tool call."""
    with common.acting_on(run, "Approved.") as session:
        value = common.read_json(output, "--output", session.settings)
        session.operations.approve(run, user_name(), step, value)


@app.command(rich_help_panel=_PANEL)
def reject(
    run: RunArgument,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. An agent is told this.")] = "",
    step: StepOption = None,
) -> None:
    """Reject a task, a tool call or a question."""
    with common.acting_on(run, "Rejected.") as session:
        session.operations.reject(run, user_name(), step, reason)


@app.command(rich_help_panel=_PANEL)
def answer(
    run: RunArgument, text: Annotated[str, typer.Argument(metavar="TEXT", help="The answer.")], step: StepOption = None
) -> None:
    """Answer an agent's question."""
    with common.acting_on(run, "Answered.") as session:
        session.operations.answer(run, text, user_name(), step)


@app.command(rich_help_panel=_PANEL)
def resolve(
    run: RunArgument,
    output: Annotated[str | None, typer.Option(metavar="JSON", help="It happened, and this is its result.")] = None,
    retry: Annotated[bool, typer.Option("--retry", help="It did not happen: call the tool again.")] = False,
    fail: Annotated[bool, typer.Option("--fail", help="Fail the step.")] = False,
    step: StepOption = None,
) -> None:
    """Settle a call that is in doubt, or a compensation that failed."""
    if (output is not None) + retry + fail != 1:
        raise InvalidError("Give exactly one of --output JSON, --retry and --fail.")
    how: Literal["output", "retry", "fail"] = "retry" if retry else "fail" if fail else "output"
    with common.acting_on(run, "Resolved.") as session:
        value = common.read_json(output, "--output", session.settings)
        session.operations.resolve(run, how, user_name(), step, value)


@app.command(rich_help_panel=_PANEL)
def top_up(
    run: RunArgument,
    tokens: Annotated[int, typer.Option(metavar="N", help="Tokens to add.", show_default=False)] = 0,
    usd: Annotated[float, typer.Option(metavar="X", help="US dollars to add.", show_default=False)] = 0.0,
    step: StepOption = None,
) -> None:
    """Raise a budget that is spent."""
    with common.acting_on(run, "Raised the budget.") as session:
        session.operations.top_up(run, user_name(), tokens, usd, step)
