"""The keys of a tool, a mock and a binding."""

from toolfleet_language.definitions.tools import PATH_KINDS, RateLimit, RecordedCall, Usage
from toolfleet_language.grammar.common import APPROVAL, CONCURRENCY, PERIOD, POLICY, SANDBOX, VARIABLES
from toolfleet_language.grammar.json_schemas import SCHEMA
from toolfleet_language.grammar.shapes import (
    COUNT,
    FLAG,
    ID,
    JSON,
    KEY,
    MAPPING,
    SIZE,
    TEXT,
    TEXTS,
    Shape,
    as_key,
    choice,
    either,
    list_of,
    map_of,
    number,
    record,
    tagged,
    value_of,
)

_RECORDED_CALL = value_of(RecordedCall, "a recorded call", {"input": JSON, "output": JSON, "error": TEXT}, "input")
_MOCK_KINDS: dict[str, dict[str, Shape]] = {
    "fixed": {"output": JSON},
    "echo": {},
    "sequence": {"outputs": list_of(JSON, at_least_one=True)},
    "error": {"message": TEXT},
    "callable": {"callable": TEXT},
    "stateful_callable": {"callable": TEXT},
    "recorded": {"calls": list_of(_RECORDED_CALL)},
}
MOCK = tagged(
    "kind",
    {
        kind: record(f"a mock of kind {kind}", {"kind": choice(kind), **keys}, "kind", *keys)
        for kind, keys in _MOCK_KINDS.items()
    },
)

_PACKAGE = record("a package", {"repo": TEXT, "package": TEXT, "version": TEXT}, "repo", "package")
TOOL_KEYS = {
    "resource": choice("tool"),
    "id": ID,
    "description": TEXT,
    "execute": TEXT,
    "language": choice("python", "typescript"),
    "use": either(scalar=TEXT, mapping=_PACKAGE),
    "import": TEXT,
    "schema": record(
        "a tool's `schema`",
        {"config": SCHEMA, "input": SCHEMA, "output": SCHEMA},
        hints=dict.fromkeys(("type", "properties", "required"), "Put the schema under `input`, `output` or `config`."),
    ),
    "config": MAPPING,
    "env": VARIABLES,
    **SANDBOX,
    **POLICY,
    "memory": SIZE,
    "cpus": number(0.01),
    "idempotency_key": KEY,
    "idempotency_ttl": PERIOD,
    "on_conflict": choice("reuse", "error"),
    "on_doubt": either(scalar=choice("retry", "hold"), mapping=record("`on_doubt`", {"reconcile": ID}, "reconcile")),
    "concurrency": CONCURRENCY,
    "rate_limit": value_of(RateLimit, "`rate_limit`", {"calls": COUNT, "per": PERIOD, "key": TEXT}, "calls", "per"),
    "approval": APPROVAL,
    "usage": value_of(Usage, "`usage`", {"rules": TEXTS, "examples": list_of(JSON), "counter_examples": list_of(JSON)}),
    "mock": MOCK,
    "stateful": FLAG,
}
TOOL_HINTS = {
    **dict.fromkeys(("input", "output"), "A schema goes under `schema`."),
    **dict.fromkeys(("code", "run", "script"), "Code goes under `execute`."),
    "name": 'Did you mean "id"?',
}
TOOL = record("a tool", TOOL_KEYS, hints=TOOL_HINTS)
TOOLS = list_of(either(scalar=as_key("id", TEXT), mapping=TOOL))

_BINDING_CONFIGS = {
    "directory": record(
        "a directory's `config`",
        {"path": TEXT, "read_only": FLAG, "per_run": FLAG},
        "path",
        hints={"shared": "It goes beside `kind`."},
    ),
    "sqlite": record("a sqlite `config`", {"path": TEXT}, "path", hints={"shared": "It goes beside `kind`."}),
    "postgres": record("a postgres `config`", {"dsn": TEXT}, "dsn"),
    "http": record("an http `config`", {"base_url": TEXT, "headers": map_of(TEXT)}, "base_url"),
    "custom": MAPPING,
}
_BINDING = tagged(
    "kind",
    {
        kind: record(
            "a binding",
            {"kind": choice(kind), "config": config, "mock_only": FLAG}
            | ({"shared": FLAG} if kind in PATH_KINDS else {}),
            "kind",
            hints=dict.fromkeys(config.schema.get("properties", ()), "It goes under `config`.")
            | {"shared": "Only a directory or sqlite binding has a path to share. Remove it."},
        )
        for kind, config in _BINDING_CONFIGS.items()
    },
)
PROFILES = map_of(
    record("a profile", {"extends": ID, "description": TEXT, "bindings": map_of(_BINDING, keys=ID)}), keys=ID
)
