"""Reading YAML 1.2 into nodes, within limits.

Only libyaml's events are used. It is many times as fast as a parser in Python, and the meaning of scalars, aliases and
merges is decided here, where their size can be counted before anything is expanded.
"""

import math
import re
from dataclasses import dataclass
from typing import Any

import yaml

from toolfleet_language.expressions.syntax import closing_braces
from toolfleet_language.grammar.nodes import Node, ReportedError, Source
from toolfleet_language.limits import Limits
from toolfleet_language.values import format_size

_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
# A leading zero keeps a number text, as a postcode or an account number must be.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,999})|0x[0-9a-fA-F]{1,99}|0o[0-7]{1,99}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|(0|[1-9][0-9]{0,99})(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
# Unicode's noncharacters, which stand in for YAML's punctuation inside an unquoted template.
_PUNCTUATION, _STAND_INS = "{}[],:#", "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4\ufdd5\ufdd6"
_HIDE, _RESTORE = str.maketrans(_PUNCTUATION, _STAND_INS), str.maketrans(_STAND_INS, _PUNCTUATION)
_HINTS = {
    "mapping values are not allowed": 'Check the indentation, and put quotes around text that holds ": ".',
    "cannot start any token": "Indent with spaces, not tabs, and put quotes around text that begins with a symbol.",
    "tab character": "Indent with spaces, not tabs.",
    "did not find expected": "Check the indentation, quotes and brackets here.",
    "could not find expected ':'": 'A key is followed by ": ", with the space.',
    "escape": "Inside double quotes a backslash is written twice. Single quotes keep it as it is.",
}


_PASTED = {
    "\xa0": "There is a no-break space here, as in text copied from a web page. Type a plain space in its place.",
    "```": "Remove the ``` lines around the YAML.",
}


class _SyntaxError(Exception):
    def __init__(self, line: int, message: str) -> None:
        self.line, self.message = line, message


@dataclass(slots=True)
class _Measured:
    node: Node
    size: int
    """Roughly its bytes, with aliases expanded."""
    height: int


def parse_yaml(text: str, source: Source, limits: Limits) -> Node:
    try:
        return _Composer(text, source, limits).document()
    except _SyntaxError as error:
        fault = error
    if "{{" in text:
        try:
            return _Composer("\n".join(map(_hide_templates, text.split("\n"))), source, limits, hidden=True).document()
        except _SyntaxError as error:
            fault = error
    source.problems.add(source.name, fault.line, fault.message)
    raise ReportedError


def _hide_templates(line: str) -> str:
    pieces, position = [], 0
    scanned = line.replace('\\"', "__")  # Inside YAML's double quotes, an expression's own are escaped.
    while (start := line.find("{{", position)) >= 0 and (end := closing_braces(scanned, start + 2)) is not None:
        pieces += [line[position:start], line[start : end + 2].translate(_HIDE)]
        position = end + 2
    return "".join(pieces) + line[position:]


def _scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-.":
        return text
    if _INTEGER.fullmatch(text):
        return int(text, 0)
    return float(text) if _FLOAT.fullmatch(text) and math.isfinite(float(text)) else text


