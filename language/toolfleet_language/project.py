"""Loading a project or a lone workflow file. Each function raises `DefinitionError` with every problem at once."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from toolfleet_language.checks.project import check_workflows
from toolfleet_language.definitions.agents import Agent
from toolfleet_language.definitions.bundle import Bundle
from toolfleet_language.definitions.tools import Tool
from toolfleet_language.errors import DefinitionError, Problem
from toolfleet_language.grammar.files import json_schema
from toolfleet_language.grammar.nodes import Fields, ReportedError
from toolfleet_language.limits import Limits
from toolfleet_language.loading.catalog import undefined
from toolfleet_language.loading.layout import main_file
from toolfleet_language.loading.loader import Loader
from toolfleet_language.loading.plans import read_plan
from toolfleet_language.loading.project import Project
from toolfleet_language.loading.reach import Reach
from toolfleet_language.loading.scenarios import with_parents_scenarios
from toolfleet_language.loading.tools import has_code
from toolfleet_language.loading.workflows import build_workflow
from toolfleet_language.preparer import Preparer
from toolfleet_language.reachability import reachable

__all__ = ["json_schema", "load_agents", "load_plan", "load_project", "load_tool_call", "load_tools", "project_root"]

ClassFiles = Sequence[tuple[Path, str]]
"""Files and the names of `ScriptTool` classes in them, which become tools of the project."""
_LIMITS = Limits()


def project_root(path: Path) -> Path:
    """The folder that holds the project's `.env` and `toolfleet.lock`."""
    return main_file(path).parent


def load_project(
    path: Path,
    preparer: Preparer,
    *,
    profile: str | None = None,
    limits: Limits = _LIMITS,
    class_files: ClassFiles = (),
) -> Bundle:
    project = _read(path, preparer, profile, limits, class_files)
    return project.bundle(project.workflows)


def load_tools(
    path: Path,
    preparer: Preparer,
    *,
    profile: str | None = None,
    limits: Limits = _LIMITS,
    class_files: ClassFiles = (),
) -> dict[str, Tool]:
    """Every tool that the project or one of its workflows declares, sorted by id."""
    project = _read(path, preparer, profile, limits, class_files)
    reach = Reach(project.loader, project.everything())
    for name, fields in reach.catalog.tools.items():
        if has_code(fields):
            with suppress(ReportedError):
                reach.tool(name, fields.node)
    project.loader.finish()
    return dict(sorted(reach.tools.items()))


def load_agents(
    path: Path,
    preparer: Preparer,
    *,
    profile: str | None = None,
    limits: Limits = _LIMITS,
    class_files: ClassFiles = (),
) -> dict[str, Agent]:
    """Every agent that the project or one of its workflows declares, sorted by id."""
    project = _read(path, preparer, profile, limits, class_files)
    catalog = project.everything()
    agents = {}
    for name, fields in sorted(catalog.agents.items()):
        with suppress(ReportedError):
            agents[name] = Reach(project.loader, catalog).agent(name, fields.node)
    project.loader.finish()
    return agents


def load_tool_call(
    path: Path,
    tool_id: str,
    preparer: Preparer,
    *,
    profile: str | None = None,
    limits: Limits = _LIMITS,
    class_files: ClassFiles = (),
) -> Bundle:
    """A bundle of one workflow, named after the tool, that passes its input to that tool."""
    project = _read(path, preparer, profile, limits, class_files)
    catalog = project.everything(next((each for each in project.catalogs if tool_id in each.tools), None))
    if tool_id not in catalog.tools and not project.loader.entries.builtin(tool_id):
        raise DefinitionError([Problem("", undefined("tool", tool_id, catalog.tools))])
    node = catalog.tools[tool_id].node if tool_id in catalog.tools else project.layout.project.node
    task = Fields(node, {"id": tool_id, "tool": tool_id, "with": "{{ input }}"}, {"tool": node})
    built = build_workflow(Fields(node, {"id": tool_id, "tasks": [task]}), Reach(project.loader, catalog))
    project.loader.finish()
    workflow = replace(built.workflow, input_schema=built.workflow.tools[tool_id].input_schema)
    return project.bundle({tool_id: workflow})


def load_plan(
    path: Path,
    text: str,
    preparer: Preparer,
    *,
    profile: str | None = None,
    limits: Limits = _LIMITS,
    class_files: ClassFiles = (),
) -> Bundle:
    """A bundle whose first workflow is the plan in `text`. The others are those of the project that it can start."""
    project = _read(path, preparer, profile, limits, class_files)
    loader, catalog = project.loader, project.everything()
    built = list(project.built)
    with suppress(ReportedError):
        plan = read_plan(text, loader.files, catalog)
        if plan["id"] in loader.workflow_ids:
            raise plan.at("id").refuse(
                f'the project already has a workflow "{plan["id"]}". Give the plan another `id`.'
            )
        built.insert(0, build_workflow(plan, Reach(loader, catalog, builtins=False)))
        check_workflows(built)
    workflows = with_parents_scenarios(built)
    loader.finish()
    needed = reachable(workflows, built[0].workflow.id)
    return project.bundle({each.id: replace(each, schedule=None, triggers=(), tests=()) for each in needed})


def _read(path: Path, preparer: Preparer, profile: str | None, limits: Limits, class_files: ClassFiles) -> Project:
    file = main_file(path)
    return Project(file, Loader(file.parent, preparer, profile, limits), class_files)
