"""Following `use`, `import` and refinement, until an entry holds all of its tool's keys."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from toolfleet_language.errors import did_you_mean
from toolfleet_language.grammar.files import LISTS
from toolfleet_language.grammar.nodes import Fields, Node, ReportedError
from toolfleet_language.grammar.shapes import ID_PATTERN
from toolfleet_language.grammar.tools import TOOL
from toolfleet_language.loading.code import CODE_PATH
from toolfleet_language.loading.files import YAML_SUFFIXES, Files, beside
from toolfleet_language.loading.tools import ToolBuilder, has_code
from toolfleet_language.preparer import Preparer

_BUILTIN_REPO = "toolfleet/tools"
_PACKAGE = re.compile(r"(?P<repo>[\w-][\w.-]*(?:/[\w.-]+)+):(?P<package>[\w./*-]+)(?:@(?P<version>\S+))?")
_MERGED = ("config", "env", "schema")
_LONGEST_CHAIN = 20


class ToolEntries:
    def __init__(self, files: Files, preparer: Preparer, builder: ToolBuilder) -> None:
        self._files = files
        self._preparer = preparer
        self._builder = builder
        self._from_files: dict[Path, Fields] = {}
        self._chain: list[Path] = []

    @cached_property
    def builtin_paths(self) -> dict[str, Path]:
        return {path.parent.name: path for path in sorted(self._preparer.builtins().glob("*/tool.yaml"))}

    def builtin(self, tool_id: str) -> Fields | None:
        path = self.builtin_paths.get(tool_id.replace("_", "-"))
        return self._from_file(path, name=f"{_BUILTIN_REPO}:{path.parent.name}") if path else None

    def resolve_all(self, entries: Iterable[Fields], outer: Mapping[str, Fields]) -> dict[str, Fields]:
        """The tools of one list by id. `outer` holds those that an entry may refer to or refine."""
        tools: dict[str, Fields] = {}
        from_wildcard: dict[str, Fields] = {}
        known = dict(outer)
        for entry in map(_spelt_out, entries):
            if self._is_wildcard(entry):
                from_wildcard |= {name: self.resolve(_one_builtin(entry, name), {}) for name in self.builtin_paths}
                known = from_wildcard | known
                continue
            try:
                tool = self.resolve(entry, known)
            except ReportedError:
                if "id" not in entry:
                    continue
                tool = Fields(entry.node, {"id": entry["id"], "faulty": True})
            if tool["id"] in tools:
                entry.node.complain(f'tool "{tool["id"]}" is listed twice: also at {tools[tool["id"]].node.where}')
            tools[tool["id"]] = known[tool["id"]] = tool
        return {name: known[name] for name in from_wildcard} | tools

    def resolve(self, entry: Fields, outer: Mapping[str, Fields]) -> Fields:
        if "use" in entry.nodes and "import" in entry.nodes:
            raise entry.node.refuse("a tool has both `use` and `import`. Keep one.")
        key = "use" if "use" in entry.nodes else "import"
        if key in entry.nodes:
            base: Fields | None = self._used(entry.need(key), entry.at(key), outer)
        elif has_code(entry):
            base = None
        elif "id" in entry.nodes:
            base = outer.get(entry.need("id")) or self.builtin(entry["id"])
        else:
            raise entry.node.refuse("a tool needs `execute`, `use` or the `id` of a tool defined elsewhere")
        if base and entry.keys() == {"id"} and base["id"] == entry["id"]:
            return base
        tool = entry.over(base, _MERGED) if base else entry.over(Fields(entry.node))
        if "execute" in entry.nodes and "language" not in entry:
            tool.pop("language", None)
        if "id" not in tool:
            tool["id"] = self._builder.own_id(tool)
        if not ID_PATTERN.fullmatch(tool["id"]):
            raise entry.at("id").refuse(f'"{tool["id"]}" is not an id of up to 128 letters, digits, _ and -')
        return tool

    def _is_wildcard(self, entry: Fields) -> bool:
        if entry.get("use") != f"{_BUILTIN_REPO}:*":
            return False
        if "id" in entry:
            entry.at("id").complain(f"{_BUILTIN_REPO}:* is all the built-in tools, so it takes no `id`")
        return True

    def _used(self, target: str | Fields, node: Node, outer: Mapping[str, Fields]) -> Fields:
        if isinstance(target, Fields):
            return self._package(target.need("repo"), target.need("package"), target.get("version"), node)
        if CODE_PATH.fullmatch(target):
            return Fields(node, {"execute": target}, {"execute": node})
        if package := _PACKAGE.fullmatch(target):
            return self._package(package["repo"], package["package"], package["version"], node)
        if ID_PATTERN.fullmatch(target) and (other := outer.get(target) or self.builtin(target)) and has_code(other):
            return other
        path = beside(node, target)
        candidates = (
            path,
            *(Path(f"{path}{suffix}") for suffix in YAML_SUFFIXES),
            path / "tool.yaml",
            path / "tool.yml",
        )
        found = next((candidate for candidate in candidates if candidate.is_file()), None)
        if found is None:
            raise node.refuse(
                f'there is no tool file "{target}". Write a path relative to this file, such as ./tools/x.yaml,'
                " or a package, such as owner/repo:package@1.2.0."
            )
        self._files.text(found, node)
        return self._from_file(found, named_by=node, fence=node.source.fence)

    def _package(self, repo: str, package: str, version: str | None, node: Node) -> Fields:
        if repo == _BUILTIN_REPO:
            if version:
                raise node.refuse("a built-in tool comes with Toolfleet, so it takes no version")
            if builtin := self.builtin(package):
                return builtin
            hint = did_you_mean(package, self.builtin_paths) or f" There are: {', '.join(self.builtin_paths)}."
            raise node.refuse(f'there is no built-in tool "{package}".{hint}')
        with node.blamed():
            path = self._preparer.package(repo, package, version)
        checkout = path.parents[len(Path(package).parts)]
        # A URL may hold a password, which must not reach messages or the bundle.
        return self._from_file(path, named_by=node, name=f"{repo.rpartition('@')[2]}:{package}", fence=checkout)

    def _from_file(
        self, path: Path, *, named_by: Node | None = None, name: str | None = None, fence: Path | None = None
    ) -> Fields:
        if named_by and (path in self._chain or len(self._chain) > _LONGEST_CHAIN):
            raise named_by.refuse(
                f"tool files use each other without end: {' -> '.join(map(self._files.name, [*self._chain, path]))}"
            )
        if path not in self._from_files:
            self._chain.append(path)
            try:
                entry = _only_tool(self._files.document(path, name=name, fence=fence), named_by)
                self._from_files[path] = self.resolve(entry, {})
            finally:
                self._chain.pop()
        return self._from_files[path]


def tool_file(document: Node) -> Fields:
    """The one tool that a file is. Its id defaults to the file's name, or for `tool.yaml` the folder's."""
    entry: Fields = TOOL.read(document, "a tool file")
    path = document.source.path
    if "id" not in entry.nodes:
        entry["id"] = id_from_name(path.parent.name if path.stem == "tool" else path.stem)
    return entry


def id_from_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "-", name).strip("-")[:128] or "main"


def _only_tool(document: Node, named_by: Node | None) -> Fields:
    if not isinstance(document.value, dict) or "tools" not in document.value:
        return tool_file(document)
    tools: tuple[Fields, ...] = LISTS.read(document, "a tool file").get("tools", ())
    if len(tools) != 1:
        raise (named_by or document).refuse(f"{document.source.name} must hold one tool, but lists {len(tools)}")
    return _spelt_out(tools[0])


def _spelt_out(entry: Fields) -> Fields:
    """A bare entry that is a path or a package is short for `use`."""
    if isinstance(entry.node.value, str) and not ID_PATTERN.fullmatch(entry.node.text) and "/" in entry.node.text:
        return Fields(entry.node, {"use": entry.node.text}, {"use": entry.node})
    return entry


def _one_builtin(wildcard: Fields, name: str) -> Fields:
    return Fields(wildcard.node, {**wildcard, "id": name, "use": f"{_BUILTIN_REPO}:{name}"}, wildcard.nodes)
