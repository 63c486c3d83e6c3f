"""Parsing an expression, and walking its tree."""

import math
import operator
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from jinja2 import TemplateSyntaxError, UndefinedError, nodes
from jinja2.exceptions import FilterArgumentError
from jinja2.parser import Parser

from toolfleet_language.errors import InvalidError, MissingSecretError, TemplateError, did_you_mean
from toolfleet_language.expressions import filters
from toolfleet_language.expressions.data import MEMBER_COST, Meter, MissingNameError, kind_of, member
from toolfleet_language.expressions.syntax import in_jinja

_ABSENT = object()
_ORDERINGS = ("gt", "gteq", "lt", "lteq")
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "eq": operator.eq,
    "ne": operator.ne,
    "gt": operator.gt,
    "gteq": operator.ge,
    "lt": operator.lt,
    "lteq": operator.le,
    "in": lambda item, holder: item in holder,
    "notin": lambda item, holder: item not in holder,
}


@lru_cache(maxsize=4096)
def parse(source: str) -> nodes.Expr:
    try:
        parser = Parser(filters.JINJA, in_jinja(source), state="variable")
        tree = parser.parse_expression()
        if not parser.stream.eos:
            parser.fail(f"unexpected {parser.stream.current.value!r}")
        for node in (tree, *tree.find_all((nodes.Filter, nodes.Test, nodes.Call))):
            _check_callee(node)
    except TemplateSyntaxError as error:
        hint = " Write `and`, `or` and `not` as words." if any(sign in source for sign in ("&&", "||", "!")) else ""
        raise TemplateError(f"{str(error.message).rstrip('.')}.{hint}") from None
    except (RecursionError, ValueError):
        raise TemplateError("the expression is too large or too deeply nested") from None
    return tree


def _check_callee(node: nodes.Node) -> None:
    if not isinstance(node, nodes.Filter | nodes.Test | nodes.Call):
        return
    if node.dyn_args or node.dyn_kwargs:
        raise TemplateError("arguments cannot be spread with * or **")
    if not isinstance(node, nodes.Call):
        known = filters.FILTERS if isinstance(node, nodes.Filter) else filters.TESTS
        if node.name not in known:
            raise TemplateError(
                f'there is no {type(node).__name__.lower()} "{node.name}".{did_you_mean(node.name, known)}'
            )
        return
    name = describe(node.node).rpartition(".")[2]
    if name not in (filters.METHODS if isinstance(node.node, nodes.Getattr) else ("range",)):
        filter_name = {"len": "length", "str": "string"}.get(name, name)
        hint = f" Write `value | {filter_name}`." if filter_name in filters.FILTERS else ""
        raise TemplateError(f"{name}() cannot be called.{hint}")


def describe(node: nodes.Node) -> str:
    """How a message names the value of a node."""
    match node:
        case nodes.Name():
            return node.name
        case nodes.Getattr():
            return f"{describe(node.node)}.{node.attr}"
        case nodes.Getitem(arg=nodes.Const(value=key)):
            return f"{describe(node.node)}.{key}" if isinstance(key, str) else f"{describe(node.node)}[{key}]"
    return "the value"


