"""Which axes of a store's operands are summed over, and how programs share each sum."""

from __future__ import annotations

import itertools

from ..host.tensors import VIEW
from ..symbolic import arithmetic as sym
from ..symbolic.terms import FALSE, ONE, Atom, Term, all_of
from .bounds import Placed
from .case import Case
from .layout import Axis, group_sizes, is_data, lanes_in, without_lanes
from .loaded_sums import check_blocks, check_loaded_sum, is_loaded
from .parts import Result, check_copies_of_product, check_parts
from .passes import Pass, loops_of, pass_of
from .stored import Stored, axes_of
from .sums import Sum
from .windows import may_skip, takes_its_windows

_PRODUCTS = {"matmul", "mm", "addmm", "addmm_", "bmm", "baddbmm_"}  # which may take a sum's tail
Axes = dict[tuple[Atom, Term, Term], list[Pass]]  # by their tensor, size and stride


def check_sums(stored: Stored, done: set[object]) -> None:
    """`done` has the sums that other stores have had checked."""
    case, store = stored.case, stored.store
    sums: Axes = {}
    peeled: Axes = {}
    for read, where in stored.operands.items():
        for axis, index in _with_digits_joined(stored, where):
            others = lanes_in(index) - {*store.variables}  # one that is summed over has a name
            if others and (not read.is_summed or any(each.name.isdigit() for each in others)):
                case.leave_open(read.place, "its block may not have the shape of the one stored")
            elif stored.inner(index) and not read.kept_by:
                sums.setdefault((read.base, *axis), []).append(pass_of(read, index, store))
            elif index.is_uniform:
                peeled.setdefault((read.base, *axis), []).append(pass_of(read, index, store))
    shared: dict[Result | None, list[Pass]] = {}
    for (base, size, stride), passes in sums.items():
        if any(each.base is base for each in stored.unplaced):  # so some passes are not known
            continue
        if all(_is_grouped(case, each, size, sums) for each in passes):
            continue
        if all(takes_its_windows(stored, each, size) for each in passes):
            continue
        result = _result_axes(stored, passes[0], size)
        if result is not None or store.adds:
            shared.setdefault(result, []).extend(passes)
        partners = _sizes_of_partners(passes[0], sums) - {size}
        if any(size == sym.cdiv(x, y) * y for x in partners for y in size.parts.values() if y > 1):
            continue  # it is padded, and the other operand says where the product ends
        if any(map(is_loaded, passes)):
            check_loaded_sum(stored, passes)
            continue
        check_blocks(stored, passes)
        first = peeled.get((base, size, stride), [])
        key = size, tuple((x.index, x.guard) for x in (*passes, *first)), result
        if key not in done:
            done.add(key)
            may_refute = not (partners or all(may_skip(stored, each, size) for each in passes))
            is_sliced = VIEW in case.launch.tensors[base].storage.users
            may_refute &= not (is_sliced and case.used_later & _PRODUCTS)
            may_refute &= not _has_spare_slots(case, passes[0], size)
            may_refute &= result is None or not _has_other_sum(stored, passes[0])
            places = stored.operands[passes[0].read].places[0]
            may_refute &= places.count(passes[0].index) < 2  # as along a diagonal
            Sum(case, passes, size, store, result, first).check(may_refute)
            if result is None and _is_by_tile(stored, passes, size):
                case.leave_open(passes[0].read.place, f"this reduces only one tile of {base}")
    for result, passes in (shared or ({None: []} if store.adds else {})).items():
        check_parts(stored, passes, result)
    if store.kind == "store":
        check_copies_of_product(stored)
    _check_steps(stored, [x for each in sums.values() for x in each if x.read.is_summed])
    for read in (each for each in stored.operands if each.is_last):
        case.leave_open(read.place, "only the last iteration's load reaches the store")
    _check_carries(stored)
    if _is_carried(stored):
        case.leave_open(store.place, "what is stored depends on the program's earlier tiles")


