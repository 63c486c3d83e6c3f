"""Judging a played case by its test's `expect`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from msgspec import UNSET, to_builtins

from toolfleet.terminal.text import counted, error_text, indented
from toolfleet.testing.cases import Case, Played
from toolfleet.testing.differences import differences
from toolfleet.testing.results import RunResult
from toolfleet.testing.steps import Step
from toolfleet_language.definitions.common import Json
from toolfleet_language.errors import TemplateError
from toolfleet_language.expressions.syntax import expression_slot
from toolfleet_language.references import references
from toolfleet_language.runnable import mock_for, scenario_of
from toolfleet_language.templates import Scope, evaluate
from toolfleet_language.values import shown
from toolfleet_scheduler.conversation import Results
from toolfleet_scheduler.records import Ref

_MOST_LISTED = 20


@dataclass(frozen=True)
class Fault:
    kind: Literal[
        "trouble", "call", "prompt", "script", "status", "error", "output", "calls", "order", "assert", "unused"
    ]
    message: str
    subject: str = ""
    """The tool, agent or task that it is about."""


def judge(played: Played) -> list[Fault]:
    """Empty if the test passes. What only follows from an earlier fault is left out."""
    case, result = played.case, played.result
    if played.trouble:
        return [Fault("trouble", "\n".join([played.trouble, *_waits(result)]))]
    if cause := next(chain(_departures(case, result), _refused_calls(result), _status(played)), None):
        return [cause]
    unused = (Fault("unused", f"The test gives {cue}, but nothing waited for it.") for cue in played.unused)
    return [*_outcome(case, result), *_counts(case, result), *_order(case, result), *_asserts(case, result), *unused]


def _departures(case: Case, result: RunResult) -> Iterator[Fault]:
    """Calls and prompts that a recording lacks. The run may well have put up with their failing."""
    prompts = {transcript.path: transcript.prompt for transcript in result.transcripts}
    for step in result.timeline:
        name = step.view.target
        if step.view.kind == "tool" and (mock := mock_for(step.workflow, name, case.mode())):
            given, recorded = result.steps[step].input, [call.input for call in mock.calls]
            if mock.kind == "recorded" and given not in recorded:
                made = [call.input for call in result.calls_to(name)]
                yield Fault("call", _departure(step, "input", given, recorded, made), name)
        elif step.view.kind == "agent" and step.path in prompts:
            script = scenario_of(step.workflow, case.mode()).agents.get(name, ())
            known = [turn.prompt for n, turn in enumerate(script) if n == 0 or not script[n - 1].tool_calls]
            if None not in known and prompts[step.path] not in known:
                yield Fault("prompt", _departure(step, "prompt", prompts[step.path], known, [*prompts.values()]), name)


def _departure(step: Step, name: str, given: Json, recorded: Sequence[Json], made: Sequence[Json]) -> str:
    headline = f'The first call that differs from the recording is step "{step.path}", to "{step.view.target}":'
    missed = [each for each in recorded if each not in made] or recorded
    lines = min((differences(each, given, name) for each in missed), key=len, default=None)
    return "\n".join([headline, *map(indented, lines or [f"No call was recorded. Its {name} is {shown(given, 500)}."])])


def _refused_calls(result: RunResult) -> Iterator[Fault]:
    """A script goes on to its answer whatever became of its calls, so a misspelt one would pass unseen."""
    for transcript in result.transcripts:
        steps = [step.view for step in result.steps if step.path.rpartition("/")[0] == transcript.path]
        told = [each for entry in transcript.entries if isinstance(entry, Results) for each in entry.results]
        if len(told) > sum(step.path.rpartition("/")[2].startswith("call-") for step in steps):
            errors = {step.error.message for step in steps if step.error}
            reason = next((each.content for each in told if each.failed and each.content not in errors), "")
            headline = f'A call in the script of "{transcript.agent}" was refused, and did not run:'
            yield Fault("script", f"{headline}\n{indented(reason)}", transcript.agent)


def _status(played: Played) -> Iterator[Fault]:
    expect, result = played.case.test.expect, played.result
    wanted = expect.status or ("succeeded" if expect.error is None else "failed")
    if result.status != wanted:
        lines = [f"status: expected {wanted}, got {result.status}", *_waits(result)]
        if result.error is not None:
            lines[0] += f' at task "{result.error.task}"' if result.error.task else ""
            lines.append(indented(error_text(result.error)))
        yield Fault("status", "\n".join(lines))


def _waits(result: RunResult) -> Iterator[str]:
    views = {step.ref: step.view for step in result.steps}
    for reason in result.waits_for[:_MOST_LISTED]:
        view = views.get(Ref(reason.run, reason.path))
        yield indented(reason.message)
        if reason.kind == "signal":
            yield "    Give it under the test's `signals`."
        elif reason.kind in ("approval", "question") and view is not None:
            yield f"    Answer it with `approvals: {{{view.task or view.target}: [{{approve: true}}]}}`."


def _outcome(case: Case, result: RunResult) -> Iterator[Fault]:
    expect, message = case.test.expect, result.error.message if result.error else None
    if expect.error is not None and (message is None or expect.error not in message):
        yield Fault("error", f"error: expected one that holds {shown(expect.error, 500)}, got {shown(message, 2000)}")
    if expect.output is not UNSET and (lines := differences(expect.output, result.output, "output")):
        yield Fault("output", "\n".join(lines))


def _callees(case: Case) -> set[str]:
    return {name for each in case.workflows for name in (each.id, *each.tools, *each.agents)} - {case.workflow}


def _is_named(step: Step, name: str, callees: set[str]) -> bool:
    """A task that shares its id with a tool stands for the tool."""
    return step.view.target == name or (step.view.task == name and name not in callees)


def _counts(case: Case, result: RunResult) -> Iterator[Fault]:
    callees = _callees(case)
    for name, wanted in case.test.expect.calls.items():
        count = sum(_is_named(step, name, callees) for step in result.timeline)
        if count != wanted:
            made = [
                f'  step "{call.path}"{f", attempt {call.attempt}" * (call.attempt > 1)}: {shown(call.input, 200)}'
                for call in result.calls_to(name)[:_MOST_LISTED]
            ]
            yield Fault(
                "calls", "\n".join([f"calls.{name}: expected {counted(wanted, 'call')}, got {count}", *made]), name
            )


def _order(case: Case, result: RunResult) -> Iterator[Fault]:
    order, callees, rest = case.test.expect.order, _callees(case), iter(result.timeline)
    for number, name in enumerate(order):
        if not any(_is_named(step, name, callees) for step in rest):
            seen = (next((each for each in order if _is_named(step, each, callees)), "") for step in result.timeline)
            after = f' after "{order[number - 1]}"' if number else ""
            lines = f"  expected {shown(order, 500)}\n  got      {shown([*filter(None, seen)], 500)}"
            yield Fault("order", f'order: there was no "{name}"{after}\n{lines}')
            return


def _asserts(case: Case, result: RunResult) -> Iterator[Fault]:
    scope = _scope(case, result) if case.test.expect.asserts else {}
    for expression in case.test.expect.asserts:
        try:
            if (value := evaluate(expression, scope)) and isinstance(value, str):
                yield Fault("assert", f"assert: {expression} gives the text {shown(value)}, and not true or false")
            elif not value:
                yield Fault("assert", "\n".join([f"assert: {expression} does not hold", *_values(expression, scope)]))
        except TemplateError as error:
            yield Fault("assert", f"assert: {error}")


def _scope(case: Case, result: RunResult) -> Scope:
    tools = {name for each in case.workflows for name in each.tools} | {call.tool for call in result.calls}
    tools.update(scenario_of(case.workflows[0], case.mode()).tools)
    return {
        "input": result.input,
        "output": result.output,
        "status": result.status,
        "error": to_builtins(result.error),
        "calls": {name: to_builtins(result.calls_to(name)) for name in tools},
        "tasks": {
            step.view.task: {"output": detail.output, "status": step.view.status, "error": to_builtins(step.view.error)}
            for step, detail in result.steps.items()
            if step.view.task and step.workflow.id == case.workflow
        },
    }


def _values(expression: str, scope: Scope) -> Iterator[str]:
    """What the expression read."""
    source = expression_slot(expression)
    for path in dict.fromkeys(reference.path for reference in (references(source) if source else ())):
        value: Json = scope
        for name in path:
            members = {str(n): item for n, item in enumerate(value)} if isinstance(value, list) else value
            value = members.get(name) if isinstance(members, dict) else None
        yield f"  {'.'.join(path)} is {shown(value, 500)}"
