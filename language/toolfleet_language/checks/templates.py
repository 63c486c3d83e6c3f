"""Whether a template can be read, and names only what exists where it is rendered."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from toolfleet_language.definitions.common import Template
from toolfleet_language.environment import RESERVED_PREFIX
from toolfleet_language.errors import TemplateError
from toolfleet_language.expressions.data import no_such_name
from toolfleet_language.expressions.syntax import Slot, slot, split
from toolfleet_language.grammar.nodes import Fields, Node
from toolfleet_language.references import Reference, references, secrets_behind
from toolfleet_language.templates import quoted

CALL_NAMES = frozenset({"input", "workflow", "run", "env"})
"""What every template of a run sees."""
_MEMBERS = {
    "workflow": ("id", "input"),
    "run": ("id", "started_at", "scheduled_at"),
    "error": ("kind", "message", "task"),
}
_TASK_MEMBERS = ("output", "status", "error", "errors")
_STATEMENT = re.compile(r"\{%-?\s*(?:for|if|set|raw)\b")
_DASHED_KEY = re.compile(r"(\w[\w.]{0,200})\.(\w+(?:-\w+)+)")
_ELSEWHERE = {
    "item": "It exists inside a collection.",
    "index": "It exists inside a collection or a loop.",
    "output": "It exists in a task's `outputs` and `compensate`, and in a loop's `until`.",
    "error": "It exists in the tasks that `on_error` leads to.",
    "signal": "It exists in the `condition` and `outputs` of a wait.",
    "tasks": "Pass what is needed through the task's `with`.",
}


@dataclass(frozen=True)
class Place:
    """Where a template is rendered."""

    names: frozenset[str]
    env: tuple[Mapping[str, Template], ...] = ()
    secrets: bool = False
    """Whether it is rendered on the worker."""
    task_fault: Callable[[str, bool], str | None] = lambda task_id, forgiven: None
    """Why `tasks.ID` cannot be read here."""

    def plus(self, *names: str) -> "Place":
        return replace(self, names=self.names.union(names))


UNKNOWN = Place(frozenset())
"""Where nothing is known of the names, so that only the syntax is checked."""


def check_literal(node: Node | None, hint: str = "") -> None:
    """Refuse a template in a value that is never rendered."""
    for holder, text in _texts(node) if node else ():
        if "{{" in text:
            holder.complain(f"this value is used as it is written, so it cannot hold a template.{hint}")


def check_templates(node: Node | None, place: Place) -> None:
    for holder, text in _texts(node) if node else ():
        if _STATEMENT.search(_outside_expressions(text)):
            holder.complain(
                "templates have no {% ... %} statements. Use `a if condition else b`, or filters such as `join`."
            )
            continue
        try:
            slots = [part for part in split(text) if isinstance(part, Slot)]
        except TemplateError as error:
            holder.complain(str(error))
            continue
        for each in slots:
            _check_slot(each, holder, place)


def check_expression(fields: Fields, key: str, place: Place) -> None:
    if fields.get(key) is not None:
        check_source(fields[key], fields.at(key), place)


def check_agent_templates(agent: Fields, place: Place, *, prompt: str | None = None) -> None:
    """`place` holds for the action whose prompt is `prompt`, and for no other."""
    for key in ("instructions", "memory"):
        check_templates(agent.nodes.get(key), place)
    for tool in agent.get("tools", ()):
        check_templates(tool.nodes.get("with"), place)
    for action in agent.get("actions", ()):
        check_templates(action.nodes.get("prompt"), place if action.get("prompt") == prompt else UNKNOWN)


def check_tool_templates(tool: Fields, env: tuple[Mapping[str, Template], ...] | None) -> None:
    """`env` is what the calling task and the workflow declare; without it, secrets are not looked for."""
    on_worker = Place(CALL_NAMES, secrets=True)
    place = on_worker if env is None else Place(CALL_NAMES, (env[0], tool.get("env", {}), *env[1:]))
    for key in ("config", "env"):
        check_templates(tool.nodes.get(key), on_worker)
    for key in ("idempotency_key", "concurrency", "rate_limit"):
        check_templates(tool.nodes.get(key), place)
    check_expression(tool, "approval", place)


def _texts(node: Node) -> Iterator[tuple[Node, str]]:
    if isinstance(node.value, dict):
        for key, member in node.value.items():
            yield from [(member, key)] if "{{" in key else ()
            yield from _texts(member)
    elif isinstance(node.value, list):
        for member in node.value:
            yield from _texts(member)
    elif "{{" in node.text or "{%" in node.text:
        yield node, node.text


def _outside_expressions(text: str) -> str:
    try:
        return " ".join(part for part in split(text) if isinstance(part, str))
    except TemplateError:
        return text


def check_source(expression: str, node: Node, place: Place) -> None:
    try:
        _check_slot(slot(expression), node, place)
    except TemplateError as error:
        node.complain(str(error))


def _check_slot(source: Slot, node: Node, place: Place) -> None:
    try:
        faults = [_fault(reference, place) for reference in references(source) if place is not UNKNOWN]
    except TemplateError as error:
        faults = [str(error)]
    for fault in filter(None, faults):
        if (dashed := _DASHED_KEY.search(source.source)) and f'"{dashed[2].split("-")[-1]}" is not defined' in fault:
            fault = f"the hyphen is read as a minus. Write {dashed[1]}['{dashed[2]}']."
        lines_down = node.text.count("\n", 0, max(0, node.text.find(source.source))) if node.is_block else 0
        node.complain(f"in {quoted(source)}: {fault}", node.first_line + lines_down)


def _fault(reference: Reference, place: Place) -> str | None:
    name, *rest = reference.path
    if name not in place.names:
        if reference.forgiven:
            return None
        hint = f" {_ELSEWHERE[name]}" if name in _ELSEWHERE else ""
        if not hint and rest[:1] == ["output"] and "tasks" in place.names:
            hint = f" For a task's result, write tasks.{name}.output."
        return no_such_name(name, sorted(place.names), "") + hint
    if not rest:
        return None
    if name == "env":
        return _variable_fault(rest[0], place)
    if name == "tasks":
        fault = place.task_fault(rest[0], reference.forgiven)
        if not fault and rest[1:] and rest[1] not in _TASK_MEMBERS:
            task = f"tasks.{rest[0]}"
            return f"{no_such_name(rest[1], _TASK_MEMBERS, task)} What it returned is under {task}.output."
        return fault
    if name in _MEMBERS and rest[0] not in _MEMBERS[name] and not reference.forgiven:
        return no_such_name(rest[0], _MEMBERS[name], name)
    return None


def _variable_fault(name: str, place: Place) -> str | None:
    if name.upper().startswith(RESERVED_PREFIX):
        return f"{RESERVED_PREFIX}* variables are never readable"
    if place.secrets:
        return None
    try:
        secrets = secrets_behind([name], place.env) - {"*"}
    except TemplateError:
        return None  # Reported where the variable is declared.
    if not secrets:
        return None
    declared = any(name in layer for layer in place.env)
    origin = (
        f"env.{name} reads {min(secrets)} from" if declared else f"{name} is not declared in `env`, so it comes from"
    )
    return (
        f"{origin} the worker's environment. That makes it a secret, which would be stored with the run if it were used"
        " here. Move it to the tool's `config` or `env`, or declare it in `env` with a plain value."
    )
