"""The definitions that a workflow can see: its own, over its project's."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from toolfleet_language.checks.templates import CALL_NAMES, Place, check_templates
from toolfleet_language.definitions.common import Template
from toolfleet_language.errors import TemplateError, did_you_mean
from toolfleet_language.expressions.syntax import with_variable
from toolfleet_language.grammar.nodes import Fields, Node
from toolfleet_language.loading.tool_entries import ToolEntries
from toolfleet_language.references import template_references, variables_read


@dataclass(frozen=True)
class Catalog:
    defaults: Fields
    env: dict[str, Template] = field(default_factory=dict)
    tools: dict[str, Fields] = field(default_factory=dict)
    listed: frozenset[str] = frozenset()
    """The tools that agents inherit: those in a `tools` list, and not those that were only autoloaded."""
    agents: dict[str, Fields] = field(default_factory=dict)
    mcps: dict[str, Fields] = field(default_factory=dict)
    models: tuple[Fields, ...] = ()
    """The nearest first."""
    profiles: dict[str, Fields] = field(default_factory=dict)
    scenarios: dict[str, Fields] = field(default_factory=dict)

    def extended(self, file: Fields, entries: ToolEntries) -> "Catalog":
        """With the shared keys of a project's or a workflow's file laid over this."""
        tools = entries.resolve_all(file.get("tools", ()), self.tools)
        _check_models(file.get("models", ()))
        check_templates(file.nodes.get("env"), Place(CALL_NAMES, secrets=True))
        return Catalog(
            defaults=file["defaults"].over(self.defaults) if "defaults" in file else self.defaults,
            env=merged_env(self.env, file.get("env", {})),
            tools=self.tools | tools,
            listed=self.listed | tools.keys(),
            agents=self.agents | by_id("agent", file.get("agents", ()), self.agents),
            mcps=self.mcps | by_id("MCP server", file.get("mcps", ()), self.mcps),
            models=(*file.get("models", ()), *self.models),
            profiles=_merged(self.profiles, file.get("profiles", {}), ("bindings",)),
            scenarios=_merged(self.scenarios, file.get("scenarios", {}), ("tools", "agents")),
        )

    def apart_from_input(self) -> "Catalog":
        """Without the variables that only make sense for a run of its own workflow."""
        return replace(self, env={name: value for name, value in self.env.items() if not _reads_input(value)})

    def borrowing(self, other: "Catalog") -> "Catalog":
        """With those definitions of `other` that this lacks. A borrowed agent keeps the tools that it had."""
        inherited = tuple(
            Fields(other.tools[name].node, {"id": name}, {"id": other.tools[name].node})
            for name in sorted(other.listed)
        )
        agents = {
            name: Fields(agent.node, {"tools": inherited, **agent}, agent.nodes) for name, agent in other.agents.items()
        }
        return replace(
            self,
            env=other.env | self.env,
            tools=other.tools | self.tools,
            agents=agents | self.agents,
            mcps=other.mcps | self.mcps,
            models=(*self.models, *other.models),
            profiles=_merged(other.profiles, self.profiles, ("bindings",)),
            scenarios=_merged(other.scenarios, self.scenarios, ("tools", "agents")),
        )


def _reads_input(template: Template) -> bool:
    try:
        return any("input" in reference.path[:2] for reference in template_references(template))
    except TemplateError:
        return False  # Reported where templates are checked.


def by_id(noun: str, entries: Iterable[Fields], outer: Mapping[str, Fields]) -> dict[str, Fields]:
    """The entries of one list. One that is only an id refers to `outer`."""
    found: dict[str, Fields] = {}
    for entry in entries:
        name = entry.get("id")
        if name is None:
            if "id" not in entry.nodes and noun == "agent":
                entry.node.complain("an agent needs `id`")
        elif name in found:
            entry.node.complain(f'{noun} "{name}" is defined twice: also at {found[name].node.where}')
        elif isinstance(entry.node.value, dict) and (len(entry.nodes) > 1 or name not in outer):
            found[name] = entry
        elif name in outer:
            found[name] = outer[name]
        else:
            entry.node.complain(undefined(noun, name, outer))
    return found


def undefined(noun: str, name: str, known: Iterable[str]) -> str:
    names = sorted(known)
    listing = f" There {'is' if len(names) == 1 else 'are'}: {', '.join(names)}." if 0 < len(names) <= 15 else ""
    return f'{noun} "{name}" is not defined.{did_you_mean(name, names[:2000]) or listing}'


def merged_env(outer: dict[str, Template], inner: dict[str, Template]) -> dict[str, Template]:
    """`inner` over `outer`. Where one builds on its outer value, as in `{{ env.PATH }}:/x`, that is written in."""
    return outer | {
        name: _built_on(name, outer[name], value) if name in outer else value for name, value in inner.items()
    }


def _built_on(name: str, outer: Template, value: Template) -> Template:
    try:
        return with_variable(value, name, outer) if name in variables_read(value) else value
    except TemplateError:
        return value  # Reported where templates are checked.


def _merged(outer: dict[str, Fields], inner: dict[str, Fields], keys: tuple[str, ...]) -> dict[str, Fields]:
    return outer | {name: fields.over(outer[name], keys) if name in outer else fields for name, fields in inner.items()}


def _check_models(models: tuple[Fields, ...]) -> None:
    by_id("model", models, {})
    defaults: list[Node] = [model.at("default") for model in models if model.get("default")]
    for extra in defaults[1:]:
        extra.complain(f"only one model can be the default, and that at {defaults[0].where} is too")
