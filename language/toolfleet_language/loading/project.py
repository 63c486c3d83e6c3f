"""A project, read and checked, with what its bundle leaves out: the definitions that no workflow uses."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from toolfleet_language.checks.project import check_test_names, check_workflows
from toolfleet_language.checks.templates import check_tool_templates
from toolfleet_language.definitions.bundle import Bundle, Workflow
from toolfleet_language.definitions.testing import Scenario
from toolfleet_language.grammar.nodes import Fields, Node, ReportedError, Source
from toolfleet_language.limits import Limits
from toolfleet_language.loading.catalog import Catalog, by_id, undefined
from toolfleet_language.loading.layout import Layout, main_file, read_layout
from toolfleet_language.loading.loader import Loader
from toolfleet_language.loading.models import chosen_models
from toolfleet_language.loading.reach import Reach
from toolfleet_language.loading.tools import has_code
from toolfleet_language.loading.workflows import Built, build_workflow
from toolfleet_language.preparer import Preparer
from toolfleet_language.runnable import reachable


class Project:
    """Raises `DefinitionError` when it is made, if anything is wrong."""

    def __init__(
        self,
        path: Path,
        preparer: Preparer,
        profile: str | None,
        limits: Limits,
        class_files: Sequence[tuple[Path, str]],
    ) -> None:
        file = main_file(path)
        self.loader = Loader(file.parent, preparer, profile, limits)
        try:
            self.layout = read_layout(file, self.loader.files)
        except ReportedError:
            self.loader.finish()
            raise
        self.shared = self._shared_catalog(self.layout, class_files)
        files = by_id("workflow", self.layout.workflows, {})
        self.loader.workflow_ids |= files.keys()
        self.built = [
            build_workflow(fields, Reach(self.loader, self.shared.extended(fields, self.loader.entries)))
            for fields in files.values()
        ]
        check_workflows(self.built)
        self._check_unused()
        self._check_profile()
        if not self.loader.files.problems or self.built:
            check_test_names(self.built, self.loader.entries.builtin_paths)
        self.loader.finish()

    @property
    def catalogs(self) -> list[Catalog]:
        """The project's, then each workflow's. A lone file's workflow is its project."""
        own = [built.reach.catalog for built in self.built]
        return (
            own
            if self.layout.project.node is (self.built[0].file.node if self.built else None)
            else [self.shared, *own]
        )

    def bundle(self, built: Sequence[Built]) -> Bundle:
        defaults = (chosen_models(None, catalog, self.loader.preparer) for catalog in self.catalogs)
        return Bundle(
            project=self.layout.project["name"],
            workflows=_with_parents_scenarios({each.workflow.id: each.workflow for each in built}),
            profile=self.loader.profile,
            **self.layout.project.pick("description", "version"),
            default_model=next(filter(None, defaults), ()),
        )

    def _shared_catalog(self, layout: Layout, class_files: Sequence[tuple[Path, str]]) -> Catalog:
        entries = self.loader.entries
        autoloaded = Catalog(
            Fields(layout.project.node),
            tools=entries.resolve_all(layout.tools, {}),
            agents=by_id("agent", layout.agents, {}),
        )
        classes = Fields(layout.project.node, {"tools": [self._class_entry(*pair) for pair in class_files]})
        return autoloaded.extended(classes, entries).extended(layout.project, entries)

    def _class_entry(self, path: Path, class_name: str) -> Fields:
        files, text = self.loader.files, f"{path.name}:{class_name}"
        node = Node({}, Source(path.absolute(), files.name(path.absolute()), files.problems), 1)
        return Fields(node, {"execute": text}, {"execute": Node(text, node.source, 1, text)})

    def _check_unused(self) -> None:
        tools = {id(fields) for built in self.built for fields in built.reach.tool_fields.values()}
        agents = {id(fields) for built in self.built for fields in built.reach.agent_fields.values()}
        for catalog in reversed(self.catalogs):
            for tool in catalog.tools.values():
                if id(tool) not in tools and has_code(tool):
                    tools.add(id(tool))
                    check_tool_templates(tool, None)
                    with suppress(ReportedError):
                        self.loader.builder.check(tool)
            chosen_models(catalog.models, catalog, self.loader.preparer)
        for catalog in self.catalogs:
            for name, agent in catalog.agents.items():
                if id(agent) not in agents:
                    agents.add(id(agent))
                    with suppress(ReportedError):
                        Reach(self.loader, self.everything(catalog)).agent(name, agent.node)

    def everything(self, nearest: Catalog | None = None) -> Catalog:
        """All that the project defines, wherever it does."""
        catalog = nearest or self.catalogs[0]
        for other in self.catalogs:
            catalog = catalog.borrowing(other)
        return catalog

    def _check_profile(self) -> None:
        known = {name for catalog in self.catalogs for name in catalog.profiles}
        if self.loader.profile not in {"default", *known}:
            self.loader.files.problems.add(
                self.layout.project.node.source.name, 0, undefined("profile", self.loader.profile, known)
            )


def _with_parents_scenarios(workflows: dict[str, Workflow]) -> dict[str, Workflow]:
    """A child run shares its parent's scenario, so each workflow gets the mocks and scripts of those that can start it."""
    scenarios = {name: dict(workflow.scenarios) for name, workflow in workflows.items()}
    for parent in workflows.values():
        for child in reachable(workflows, parent.id)[1:] if parent.scenarios else ():
            for name, theirs in parent.scenarios.items():
                own = scenarios[child.id].get(name, Scenario())
                scenarios[child.id][name] = Scenario(theirs.tools | own.tools, theirs.agents | own.agents)
    return {name: replace(workflow, scenarios=scenarios[name]) for name, workflow in workflows.items()}
