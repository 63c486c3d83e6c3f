"""Keys that tools, agents, tasks and workflows share."""

import re
from typing import Any

from toolfleet_language.definitions.common import Budget, Concurrency, Json, Retry
from toolfleet_language.environment import RESERVED_PREFIX
from toolfleet_language.errors import InvalidError
from toolfleet_language.grammar.nodes import Node
from toolfleet_language.grammar.shapes import (
    COUNT,
    DURATION,
    EXPRESSION,
    ID,
    TEXT,
    TEXTS,
    Shape,
    choice,
    either,
    list_of,
    map_of,
    matching,
    mismatch,
    number,
    then,
    value_of,
    word,
)
from toolfleet_language.values import as_text


def _retry(**given: Any) -> Retry:
    return Retry(**{"max_interval": max(Retry().max_interval, given.get("interval", 0.0))} | given)


def _budget(**given: Any) -> Budget:
    if not given.keys() & {"tokens", "usd"}:
        raise InvalidError("a budget needs `tokens` or `usd`")
    return Budget(**given)


def _positive(seconds: float) -> float:
    if not seconds:
        raise InvalidError("this duration must be longer than 0")
    return seconds


def _users_queue(name: str) -> str:
    # A queue is a Redis key under its own name, beside ours and Celery's.
    if taken := re.search(r"^(tf:|engine\.|lane\.|_kombu\.)|\.sandbox$", name):
        raise InvalidError(f'the queue "{name}" needs another name: those with "{taken[0]}" are Toolfleet\'s own')
    return name


def _variable(node: Node, label: str) -> Json:
    if isinstance(node.value, dict | list):
        raise mismatch(node, label, "text, a number or a boolean")
    # A version such as 3.10 must reach the tool as it was typed.
    return node.value if node.value is not None and as_text(node.value) == node.text else node.text


PERIOD = then(DURATION, _positive)
QUEUE = then(matching(re.compile(r"[\w.:-]{1,128}"), "a queue's name, of letters, digits and . : _ -"), _users_queue)
RETRY = either(
    scalar=then(COUNT, Retry),
    mapping=value_of(
        _retry,
        "`retry`",
        {
            "attempts": COUNT,
            "backoff": choice("exponential", "linear", "fixed"),
            "interval": DURATION,
            "max_interval": DURATION,
        },
    ),
)
POLICY = {"retry": RETRY, "timeout": PERIOD, "queue": QUEUE}
CONCURRENCY = either(
    scalar=then(COUNT, Concurrency),
    mapping=value_of(Concurrency, "`concurrency`", {"limit": COUNT, "key": TEXT}, "limit"),
)
BUDGET = value_of(
    _budget, "`budget`", {"tokens": COUNT, "usd": number(0, above=True), "on_spent": choice("wait", "fail")}
)
VARIABLES = map_of(
    Shape(_variable, {"type": ["string", "number", "boolean", "null"]}),
    keys=matching(
        re.compile(rf"(?!{RESERVED_PREFIX})[A-Za-z_][\w.-]*"),
        f"a variable's name, such as API_KEY, that does not begin with {RESERVED_PREFIX}",
    ),
)
APPROVAL = then(
    EXPRESSION, lambda text: {"true": "true", "yes": "true", "false": None, "no": None}.get(text.lower(), text)
)
_HOST = matching(
    re.compile(r"(?!(?:none|full)$)((\*\.)?[\w-]+(\.[\w-]+)*|\[[0-9a-fA-F:.]+\])(:\d{1,5})?"),
    "a host such as api.example.com, *.example.com or host:8080, with no scheme or path",
)
SANDBOX = {
    "requirements": TEXTS,
    "image": TEXT,
    "network": either(
        scalar=word("none", "full", wanted="none, full, or a list of hosts such as [api.example.com]"),
        sequence=then(list_of(then(_HOST, str.lower)), lambda hosts: hosts or "none"),
    ),
    "resources": list_of(ID, or_one=True),
}
