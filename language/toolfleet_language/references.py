"""What templates read, found without rendering them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from toolfleet_language.definitions.common import Template
from toolfleet_language.expressions.syntax import Slot, split


@dataclass(frozen=True, slots=True)
class Reference:
    path: tuple[str, ...]
    """The names that are read, as far as they are literal."""
    forgiven: bool = False
    """It stands before `default` or `is defined`, so it may be missing."""


@lru_cache(maxsize=8192)
def references(slot: Slot) -> tuple[Reference, ...]:
    """Raises `TemplateError` if the expression cannot be read."""
    if slot.path:
        return (Reference(slot.path),)
    from toolfleet_language.expressions.evaluation import parse

    return tuple(_walk(parse(slot.source), False))


def _walk(node: Any, forgiven: bool) -> Iterator[Reference]:
    from jinja2 import nodes

    if path := _path(node):
        yield Reference(path, forgiven)
    elif isinstance(node, nodes.Call):
        match node.node:
            case nodes.Getattr(node=owner, attr="get") if node.args:
                yield from _walk(nodes.Getitem(owner, node.args[0], "load"), True)
            case nodes.Getattr(node=owner):
                yield from _walk(owner, forgiven)
        for argument in node.args:
            yield from _walk(argument, forgiven)
    else:
        forgives = isinstance(node, nodes.Filter | nodes.Test) and node.name in ("default", "d", "defined", "undefined")
        for child in node.iter_child_nodes():
            yield from _walk(child, forgiven or (forgives and child is node.node))


def _path(node: Any) -> tuple[str, ...]:
    from jinja2 import nodes

    match node:
        case nodes.Name():
            return (node.name,)
        case nodes.Getattr(attr=key) | nodes.Getitem(arg=nodes.Const(value=key)):
            holder = _path(node.node)
            return (*holder, str(key)) if holder else ()
    return ()


def comparisons(slot: Slot) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each path that is tested for being a literal text, or one of a list of them, with that text."""
    if slot.path:
        return
    from jinja2 import nodes

    from toolfleet_language.expressions.evaluation import parse

    tree = parse(slot.source)
    for node in (tree, *tree.find_all(nodes.Compare)):
        if isinstance(node, nodes.Compare):
            test = node.ops[0]
            is_among = test.op in ("in", "notin") and isinstance(test.expr, nodes.List | nodes.Tuple)
            for other in test.expr.iter_child_nodes() if is_among else [test.expr] * (test.op in ("eq", "ne")):
                if isinstance(other, nodes.Const) and isinstance(other.value, str):
                    yield _path(node.expr), other.value


def template_references(template: Template) -> Iterator[Reference]:
    if isinstance(template, dict):
        template = [*template, *template.values()]
    if isinstance(template, list | tuple):
        for member in template:
            yield from template_references(member)
    elif isinstance(template, str) and "{{" in template:
        for part in split(template):
            yield from references(part) if isinstance(part, Slot) else ()


def variables_read(template: Template, *, forgiven: bool = True) -> list[str]:
    """The names read from `env`; `*` stands for one that is computed. `forgiven` keeps those that may be missing."""
    found = (each for each in template_references(template) if each.path[0] == "env")
    return [(*each.path, "*")[1] for each in found if forgiven or not each.forgiven]


def secrets_behind(
    names: Sequence[str], layers: Sequence[Mapping[str, Template]], *, forgiven: bool = True
) -> set[str]:
    """The worker's variables that reading these from `env` comes down to. `layers` are as `Environment` takes them."""
    secrets, seen = set(), set()
    wanted = [(name, 0) for name in names]
    while wanted:
        name, first = wanted.pop()
        depth = next((depth for depth in range(first, len(layers)) if name in layers[depth]), None)
        if depth is None:
            secrets.add(name)
        elif (name, depth) not in seen:
            seen.add((name, depth))
            others = variables_read(layers[depth][name], forgiven=forgiven)
            wanted += [(other, depth + 1 if other == name else 0) for other in others]
    return secrets
