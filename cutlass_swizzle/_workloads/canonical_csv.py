"""Any workload as one table, in which every size is one number, and the way back from it."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .._base.errors import InputError, SwizzleError
from .._problems.grouped import MAX_GROUPS, GroupedProblem, check_groups
from .._problems.groups_and_batches import runs
from .._problems.operands import OPTIONS
from .cells import Fields
from .formats import Placed

HEADINGS = (
    *("name", "m", "n", "k", "batch", "weight", "dtype_a", "dtype_b", "dtype_c"),
    *("layout_a", "layout_b", "layout_c", "launch", "groups", *OPTIONS),
)
_SIZES = ("m", "n", "k", "batch")


def table_rows(
    shapes: Iterable[tuple[Any, float, str, str]], launches: Iterator[int] | None = None
) -> Iterator[tuple[Any, ...]]:
    """A grouped GEMM takes a row for each run of equal groups. The rows share a `launch`."""
    launches = launches or itertools.count(1)
    for problem, weight, name, _ in shapes:
        layouts = problem.layout_a, problem.layout_b, problem.layout_c
        common = (int(weight) if weight.is_integer() else weight, *problem.dtypes, *layouts)
        options = [getattr(problem, option) for option in OPTIONS]
        if not isinstance(problem, GroupedProblem):
            yield name, *problem.gemm_size, problem.batch, *common, None, None, *options
            continue
        launch, sizes = next(launches), list(runs(problem))
        if sizes[-1][0] == 0 and sizes[-1][1:3] == sizes[-2][1:3]:  # `groups` implies these
            del sizes[-1]
        yield from ((name, *size, *common, launch, problem.groups, *options) for size in sizes)


def with_groups(rows: Iterable[Placed]) -> Iterator[Placed]:
    """`groups` and `launch` give way to lists of sizes. The rows of one launch become one."""
    seen = set()
    for launch, alike in itertools.groupby(rows, lambda row: row[1].get("launch")):
        parts = ([row] for row in alike)
        for part in parts if launch is None else [list(itertools.islice(alike, MAX_GROUPS + 1))]:
            places, together = zip(*part, strict=True)
            try:
                if launch in seen:
                    raise InputError(f"The rows of launch {launch:.40} must follow one another.")
                fields = _spread(together[0]) if launch is None else _joined(together)
            except SwizzleError as error:
                raise InputError(f"{places[0]}: {error}") from None
            yield places[0], fields
        seen |= {launch} - {None}


def listed_groups(fields: Fields) -> int:
    sides = map(fields.get, "mnk")
    return max(len(side) if isinstance(side, list | tuple) else 0 for side in sides)


def _spread(fields: Fields) -> Fields:
    """`groups` without `launch` says that so many groups have this size."""
    if "groups" not in fields:
        return fields
    groups, listed = fields.pop("groups"), listed_groups(fields)
    if listed and groups != listed:
        raise InputError(f"groups = {groups!r:.40}, but {listed:,} are listed.")
    if not listed and groups not in (0, 1) and "m" in fields:
        fields["m"] = [fields["m"]] * _count("groups", groups)
    return fields


def _joined(rows: Sequence[Fields]) -> Fields:
    shared = _without_sizes(rows[0])
    if "groups" not in shared:
        raise InputError("launch joins rows into one grouped GEMM, so it needs the column groups.")
    groups = _count("groups", shared["groups"])
    sizes: list[tuple[Any, ...]] = []
    for fields in rows:
        if _without_sizes(fields) != shared:
            raise InputError("The rows of a launch may differ only in m, n, k and batch.")
        if missing := [side for side in "mnk" if type(fields.get(side)) is not int]:
            raise InputError(f"Each row of a launch needs one whole number as {missing[0]}.")
        sizes += [tuple(fields[side] for side in "mnk")] * _count("batch", fields.get("batch", 1))
        if len(sizes) > groups:
            raise InputError(f"This launch has groups = {groups:,}, and its rows add up to more.")
    sizes += [(0, *sizes[-1][1:])] * (groups - len(sizes))
    del shared["launch"], shared["groups"]
    return shared | dict(zip("mnk", zip(*sizes, strict=True), strict=True))


def _without_sizes(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if name not in _SIZES}


def _count(name: str, count: object) -> int:
    if type(count) is not int or count < 1:
        raise InputError(f"{name} = {count!r:.40} must be a whole number, at least 1.")
    check_groups(count)
    return count
