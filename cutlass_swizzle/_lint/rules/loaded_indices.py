"""A loaded index is assumed to be in range only where the code does not speak against that."""

from __future__ import annotations

import itertools
import re

from ..kernel.trace import Access
from ..reading.modules import names_in
from ..symbolic import arithmetic as sym
from ..symbolic.terms import Atom, Cond, Node, Term, all_of
from .case import Case
from .groups import reaches_every_group
from .layout import is_data, is_from_data, is_masked_as_flat, is_switch, lanes_in, without_data
from .words import prose_of

_MARK = re.compile(r"(?i)ignore_(index|idx|id)|pad(ding)?_(slot_)?(index|idx|id)|sentinel")
# Not as in `dim=-1`, `x[-1]`, `(-1, n)` or `non-negative`.
_NEGATIVE = re.compile(
    r"(?i)(?<![\w=\[\])*^])(?<!, )-(1|100)\b(?![.,]\s?\d|, \w+[)\]])|(?<![-\w])negative"
)


def check_loaded_indices(case: Case) -> None:
    is_sampled = reaches_every_group(case)
    _check_ends(case, is_sampled)
    if is_sampled:  # so the sample has shown the rest
        return
    _check_room(case)
    _check_axes(case)
    for access in (x for x in case.trace.accesses if _skips_valid_index(case, x)):
        case.leave_open(
            access.place, f"a test of a loaded index skips a valid one of {access.base}"
        )


def _check_ends(case: Case, is_sampled: bool) -> None:
    """An index that is tested anywhere is tested wherever it is used, and for being negative."""
    launch, uses = case.launch, dict[Atom, list[tuple[Access, Term, Term]]]()
    for access in case.trace.accesses:
        for index, size in _along(case, access):
            loads = [each for each in _loads_in(index) if each.name in case.trace.loaded]
            if len(loads) == 1 and without_data(index).is_uniform:
                uses.setdefault(loads[0], []).append((access, index, size))
    for load, own in uses.items():
        table = case.trace.loaded[load.name]
        if is_sampled and launch.is_listed(table):  # so the sample has shown it
            continue
        limits = launch.limits_of(table)
        checked = {x.is_upper for x in limits if x.is_upper or x.bound.low >= 0}
        tested = [
            checked | _tested_ends(load, x.guard) | _tested_ends(load, index) for x, index, _ in own
        ]
        needed = set[bool]().union(*tested)
        is_callers = launch.tensors[table].storage.origin == "given"
        is_plain = any(index == load.term for _, index, _ in own)
        is_doubted = needed - ({True} if _is_padded(case, table) else set())
        if limits or (is_callers and is_plain and (is_doubted or _may_be_marked(case))):
            needed.add(False)
        for (access, index, size), ends in zip(own, tested, strict=True):
            tops = (x.bound for x in limits if x.is_upper and index == load.term)
            is_loose = not all(case.prover.proves(sym.below(x, size), effort=0) for x in tops)
            if True in _tested_ends(load, access.guard):
                is_guess = access.base in launch.guessed
                is_sized = (index - load.term).is_uniform and not is_guess
                is_loose = is_sized and not case.prover.proves(
                    sym.below(index, size), access.guard, 0
                )
                # As with a shard of a vocabulary, where the same ids go to every rank.
                if (start := load.term - index).is_uniform and start.inputs and start.low >= 0:
                    is_loose |= not case.prover.proves(sym.at_most(0, index), access.guard, 0)
            if ends < needed or is_loose:
                case.leave_open(access.place, f"what {table} holds may be outside {access.base}")


def _along(case: Case, access: Access) -> list[tuple[Term, Term]]:
    """With the size of both axes, for an index that runs across two."""
    found, axes = case.along(access), case.axes(access.base)
    for at in range(1, len(found)):
        (outer, count), (inner, size) = found[at - 1 : at + 1]
        if is_masked_as_flat(axes[at - 1], axes[at], (outer, inner), access.guard):
            found[at] = inner, count * size
    return found


def _is_padded(case: Case, table: Atom) -> bool:
    """To whole blocks of an MoE's rows. A test from above is then for the mark of padding."""
    own = (x for x in case.trace.accesses if x.base is table)
    reads = (x for each in case.trace.accesses if each.written for x in each.written.reads)
    is_whole = all(lanes_in(x.offset) and not lanes_in(x.guard) for x in own)
    return is_whole and any(each.is_multiplied for each in reads)


