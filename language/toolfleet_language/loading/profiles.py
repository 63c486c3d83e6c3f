"""The bindings of a profile."""

import re
from contextlib import suppress

from toolfleet_language.checks.templates import CALL_NAMES, Place, check_templates
from toolfleet_language.definitions.tools import PATH_KINDS, Binding
from toolfleet_language.grammar.nodes import Fields, ReportedError
from toolfleet_language.loading.catalog import undefined
from toolfleet_language.loading.files import beside


def profile_bindings(profiles: dict[str, Fields], chosen: str) -> dict[str, Binding]:
    """Those of the chosen profile. The others are checked too."""
    bindings = {name: _bindings(profiles, name) for name in profiles}
    return bindings.get(chosen, {})


def _bindings(profiles: dict[str, Fields], name: str) -> dict[str, Binding]:
    chain = [name]
    while parent := profiles[chain[-1]].get("extends"):
        node = profiles[chain[-1]].at("extends")
        if parent not in profiles:
            node.complain(undefined("profile", parent, profiles))
            break
        if parent in chain:
            node.complain(f'profile "{chain[-1]}" extends itself, by way of "{parent}"')
            break
        chain.append(parent)
    bindings = {}
    for ancestor in reversed(chain):
        for resource, fields in profiles[ancestor].get("bindings", {}).items():
            with suppress(ReportedError):
                bindings[resource] = _binding(fields)
    return bindings


def _binding(fields: Fields) -> Binding:
    kind, config = fields["kind"], dict(fields.get("config", {}))
    if "config" not in fields.nodes and kind != "custom" and not fields.get("mock_only"):
        raise fields.node.refuse(f"a binding of kind {kind} needs `config`")
    check_templates(fields.nodes.get("config"), Place(CALL_NAMES, secrets=True))
    path = config.get("path") if kind in PATH_KINDS else None
    if path and re.search(r"\$[{A-Za-z]", path):
        fields.at("config", "path").complain("no shell reads this path. Write ~ for $HOME, or {{ env.NAME }}.")
    if path and path != ":memory:" and not path.startswith("{{"):
        config["path"] = str(beside(fields.at("config", "path"), path))
    return Binding(kind, config, **fields.pick("mock_only", "shared"), where=fields.node.where)
