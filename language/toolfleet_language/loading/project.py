"""A project, read and checked, with what its bundle leaves out: the definitions that no workflow uses."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path

from toolfleet_language.checks.project import check_workflows
from toolfleet_language.checks.templates import check_tool_templates
from toolfleet_language.checks.testing import check_test_names
from toolfleet_language.definitions.bundle import Bundle, Workflow
from toolfleet_language.grammar.nodes import Fields, Node, ReportedError, Source
from toolfleet_language.loading.catalog import Catalog, by_id, undefined
from toolfleet_language.loading.layout import enclosing_project, read_layout
from toolfleet_language.loading.loader import Loader
from toolfleet_language.loading.mcp_servers import mcp_server
from toolfleet_language.loading.models import chosen_models
from toolfleet_language.loading.profiles import profile_bindings
from toolfleet_language.loading.reach import Reach
from toolfleet_language.loading.scenarios import with_parents_scenarios
from toolfleet_language.loading.tools import has_code
from toolfleet_language.loading.workflows import build_workflow


class Project:
    """Making one raises `DefinitionError` if anything is wrong."""

    def __init__(self, file: Path, loader: Loader, class_files: Sequence[tuple[Path, str]]) -> None:
        self.loader = loader
        try:
            self.layout = read_layout(file, loader.files)
        except ReportedError:
            loader.finish()
            raise
        shared = self._shared_catalog(class_files)
        files = by_id("workflow", self.layout.workflows, {})
        loader.workflow_ids |= files.keys()
        self.built = [
            build_workflow(each, Reach(loader, shared.extended(each, loader.entries))) for each in files.values()
        ]
        self.catalogs = [shared] * (not self.layout.is_lone) + [built.reach.catalog for built in self.built]
        """The project's, then each workflow's. A lone file's workflow is its project."""
        self.workflows = with_parents_scenarios(self.built)
        self._check(file)
        loader.finish()

    def bundle(self, workflows: Mapping[str, Workflow]) -> Bundle:
        defaults = (chosen_models(None, catalog, self.loader.preparer) for catalog in self.catalogs)
        return Bundle(
            project=self.layout.project["name"],
            workflows=dict(workflows),
            profile=self.loader.profile,
            **self.layout.project.pick("description", "version"),
            default_model=next(filter(None, defaults), ()),
        )

    def everything(self, nearest: Catalog | None = None) -> Catalog:
        """All that the project defines, wherever it does, for use outside its workflows."""
        first = (nearest or self.catalogs[0]).apart_from_input()
        return reduce(Catalog.borrowing, map(Catalog.apart_from_input, self.catalogs), first)

    def _shared_catalog(self, class_files: Sequence[tuple[Path, str]]) -> Catalog:
        layout, entries = self.layout, self.loader.entries
        autoloaded = Catalog(
            defaults=Fields(layout.project.node),
            tools=entries.resolve_all(layout.tools, {}),
            agents=by_id("agent", layout.agents, {}),
        )
        classes = Fields(layout.project.node, {"tools": [self._class_entry(*pair) for pair in class_files]})
        return autoloaded.extended(classes, entries).extended(layout.project, entries)

    def _class_entry(self, path: Path, class_name: str) -> Fields:
        files, text = self.loader.files, f"{path.name}:{class_name}"
        node = Node({}, Source(path.absolute(), files.name(path.absolute()), files.problems), 1)
        return Fields(node, {"execute": text}, {"execute": Node(text, node.source, 1, text)})

    def _check(self, file: Path) -> None:
        problems, profile = self.loader.files.problems, self.loader.profile
        check_workflows(self.built)
        self._check_unused_tools()
        self._check_unused_agents()
        if self.layout.is_whole:
            check_test_names(self.built, self.catalogs, self.loader.entries.builtin_paths)
        profile_bindings(self.catalogs[0].profiles, profile)
        profiles = {name for catalog in self.catalogs for name in catalog.profiles}
        if profile not in {"default", *profiles}:
            problems.add(file.name, 0, undefined("profile", profile, profiles))
        if self.layout.is_lone and problems.mention(r"is not defined(?! here)") and (folder := enclosing_project(file)):
            problems.add(
                file.name,
                0,
                f"a file that is named by itself sees nothing of the project around it. To use that, name the folder"
                f" {folder}, with --workflow {self.layout.project['name']} to run it.",
            )

    def _check_unused_tools(self) -> None:
        used = {id(tool) for built in self.built for tool in built.reach.tool_fields.values()}
        tools = {id(tool): tool for catalog in self.catalogs for tool in catalog.tools.values()}
        for tool in (tool for key, tool in tools.items() if key not in used and has_code(tool)):
            check_tool_templates(tool, None)
            with suppress(ReportedError):
                self.loader.builder.check(tool)

    def _check_unused_agents(self) -> None:
        """And models and MCP servers. A project's agent may count on what a workflow defines."""
        checked = {id(agent) for built in self.built for agent in built.reach.agent_fields.values()}
        for catalog in self.catalogs:
            chosen_models(catalog.models, catalog, self.loader.preparer)
            unused = [agent for agent in catalog.agents.values() if id(agent) not in checked]
            servers = [server for server in catalog.mcps.values() if id(server) not in checked]
            checked.update(map(id, [*unused, *servers]))
            reach = Reach(self.loader, self.everything(catalog) if unused else catalog)
            for agent in unused:
                with suppress(ReportedError):
                    reach.agent(agent["id"], agent.node)
            for server in servers:
                with suppress(ReportedError):
                    mcp_server(server, catalog, self.loader.reader)
