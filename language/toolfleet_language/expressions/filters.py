"""The filters, tests and methods that an expression may use. Whatever can multiply data is charged before it runs."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sized
from functools import partial
from typing import Any

import msgspec
from jinja2 import Environment, StrictUndefined, Undefined

from toolfleet_language.errors import TemplateError, did_you_mean
from toolfleet_language.expressions import times
from toolfleet_language.expressions.data import MEMBER_COST, Meter, MissingNameError, kind_of, member
from toolfleet_language.limits import Limits
from toolfleet_language.values import check_nesting, from_json, to_json

_CALL_COST = 64
_CHARACTER_COST = 8
"""For a filter that may take a text apart, where each character can become an object."""
_GLANCES = frozenset({"count", "d", "default", "first", "last", "length"})
_WHOLE_TEXT = frozenset({"lower", "replace", "split", "string", "tojson", "trim", "truncate", "upper"})
MOST_BITS = 4096
_SPACES = [character for character in map(chr, range(0x3001)) if character.isspace()]


class _JsonEnvironment(Environment):
    """Makes a filter's `attribute` argument read keys only."""

    def getitem(self, obj: Any, argument: Any) -> Any:
        try:
            return obj if isinstance(obj, Undefined) else member(obj, argument, "an item")
        except MissingNameError as error:
            return StrictUndefined(hint=str(error), exc=MissingNameError)  # type: ignore[arg-type]


JINJA = _JsonEnvironment(undefined=StrictUndefined)


def small_enough(value: Any) -> Any:
    if isinstance(value, int) and value.bit_length() > MOST_BITS:
        raise TemplateError("the number is too large")
    return value


def apply_filter(meter: Meter, name: str, value: Any, /, *args: Any, **options: Any) -> Any:
    if name not in FILTERS:
        raise TemplateError(f'there is no filter "{name}".{did_you_mean(name, FILTERS)}')
    if name not in _GLANCES:
        meter.charge(_size(value) * (_CHARACTER_COST if isinstance(value, str) and name not in _WHOLE_TEXT else 1))
    result = FILTERS[name](meter, value, *args, **options)
    if isinstance(result, Iterator):
        result = list(result)
    if isinstance(result, Undefined):
        raise MissingNameError(result._undefined_message)
    meter.charge(_CALL_COST + _size(result))
    return small_enough(result)


def apply_test(meter: Meter, name: str, value: Any, /, *args: Any) -> bool:
    if name not in TESTS:
        raise TemplateError(f'there is no test "{name}".{did_you_mean(name, TESTS)}')
    if name in ("odd", "even", "divisibleby") and not isinstance(value, int | float | Undefined):
        raise TemplateError(f'the test "{name}" needs a number, not {kind_of(value)}')
    meter.charge(_CALL_COST + sum(len(arg) for arg in (value, *args) if isinstance(arg, str | list | dict)))
    return bool(JINJA.call_test(name, value, args))


