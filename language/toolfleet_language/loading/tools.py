"""Making a tool from its keys."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from toolfleet_language.definitions.common import Policy
from toolfleet_language.definitions.tools import Code, Mock, Tool
from toolfleet_language.grammar.nodes import Fields, Node, ReportedError
from toolfleet_language.loading import python_source
from toolfleet_language.loading.code import CODE_PATH, CodeReader
from toolfleet_language.loading.files import beside
from toolfleet_language.preparer import ClassTool, Preparer

_ASK_HUMAN = "toolfleet/tools:ask-human"
_LEAST_MEMORY = 16 * 2**20
_AS_WRITTEN = (
    "description", "config", "env", "memory", "cpus", "network", "resources", "idempotency_key", "idempotency_ttl",
    "on_conflict", "concurrency", "rate_limit", "approval", "usage", "stateful",
)  # fmt: skip


def has_code(tool: Fields) -> bool:
    """Whether the entry came down to a real tool. `ask-human` is one, though a person does its work."""
    return "execute" in tool.nodes or any(node.source.name == _ASK_HUMAN for node in tool.nodes.values())


def policy(*settings: Fields) -> Policy:
    """From the keys of each, the farthest first."""
    return Policy(
        **{key: value for fields in settings for key, value in fields.pick("retry", "timeout", "queue").items()}
    )


@dataclass
class ToolBuilder:
    reader: CodeReader
    preparer: Preparer

    def __post_init__(self) -> None:
        self._entry_points: dict[tuple[Node, str | None], str | None] = {}
        self._described: dict[tuple[Node, str | None], ClassTool] = {}

    def check(self, tool: Fields) -> None:
        """Find the faults of a tool that nothing uses, without resolving requirements or opening a sandbox."""
        self._unprepared(tool)

    def build(self, fields: Fields, defaults: Fields) -> Tool:
        tool = replace(self._unprepared(fields), policy=policy(defaults, fields))
        if tool.mock:
            tool = replace(tool, mock=self.prepared_mock(tool.mock, fields.at("mock")))
        if tool.code is None:
            return tool
        code = self.reader.locked(tool.code, fields.at("requirements"))
        if code.class_name is None:
            return replace(tool, code=code)
        described = self._describe(code, fields.at("execute"))
        return replace(
            tool,
            code=code,
            description=tool.description or described.description,
            input_schema=tool.input_schema or described.input_schema,
            output_schema=tool.output_schema or described.output_schema,
            resources=fields.get("resources", tuple(described.resources)),
        )

    def own_id(self, tool: Fields) -> str:
        """The id of an entry that gives none: its class's `name`, or its file's."""
        code, node = self._code(tool), tool.at("execute")
        if code.class_name:
            name = python_source.tool_classes(python_source.parse(code.files[code.entry])).get(code.class_name)
            return name or self._describe(self.reader.locked(code, node), node).name or code.class_name
        if code.origin:
            raise tool.node.refuse("a tool needs `id`")
        return Path(code.entry).stem

    def mock(self, fields: Fields) -> Mock:
        kind = fields["kind"]
        if "callable" not in kind:
            outputs = (fields.need("output"),) if kind == "fixed" else fields.get("outputs", ())
            return Mock(kind, outputs, **fields.pick("message", "calls"))
        node = fields.at("callable")
        module, _, function = fields.need("callable").rpartition(":")
        if not module or not function.isidentifier():
            raise node.refuse("`callable` must be module:function, such as mocks:charge for `charge` in mocks.py")
        file = module if CODE_PATH.fullmatch(module) else module.replace(".", "/") + ".py"
        code = self.reader.read_file(beside(node, file), node)
        if code.language == "python" and not python_source.defines(code.files[code.entry], function):
            raise node.refuse(f'{file} has no function "{function}"')
        return Mock(kind, code=code, function=function)

    def prepared_mock(self, mock: Mock, node: Node) -> Mock:
        return replace(mock, code=self.reader.locked(mock.code, node)) if mock.code else mock

    def _unprepared(self, fields: Fields) -> Tool:
        if "faulty" in fields:
            raise ReportedError
        if fields.get("memory", _LEAST_MEMORY) < _LEAST_MEMORY:
            fields.at("memory").complain("`memory` must be at least 16m. A number with no unit is bytes.")
        for key in ("idempotency_ttl", "on_conflict"):
            if key in fields and "idempotency_key" not in fields.nodes:
                fields.at(key).complain(f"`{key}` has no effect without `idempotency_key`. Add one, or remove this.")
        schemas = fields.get("schema", {})
        return Tool(
            id=fields["id"],
            code=self._code(fields) if "execute" in fields.nodes else None,
            **{f"{name}_schema": schema for name, schema in schemas.items()},
            **fields.pick(*_AS_WRITTEN),
            **_on_doubt(fields),
            sets_retry="retry" in fields,
            sets_on_doubt="on_doubt" in fields,
            mock=self.mock(fields["mock"]) if "mock" in fields else None,
            where=fields.node.where,
        )

    def _code(self, fields: Fields) -> Code:
        fields.need("execute")
        node = fields.at("execute")
        code = self.reader.read(node, fields.get("language"))
        declared = fields.get("requirements", ())
        check_requirements(code.language, declared, fields.at("requirements"))
        if (node, fields.get("id")) not in self._entry_points:
            self._entry_points[node, fields.get("id")] = _entry_point(code, node, fields.get("id"))
        return replace(
            code,
            class_name=self._entry_points[node, fields.get("id")],
            requirements=tuple(dict.fromkeys((*declared, *code.requirements))),
            image=fields.get("image"),
        )

    def _describe(self, code: Code, node: Node) -> ClassTool:
        if (node, code.class_name) not in self._described:
            with node.blamed():
                self._described[node, code.class_name] = self.preparer.describe(code)
        return self._described[node, code.class_name]


def check_requirements(language: str, requirements: tuple[str, ...], node: Node) -> None:
    for requirement in requirements:
        if language == "typescript":
            if not requirement.startswith(("npm:", "jsr:")):
                raise node.refuse(f'a TypeScript requirement begins with npm: or jsr:, as in "npm:{requirement}"')
            continue
        from packaging.requirements import InvalidRequirement, Requirement

        try:
            Requirement(requirement)
        except InvalidRequirement:
            raise node.refuse(f'"{requirement}" is not a Python requirement, such as pandas or "httpx>=0.28"') from None


def _on_doubt(fields: Fields) -> dict[str, Any]:
    given = fields.get("on_doubt", "hold" if "idempotency_key" in fields else "retry")
    if isinstance(given, Fields):
        return {"on_doubt": "reconcile", "reconcile": given.need("reconcile")}
    return {"on_doubt": given}


def _entry_point(code: Code, node: Node, tool_id: str | None) -> str | None:
    """The class to call, or None for the function `run`."""
    text = code.files[code.entry]
    named = CODE_PATH.fullmatch(node.text.strip())
    wanted = named[2] if named else None
    if code.language == "typescript":
        if wanted or not re.search(r"\brun\b|export\s+(default|\*)", text):
            raise node.refuse("a TypeScript tool is its function `run`. Write `export function run(input) {...}`.")
        return None
    if wanted:
        if not python_source.defines(text, wanted):
            raise node.refuse(f'{code.entry} has no class "{wanted}"')
        return None if wanted == "run" else wanted
    if python_source.defines(text, "run") and "ScriptTool" not in text:
        return None
    classes = python_source.tool_classes(python_source.parse(text))
    matching = [name for name, own_id in classes.items() if tool_id and tool_id in (name, own_id)] or list(classes)
    if len(matching) > 1:
        raise node.refuse(f"the code has several tools. Name one, as in `execute: {code.entry}:{matching[0]}`.")
    if not matching and not python_source.defines(text, "run"):
        raise node.refuse("the code has no function `run` and no ScriptTool class. Write `def run(input):`.")
    return matching[0] if matching else None