def _with_digits_joined(stored: Stored, where: Placed) -> list[tuple[Axis, Term]]:
    """A sum over `x[i // n, c, i % n]` is one sum over i, though its axes are not neighbours."""
    found = dict(enumerate(zip(where.axes, where.places[0], strict=True)))
    for at, later in itertools.combinations([*found], 2):
        if at in found and later in found:
            (rows, row), (cols, col) = found[at], found[later]
            flat = sym.recombined(row * cols.size + col)
            if col.has("mod") and stored.inner(row) and not flat.has("div", "mod"):
                found[at] = Axis(rows.size * cols.size, cols.stride), flat
                del found[later]
    return [*found.values()]


def _is_grouped(case: Case, own: Pass, size: Term, sums: Axes) -> bool:
    """Whether it is at `k // n` where a product is at k, as a scale or a packed weight is."""
    for (_, depth, _), passes in sums.items():
        for count in group_sizes(depth, size):
            if count.low < 1 or size != sym.cdiv(depth, count):
                continue
            for each in (x for x in passes if x.read.is_multiplied):
                is_alike = sym.equal(own.index, sym.div(each.index, count))
                claim = is_alike & own.guard
                if case.prover.proves(claim, each.guard, effort=0):
                    return True
    return False


def _sizes_of_partners(own: Pass, sums: Axes) -> set[Term]:
    """Of the axes along which a product's operands have this very index."""
    products = (
        (size, x) for (_, size, _), each in sums.items() for x in each if x.read.is_multiplied
    )
    return {size for size, x in products if x.index == own.index and own.read.is_multiplied}


def _has_spare_slots(case: Case, each: Pass, size: Term) -> bool:
    """Whether it is of a workspace, of which other sizes say how many slots are in use."""
    is_workspace = case.launch.tensors[each.read.base].storage.origin == "empty"
    return is_workspace and not lanes_in(each.index) and not each.index.inputs <= size.inputs


def _has_other_sum(stored: Stored, each: Pass) -> bool:
    """Whether the operand moves along another axis that the output lacks, such as a batch."""
    sizes = {size for _, size in axes_of(stored.out)}
    axes = axes_of(stored.operands[each.read])
    return any(x.variables and x != each.index and size not in sizes for x, size in axes)


def _result_axes(stored: Stored, summed: Pass, depth: Term) -> Result | None:
    """Where programs each add a part of a sum: atomically, or to a workspace."""
    store, operands = stored.store, stored.operands
    axes = tuple((size, index) for index, size in axes_of(stored.out))
    if any(is_data(each) for each in (store.offset, store.guard)):
        return None
    if store.kind == "atomic":
        is_shared = not store.element_variables.isdisjoint(summed.variables)
        return axes if is_shared or store.adds or summed.read.is_multiplied else None
    places = [x for read, each in operands.items() if read.is_multiplied for x in each.places[0]]
    parts = [
        index
        for _, index in axes
        if index.variables & summed.index.variables and not lanes_in(index) and index not in places
    ]
    is_split = parts and summed.read.is_multiplied and places.count(summed.index) > 1
    steps = [summed.index.coefficient(x) for x in loops_of(summed) & stored.inner(summed.index)]
    if any((sym.cdiv(depth, x), y) in axes for x in steps if x.low >= 1 for y in parts):
        return None  # it has a slot for each step of the loop, as a scan over chunks does
    if len(parts) == 1 and (depth, parts[0]) not in axes and not summed.read.is_multiplied:
        is_split = _strides_to_end(summed, parts[0], depth) and not stored.siblings(summed.read)
    return tuple(each for each in axes if each[1] not in parts) if is_split else None


def _strides_to_end(summed: Pass, part: Term, depth: Term) -> bool:
    """Whether each part starts at a block of its own, and loops on to the end of the axis."""
    counts = (x.extent or ONE for x in summed.index.variables if x.op == "counter")
    is_own = any(part.atom in each.variables and depth.inputs <= each.inputs for each in counts)
    widths = {each.extent for each in lanes_in(summed.index)}
    return is_own and summed.index.divided(part)[0] in widths