def call_method(meter: Meter, name: str, value: Any, /, *args: Any) -> Any:
    if isinstance(value, Mapping) and name in ("keys", "values", "items"):
        return apply_filter(meter, name, value, *args)
    if isinstance(value, str) and name == "replace":
        return apply_filter(meter, name, value, *args)
    if isinstance(value, str) and name == "join" and len(args) == 1:
        return apply_filter(meter, name, args[0], value)
    if not isinstance(value, str) or name not in _TEXT_METHODS:
        raise TemplateError(f'{kind_of(value)} has no method "{name}"')
    if "split" in name:
        separators = args[:1] if args and isinstance(args[0], str) else _SPACES
        meter.charge(_CALL_COST * sum(map(value.count, separators)))
    meter.charge(len(value) * sum(map(_size, args)) // _CALL_COST)
    result = getattr(value, name)(*(tuple(arg) if isinstance(arg, list) else arg for arg in args))
    meter.charge(_CALL_COST + len(value) + _size(result))
    return result


def percent_format(meter: Meter, text: str, values: Any) -> str:
    """`text % values`."""
    meter.charge(_CALL_COST * text.count("%"))
    widths = re.findall(r"%(?:\([^)]*\))?[-+ #0]*+([\d*]*+)\.?([\d*]*+)", text)
    if any("*" in width or len(width) > 6 for pair in widths for width in pair):
        raise TemplateError("a format's widths must be small numbers, written in the format")
    meter.charge(sum(int(width or 0) for pair in widths for width in pair))
    meter.repeat(values, text.count("%("))
    if isinstance(values, dict):
        return text % {key: _formattable(meter, held) for key, held in values.items()}
    return text % tuple(
        _formattable(meter, held) for held in (values if isinstance(values, list | tuple) else [values])
    )


def _formattable(meter: Meter, value: Any) -> Any:
    return value if type(value) in (int, float) else meter.text(value)


def _size(value: Any) -> int:
    return len(value) * (1 if isinstance(value, str) else MEMBER_COST) if isinstance(value, Sized) else 0


def _jinja(name: str, meter: Meter, value: Any, /, *args: Any, **options: Any) -> Any:
    return JINJA.call_filter(name, value, args, options)


def _jinja_on_text(name: str, meter: Meter, value: Any, /, *args: Any, **options: Any) -> Any:
    result = JINJA.call_filter(name, meter.text(value), args, options)
    return str.__str__(result) if isinstance(result, str) else result  # Jinja's Markup would escape what joins it.


def _default(meter: Meter, value: Any, default_value: Any = "", boolean: bool = False) -> Any:
    absent = value is None or isinstance(value, Undefined) or (boolean and not value)
    return meter.copy(default_value) if absent else value


def _attribute(item: Any, attribute: str | int) -> Any:
    for key in str(attribute).split("."):
        item = JINJA.getitem(item, int(key) if key.isdigit() else key)
    return item


def _map(meter: Meter, items: Any, *args: Any, **options: Any) -> list[Any]:
    if args:
        return [apply_filter(meter, args[0], item, *args[1:], **options) for item in items]
    return _pluck(meter, items, **options)


def _pluck(meter: Meter, items: Any, attribute: str | int, **options: Any) -> list[Any]:
    values = [_attribute(item, attribute) for item in items]
    if "default" in options:
        return [_default(meter, value, options["default"]) for value in values]
    for value in values:
        if isinstance(value, Undefined):
            raise MissingNameError(value._undefined_message)
    return values


def _passes(meter: Meter, value: Any, test: tuple[Any, ...]) -> bool:
    return apply_test(meter, test[0], value, *test[1:]) if test else not isinstance(value, Undefined) and bool(value)


def _select(wanted: bool, meter: Meter, items: Any, *test: Any) -> list[Any]:
    return [item for item in items if _passes(meter, item, test) == wanted]


def _select_by(wanted: bool, meter: Meter, items: Any, attribute: str, *test: Any) -> list[Any]:
    return [item for item in items if _passes(meter, _attribute(item, attribute), test) == wanted]


def _join(meter: Meter, items: Any, d: str = "", attribute: str | None = None) -> str:
    meter.charge(len(d) * len(items))
    return d.join(map(meter.text, items if attribute is None else _pluck(meter, items, attribute)))


def _replace(meter: Meter, value: Any, old: Any, new: Any, count: int = -1) -> str:
    text, old_text, new_text = meter.text(value), meter.text(old), meter.text(new)
    meter.charge(text.count(old_text) * len(new_text))
    return text.replace(old_text, new_text, count)


def _center(meter: Meter, value: Any, width: int = 80) -> str:
    meter.charge(width)
    return meter.text(value).center(width)


def _indent(meter: Meter, value: Any, width: int | str = 4, first: bool = False, blank: bool = False) -> Any:
    text = meter.text(value)
    meter.charge((len(text.splitlines()) + 1) * (len(width) if isinstance(width, str) else width))
    return JINJA.call_filter("indent", text, (width, first, blank))


def _grouped(name: str, meter: Meter, items: Any, count: int, fill_with: Any = None) -> Any:
    if not isinstance(count, int) or count < 1:
        raise TemplateError(f'the filter "{name}" needs a whole number above 0')
    meter.repeat([fill_with], count)
    return JINJA.call_filter(name, items, (count, fill_with))


def _groupby(meter: Meter, items: Any, attribute: str, case_sensitive: bool = True) -> list[Any]:
    groups = JINJA.call_filter("groupby", items, (attribute,), {"case_sensitive": case_sensitive})
    return [{"grouper": key, "list": members} for key, members in groups]


def _number(name: str, meter: Meter, value: Any, default: Any = ..., *args: Any, **options: Any) -> Any:
    """Jinja's gives 0 for `48,000`, which would slip under any threshold."""
    number = JINJA.call_filter(name, value, (None, *args), options)
    if number is not None and (name == "int" or math.isfinite(number)):
        return number
    if default is ...:
        raise TemplateError(
            f"{name} got {kind_of(value)} that is no plain number. To allow that, write {name}(DEFAULT)"
        )
    return default


def _round(meter: Meter, value: float, precision: int = 0, method: str = "common") -> Any:
    return JINJA.call_filter("round", value, (max(-300, min(300, precision)), method))


def _sum(meter: Meter, items: Any, attribute: str | None = None, start: Any = 0) -> Any:
    values = items if attribute is None else _pluck(meter, items, attribute)
    return _flatten(meter, [start, *values]) if isinstance(start, list) else sum(values, start)


def _flatten(meter: Meter, items: Any) -> list[Any]:
    return [inner for item in items for inner in (item if isinstance(item, list) else [item])]


def _to_json(meter: Meter, value: Any, indent: int | None = None) -> str:
    plain = meter.copy(value)
    text = to_json(plain)
    if not indent:
        return text
    lines = text.count(",") + 2 * (text.count("[") + text.count("{"))
    meter.charge(lines * indent * check_nesting(plain, Limits().nesting, "the value"))
    return msgspec.json.format(text, indent=indent)


def _from_json(meter: Meter, text: str) -> Any:
    return from_json(text)


def _mapping(value: Any) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise TemplateError(f"a mapping is needed, not {kind_of(value)}")
    return value


def _unique(meter: Meter, items: Any, case_sensitive: bool = True, attribute: str | None = None) -> list[Any]:
    firsts: dict[str, Any] = {}
    for item, key in zip(items, items if attribute is None else _pluck(meter, items, attribute), strict=True):
        firsts.setdefault(_to_json(meter, key.lower() if isinstance(key, str) and not case_sensitive else key), item)
    return list(firsts.values())


_PLAIN = "abs count dictsort filesizeformat first last length list max min reverse sort urlencode"
_ON_TEXT = "capitalize e escape lower title truncate upper wordcount"
_TEXT_METHODS = frozenset({
    "capitalize", "count", "endswith", "find", "isalnum", "isalpha", "isdigit", "lower", "lstrip", "removeprefix",
    "removesuffix", "rsplit", "rstrip", "split", "splitlines", "startswith", "strip", "title", "upper",
})  # fmt: skip
METHODS = _TEXT_METHODS | {"get", "items", "join", "keys", "replace", "values"}
TESTS = frozenset(JINJA.tests) - {"callable", "escaped", "filter", "test"}
FILTERS: dict[str, Callable[..., Any]] = {
    **{name: partial(_jinja, name) for name in _PLAIN.split()},
    **{name: partial(_jinja_on_text, name) for name in _ON_TEXT.split()},
    "batch": partial(_grouped, "batch"),
    "center": _center,
    "d": _default,
    "date": lambda meter, *args, **options: times.date(*args, **options),
    "default": _default,
    "flatten": _flatten,
    "float": partial(_number, "float"),
    "format": lambda meter, text, *args, **options: percent_format(meter, text, options or args),
    "fromjson": _from_json,
    "groupby": _groupby,
    "indent": _indent,
    "int": partial(_number, "int"),
    "items": lambda meter, value: [list(pair) for pair in _mapping(value).items()],
    "join": _join,
    "keys": lambda meter, value: list(_mapping(value)),
    "map": _map,
    "reject": partial(_select, False),
    "rejectattr": partial(_select_by, False),
    "replace": _replace,
    "round": _round,
    "select": partial(_select, True),
    "selectattr": partial(_select_by, True),
    "shift": lambda meter, *args, **options: times.shift(*args, **options),
    "slice": partial(_grouped, "slice"),
    "split": lambda meter, text, *args: call_method(meter, "split", text, *args),
    "string": Meter.text,
    "sum": _sum,
    "tojson": _to_json,
    "trim": lambda meter, value, chars=None: call_method(meter, "strip", meter.text(value), chars),
    "unique": _unique,
    "values": lambda meter, value: list(_mapping(value).values()),
}
