"""An operand follows the element that is stored.

Nothing says what a kernel is meant to compute, so a load is accepted only if its index along each
axis has one of these forms. Any other leaves the kernel partial, unless `wrong_tiles` refutes it.

    the output's index along an axis of that size, or its mirror image    x[m, n], x[m, N - 1 - n]
    an index that is summed over, alike in all operands of the sum        a[m, k] * b[k, n]
    a function of those, along an axis of another size, all of it read    x[half + n], s[n // 128]
    a function of those, beside a load of the same tensor at the index    x[n - 1] + x[n]
    a window's start plus a tap, for each window that fits                x[frame * hop + tap]
    a place in the output's chunk, for which the output has an axis       x[t // C * C + j]
    an index that is loaded, plus a function of those                     x[start[b] + t]
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator

from ..kernel.blocks import Read
from ..symbolic import arithmetic as sym
from ..symbolic.evaluation import NoValue
from ..symbolic.terms import ONE, ZERO, Atom, Cond, Term, all_of, inputs_of
from .case import Case
from .groups import has_empty_group, is_group_of
from .layout import Axis, group_sizes, indices, is_data, lanes_in, masked_ranges, without_data
from .samples import Sizes
from .stored import Along, Stored, axes_of, flattened, is_function_of
from .windows import is_unfolded
from .witnesses import UNITS_AN_INSTANCE, TooLarge, every_point, small_instances

_INSTANCES = 6


def check_following(stored: Stored) -> None:
    case, out = stored.case, stored.store.base
    for read, where in stored.operands.items():
        axes = axes_of(where)
        runs = (at for run, flat in flattened(axes) if flat in stored.coordinates for at in run)
        for at in sorted({*range(len(axes))} - {*runs}):
            if not (stored.inner(axes[at].index) or _follows(stored, read, at, axes[at])):
                case.leave_open(
                    read.place, f"it is not proved that this load follows the tile of {out}"
                )
    for read in _unpaired(stored):
        case.leave_open(read.place, "it is not proved that the operands of this sum keep in step")
    if _is_broadcast(stored):
        case.leave_open(stored.store.place, f"what is stored is the same along an axis of {out}")


def _follows(stored: Stored, read: Read, at: int, axis: Along) -> bool:
    case, (index, size) = stored.case, axis
    guard, coordinates = stored.store.guard & read.guard, stored.coordinates
    alike = [x.index for x in coordinates if x.size == size and not is_data(x.index)]
    if size == ONE or index in (x.index for x in coordinates if x.size == size):
        return True
    if _has_wrong_digit(index, coordinates):
        return False
    if is_data(index):
        moving = (x.index for x in axes_of(stored.operands[read]) if x.index.variables)
        if without_data(index) in moving:  # as a wrong stride leaves
            return False
        is_next = (
            without_data(index).offset > 0
            and without_data(index).constant
            and read.base not in case.tables
        )
        return not (is_next and not stored.siblings(read)) and is_function_of(
            without_data(index), _usable(coordinates, axis)
        )
    is_shifted = any(is_data(x.size) and (index - x.index).constant for x in coordinates)
    if is_shifted and not stored.siblings(read):  # so it passes the length that is loaded
        return False
    if any(_is_in_group(case, index, each, guard) for each in alike):
        return True
    options = [*alike, *(size - 1 - x for x in alike if not read.is_multiplied)]
    likely = (x for x in options if lanes_in(x) >= lanes_in(index))
    if any(case.prover.proves(sym.equal(index, each), guard) for each in likely):
        return True
    rows = (x.index for x in axes_of(stored.out) if x.index.variables >= index.variables)
    is_found = (index.has("where") or not index.args) and not lanes_in(index)
    if is_found and any(is_group_of(case, index, size, each, guard) for each in rows):
        return True
    if stored.is_within_chunk(axis):
        return True
    if _is_laid_out_anew(stored, read, axis):
        return is_read_whole(case, read.base, stored.operands[read].axes, at)
    if not is_function_of(index, _usable(coordinates, axis)) or _wraps_round(axis, coordinates):
        return False
    if is_unfolded(stored, axis):
        return True
    # A table may hold cosines and then sines, for an output that has them in pairs.
    is_halved = any((index - x.index).is_uniform and x.size * 2 == size for x in coordinates)
    is_halved |= not read.is_multiplied and any((x - index * 2).is_uniform for x in alike)
    others = (stored.operands[x] for x in stored.siblings(read) if not x.is_multiplied)
    if alike and size.inputs and not is_halved:
        return any(x.places[0][at:] and x.places[0][at] in alike for x in others)
    return is_read_whole(case, read.base, stored.operands[read].axes, at)


def _is_laid_out_anew(stored: Stored, read: Read, axis: Along) -> bool:
    """A copy of one input, in blocks that run across the rows of an output of another shape."""
    shape = stored.case.launch.tensors[stored.store.base].shape
    is_joined = len(stored.out.axes) < len([each for each in shape if each != ONE])
    is_padded = any(axis.size.inputs == each.inputs and each.has("div") for each in shape)
    is_plain = (*axis,) in masked_ranges(read.guard) and len(stored.operands) == 1
    return is_joined and is_padded and is_plain and axis.size not in shape


def _is_in_group(case: Case, index: Term, wanted: Term, guard: Cond) -> bool:
    """`g % G * n + i` is `(g * n + i) % (G * n)` for i < n, which a prover is slow to see."""
    if not (wanted.atom and wanted.atom.op == "mod"):
        return False
    whole, size = wanted.atom.args
    for each in (x for x in index.args if x.op == "mod"):
        (group, count), unit = each.args, index.coefficient(each)
        rest = index - each.term * unit
        if (group * unit + rest, count * unit) == (whole, size):
            return case.prover.proves(sym.within(rest, unit), guard, effort=0)
    return False


def _usable(coordinates: list[Along], axis: Along) -> list[Term]:
    """With the quotients and the lanes that this axis has the size for."""
    found = [each.index for each in coordinates]
    found += (x.term for x in lanes_in(axis.index) if axis.size.divided(x.extent or ONE)[1] == ZERO)
    periods = [x.args[1] for x in axis.index.args if x.op == "mod" and x.args[1].constant]
    for index, size in coordinates:
        found += (sym.mod(index, each) for each in periods)  # whole tiles drop out of these
        for count in group_sizes(size, axis.size):
            found += [sym.div(index, count)] * (count.low >= 1)
    return found


def _has_wrong_digit(index: Term, coordinates: list[Along]) -> bool:
    """As `i % H`, where the output is flat and its index along that axis is `i // W % H`."""
    atoms = ((x.atom, size) for x, size in coordinates)
    digits = [x for x, size in atoms if x and x.op == "mod" and x.args[1] == size]
    for each in (x for x in index.operands if x.op == "mod"):
        own = [x for x in digits if x.args[1] == each.args[1]]
        if each not in own and any(x.variables == each.variables for x in own):
            return True
    return False


def _wraps_round(axis: Along, coordinates: list[Along]) -> bool:
    """`head % kv_heads` is in range too, where heads that share are meant to be neighbours."""
    for index, size in coordinates:
        count = size.divided(axis.size)[0].atom
        if count and "//" in count.name and axis.index == sym.mod(index, axis.size) != index:
            return True
    return False


def _unpaired(stored: Stored) -> Iterator[Read]:
    """Those whose index in a sum is not that of the operand that they are multiplied with."""
    groups: dict[frozenset[Atom], list[tuple[Read, Along]]] = {}
    for read, where in stored.operands.items():
        for axis in axes_of(where):
            inner = stored.inner(index := without_data(axis.index))
            key = frozenset(x for x in inner if x.op == "lane") or inner
            groups.setdefault(key, []).append(
                (read, axis if index == axis.index else Along(index, ZERO))
            )
    for group in (each for key, each in groups.items() if key):
        if not any(all(_is_in_step(stored, lead, each) for each in group) for lead in group):
            yield group[-1][0]


def _is_in_step(stored: Stored, lead: tuple[Read, Along], follower: tuple[Read, Along]) -> bool:
    (one, a), (other, b) = lead, follower
    if a.index == b.index or (one.base is other.base and not one.is_multiplied):
        return True
    if (a.size != b.size or a.size == ZERO) and is_function_of(
        b.index, _usable([a, *stored.coordinates], b)
    ):
        return True
    if a.size != b.size and all(x.divided(b.size)[1] == ZERO for x in (a.size, a.index - b.index)):
        return True  # each part of the longer axis meets the whole of the shorter
    guard = stored.store.guard & one.guard & other.guard
    return stored.case.prover.proves(sym.equal(a.index, b.index), guard)


def _is_broadcast(stored: Stored) -> bool:
    """Along an axis that an operand has too, as after a sum over the wrong axis."""
    moving = frozenset[Atom]().union(*(each.offset.variables for each in stored.operands))
    moving |= frozenset[Atom]().union(*(each.chosen.variables for each in stored.operands))
    sizes = {x.size for each in stored.operands.values() for x in each.axes if x.size.inputs}
    return not stored.unplaced and any(
        size in sizes and lanes_in(index) - moving for index, size in axes_of(stored.out)
    )


def _instances(case: Case, variables: list[Atom], size: Term) -> list[Sizes]:
    """Those with the fewest sizes of 1, at which a wrong index may well be the right one."""
    found = itertools.islice(small_instances(case.samples, variables, [size]), _INSTANCES * 16)
    inputs = inputs_of([size, *variables])
    return sorted(found, key=lambda x: sum(x.get(each) == 1 for each in inputs))[:_INSTANCES]


def is_read_whole(case: Case, base: Atom, axes: list[Axis], at: int) -> bool:
    """By all its loads, at a few sizes. An axis that no other size decides may be longer."""
    size, uses = axes[at].size, list[tuple[Term, Cond]]()
    for access in (x for x in case.trace.accesses if x.base is base and x.kind == "load"):
        index = (indices(access.offset, [each.stride for each in axes]) or [ZERO] * len(axes))[at]
        tests = (x for x in access.guard.conjuncts if x.variables <= index.variables)
        uses.append((index, all_of(each for each in tests if not is_data(each))))
    own, written = case.launch.tensors[base], {x.base for x in case.trace.accesses if x.written}
    tensors = (x for y, x in case.samples.tensors.items() if x.shape != own.shape or y in written)
    others = (size for each in tensors if each is not own for size in each.shape)
    if any(is_data(index) for index, _ in uses) or has_empty_group(case, size):
        return True
    if not size.inputs <= inputs_of([*others, *case.launch.grid, *itertools.chain(*uses)]):
        return _reaches_window(case, size, uses)
    variables = sorted({x for index, _ in uses for x in index.variables})
    counts = []
    with contextlib.suppress(NoValue, TooLarge):
        for sizes in _instances(case, variables, size):
            counts.append((len(_indices_at(case, sizes, uses)), case.samples.at(sizes)(size)))
    # A setting may switch the loads off, though not at all sizes.
    outcomes = [found >= length for found, length in counts if found]
    is_guess = base in case.launch.guessed
    has_groups = any(each.contents for each in case.launch.tensors.values())  # which may be empty
    return not counts or (any(outcomes) and (is_guess or has_groups or all(outcomes)))


def _reaches_window(case: Case, size: Term, uses: list[tuple[Term, Cond]]) -> bool:
    """Whether the loads go as far as the wrapper checks there to be room, as in `T <= size`."""
    checks = (x.args[0] for x in case.launch.facts.conjuncts if x.op == ">=")
    ends = [size - x for x in checks if size.inputs.isdisjoint((size - x).inputs)]
    if not (size.inputs and ends and case.samples.may_choose(*ends)):
        return True
    variables, outcomes = sorted({x for index, _ in uses for x in index.variables}), []
    with contextlib.suppress(NoValue, TooLarge):
        for sizes in _instances(case, variables, size):
            found = _indices_at(case, sizes, uses)
            wanted = map(case.samples.at(sizes), ends)
            outcomes += [max(found) + 1 >= min(wanted)] if found else []
    return all(outcomes)


def _indices_at(case: Case, sizes: Sizes, uses: list[tuple[Term, Cond]]) -> set[int]:
    case.prover.budget.spend(UNITS_AN_INSTANCE)
    grids = ((every_point(case.samples, sizes, sorted(x.variables), y), x) for x, y in uses)
    return {x for grid, index in grids for x in grid.values(index).tolist()}