def _is_by_tile(stored: Stored, passes: list[Pass], size: Term) -> bool:
    """As a row's mean is if it is taken of one tile, and no tensor has a place for each tile's."""
    first, accesses = passes[0], stored.case.trace.accesses
    tiles = {x for x in first.index.variables - stored.inner(first.index) if x.op != "lane"}
    tiles = {x for x in tiles if x.name not in _loops_with_carry(stored)}
    is_tiled = any(x.extent and x.extent.has("div") for x in tiles) and not stored.has_diagonal
    is_window = any(lanes_in(each.index) - stored.inner(each.index) for each in passes)
    starts = {x.index.only(lambda part: not any(map(stored.inner, part))) for x in passes}
    own = (x for x, along in axes_of(stored.out) if along == size and lanes_in(x))
    is_same_tile = any({without_lanes(x)} == starts for x in own)
    writes = (x for x in accesses if x.kind != "load" and x is not stored.store)
    has_place = any(
        tiles <= x.offset.variables
        and stored.case.axes(x.base) != stored.case.axes(stored.store.base)
        for x in writes
    )
    return is_tiled and is_same_tile and not (is_window or has_place)


def _check_steps(stored: Stored, products: list[Pass]) -> None:
    """What follows a product is done once, and not in each of its steps."""
    case, store = stored.case, stored.store
    steps = {x for each in products for x in stored.inner(each.index) if x.op == "counter"}
    for read in (each for each in stored.operands if each.is_addend and not each.is_summed):
        if not (repeats := steps & read.guard.variables - read.offset.variables):
            continue
        guard, is_first = read.guard & store.guard, all_of(sym.equal(x.term, 0) for x in repeats)
        is_last = all_of(sym.equal(x.term + 1, x.extent or ONE) for x in repeats)
        if not any(case.prover.proves(each, guard, effort=0) for each in (is_first, is_last)):
            case.leave_open(read.place, f"{read.base} may be added more than once")
        elif case.prover.proves(FALSE, guard, effort=0):
            case.leave_open(read.place, f"no step of the product adds {read.base}")


def _loops_with_carry(stored: Stored) -> set[str]:
    """The names of those whose earlier iterations go into what is stored."""
    leaves = stored.store.written.leaves if stored.store.written else ()
    return {each.name.rpartition(" in ")[2] for each in leaves if each.op == "earlier"}


def _check_carries(stored: Stored) -> None:
    """A scan's carry is summed along its loop. Along another axis it has the output's index."""
    loops, out = _loops_with_carry(stored), axes_of(stored.out)
    fixed = [x for x in out if lanes_in(x.index) and loops.isdisjoint(y.name for y in x.index.args)]
    for read, where in stored.carried.items():
        for index, size in axes_of(where):
            starts = {without_lanes(x.index) for x in fixed if x.size == size}
            is_tile = index.has("pid") and without_lanes(index) in starts
            if is_tile and all(index != each.index for each in fixed):
                text = f"what the loop carries mixes the rows of a tile of {read.base}"
                stored.case.leave_open(read.place, text)


def _is_carried(stored: Stored) -> bool:
    """From one of a persistent program's tiles to the next. A scan's carry moves along an axis."""
    loops, sizes = _loops_with_carry(stored), {size for _, size in axes_of(stored.out)}
    carried = (
        x for each in (*stored.carried.values(), *stored.operands.values()) for x in axes_of(each)
    )
    is_of_rows = any(lanes_in(index) and size not in sizes for index, size in carried)
    return any(
        x.name in loops
        and index.has("pid")
        and (is_of_rows or (index.coefficient(x) != ONE and x.extent.has("pid")))
        for index, _ in axes_of(stored.out)
        for x in index.variables
        if x.extent
    )
