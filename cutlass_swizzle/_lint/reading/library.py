"""Python's built-in functions, and the few of its library that size a launch."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

from ..symbolic.terms import Term, all_of, any_of
from .expressions import MOST_ITEMS, Expressions, is_key
from .values import External, Range, Real, Unreadable, Value, is_constant

_OPERATORS = {"operator.mul": "*", "operator.add": "+"}
_ON_CONSTANTS: dict[str, Callable[..., Any]] = {
    **{each.__name__: each for each in (int, float, str, abs, round, sorted)},
    **{
        f"math.{x}": getattr(math, x)
        for x in ("ceil", "floor", "sqrt", "log", "log2", "gcd", "lcm")
    },
}
_MOST_SORTED = 2  # each order takes a path
_METHODS: dict[type, set[str]] = {
    list: {"append", "extend", "insert", "pop", "copy", "reverse", "clear"},
    dict: {"get", "pop", "update", "items", "keys", "values", "copy", "setdefault", "clear"},
}


def library_call(reader: Expressions, name: str, args: list[Value], keywords: Value) -> Value:
    """NotImplemented if it is none of these."""

    def fold(op: str, values: list[Value], *start: Value) -> Value:
        return functools.reduce(functools.partial(reader.binary, op), values, *start)

    items = reader.items
    if name in _ON_CONSTANTS and is_constant(args) and is_constant(keywords):
        try:
            return _ON_CONSTANTS[name](*args, **keywords)
        except (TypeError, ValueError, OverflowError):
            return NotImplemented
    if name in ("min", "max") and args and [*keywords] == ["key"]:
        return _best(reader, name, args if args[1:] else items(args[0]), keywords["key"])
    if name == "sorted" and len(args) == 1 and len(values := items(args[0])) <= _MOST_SORTED:
        return _sorted(reader, values, **keywords)
    if keywords and name not in ("dict", "zip", "itertools.accumulate"):
        return NotImplemented
    call: list[Value] = [name, *args]
    match call:
        case "range", stop:
            return Range(0, stop, 1)
        case "range", start, stop, *step:
            return Range(start, stop, *step or [1])
        case "slice", _, *_:
            return slice(*args)
        case "len", value:
            return len(items(value))
        case "tuple" | "torch.Size", tuple() as same:  # a slice of a shape stays one
            return same
        case "list" | "tuple" | "torch.Size", *given:
            return (list if name == "list" else tuple)(items(*given) if given else ())
        case "dict" | "copy.copy", *given if all(isinstance(each, dict) for each in given):
            return dict(*given, **keywords)
        case "min" | "max", first, *rest if values := args if rest else items(first):
            return fold(name, values)
        case "abs", value:
            return reader.binary("max", value, reader.binary("-", 0, value))
        case "divmod", a, b:
            return reader.binary("//", a, b), reader.binary("%", a, b)
        case "sum", values:
            return fold("+", items(values), 0)
        case "math.prod" | "numpy.prod", values:
            return fold("*", items(values), 1)
        case "functools.reduce", External(name=function), values, *start if function in _OPERATORS:
            return fold(_OPERATORS[function], items(values), *start)
        case "functools.reduce", function, values, *start:
            return functools.reduce(
                lambda a, b: reader.call(function, [a, b], {}), items(values), *start
            )
        case "all" | "any", values:
            return (all_of if name == "all" else any_of)(map(reader.truth, items(values)))
        case "bool", value:
            return reader.truth(value)
        case "int" | "math.ceil" | "math.floor", Term() as value:
            return value
        case "math.ceil", Real(ratio=(a, b)):
            return reader.binary("//", a + b - 1, b)
        case "int" | "math.floor", Real(ratio=(a, b)) if a.low >= 0:
            return reader.binary("//", a, b)
        case "zip", *rows:
            return list(zip(*map(items, rows), strict=False))
        case "itertools.pairwise", values:
            return list(itertools.pairwise(items(values)))
        case "enumerate", values:
            return list(enumerate(items(values)))
        case "next", list(values), *default if values or default:  # of a generator expression
            return (values or default)[0]
        case "reversed", values:
            return items(values)[::-1]
        case "map", function, values:
            return [reader.call(function, [each], {}) for each in items(values)]
        case "filter", function, values if function is not None:
            return [x for x in items(values) if reader.holds(reader.call(function, [x], {}))]
        case "itertools.product", *rows:
            return items(
                list(itertools.islice(itertools.product(*map(items, rows)), MOST_ITEMS + 1))
            )
        case "itertools.accumulate", values:
            sums = itertools.accumulate(
                items(values), functools.partial(reader.binary, "+"), **keywords
            )
            return [*sums]
        case "typing.cast", _, value:
            return value
    return NotImplemented


def _best(reader: Expressions, name: str, values: list[Value], key: Value) -> Value:
    """`min` or `max` by a key. Of equals, Python takes the first."""
    if not values:
        return NotImplemented
    (best, score), *others = ((each, reader.call(key, [each], {})) for each in values)
    for each, own in others:
        if reader.holds(reader.binary("<" if name == "min" else ">", own, score)):
            best, score = each, own
    return best


def _sorted(
    reader: Expressions, values: list[Value], key: Value = None, reverse: Value = False
) -> list[Value]:
    """Of at most two. Equals keep their order, in reverse too."""
    keys = [each if key is None else reader.call(key, [each], {}) for each in values]
    if values[1:] and reader.holds(reader.binary("<" if reader.holds(reverse) else ">", *keys)):
        return values[::-1]
    return values


def container_method(owner: Value, name: str, args: list[Value], keywords: Value) -> Value:
    """Of a list, a dict or a constant. NotImplemented if it is not followed."""
    if isinstance(owner, int) and name == "bit_length":
        return owner.bit_length()
    if isinstance(owner, str) and name in ("lower", "upper", "startswith", "endswith"):
        return getattr(owner, name)(*args) if is_constant(args) else NotImplemented
    if name not in _METHODS.get(type(owner), ()):
        return NotImplemented
    if name in ("get", "pop", "setdefault", "insert") and not all(map(is_key, args[:1])):
        return NotImplemented
    try:
        result = getattr(owner, name)(*args, **keywords)
    except (LookupError, TypeError, ValueError):
        raise Unreadable(f"the call of {name} fails") from None
    return list(result) if name in ("items", "keys", "values") else result
