"""`Stored`: one store, with the loads that its value comes from, each as indices."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass

from ..kernel.blocks import Read
from ..kernel.trace import Access
from ..symbolic import arithmetic as sym
from ..symbolic.terms import ONE, ZERO, Atom, Cond, Node, Term, in_order, inputs_of
from .bounds import Placed, placed
from .case import Case
from .layout import is_data, is_fixed, lanes_in, masked_ranges, without_data

_UNITS_A_PAIR = 1  # of the budget


@dataclass(frozen=True)
class Along:
    """An index along an axis of this size."""

    index: Term
    size: Term

    def __iter__(self) -> Iterator[Term]:
        return iter((self.index, self.size))


def axes_of(where: Placed) -> list[Along]:
    """An axis that `expand` made has a stride of 0, and so holds one element."""
    sizes = (ONE if each.stride == ZERO else each.size for each in where.axes)
    return [*map(Along, where.places[0], sizes)]


def flattened(axes: list[Along]) -> Iterator[tuple[range, Along]]:
    """Each run of several axes, as one."""
    for first, flat in enumerate(axes):
        for last, (index, size) in enumerate(axes[first + 1 :], first + 1):
            flat = Along(sym.recombined(flat.index * size + index), flat.size * size)
            yield range(first, last + 1), flat


class Stored:
    def __init__(self, case: Case, store: Access, out: Placed) -> None:
        self.case, self.store, self.out = case, store, out
        self.operands: dict[Read, Placed] = {}
        self.carried: dict[Read, Placed] = {}  # sums of earlier iterations, as in a scan
        self.unplaced: list[Read] = []
        reads = store.written.reads if store.written else ()
        case.prover.budget.spend(_UNITS_A_PAIR * len(reads) ** 2)  # the rules compare them
        for read in sorted(in_order(reads), key=lambda x: (x.place.line, x.base)):
            guard = read.guard & store.guard
            if any(~each in store.guard.conjuncts for each in read.guard.conjuncts):
                continue  # one test chose both pointers, and this is of its other branch
            read = read._replace(offset=sym.assuming([guard], read.offset))
            uses, is_followed = [(read.offset, guard)], not read.offset.has("unknown")
            where = placed(case, case.axes(read.base), uses, 2) if is_followed else None
            if read.kept_by and not read.is_multiplied:
                self.carried |= {read: where} if where else {}
            elif where:
                self.operands[read] = where
            else:
                self.unplaced.append(read)

    def inner(self, node: Node) -> frozenset[Atom]:
        """Its variables that take many values for one element of the output."""
        return node.variables - self.store.element_variables

    def is_joined(self, read: Read) -> bool:
        """Whether it is placed along fewer axes than its tensor has."""
        return len(self.operands[read].axes) < len(self.case.launch.tensors[read.base].shape)

    def siblings(self, read: Read) -> list[Read]:
        return [each for each in self._by_tensor[read.base] if each is not read]

    @functools.cached_property
    def _by_tensor(self) -> dict[Atom, list[Read]]:
        found: dict[Atom, list[Read]] = {}
        for each in self.operands:
            found.setdefault(each.base, []).append(each)
        return found

    def is_from_known_table(self, node: Node) -> bool:
        """Whether it picks among the entries of one that the wrapper makes from a list."""
        listed = inputs_of(x for each in self.case.samples.tensors.values() for x in each.contents)
        return any(each.op == "where" and each.inputs & listed for each in node.operands)

    def is_within_chunk(self, axis: Along) -> bool:
        """Whether it goes through the output's chunk of that axis, along another of the output."""
        out = axes_of(self.out)
        places = (x for x in out if (lane := x.index.atom) and lane.extent == x.size)
        return any(
            axis.index == sym.div(own.index, width) * width + place != own.index
            for place, width in places
            for own in out
            if own.size == axis.size and lanes_in(place) and lanes_in(own.index)
        )

    @property
    def has_diagonal(self) -> bool:
        return any(len(lanes_in(each.chosen)) > 1 for each in self.operands)

    @functools.cached_property
    def coordinates(self) -> list[Along]:
        """What says which element is stored, and not which tile or lane it is in."""
        axes, tensor = axes_of(self.out), self.case.launch.tensors[self.store.base]
        found = [*axes, *(Along(without_data(x), size) for x, size in axes if is_data(x))]
        found += (each for _, each in flattened(axes))
        for index, size in axes:  # one that was joined, as several
            found += _digits(index, size, tensor.shape)
        found += (Along(*each) for each in masked_ranges(self.store.guard))
        whole = (x for x in self.store.variables if x.op != "lane" and not _counts_tiles(x, found))
        found += (Along(each.term, each.extent or ONE) for each in whole)
        return [each for each in dict.fromkeys(found) if each.index.variables]


def _digits(index: Term, size: Term, shape: tuple[Term, ...]) -> list[Along]:
    for last in range(len(shape)):
        found, inner = list[Along](), ONE
        for own in shape[last::-1]:
            digit, inner = _quotient(index, inner), inner * own
            if inner == size:
                return [*found, Along(digit, own)]
            found.append(Along(sym.mod(digit, own), own))
    return []


def _quotient(index: Term, size: Term) -> Term:
    """Without the lanes, where they never cross a multiple of the size."""
    for lane in sorted(lanes_in(index)):
        (whole, rest), (count, spare) = (x.divided(lane.extent or ONE) for x in (index, size))
        if (rest, spare) == (lane.term, ZERO):
            return sym.div(whole, count)
    return sym.div(index, size)


def _counts_tiles(variable: Atom, coordinates: list[Along]) -> bool:
    """Whether it moves a block of lanes along an axis, as against naming a row or a head."""
    holders = [x for x, _ in coordinates if variable in x.variables]
    return any(lanes_in(x) for x in holders) and all(
        any(x.coefficient(lane) == ONE for lane in sorted(lanes_in(x))) and _is_rounded_up(variable)
        for x in holders
    )


def _is_rounded_up(variable: Atom) -> bool:
    return bool(variable.extent and variable.extent.has("div", "min"))


def is_function_of(node: Term | Cond, coordinates: list[Term]) -> bool:
    """Whether these alone decide it, so that it would be the same with any other tiles."""
    if isinstance(node, Cond):
        return all(is_function_of(each, coordinates) for each in node.args)
    for each in sorted(coordinates, key=lambda each: -len(each.parts)):
        moving = each.only(lambda part: not all(map(is_fixed, part)))
        if moving == ZERO:
            continue
        lead = min(moving.parts, key=lambda part: (len(part), abs(moving.parts[part])))
        times = node.divided(Term({lead: moving.parts[lead]}))[0]
        rest = node - moving * times.only(lambda part: all(map(is_fixed, part)))
        node = rest if rest.parts.keys() < node.parts.keys() else node
    left = (each for each in node.args if each.variables and each.op != "load")
    return all(
        not (x.name or _is_rotated(x, coordinates))
        and all(is_function_of(y, coordinates) for y in x.args)
        for x in left
    )


def _is_rotated(each: Atom, coordinates: list[Term]) -> bool:
    """`(n + 1) % size` takes every value that `n % size` does, so nothing else tells them apart."""
    return each.op == "mod" and any((each.args[0] - x).constant for x in coordinates)
