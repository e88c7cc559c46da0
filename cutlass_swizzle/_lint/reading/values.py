"""What a Python expression may stand for, beside Python's own constants and containers."""

from __future__ import annotations

import ast
from collections import ChainMap
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..._read.source import Source
from ..symbolic.arithmetic import at_most
from ..symbolic.terms import Cond, Term

Value = Any
Scope = ChainMap[str, Value]


class Place(NamedTuple):
    source: Source
    node: ast.AST

    @property
    def line(self) -> int:
        return int(getattr(self.node, "lineno", 1))


class Unreadable(Exception):
    """The code does something that is not followed."""

    place: Place | None = None


class Rejected(Exception):
    """The code raises on this path, so the wrapper does not accept these inputs."""


@dataclass(frozen=True)
class Opaque:
    """A value known only by name. Its first use decides whether it is a number or a tensor.

    kind     "argument" of the wrapper, "attribute" of one, or the "result" of anything else
    sources  the arguments whose sizes it may depend on
    """

    name: str
    kind: str = "result"
    sources: frozenset[str] = frozenset()
    owner: Class | None = None  # of `self`


@dataclass(frozen=True)
class Real:
    """A float that is not constant. `ratio` and `square` are kept for `math.ceil`."""

    ratio: tuple[Term, Term] | None = None
    sources: frozenset[str] = frozenset()
    square: Term | None = None


@dataclass(frozen=True)
class External:
    """A dotted name from a library, such as `torch.empty`."""

    name: str

    @property
    def last(self) -> str:
        return self.name.rpartition(".")[2]


@dataclass(frozen=True)
class Method:
    owner: Value
    name: str


@dataclass(eq=False)
class Function:
    source: Source
    node: ast.FunctionDef | ast.Lambda
    scope: Scope = field(default_factory=ChainMap)
    bound: tuple[Value, ...] = ()
    defaults: dict[str, Value] = field(default_factory=dict)  # those already worked out


@dataclass(frozen=True)
class Class:
    source: Source
    node: ast.ClassDef


@dataclass(frozen=True)
class Range:
    start: Value
    stop: Value
    step: Value


@dataclass(eq=False)
class Record:
    """An object with known attributes: a `triton.Config`, a descriptor, a named tuple."""

    kind: str
    fields: dict[str, Value]


DTYPES = (
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "int1"),
    *("float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2"),
    *("float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu", "other"),
)
_DTYPE_ALIASES = {
    "bool": "int1",
    "long": "int64",
    "int": "int32",
    "short": "int16",
    "half": "float16",
    "float": "float32",
    "double": "float64",
    "float8e4nv": "float8_e4m3fn",
    "float8e5": "float8_e5m2",
    "float8e4b8": "float8_e4m3fnuz",
}


@dataclass(frozen=True)
class DType:
    """`code` is a place in DTYPES, so that an assertion about a type is a fact like any other."""

    code: Term

    @staticmethod
    def named(name: str) -> DType | None:
        name = _DTYPE_ALIASES.get(name, name)
        return DType(Term.of(DTYPES.index(name))) if name in DTYPES[:-1] else None

    @property
    def name(self) -> str | None:
        return None if self.code.constant is None else DTYPES[self.code.constant]

    @property
    def is_narrow(self) -> Cond:
        """Whether it is a signed integer of at most 32 bits."""
        return at_most(self.code, DTYPES.index("int32"))

    @property
    def bits(self) -> int | None:
        digits = "".join(filter(str.isdigit, (self.name or "").partition("_")[0]))
        return int(digits) if digits else None


class Members(tuple[Value, ...]):
    """Of a set, as they were written. Some of them may be equal."""


def plain(value: Value) -> Value:
    """A term or a condition that is constant, as Python's own value."""
    if isinstance(value, Term) and value.constant is not None:
        return value.constant
    if isinstance(value, Cond) and not value.atoms:
        return value.op == "and"
    return value


def is_constant(value: Value) -> bool:
    if isinstance(value, tuple | list | set | frozenset):
        return all(map(is_constant, value))
    if isinstance(value, slice):
        return is_constant([value.start, value.stop, value.step])
    if isinstance(value, dict):
        return all(map(is_constant, value.values()))
    return value is None or isinstance(value, int | float | str | range)