class Evaluation:
    def __init__(self, scope: Mapping[str, object], meter: Meter) -> None:
        self.scope = scope
        self.meter = meter

    def value(self, node: nodes.Node) -> Any:
        """The node's value, which may be a lazy mapping."""
        match node:
            case nodes.Const():
                return node.value
            case nodes.Name():
                return member(self.scope, node.name, "")
            case nodes.Getattr():
                return member(self.value(node.node), node.attr, describe(node.node))
            case nodes.Getitem():
                return self._item(node)
            case nodes.Filter():
                return self._filter(node)
            case nodes.Test():
                return self._test(node)
            case nodes.Call():
                return self._call(node)
            case nodes.Literal() | nodes.Concat():
                return self._built(node)
        return self._operation(node)

    def _operand(self, node: nodes.Node) -> Any:
        """Lazy values are read here, outside `_guarded`, so that what a scope raises is never rewritten."""
        value = self.value(node)
        return value if isinstance(value, dict | list | str) else self.meter.copy(value)

    def _forgiven(self, node: nodes.Node) -> Any:
        try:
            return self.value(node)
        except (MissingNameError, MissingSecretError):
            return _ABSENT

    def _item(self, node: nodes.Getitem) -> Any:
        if not isinstance(node.arg, nodes.Slice):
            return member(self.value(node.node), self._operand(node.arg), describe(node.node))
        bounds = [bound and self._operand(bound) for bound in (node.arg.start, node.arg.stop, node.arg.step)]
        result = _guarded(operator.getitem, self._operand(node.node), slice(*bounds))
        self.meter.charge(len(result))
        return result

    def _built(self, node: nodes.Node) -> Any:
        if isinstance(node, nodes.Concat):
            return "".join(self.meter.text(self.value(part)) for part in node.nodes)
        if isinstance(node, nodes.Dict):
            return {self.meter.text(self.value(p.key)): self.meter.copy(self.value(p.value)) for p in node.items}
        return [self.meter.copy(self.value(item)) for item in node.iter_child_nodes()]

    def _filter(self, node: nodes.Filter) -> Any:
        assert node.node is not None
        if node.name in ("default", "d"):
            return self._default(node.node, node)
        args = [self._operand(arg) for arg in (node.node, *node.args)]
        options = {str(keyword.key): self._operand(keyword.value) for keyword in node.kwargs}
        return _guarded(filters.apply_filter, self.meter, node.name, *args, **options)

    def _default(self, subject: nodes.Node, node: nodes.Filter) -> Any:
        given = dict(zip(("default_value", "boolean"), node.args, strict=False))
        given |= {str(keyword.key): keyword.value for keyword in node.kwargs}
        value = self._forgiven(subject)
        if value is _ABSENT or value is None or ("boolean" in given and self.value(given["boolean"]) and not value):
            return self.value(given["default_value"]) if "default_value" in given else ""
        return value

    def _test(self, node: nodes.Test) -> bool:
        if node.name in ("defined", "undefined"):
            return (self._forgiven(node.node) is _ABSENT) == (node.name == "undefined")
        args = [self._operand(arg) for arg in (node.node, *node.args)]
        return bool(_guarded(filters.apply_test, self.meter, node.name, *args))

    def _call(self, node: nodes.Call) -> Any:
        if node.kwargs:
            raise TemplateError(f"{describe(node.node)}() takes no named arguments")
        args = [self._operand(arg) for arg in node.args]
        if not isinstance(node.node, nodes.Getattr):
            numbers = _guarded(range, *args)
            self.meter.charge(_guarded(len, numbers) * 5 * MEMBER_COST)
            return list(numbers)
        if node.node.attr == "get" and 1 <= len(args) <= 2:
            value = self._forgiven(nodes.Getitem(node.node.node, nodes.Const(args[0]), "load"))
            return [*args, None][1] if value is _ABSENT else value
        return _guarded(filters.call_method, self.meter, node.node.attr, self._operand(node.node.node), *args)

    def _operation(self, node: nodes.Node) -> Any:
        match node:
            case nodes.Compare():
                return self._compare(node)
            case nodes.And():
                return self.value(node.left) and self.value(node.right)
            case nodes.Or():
                return self.value(node.left) or self.value(node.right)
            case nodes.Not():
                return not self.value(node.node)
            case nodes.CondExpr():
                chosen = node.expr1 if self.value(node.test) else node.expr2
                return "" if chosen is None else self.value(chosen)
            case nodes.UnaryExpr():
                return _guarded(operator.neg if node.operator == "-" else operator.pos, self._operand(node.node))
            case nodes.BinExpr():
                return _guarded(self._arithmetic, node.operator, self._operand(node.left), self._operand(node.right))
        raise TemplateError("this kind of expression is not supported")

    def _compare(self, node: nodes.Compare) -> bool:
        left = self._operand(node.expr)
        for step in node.ops:
            right = self._operand(step.expr)
            self.meter.charge(len(right) if isinstance(right, str | list) else 0)
            if step.op in _ORDERINGS and {kind_of(left), kind_of(right)} == {"text", "a number"}:
                raise TemplateError("text cannot be compared with a number. Convert it with `| int` or `| float`")
            if not _guarded(_OPERATORS[step.op], left, right):
                return False
            left = right
        return True

    def _arithmetic(self, sign: str, left: Any, right: Any) -> Any:
        if sign == "%" and isinstance(left, str):
            return filters.percent_format(self.meter, left, right)
        for repeated, times in ((left, right), (right, left)):
            if sign == "*" and isinstance(repeated, str | list) and isinstance(times, int):
                self.meter.repeat(repeated, times)
        if sign == "+" and isinstance(left, str | list):
            left, right = self.meter.copy(left), self.meter.copy(right)
        if sign == "**" and abs(left) > 1 and right * math.log2(abs(left)) > filters.MOST_BITS:
            raise TemplateError("the number is too large")
        return filters.small_enough(_OPERATORS[sign](left, right))


def _guarded(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """Call with plain values, and turn Python's complaints about them into ours."""
    try:
        return function(*args, **options)
    except UndefinedError as error:
        raise MissingNameError(str(error)) from None
    except (TypeError, ValueError, ArithmeticError, LookupError, AttributeError, AssertionError) as error:
        raise TemplateError(str(error).replace("'NoneType'", "null")[:200]) from None
    except TemplateError:
        raise
    except (FilterArgumentError, InvalidError) as error:
        raise TemplateError(str(error)) from None
