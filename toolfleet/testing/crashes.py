"""The crash test: what becomes of each tool call if its host is lost just after its effect."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from toolfleet.testing.bench import Bench
from toolfleet.testing.cases import Played
from toolfleet.testing.differences import member_path
from toolfleet.testing.steps import Step
from toolfleet_language.definitions.bundle import Workflow
from toolfleet_language.definitions.common import Json
from toolfleet_language.definitions.tools import Tool
from toolfleet_language.runnable import WORKSPACE
from toolfleet_language.values import to_json

Fate = Literal["repeated", "unreached", "held", "reconciled", "accepted", "harmless"]
FATES: tuple[Fate, ...] = ("repeated", "unreached", "held", "reconciled", "accepted", "harmless")


@dataclass(frozen=True)
class Finding:
    """What became of the calls of one tool."""

    fate: Fate
    tool: str
    where: str
    message: str
    places: list[str] = field(default_factory=list, compare=False)


def crash_test(bench: Bench, passed: Sequence[Played]) -> list[Finding]:
    """The worst first."""
    calls = [
        (played, step)
        for played in passed
        for step in dict.fromkeys(played.result.timeline)
        if step.view.kind == "tool"
    ]
    cases = [replace(played.case, interrupt=step.path) for played, step in calls]
    findings: dict[tuple[Fate, str, str], Finding] = {}
    for (first, step), again in zip(calls, bench.play(cases), strict=True):
        found = _finding(step, first.result.steps[step].input, again)
        found = findings.setdefault((found.fate, found.tool, found.where), found)
        found.places.append(f'{first.case.name}, step "{step.path}"')
    return sorted(findings.values(), key=lambda finding: FATES.index(finding.fate))


def _finding(call: Step, input: Json, again: Played) -> Finding:
    name = call.view.target
    tool = call.workflow.tools.get(name)
    servers = (server for agent in call.workflow.agents.values() for server in agent.mcps)
    where = tool.where if tool else next(each.where for each in servers if name.startswith(f"{each.id}."))
    lost = (
        step
        for step, detail in again.result.steps.items()
        if step.path == call.path and step.view.target == name and any(a.verdict == "lost" for a in detail.attempts)
    )
    if (step := next(lost, None)) is None:
        reason = again.trouble or "It is in a run that a trigger started, or it was not made this time."
        return Finding("unreached", name, where, f"The call could not be interrupted. {reason}")
    fate, message = _fate(step, tool, input, again)
    return Finding(fate, name, where, message)


def _fate(step: Step, tool: Tool | None, input: Json, again: Played) -> tuple[Fate, str]:
    if tool is None:
        return "held", f"{_HELD} A tool that its MCP server marks read-only or idempotent is called again instead."
    if step.view.status == "in_doubt" and tool.reconcile is not None:
        reasons = (each.message for each in again.result.waits_for if (each.run, each.path) == step.ref)
        return "held", " ".join([_HELD, *reasons])
    if step.view.status == "in_doubt":
        return "held", f"{_HELD} To have a tool look the effect up instead, add:\n  on_doubt: {{reconcile: TOOL}}"
    if tool.reconcile is not None:
        answer = "not done, so the call was made again" if step.view.attempts > 1 else "done, so it was not repeated"
        return "reconciled", f'Tool "{tool.reconcile}" was asked. It said {answer}.'
    if tool.idempotency_key is not None or tool.sets_on_doubt:
        return "accepted", "It is called again with the same ctx.idempotency_key, as its `on_doubt: retry` says."
    if not (reach := list(_reach(tool, step.workflow))):
        return "harmless", "It is called again, and can change nothing outside its run."
    return "repeated", (
        f"Its effect could happen twice: it has {' and '.join(reach)}, and is called again after a crash.\n"
        f"To hold it instead, add a key made of what makes two calls the same call:\n"
        f"  idempotency_key: {to_json(_key(tool, input))}\n"
        "Or, if a repeat does no harm:\n  on_doubt: retry"
    )


_HELD = "It is held in doubt, not repeated, until `toolfleet resolve`."


def _reach(tool: Tool, workflow: Workflow) -> Iterator[str]:
    """The ways in which it can change something that outlasts its run."""
    for name in tool.resources:
        binding = workflow.bindings.get(name)
        is_scratch = binding is None and name == WORKSPACE
        if not is_scratch and not (binding and binding.kind == "directory" and binding.config.get("read_only")):
            yield f'the resource "{name}"'
    if tool.network != "none":
        yield "network access"


def _key(tool: Tool, input: Json) -> str:
    given = [name for name, value in input.items() if value is not None] if isinstance(input, dict) else []
    fields = [name for name in (tool.input_schema or {}).get("required", ()) if name in given] or given
    paths = [member_path("input", name) for name in fields] or ["run.id"]
    return ":".join([tool.id, *(f"{{{{ {path} }}}}" for path in paths)])
