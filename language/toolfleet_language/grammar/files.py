"""The keys of a workflow file and of `toolfleet.yaml`."""

import re

from toolfleet_language.definitions.common import Schema
from toolfleet_language.grammar.agents import AGENT, AGENTS, MCPS, MODELS
from toolfleet_language.grammar.common import BUDGET, CONCURRENCY, PERIOD, POLICY, VARIABLES
from toolfleet_language.grammar.json_schemas import SCHEMA
from toolfleet_language.grammar.shapes import (
    EXPRESSION,
    ID,
    JSON,
    TEXT,
    as_key,
    choice,
    either,
    list_of,
    matching,
    record,
    tagged,
)
from toolfleet_language.grammar.tasks import ANY_TASK, TASKS
from toolfleet_language.grammar.testing import SCENARIOS, TESTS
from toolfleet_language.grammar.tools import PROFILES, TOOL, TOOLS

_SHARED = {
    "description": TEXT,
    "version": TEXT,
    "env": VARIABLES,
    "defaults": record("`defaults`", POLICY),
    "tools": TOOLS,
    "agents": AGENTS,
    "mcps": MCPS,
    "models": MODELS,
    "profiles": PROFILES,
    "scenarios": SCENARIOS,
}
_SCHEDULE = record(
    "`schedule`", {"cron": TEXT, "timezone": TEXT, "input": JSON, "overlap": choice("queue", "skip", "allow")}, "cron"
)
_TRIGGER_KEYS = {"filter": EXPRESSION, "input": JSON}
_WEBHOOK_KEYS = {
    "slug": ID,
    "secret": TEXT,
    "verify": choice("github", "hmac"),
    "signature_header": matching(re.compile(r"[A-Za-z0-9_-]+"), "a header's name"),
    "dedupe_key": TEXT,
}
_TRIGGER = tagged(
    "type",
    {
        "signal": record("a signal trigger", {"type": choice("signal"), "name": TEXT, **_TRIGGER_KEYS}, "type", "name"),
        "webhook": record(
            "a webhook", {"type": choice("webhook"), **_WEBHOOK_KEYS, **_TRIGGER_KEYS}, "type", "slug", "secret"
        ),
    },
)
WORKFLOW = record(
    "a workflow",
    {
        "resource": choice("workflow"),
        "id": ID,
        **_SHARED,
        "schema": record(
            "a workflow's `schema`",
            {"input": SCHEMA, "output": SCHEMA},
            hints=dict.fromkeys(("type", "properties", "required"), "Put the schema under `input` or `output`."),
        ),
        "tasks": TASKS,
        "outputs": JSON,
        "timeout": PERIOD,
        "budget": BUDGET,
        "concurrency": CONCURRENCY,
        "schedule": either(scalar=as_key("cron", TEXT), mapping=_SCHEDULE),
        "triggers": list_of(_TRIGGER),
        "tests": TESTS,
    },
    "tasks",
    hints={
        "name": 'Did you mean "id"?',
        "steps": 'Did you mean "tasks"?',
        **dict.fromkeys(("input", "inputs"), "The input's schema goes under `schema: {input: ...}`."),
        **dict.fromkeys(("retry", "queue"), "It goes under `defaults`."),
    },
)
PROJECT = record(
    "a project",
    {
        "name": ID,
        **_SHARED,
        "workflows": list_of(as_key("path", TEXT)),
        "autoload": list_of(as_key("glob", TEXT), or_one=True),
    },
    hints={"id": 'Did you mean "name"?', "tasks": "A workflow has a file of its own, such as workflows/main.yaml."},
)
LISTS = record("a file of tools and agents", {"description": TEXT, "tools": TOOLS, "agents": AGENTS})


def json_schema() -> Schema:
    """The JSON Schema of every kind of file, for editors."""
    files = {"workflow": WORKFLOW, "project": PROJECT, "tool": TOOL, "agent": AGENT}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Toolfleet",
        "anyOf": [{"$ref": f"#/$defs/{name}"} for name in files],
        "$defs": {name: shape.schema for name, shape in (files | {"task": ANY_TASK}).items()},
    }
