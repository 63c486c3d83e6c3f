"""Finding the files of a project, and telling what each is."""

import glob
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from toolfleet_language.errors import DefinitionError, Problem
from toolfleet_language.grammar.agents import AGENT
from toolfleet_language.grammar.files import LISTS, PROJECT, WORKFLOW
from toolfleet_language.grammar.nodes import Fields, Node, ReportedError
from toolfleet_language.grammar.shapes import choice
from toolfleet_language.loading.files import YAML_SUFFIXES, Files, beside
from toolfleet_language.loading.tool_entries import id_from_name, tool_file

PROJECT_FILES = ("toolfleet.yaml", "toolfleet.yml", "compozy.yaml", "compozy.yml")
_AUTOLOADED = ("workflows/**/*", "tools/**/*", "agents/**/*")
_CODE_SUFFIXES = (".py", ".ts", ".js")
_RESOURCE = choice("workflow", "tool", "agent")


@dataclass
class Layout:
    project: Fields
    """For a lone workflow file, only a `name`."""
    workflows: list[Fields] = field(default_factory=list)
    tools: list[Fields] = field(default_factory=list)
    """The autoloaded ones, as `agents` are."""
    agents: list[Fields] = field(default_factory=list)
    is_lone: bool = False
    is_whole: bool = True
    """Every file could be read."""


def main_file(path: Path) -> Path:
    """The project's file or the lone workflow's."""
    if not path.exists():
        raise DefinitionError([Problem(str(path), f"there is no such file or folder{_meant(path)}")])
    if path.suffix in _CODE_SUFFIXES and path.is_file():
        raise DefinitionError([Problem(str(path), f"this is a tool's code. {how_to_declare(path)}")])
    if not path.is_dir():
        return Path(os.path.abspath(path))  # noqa: PTH100
    found = next((path / name for name in PROJECT_FILES if (path / name).is_file()), None)
    if found is None and (above := enclosing_project(path.resolve())):
        raise DefinitionError([Problem(str(path), f"this folder is inside a project. Name its folder, {above}.")])
    if found is None:
        other = next((file for file in sorted(path.iterdir()) if file.suffix in YAML_SUFFIXES), "FILE.yaml")
        raise DefinitionError(
            [
                Problem(
                    str(path), f"this folder has no toolfleet.yaml. Add one, or name a workflow file, such as {other}."
                )
            ]
        )
    return main_file(found)


def _meant(missing: Path) -> str:
    """A workflow's id is often typed where its path belongs."""
    if file := next((name for suffix in YAML_SUFFIXES if Path(name := f"{missing}{suffix}").is_file()), None):
        return f". Did you mean {file}?"
    if not missing.suffix and any(missing.with_name(name).is_file() for name in PROJECT_FILES):
        return f". To run a workflow of a project, name the folder: {missing.parent} --workflow {missing.name}"
    return ""


def code_named(root: Path, tool_id: str) -> Path | None:
    """A file in `tools` that someone may take to be a tool by itself."""
    names = (f"{stem}{suffix}" for stem in (tool_id, tool_id.replace("-", "_")) for suffix in _CODE_SUFFIXES)
    return next((Path("tools", name) for name in names if os.path.isfile(root / "tools" / name)), None)  # noqa: PTH113


def how_to_declare(code: Path) -> str:
    return f"A tool needs an entry in a workflow or in toolfleet.yaml: `tools: [{{id: {code.stem}, execute: {code}}}]`."


def enclosing_project(file: Path) -> Path | None:
    return next((folder for folder in file.parents if any((folder / name).is_file() for name in PROJECT_FILES)), None)


def read_layout(path: Path, files: Files) -> Layout:
    document = files.document(path)
    if document.value is None and path.name in PROJECT_FILES:
        document = Node({}, document.source, 1)
    if path.name not in PROJECT_FILES or document.member("tasks"):
        workflow = workflow_file(document)
        return Layout(
            Fields(document, {"name": workflow["id"], **workflow.pick("description", "version")}),
            [workflow],
            is_lone=True,
        )
    layout = Layout(PROJECT.read(document, path.name))
    layout.project.setdefault("name", id_from_name(path.parent.resolve().name))
    listed = dict.fromkeys(
        file for entry in layout.project.get("workflows", ()) for file in _matches(entry["path"], entry.node)
    )
    for file in dict.fromkeys([*listed, *_autoloaded(layout.project)]):
        try:
            if file in listed:
                layout.workflows.append(workflow_file(files.document(file)))
            elif file.name not in PROJECT_FILES:
                _add(layout, files.document(file))
        except ReportedError:
            layout.is_whole = False
    return layout


def workflow_file(document: Node) -> Fields:
    if document.value is None:
        raise document.refuse("the file is empty. A workflow needs `tasks`.")
    workflow: Fields = WORKFLOW.read(document, "a workflow file")
    workflow.setdefault("id", id_from_name(document.source.path.stem))
    return workflow


def _autoloaded(project: Fields) -> Iterator[Path]:
    for entry in project.get("autoload", ()):
        if entry.node.value is not False:
            yield from _matches(entry["glob"], entry.node)
    if "autoload" not in project.nodes:
        for pattern in _AUTOLOADED:
            yield from _glob(project.node.source.path.parent, pattern)


def _matches(pattern: str, node: Node) -> list[Path]:
    folder, path = node.source.path.parent, beside(node, pattern)
    found = [path] if path.is_file() else _glob(path, "**/*") if path.is_dir() else _glob(folder, pattern)
    if not found:
        node.complain(f'"{pattern}" names no YAML file. Paths are relative to this file.')
    return found


def _glob(folder: Path, pattern: str) -> list[Path]:
    # Unlike Path.glob, this passes over hidden files, such as an editor's copies.
    paths = (Path(name) for name in sorted(glob.glob(pattern, root_dir=folder, recursive=True)))  # noqa: PTH207
    found = (
        Path(os.path.normpath(folder / path))
        for path in paths
        if path.suffix.lower() in YAML_SUFFIXES and "node_modules" not in path.parts
    )
    return [path for path in found if path.is_file()]


def _add(layout: Layout, document: Node) -> None:
    if document.value is None:
        return
    kind = _kind(document)
    if kind == "workflow":
        layout.workflows.append(workflow_file(document))
    elif kind == "tool":
        layout.tools.append(tool_file(document))
    elif kind == "agent":
        agent = AGENT.read(document, "an agent file")
        agent.setdefault("id", id_from_name(document.source.path.stem))
        layout.agents.append(agent)
    else:
        lists = LISTS.read(document, "the file")
        layout.tools += lists.get("tools", ())
        layout.agents += lists.get("agents", ())


def _kind(document: Node) -> str:
    keys = document.value if isinstance(document.value, dict) else {}
    if "resource" in keys:
        return str(_RESOURCE.read(keys["resource"], "`resource`"))
    signs = {
        "workflow": {"tasks"},
        "tool": {"execute", "use", "import"},
        "agent": {"instructions", "actions", "model"},
        "lists": {"tools", "agents"},
    }
    kind = next((kind for kind, own in signs.items() if own & keys.keys()), None)
    if kind is None:
        raise document.refuse(
            "this file is autoloaded, so it must say what it is with `resource: workflow`, `tool` or `agent`."
            " If it is none, move it, or narrow `autoload` in toolfleet.yaml."
        )
    return kind
