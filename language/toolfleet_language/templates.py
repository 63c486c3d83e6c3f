"""Rendering `{{ ... }}`.

A scope maps names to JSON or to lazy mappings. Only the names that a template uses are looked up, and what a scope
raises, other than `KeyError`, passes through. A result may be a part of its scope, so neither is ever changed.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

from toolfleet_language.definitions.common import Expression, Json, Template
from toolfleet_language.errors import TemplateError
from toolfleet_language.expressions.data import Meter, member
from toolfleet_language.expressions.syntax import Slot, expression_slot, only_slot, split
from toolfleet_language.values import as_text

__all__ = ["Scope", "as_text", "evaluate", "holds", "is_template", "pieces_of", "render", "render_text"]

Scope: TypeAlias = Mapping[str, object]


def is_template(value: Template) -> bool:
    """Whether rendering could change the value."""
    if isinstance(value, dict):
        return any(is_template(key) or is_template(held) for key, held in value.items())
    if isinstance(value, list | tuple):
        return any(map(is_template, value))
    return isinstance(value, str) and "{{" in value


def render(template: Template, scope: Scope) -> Json:
    """Fill in every string of a JSON value. A string that is one whole expression keeps its type."""
    return _render(template, scope, Meter())


def render_text(template: str, scope: Scope) -> str:
    return _render_text(template, scope, Meter())


def pieces_of(template: str, scope: Scope) -> list[tuple[Json, bool]]:
    """The literal texts and the values of expressions, in order, each with whether it is a value."""
    meter = Meter()
    return [(part, False) if isinstance(part, str) else (_value(part, scope, meter), True) for part in split(template)]


def evaluate(expression: Expression, scope: Scope) -> Json:
    """The value of an expression, with or without its braces."""
    source = expression_slot(expression)
    return _value(source, scope, Meter()) if source else render(expression, scope)


def holds(expression: Expression, scope: Scope) -> bool:
    return bool(evaluate(expression, scope))


def _render(template: Template, scope: Scope, meter: Meter) -> Json:
    if isinstance(template, str):
        return _render_string(template, scope, meter) if "{{" in template else template
    if isinstance(template, dict):
        return {_render_text(key, scope, meter): _render(held, scope, meter) for key, held in template.items()}
    if isinstance(template, list | tuple):
        return [_render(held, scope, meter) for held in template]
    return template


def _render_string(template: str, scope: Scope, meter: Meter) -> Json:
    parts = split(template)
    if len(parts) == 1 and isinstance(parts[0], Slot):
        return _value(parts[0], scope, meter)
    # A YAML block ends in a newline, which should not turn its one expression into text.
    whole = only_slot(template) if template.endswith("\n") else None
    if whole is None:
        return _render_text(template, scope, meter)
    value = _value(whole, scope, meter)
    return "".join(value if isinstance(part, Slot) else part for part in parts) if isinstance(value, str) else value


def _render_text(template: str, scope: Scope, meter: Meter) -> str:
    if "{{" not in template:
        return template
    return "".join([part if isinstance(part, str) else as_text(_value(part, scope, meter)) for part in split(template)])


def _value(source: Slot, scope: Scope, meter: Meter) -> Json:
    try:
        if source.path:
            return meter.share(_follow(source.path, scope))
        return meter.copy(_compute(source.source, scope, meter))
    except TemplateError as error:
        raise type(error)(f"in {quoted(source)}: {error}") from None
    except RecursionError:
        raise TemplateError(f"in {quoted(source)}: the expression or its value is nested too deeply") from None


def _follow(path: tuple[str, ...], scope: Scope) -> Any:
    value: Any = scope
    for depth, name in enumerate(path):
        value = value[name] if type(value) is dict and name in value else member(value, name, ".".join(path[:depth]))
    return value


def _compute(source: str, scope: Scope, meter: Meter) -> Any:
    from toolfleet_language.expressions.evaluation import Evaluation, parse

    return Evaluation(scope, meter).value(parse(source))


def quoted(source: Slot) -> str:
    """An expression as a message quotes it."""
    text = " ".join(source.source.split())
    return f"{{{{ {text if len(text) <= 100 else text[:100] + '...'} }}}}"
