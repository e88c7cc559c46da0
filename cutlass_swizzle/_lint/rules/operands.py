"""What is stored comes from the right places: an operand follows the tile, and a sum is whole."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..kernel.blocks import Read
from ..kernel.trace import Access
from ..symbolic import arithmetic as sym
from ..symbolic.evaluation import NoValue
from ..symbolic.inverse import Piece, solved
from ..symbolic.terms import ONE, Atom, Cond, Node, Term, all_of, any_of
from .bounds import Placed, placed
from .case import Case
from .coverage import any_index, covers, is_once
from .layout import is_data
from .witnesses import TooLarge, every_point, small_instances

_TAIL = "Loop up to tl.cdiv(size, BLOCK) with a mask, or assert that the size is a multiple of it."


@dataclass(frozen=True)
class _Summed:
    """A load's index along an axis that is summed over."""

    read: Read
    index: Term
    size: Term
    guard: Cond
    variables: tuple[Atom, ...]


def check_operands(case: Case) -> None:
    done: set[object] = set()
    for store in case.trace.accesses:
        if not (store.written and store.written.reads):
            continue
        if not (
            out := placed(case, case.axes(store.base), [(store.offset, store.guard)], effort=1)
        ):
            continue  # which is reported already
        sums: dict[tuple[Atom, Term], list[_Summed]] = {}
        for read in sorted(
            store.written.reads, key=lambda x: (x.place.line, x.base, str(x.offset))
        ):
            if read.offset.has("unknown"):
                case.leave_open(
                    read.place, f"it is not known which part of {read.base} this load gives"
                )
                continue
            guard = read.guard & store.guard
            read = read._replace(offset=sym.assuming([guard], read.offset))
            if not (where := placed(case, case.axes(read.base), [(read.offset, guard)], effort=1)):
                continue
            if "wrong-operand-tile" in case.kinds:
                _check_tile(case, read, where, store, out)
            for axis, index in zip(where.axes, where.places[0], strict=True):
                if index.variables - _of_element(store) and (
                    read.is_summed or index.has("counter")
                ):
                    sums.setdefault((read.base, axis.stride), []).append(
                        _summed(read, index, axis.size, store)
                    )
        for group in sums.values():
            if (key := tuple((x.index, x.size, x.guard) for x in group)) not in done:
                done.add(key)
                _check_sum(case, group, store, out)


def _of_element(store: Access) -> frozenset[Atom]:
    """The variables that tell which element is stored. Of an atomic, the others tell which part."""
    return store.offset.variables if store.kind == "atomic" else frozenset(store.variables)


def _lanes(node: Node) -> set[Atom]:
    return {each for each in node.variables if each.op == "lane"}


def _check_tile(case: Case, read: Read, where: Placed, store: Access, out: Placed) -> None:
    """An axis that the operand shares with the output has the output's index."""
    guard, own = store.guard & read.guard, _of_element(store)
    for axis, index in zip(where.axes, where.places[0], strict=True):
        partners = [
            place
            for other, place in zip(out.axes, out.places[0], strict=True)
            if other.size == axis.size and _lanes(place) == _lanes(index) and not is_data(place)
        ]
        if not partners or is_data(index) or index.variables - own or index in partners:
            continue
        siblings = [x for x in store.written.reads if x.base is read.base] if store.written else []
        is_shift = any((index - each).is_uniform for each in partners)
        if not read.is_multiplied and (is_shift or len(siblings) > 1 or not axis.size.inputs):
            continue
        follows = any_of(sym.equal(index, each) for each in partners)
        if any(case.prover.proves(sym.equal(index, each), guard, 1) for each in partners):
            continue
        extent = next((each.extent for each in _lanes(index) if each.extent), ONE)
        is_other_tile = sym.equal(sym.mod(index - partners[0], extent), 0)
        is_telling = read.is_multiplied or index.variables < partners[0].variables
        if is_telling and (
            found := case.refutation(
                guard & ~follows & is_other_tile & case.defined(guard, follows)
            )
        ):
            samples, (sizes, evaluate) = found
            message = f"For index {evaluate(partners[0]):,} of {store.base}, "
            message += f"this loads index {evaluate(index):,} of {read.base}."
            return case.report(
                "wrong-operand-tile",
                read.place,
                message,
                samples,
                sizes,
                "Load with the indices that the store uses.",
            )
        if (
            read.is_multiplied
            or is_telling
            or any(x.op == "lane" and index.coefficient(x) == ONE for x in index.args)
        ):
            case.leave_open(
                read.place, f"it is not proved that this load follows the tile of {store.base}"
            )
    if read.is_multiplied:
        _check_mask(case, read, store)
    return None


def _check_mask(case: Case, read: Read, store: Access) -> None:
    """No row of an operand is masked off where its results are stored."""
    own = _of_element(store)
    rows = all_of(
        x for x in read.guard.conjuncts if _lanes(x) and x.variables <= own and not is_data(x)
    )
    outcome = case.decide(rows, store.guard)
    if isinstance(outcome, tuple):
        message = (
            f"The mask of this load is false in a row or column that is stored to {store.base}."
        )
        case.report(
            "wrong-operand-tile",
            read.place,
            message,
            outcome[0],
            outcome[1].sizes,
            "Mask each index by its own dimension.",
        )
    elif not outcome:
        case.leave_open(
            read.place, "it is not proved that this load's mask admits all that is stored"
        )


