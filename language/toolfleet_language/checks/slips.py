"""What could run as it is written, but was surely meant otherwise, and would go wrong without a word."""

import re
from collections.abc import Iterator
from contextlib import suppress

from toolfleet_language.definitions.tasks import RouterTask
from toolfleet_language.errors import TemplateError, did_you_mean
from toolfleet_language.expressions.syntax import Slot, expression_slot, slot, split
from toolfleet_language.grammar.nodes import Node
from toolfleet_language.loading.workflows import Built
from toolfleet_language.reachability import walk
from toolfleet_language.references import comparisons, references

_NOT_A_CONSTANT = re.compile(
    r"(?<![\w.-])\.?(?:(?:input|payload|headers|env|workflow)[.\[]\S|run\.(?:id|s\w+_at)|tasks\.[\w-]+\.output)|[{}]|\$\w"
)
_BARE_OUTPUT = re.compile(r"\s*\.?tasks\.[\w-]+\.output(?:\.[\w-]+|\[\d+\])*\s*")
_STATUSES = ("succeeded", "failed", "cancelled", "skipped")
_TEMPLATES = ("with", "outputs", "items", "signal", "prompt", "message")
_OF_A_TRUTH = ("true", "false", "default")


def check_slips(built: Built) -> None:
    for tool_id, tool in built.reach.tool_fields.items():
        schema = built.workflow.tools[tool_id].input_schema if tool_id in built.workflow.tools else None
        known = list((schema or {}).get("properties", ()))
        _check_key(tool.nodes.get("idempotency_key"), *known)
        for key in tool.nodes.keys() & {"approval", "idempotency_key", "concurrency", "rate_limit"}:
            for node, expression in _expressions(tool.at(key), needs_braces=key != "approval"):
                for path in (each.path for each in references(expression)):
                    if path[0] == "input" and path[1:]:
                        _check_field(path[1], known, tool_id, node)
        for limit in tool.nodes.keys() & {"concurrency", "rate_limit"}:
            _check_key(tool.at(limit).member("key"))
    for agent_id, agent in built.reach.agent_fields.items():
        _check_fixed_fields(agent_id, agent.at("tools"), built)
        _check_key(agent.nodes["memory"].member("key") if "memory" in agent.nodes else None)
    _check_key(built.file.at("concurrency").member("key") if "concurrency" in built.file.nodes else None)
    for trigger in built.file.nodes["triggers"].members().values() if "triggers" in built.file.nodes else ():
        _check_key(trigger.member("dedupe_key"))
    _check_values(built.file.nodes.get("outputs"))
    for task in walk(built.workflow.tasks):
        fields = built.tasks[task.id]
        for key in (*_TEMPLATES, "if", "condition", "filter", "until"):
            _check_values(fields.nodes.get(key), needs_braces=key in _TEMPLATES)
        if isinstance(task, RouterTask):
            _check_routes(task, fields.at("routes"))


def _check_key(node: Node | None, *fields: str) -> None:
    """A key with no expression makes all calls one, and all users' memories too."""
    if node is not None and "{{" not in node.text and (_NOT_A_CONSTANT.search(node.text) or node.text in fields):
        example = node.text if re.fullmatch(r"\w+(?:\.\w+)+", node.text) else f"input.{fields[0] if fields else 'id'}"
        node.complain(
            f'the key "{node.text}" is plain text, so it would be the same every time.'
            f' Put what varies in double braces, as in "{{{{ {example} }}}}".'
            f""" If it is meant as a constant, write "{{{{ '{node.text}' }}}}"."""
        )


def _check_fixed_fields(agent_id: str, node: Node, built: Built) -> None:
    """Under a misspelt name, the field that was to be fixed is the model's to set."""
    workflow = built.workflow
    for entry in workflow.agents[agent_id].tools if agent_id in workflow.agents else ():
        schema = workflow.tools[entry.id].input_schema if entry.kind == "tool" else None
        for name in entry.fixed:
            _check_field(name, list((schema or {}).get("properties", ())), entry.id, node)


def _check_field(name: str, known: list[str], tool_id: str, node: Node) -> None:
    """A schema need not list every field, so only a near miss is refused."""
    if name not in known and (hint := did_you_mean(name, known)):
        node.complain(f'the input schema of tool "{tool_id}" has no field "{name}".{hint} If not, add it there.')


def _check_values(top: Node | None, *, needs_braces: bool = True) -> None:
    for node in _scalars(top) if needs_braces else ():
        if _BARE_OUTPUT.fullmatch(node.text):
            node.complain(f'this is plain text. For the value, write "{{{{ {node.text.strip()} }}}}".')
    for node, expression in _expressions(top, needs_braces=needs_braces):
        for path, text in comparisons(expression):
            if _is_status(path):
                _check_status(text, node)


def _expressions(top: Node | None, *, needs_braces: bool) -> Iterator[tuple[Node, Slot]]:
    """Those that can be read. The others are reported where templates are checked."""
    for node in _scalars(top):
        with suppress(TemplateError):
            for part in split(node.text) if needs_braces or "{{" in node.text else [slot(node.text)]:
                if isinstance(part, Slot) and references(part):
                    yield node, part


def _is_status(path: tuple[str, ...] | None) -> bool:
    return path is not None and (path[:1], path[2:]) == (("tasks",), ("status",))


def _check_status(status: str, node: Node) -> None:
    if status not in _STATUSES:
        hint = did_you_mean(status, _STATUSES)
        node.complain(f'a status is never "{status}". It is one of {", ".join(_STATUSES)}.{hint}')


def _scalars(node: Node | None) -> Iterator[Node]:
    if node and isinstance(node.value, str):
        yield node
    for member in node.members().values() if node else ():
        yield from _scalars(member)


def _check_routes(task: RouterTask, routes: Node) -> None:
    odd = [value for value in task.routes if value not in _OF_A_TRUTH]
    with suppress(TemplateError):  # Reported where templates are checked.
        condition = expression_slot(task.condition)
        if condition and _is_status(condition.path):
            for value in task.routes.keys() - {"default"}:
                _check_status(value, routes.at(value))
        elif odd and _is_truth(condition):
            routes.at(odd[0]).complain(
                f'the route "{odd[0]}" is never taken, since the condition is true or false. Name it `true` or `false`.'
            )


def _is_truth(expression: Slot | None) -> bool:
    if expression is None or expression.path:
        return False
    from jinja2 import nodes

    from toolfleet_language.expressions.evaluation import parse

    def is_truth(node: nodes.Node) -> bool:
        if isinstance(node, nodes.And | nodes.Or):
            return is_truth(node.left) and is_truth(node.right)
        return isinstance(node, nodes.Compare | nodes.Test | nodes.Not)

    return is_truth(parse(expression.source))
