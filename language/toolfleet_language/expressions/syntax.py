"""Finding the expressions in a text, and spelling them as Jinja does."""

import re
from dataclasses import dataclass
from functools import lru_cache

from toolfleet_language.errors import TemplateError
from toolfleet_language.values import shown, to_json

CONSTANTS = frozenset({"true", "false", "none", "null", "True", "False", "None"})
_OPERATOR_WORDS = frozenset({"and", "or", "not", "if", "else", "in", "is"})
_LONGEST_EXPRESSION = 20_000
_STRING = r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?"""
_STRING_OR_BRACE = re.compile(_STRING + r"|[{}]", re.DOTALL)
_TOKEN = re.compile(_STRING + r"|(?:tasks|headers)\.[\w-]+|\w+|\s+|.", re.DOTALL)
_PATH = re.compile(r"\.?((?:(?:tasks|headers)\.[\w-]+|[^\W\d]\w*)(?:\.[^\W\d]\w*)*)")


@dataclass(frozen=True, slots=True)
class Slot:
    """One expression."""

    source: str
    path: tuple[str, ...] | None
    """Its names, if it is only a dotted path."""


@lru_cache(maxsize=8192)
def slot(source: str) -> Slot:
    source = source.strip()
    if not source:
        raise TemplateError("an expression is empty. To write the braces themselves, use {{ '{{' }}.")
    if len(source) > _LONGEST_EXPRESSION:
        raise TemplateError(f"an expression is longer than {_LONGEST_EXPRESSION} characters")
    match = _PATH.fullmatch(source)
    path = tuple(match[1].split(".")) if match else None
    return Slot(source, None if path and path[0] in CONSTANTS else path)


@lru_cache(maxsize=8192)
def split(template: str) -> tuple[str | Slot, ...]:
    """The literal pieces and expressions of a template, in order."""
    parts: list[str | Slot] = []
    position = 0
    while (start := template.find("{{", position)) >= 0:
        end = closing_braces(template, start + 2)
        if end is None:
            raise TemplateError(f"{shown(template[start:])} has no closing }}}}")
        parts += [template[position:start], slot(template[start + 2 : end])]
        position = end + 2
    return tuple(part for part in (*parts, template[position:]) if part)


def closing_braces(text: str, start: int) -> int | None:
    """Where the `}}` stands that closes the expression that begins at `start`."""
    depth = 0
    for match in _STRING_OR_BRACE.finditer(text, start):
        if depth == 0 and text.startswith("}}", match.start()):
            return match.start()
        depth += {"{": 1, "}": -1}.get(match[0], 0)
    return None


def only_slot(template: str) -> Slot | None:
    """The expression of a template that holds nothing else but white space."""
    parts = [part for part in split(template) if isinstance(part, Slot) or part.strip()]
    return parts[0] if len(parts) == 1 and isinstance(parts[0], Slot) else None


def expression_slot(expression: str) -> Slot | None:
    """An expression with or without its braces. None if it is a longer template."""
    return only_slot(expression) if expression.lstrip().startswith("{{") else slot(expression)


def with_variable(template: str, name: str, value: object) -> str:
    """The template with `value`, itself a template, written in wherever it reads `env.<name>`."""
    pieces = [to_json(value)]
    if isinstance(value, str) and value:
        pieces = [to_json(part) if isinstance(part, str) else f"({part.source})" for part in split(value)]
    reads = re.compile(rf"({_STRING})|(?<![\w.\])])\.?env\.{re.escape(name)}\b", re.DOTALL)

    def rewritten(source: str) -> str:
        return reads.sub(lambda match: match[1] or f"({' ~ '.join(pieces)})", source)

    return "".join(part if isinstance(part, str) else f"{{{{ {rewritten(part.source)} }}}}" for part in split(template))


def in_jinja(source: str) -> str:
    """The expression without leading dots, and with ids that may hold hyphens in brackets."""
    tokens: list[str] = []
    previous, after_value = "", False
    for token in _TOKEN.findall(source):
        if token == "." and not after_value:
            continue
        is_key = previous == "."
        if token.startswith(("tasks.", "headers.")) and not is_key:
            tokens.append('{}["{}"]'.format(*token.split(".")))
        else:
            tokens.append("none" if token == "null" and not is_key else token)
        if not token.isspace():
            is_operator = token in _OPERATOR_WORDS and not is_key
            previous, after_value = token, not is_operator and (token[-1].isalnum() or token[-1] in "_)]}'\"")
    return "".join(tokens)
