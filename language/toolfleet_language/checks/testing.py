"""The ids that scenarios and tests name. Under a misspelt one, a real tool would run, or a count of 0 always hold."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from toolfleet_language.grammar.nodes import Fields, Node
from toolfleet_language.loading.catalog import Catalog, undefined
from toolfleet_language.loading.workflows import Built
from toolfleet_language.reachability import servers_of


def check_test_names(all_built: Sequence[Built], catalogs: Sequence[Catalog], builtins: Iterable[str]) -> None:
    """An id may belong to any workflow of the project, since a child run shares its parent's scenario."""
    declared = [agent for catalog in catalogs for agent in catalog.agents.values()]
    servers = {name for catalog in catalogs for name in catalog.mcps} | _inline_ids(declared, "mcps")
    tools = {*builtins, *_inline_ids(declared, "tools")}.union(
        *(catalog.tools for catalog in catalogs), *(built.workflow.tools for built in all_built)
    )
    agents = {agent["id"] for agent in declared}.union(
        *({*built.workflow.agents, *built.faulty} for built in all_built)
    )
    anything = tools.union(agents, *({built.workflow.id, *built.tasks} for built in all_built))
    allowed: defaultdict[str, set[str | None]] = defaultdict(set)  # None stands for no allow-list.
    for each in (server for built in all_built for server in servers_of(built.workflow)):
        allowed[each.id].update([None] if each.tools is None else each.tools)

    def check(node: Node | None, noun: str, known: set[str]) -> None:
        for key, place in node.members().items() if node else ():
            name = key if isinstance(key, str) else place.text
            server, _, tool = name.partition(".")
            if name not in known and not (tool and server in servers):
                place.complain(undefined(noun, name, known))
            elif name not in known and (listed := allowed.get(server)) and None not in listed and tool not in listed:
                place.complain(undefined(noun, name, (f"{server}.{each}" for each in listed)))

    for scenario in {id(each): each for catalog in catalogs for each in catalog.scenarios.values()}.values():
        check(scenario.nodes.get("tools"), "tool", tools)
        check(scenario.nodes.get("agents"), "agent", agents)
    for test in (test for built in all_built for test in built.file.get("tests", ())):
        for node in (test.nodes.get("approvals"), test.at("expect").member("calls"), test.at("expect").member("order")):
            check(node, "tool or task", anything)


def _inline_ids(agents: Iterable[Fields], key: str) -> set[str]:
    return {entry["id"] for agent in agents for entry in agent.get(key, ()) if "id" in entry}