class _Composer:
    def __init__(self, text: str, source: Source, limits: Limits, *, hidden: bool = False) -> None:
        self._text = text
        self._events = yaml.parse(text, Loader=yaml.CBaseLoader)
        self._source = source
        self._limits = limits
        self._hidden = hidden
        self._anchors: dict[str, _Measured] = {}
        self._size = 0

    def document(self) -> Node:
        try:
            roots = [self._node(next(self._events), 0).node for e in self._events if type(e) is yaml.DocumentStartEvent]
        except yaml.MarkedYAMLError as error:
            raise self._explained(error) from None
        except yaml.reader.ReaderError as error:
            line = self._text.encode()[: error.position].count(b"\n") + 1
            raise _SyntaxError(line, "this line holds a control character. Remove it.") from None
        roots = [root for root in roots if root.value is not None]
        if len(roots) > 1:
            raise roots[1].refuse("a second YAML document begins here. Give it a file of its own.")
        return roots[0] if roots else Node(None, self._source, 1)

    def _explained(self, error: yaml.MarkedYAMLError) -> _SyntaxError:
        problem = str(error.problem)
        unfinished = "end of stream" in problem or "could not find" in problem
        mark = error.context_mark if unfinished and error.context_mark else error.problem_mark
        line = mark.line + 1 if mark else 1
        if "nesting depth" in problem:  # libyaml's own limit, which it can reach while it looks ahead.
            return _SyntaxError(line, f"this is nested more than {self._limits.nesting} deep")
        hint = next((hint for sign, hint in _HINTS.items() if sign in problem), "Is a quote or a bracket left open?")
        if error.context_mark and error.context_mark.line + 1 != line and "flow" in str(error.context):
            hint = f"The bracket on line {error.context_mark.line + 1} is still open."
        nearby = "\n".join(self._text.split("\n")[max(0, line - 2) : line])
        hint = next((hint for sign, hint in _PASTED.items() if sign in nearby), hint)
        return _SyntaxError(line, f"not valid YAML: {problem}. {hint}")

    def _node(self, event: Any, depth: int) -> _Measured:
        kind, node = type(event), Node(None, self._source, event.start_mark.line + 1)
        if kind is yaml.AliasEvent:
            return self._alias(event.anchor, node, depth)
        if event.tag not in (None, "!", "tag:yaml.org,2002:str"):
            raise node.refuse(f"the YAML tag {event.tag} is not supported. If this is text, put quotes around it.")
        before, height = self._size, 0
        if kind is yaml.ScalarEvent:
            node.text = event.value.translate(_RESTORE) if self._hidden else event.value
            node.value = node.text if event.style or event.tag else _scalar(node.text)
            node.is_block = event.style in ("|", ">")
        else:
            self._count(node, 0, depth + 1)
            height = 1 + (self._list if kind is yaml.SequenceStartEvent else self._mapping)(node, depth + 1)
        self._count(node, len(node.text) + 1, depth)
        measured = _Measured(node, self._size - before, height)
        if event.anchor:
            self._anchors[event.anchor] = measured
        return measured

    def _alias(self, anchor: str, place: Node, depth: int) -> _Measured:
        if anchor not in self._anchors:
            raise place.refuse(f"*{anchor} names no anchor that is complete before it. If this is text, quote it.")
        measured = self._anchors[anchor]
        self._count(place, measured.size, depth + measured.height)
        return measured

    def _count(self, node: Node, size: int, depth: int) -> None:
        self._size += size
        if depth > self._limits.nesting:
            raise node.refuse(f"this is nested more than {self._limits.nesting} deep")
        if self._size > self._limits.definition_bytes:
            limit = format_size(self._limits.definition_bytes)
            raise node.refuse(f"with its aliases expanded, the file is larger than the limit of {limit}")

    def _list(self, node: Node, depth: int) -> int:
        node.value, height = [], 0
        while type(event := next(self._events)) is not yaml.SequenceEndEvent:
            item = self._node(event, depth)
            node.value.append(item.node)
            height = max(height, item.height)
        return height

    def _mapping(self, node: Node, depth: int) -> int:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        height = 0
        while type(event := next(self._events)) is not yaml.MappingEndEvent:
            key = self._node(event, depth).node
            if isinstance(key.value, dict | list):
                raise _SyntaxError(key.line, "a key must be text. Put quotes around a template that spans lines.")
            if key.text.strip("\xa0") != key.text and not getattr(event, "style", None):
                raise _SyntaxError(key.line, _PASTED["\xa0"])
            member = self._node(value_event := next(self._events), depth)
            height = max(height, member.height)
            if key.text == "<<" and not getattr(event, "style", None):
                merged = _merged(member.node) | merged
                continue
            name = key.text.lower() if isinstance(key.value, bool) else key.text
            if name in own:
                key.complain(f'"{key.text}" is given twice: also on line {own[name].line}. Keep one.')
            if isinstance(value_event, yaml.CollectionStartEvent):
                member.node.line = key.line
            own[name] = member.node
        node.value = merged | own
        return height


def _merged(node: Node) -> dict[str, Node]:
    merged: dict[str, Node] = {}
    for part in node.value if isinstance(node.value, list) else [node]:
        if not isinstance(part.value, dict):
            raise node.refuse("`<<` takes a mapping or a list of mappings")
        merged = part.value | merged
    return merged
