"""The keys of each task type."""

import re
from typing import get_args

from toolfleet_language.definitions.tasks import Strategy
from toolfleet_language.grammar.agents import MODEL_CHOICE
from toolfleet_language.grammar.common import POLICY, VARIABLES
from toolfleet_language.grammar.json_schemas import SCHEMA
from toolfleet_language.grammar.nodes import Node
from toolfleet_language.grammar.shapes import (
    COUNT,
    DURATION,
    EXPRESSION,
    FLAG,
    ID,
    JSON,
    MAPPING,
    TEXT,
    Shape,
    choice,
    either,
    list_of,
    map_of,
    matching,
    record,
    tagged,
    then,
    value_of,
    word,
)

TASK = Shape(lambda node, label: ANY_TASK.read(node, label), {"$ref": "#/$defs/task"})
TASKS = list_of(TASK, at_least_one=True)


def _wait_duration(node: Node, label: str) -> object:
    return node.text if "{{" in node.text else DURATION.read(node, label)


_JUMP = value_of(lambda next: next, "a jump", {"next": ID}, "next")
_STRATEGY = choice(*get_args(Strategy))
_VARIABLE = matching(
    re.compile(r"(?!(?:input|workflow|run|tasks|env|output|error|signal)$)[A-Za-z_]\w*"),
    "a name of letters, digits and _ that templates do not already use",
)
_COMMON = {
    "id": ID,
    "description": TEXT,
    "if": EXPRESSION,
    "with": JSON,
    "outputs": JSON,
    "config": MAPPING,
    "env": VARIABLES,
    **POLICY,
    "on_success": _JUMP,
    "on_error": either(
        scalar=then(word("continue", wanted="continue or {next: ID}"), lambda _: None),
        mapping=_JUMP,
    ),
    "compensate": TASK,
    "final": FLAG,
    "depends_on": list_of(ID, or_one=True),
}
_TYPES: dict[str, tuple[dict[str, Shape], tuple[str, ...]]] = {
    "basic": (
        {
            "tool": ID,
            "agent": ID,
            "workflow": ID,
            "use": matching(
                re.compile(r"(tool|agent|workflow)\(\s*[\w-]+\s*\)"), "tool(ID), agent(ID) or workflow(ID)"
            ),
            "action": ID,
            "prompt": TEXT,
            "model": MODEL_CHOICE,
            "instructions": TEXT,
            "output": SCHEMA,
        },
        (),
    ),
    "aggregate": ({}, ("outputs",)),
    "composite": ({"tasks": TASKS}, ("tasks",)),
    "parallel": ({"tasks": TASKS, "max_workers": COUNT, "strategy": _STRATEGY}, ("tasks",)),
    "collection": (
        {
            "items": JSON,
            "task": TASK,
            "filter": EXPRESSION,
            "item_var": _VARIABLE,
            "index_var": _VARIABLE,
            "batch": COUNT,
            "mode": choice("parallel", "sequential"),
            "max_workers": COUNT,
            "strategy": _STRATEGY,
        },
        ("items", "task"),
    ),
    "router": ({"condition": EXPRESSION, "routes": map_of(either(scalar=ID, mapping=TASK))}, ("condition", "routes")),
    "loop": ({"task": TASK, "until": EXPRESSION, "interval": DURATION, "max_iterations": COUNT}, ("task", "until")),
    "wait": (
        {
            "duration": Shape(_wait_duration, DURATION.schema),
            "wait_for": TEXT,
            "condition": EXPRESSION,
            "on_timeout": either(scalar=ID, mapping=_JUMP),
        },
        (),
    ),
    "signal": ({"signal": record("`signal`", {"id": TEXT, "payload": JSON, "run": TEXT}, "id")}, ("signal",)),
    "approval": ({"prompt": TEXT, "output": SCHEMA, "on_timeout": either(scalar=ID, mapping=_JUMP)}, ("prompt",)),
    "fail": ({"message": TEXT}, ("message",)),
}
_HINTS = {
    **{
        key: "It belongs to a task with "
        + " or ".join(f"`type: {name}`" for name in _TYPES if key in _TYPES[name][0])
        + "."
        for keys, _ in _TYPES.values()
        for key in keys
    },
    **dict.fromkeys(("input", "inputs", "args", "params"), 'Did you mean "with"?'),
    **dict.fromkeys(("next", "then"), "Write `on_success: {next: ID}`."),
    "when": 'Did you mean "if"?',
    "name": 'Did you mean "id"?',
    "output": 'Did you mean "outputs"?',
    "execute": "Code belongs to an entry of `tools`, which the task names with `tool: ID`.",
}
ANY_TASK: Shape = tagged(
    "type",
    {
        name: record(
            "a task" if name == "basic" else f"a task of type {name}",
            {"type": choice(name), **keys, **_COMMON},
            *(() if name == "basic" else ("type",)),
            *required,
            hints=_HINTS,
        )
        for name, (keys, required) in _TYPES.items()
    },
    default="basic",
)
