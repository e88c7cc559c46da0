"""A grouped kernel finds its tile's group in tables that the wrapper makes from a Python list.

With three groups the tables are known, so the search is checked exactly. With any number, what
it finds is as good as loaded, provided that it goes on to the last group.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from ..kernel.carried import TOTAL
from ..kernel.trace import Access
from ..symbolic import arithmetic as sym
from ..symbolic.terms import ZERO, Atom, Cond, Term, inputs_of
from .case import Case
from .layout import is_data, without_data

_NO_CAP = 2**20  # a loop or a grid that may be longer has no constant for its end


def is_group_of(case: Case, group: Term, count: Term, row: Term, guard: Cond) -> bool:
    """Whether a table of `count` groups, which lie one after another, has this row in `group`."""
    for starts in dict.fromkeys(_later_starts(case, count)):
        passed = sum((sym.where(sym.at_most(each, row), 1, 0) for each in starts), ZERO)
        if case.prover.proves(sym.equal(group, passed), guard, effort=2):
            return True
    return False


def _later_starts(case: Case, count: Term) -> Iterator[tuple[Term, ...]]:
    """Of all groups but the first, if a table has their sizes, their ends or their offsets."""
    for entries in (each.contents for each in case.launch.tensors.values()):
        if entries and len(entries) == count.constant:
            yield from (tuple(itertools.accumulate(entries[:-1])), entries[:-1], entries[1:])
        elif len(entries) - 1 == count.constant:
            yield entries[1:-1]


def stays_in_first_group(case: Case, base: Atom, size: Term) -> bool:
    """Whether no load moves along this axis, which has a place for each group of a table."""
    loads = (case.along(each) for each in case.trace.accesses if each.base is base)
    has_table = any(_later_starts(case, size)) and not has_empty_group(case, size)
    return has_table and all((ZERO, size) in each for each in loads)


def has_empty_group(case: Case, count: Term) -> bool:
    """On this path through the wrapper, so that the tables have fewer sizes than `count`."""
    sizes = inputs_of(x for each in case.launch.tensors.values() for x in each.contents)
    return 0 < len(sizes) < (count.constant or 0)


def reaches_every_group(case: Case) -> bool:
    """Whether each table is gone through, with no cap that a list of three would not show."""
    walks = _walks(case)
    return bool(walks) and all(any(_is_long(case, x, base) for x in own) for base, own in walks)


def is_as_large_in_sample(case: Case, value: Term) -> bool:
    """Whether it counts rows or tiles, of which three groups can have as many as any number."""
    walkers = {x for _, own in _walks(case) for x in own}
    is_total = any(each.name.startswith(TOTAL) for each in value.leaves)
    is_count = all(
        (len(part), c, part[0].op) == (1, 1, "load") or not (is_data(x) or walkers & x.variables)
        for part, c in value.parts.items()
        for x in part
        if not (x.op in ("div", "mod") and x.has("load"))  # of one group's rows
    )
    return bool(walkers) and (is_total or is_count)


def leaves_no_gap(load: Access) -> bool:
    """Where programs and a loop share a table, one steps over all that the other takes."""
    walkers = (x for x in _walkers(load) if x.op != "lane" and not is_data(load.offset))
    steps = [(load.offset.coefficient(x), x.extent or ZERO) for x in sorted(walkers)]
    return all(
        a == b * n or b == a * m or ZERO in (a, b)
        for (a, m), (b, n) in itertools.combinations(steps, 2)
    )


def _walks(case: Case) -> list[tuple[Atom, set[Atom]]]:
    loads = [x for x in case.trace.accesses if x.kind == "load" and case.launch.is_listed(x.base)]
    return [(each.base, own) for each in loads if (own := _walkers(each))]


def _walkers(load: Access) -> set[Atom]:
    """The variables that take it through its table. A bisection has only its loop."""
    loops = {each for each in load.offset.variables if each.op == "counter"}
    return loops if is_data(load.offset) else {*without_data(load.offset).variables}


def _is_long(case: Case, walker: Atom, table: Atom) -> bool:
    launch, extent = case.launch, walker.extent or ZERO
    sizes = inputs_of(x for each in launch.tensors.values() for x in each.shape)
    lengths = [each.term for each in sorted(sizes) if each.name.startswith("len(")]
    if not (lengths or table in launch.guessed):
        lengths = [launch.tensors[table].numel - 1]  # offsets are one more than groups
    is_bounded = (case.prover.proves(sym.at_most(each, extent), effort=0) for each in lengths)
    return extent.high > _NO_CAP or (bool(lengths) and all(is_bounded))