def _summed(read: Read, index: Term, size: Term, store: Access) -> _Summed:
    """With the tests and variables that bear on this index alone."""
    inner = read.guard.variables.union(index.variables) - _of_element(store)
    variables = {x for x in index.atoms if x.variables == {x}}
    tests = [x for x in read.guard.conjuncts if x.variables & variables & inner or x.is_uniform]
    variables |= {x for each in tests for x in each.atoms if x.variables == {x}}
    return _Summed(read, index, size, all_of(tests), tuple(sorted(variables)))


def _check_sum(case: Case, group: list[_Summed], store: Access, out: Placed) -> None:
    base, place = group[0].read.base, group[0].read.place
    if not {"incomplete-reduction", "repeated-reduction"} & {*case.kinds}:
        return
    if any(
        is_data(x)
        for each in group
        for x in (each.index, each.guard, *(v.extent or ONE for v in each.variables))
    ):
        return case.assume(f"the data say which parts of {base} are summed")
    if _is_whole(case, group, store, out, effort=0):
        return None
    with contextlib.suppress(NoValue):
        if _refuted(case, group, store, out):
            return None
    if not _is_whole(case, group, store, out, effort=2):
        case.leave_open(place, f"it is not proved that the sum takes each element of {base} once")
    return None


def _is_whole(case: Case, group: list[_Summed], store: Access, out: Placed, effort: int) -> bool:
    """Each load is a whole pass by itself, or one of several that make a pass together."""
    *element, target = any_index([*(each.size for each in out.axes), group[0].size])
    asked = any_of(
        all_of(x for x in each.guard.conjuncts if x.is_uniform and _is_setting(x)) for each in group
    )
    parts: list[Piece] = []
    for each in group:
        shared = _of_element(store).intersection(each.variables)
        equations, guard, variables = [(each.index, target)], each.guard, each.variables
        if shared and store.kind == "atomic":  # so all programs together sum for each element
            equations += zip(out.places[0], element, strict=True)
            guard, variables = guard & store.guard, (*variables, *store.variables)
        elif shared and each.index.variables.isdisjoint(shared):
            # Its length depends on the tile, as in a causal product: no element is left out by all.
            own = solved(equations, guard, [x for x in variables if x not in shared], case.prover)
            if own is None or not is_once(own, case.prover, effort):
                return False
        if (pieces := solved(equations, guard, dict.fromkeys(variables), case.prover)) is None:
            return False
        if (store.kind == "atomic" or not shared) and not is_once(
            [_within(x, each.index, variables) for x in pieces], case.prover, effort
        ):
            return False
        if not covers(pieces, case.prover, asked, effort):
            parts += pieces
    return not parts or covers(parts, case.prover, asked, effort)


def _within(piece: Piece, index: Term, variables: Sequence[Atom]) -> Piece:
    """A variable that only the guard has belongs to another axis of the sum."""
    others = {each.name for each in variables if each not in index.atoms}
    return piece._replace(free=tuple(each for each in piece.free if each.name not in others))


def _is_setting(test: Cond) -> bool:
    return not any(".shape[" in each.name for each in test.inputs)


def _refuted(case: Case, group: list[_Summed], store: Access, out: Placed) -> bool:
    """Only where it is whole at some sizes, so that it is meant to be."""
    samples, size, read = case.samples, group[0].size, group[0].read
    if not case.is_whole or not samples.may_choose(
        size, *(x for each in group for x in (each.index, each.guard, *each.variables))
    ):
        return False
    fault, is_ever_whole = None, False
    for instance in small_instances(samples, group[0].variables, [size]):
        case.prover.deadline.check()
        evaluate = samples.at(instance)
        if not any(
            all(evaluate(x) for x in each.guard.conjuncts if x.is_uniform and _is_setting(x))
            for each in group
        ):
            continue
        try:
            counts = [_counts(case, instance, each, evaluate(size)) for each in group]
        except TooLarge:
            continue
        total = np.sum(counts, axis=0)
        is_plain = (
            len(group) == 1
            and group[0].index.atoms >= {*group[0].variables}
            and not group[0].index.has("mod", "min", "where", "div")
        )
        is_private = _of_element(store).isdisjoint(group[0].variables)
        is_ever_whole |= bool(total.all()) and total.size > 1
        if not total.all():
            fault = fault or (
                "incomplete-reduction",
                instance,
                f"leaves out index {total.argmin():,}",
            )
        elif is_plain and is_private and total.max() > 1 and total.min() == 1:
            fault = fault or (
                "repeated-reduction",
                instance,
                f"takes index {total.argmax():,} twice",
            )
        if fault and is_ever_whole and fault[0] in case.kinds:
            length = samples.at(fault[1])(size)
            message = f"The sum {fault[2]} of the {length:,} along this axis of {read.base}."
            fix = _TAIL if fault[0] == "incomplete-reduction" else "Give each slice its own range."
            case.report(fault[0], read.place, message, samples, fault[1], fix)
            return True
    return False


def _counts(
    case: Case, instance: dict[Atom, int], each: _Summed, size: int
) -> np.typing.NDArray[np.intp]:
    if size > 2**22:
        raise TooLarge
    found = every_point(case.samples, instance, each.variables, each.guard).values(each.index)
    return np.bincount(found[(found >= 0) & (found < size)], minlength=size)