def _loads_in(node: Node) -> set[Atom]:
    """Without those that only say where another is loaded from."""
    loads = {each for each in node.leaves if each.op == "load"}
    return loads.difference(*(x.leaves for each in loads for x in each.args))


def _tested_ends(load: Atom, node: Term | Cond) -> set[bool]:
    """True for the upper end. A test against one value is taken to be for a negative mark."""
    tests = {*node.tests} if isinstance(node, Cond) else set()
    tests.update(*(each.args[0].tests for each in node.operands if each.op == "where"))
    ends = {
        x.op == "min" for x in node.operands if x.op in ("min", "max") and _loads_in(x) == {load}
    }
    for test in (x for x in tests if _loads_in(x) == {load}):
        data = test.args[0] - (rest := without_data(test.args[0]))
        if rest.is_uniform and len(data.parts) == 1:
            is_sign = rest.constant in (0, -1)
            ends.add(test.op == ">=" and not is_sign)
    return ends


def _may_be_marked(case: Case) -> bool:
    tests = (x for each in case.trace.accesses for x in each.guard.tests)
    is_heeded = any(map(is_switch, tests))  # so a comment may be about that test
    is_documented = bool(_NEGATIVE.search(prose_of(case.launch)))  # as by `# -1 is padding`
    return _has_unused_mark(case) or (is_documented and not is_heeded)


def _has_unused_mark(case: Case) -> bool:
    """Whether the kernel is told which index marks padding, and never looks."""
    kernel = case.launch.kernel.node
    used = frozenset[str]().union(
        *map(names_in, kernel.body if isinstance(kernel.body, list) else ())
    )
    return any(_MARK.search(name) and name not in used for name in case.launch.arguments)


def _check_axes(case: Case) -> None:
    """As in `x[expert]` beside `w[expert]` and `y[token]`, where x has a row for each token."""
    uses: dict[Atom, dict[frozenset[Atom], Access]] = {}
    guessed = case.launch.guessed
    for access in (each for each in case.trace.accesses if each.base not in guessed):
        for index, size in case.along(access):
            if size.inputs and len(loads := _loads_in(index)) == 1:
                table = case.trace.loaded.get((load := min(loads)).name, load)
                uses.setdefault(table, {})[size.inputs] = access
    for (table, own), (_, other) in itertools.permutations(uses.items(), 2):
        for sizes in own.keys() & other.keys():
            if len(other) == 1 and any(map(sizes.isdisjoint, own)):
                case.leave_open(own[sizes].place, f"what {table} holds may be for another axis")


def _check_room(case: Case) -> None:
    """A loaded index that is in range for an input is so for the wrapper's own tensor too."""
    given: dict[Term, Term] = {}
    for access in sorted(case.trace.accesses, key=lambda each: each.kind != "load"):
        tensor = case.launch.tensors[access.base]
        for index, size in case.along(access):
            if is_data(index) and not (
                tensor.storage.is_new or is_from_data(size) or access.base in case.launch.inferred
            ):
                given.setdefault(index, size)
            elif (
                tensor.storage.is_new
                and index in given
                and not case.prover.proves(sym.at_most(given[index], size), effort=0)
            ):
                case.leave_open(access.place, f"{access.base} may have fewer rows than its input")


def _skips_valid_index(case: Case, access: Access) -> bool:
    """`slot < 0` marks padding. `slot <= 0` may as well be a slip that loses row 0."""
    for index, size in case.along(access):
        load, *others = _loads_in(index) or [None]
        if others or not load:
            continue
        shifted = index.atom.args[0] if index.atom and index.atom.op == "div" else index
        is_plain = (shifted - load.term).is_uniform and access.base not in case.launch.inferred
        known = size.operands | (index.inputs if is_plain else frozenset())
        in_lanes = [x for x in access.guard.conjuncts if not is_data(x)]
        conjuncts = sym.assuming(in_lanes, access.guard).conjuncts
        own = [x for x in conjuncts if x.operands - known == load.operands - known]
        # A constant upper bound may be the axis's size.
        tests = [
            x for x in filter(is_switch, own) if x.op != ">=" or x.args[0].coefficient(load).low > 0
        ]
        is_valid = sym.at_most(0, load.term + min(index.offset, 0))
        if is_plain:
            tests = own
            is_valid &= sym.within(index, size)
        if not case.prover.proves(all_of(tests), is_valid, effort=0):
            return True
    return False
