"""Launches that differ only in a flag which the kernel does not see, so that one stands for all."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator

from ..reading.values import DType, Record, Value
from ..symbolic.arithmetic import Substitution
from ..symbolic.terms import ONE, TRUE, ZERO, Atom, Cond, Node, all_of
from .launch import Launch
from .tensors import Tensor


def without_idle_flags(launch: Launch, kept: Collection[Atom]) -> Cond:
    """Its facts, less each that is of flags alone, and that an otherwise unused one can meet."""
    facts, seen = [*launch.facts.conjuncts], {*kept, *_inputs(vars(launch) | {"facts": None})}
    while True:
        uses = Counter(x for each in facts for x in each.inputs)
        idle = {x for x in uses if uses[x] == 1} - seen
        rest = [x for x in facts if not any(_settles(flag, x) for flag in x.inputs & idle)]
        if len(rest) == len(facts):
            return all_of(facts)
        facts = rest


def identity(launch: Launch) -> object:
    """All that the rules see of it, once the wrapper has been read to its end."""
    rest = {x: y for x, y in vars(launch).items() if x not in ("kernel", "global_named")}
    return launch.key, launch.limits, repr(rest | {"facts": None, "limits": None})


def _settles(flag: Atom, fact: Cond) -> bool:
    is_of_flags = all((each.low, each.high) == (0, 1) for each in fact.inputs)
    return is_of_flags and any(Substitution({flag: value})(fact) is TRUE for value in (ZERO, ONE))


def _inputs(value: Value) -> Iterator[Atom]:
    match value:
        case Node():
            yield from value.inputs
        case tuple() | list() | dict():
            for each in value.values() if isinstance(value, dict) else value:
                yield from _inputs(each)
        case Tensor() | DType() | Record():
            yield from _inputs(vars(value))
