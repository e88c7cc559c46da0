"""Any workload as one table, in which every size is one number, and the way back from it."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .._base.errors import InputError, SwizzleError
from .._problems.gemm import GemmProblem
from .._problems.grouped import MAX_GROUPS, GroupedProblem, check_groups
from .._problems.groups_and_batches import runs

HEADINGS = (
    *("name", "m", "n", "k", "batch", "weight", "dtype_a", "dtype_b", "dtype_c"),
    *("layout_a", "layout_b", "layout_c", "launch", "groups"),
)
Placed = tuple[str, dict[str, Any]]  # a place in a file, and the fields there
_SIZES = ("m", "n", "k", "batch")


def table_rows(
    shapes: Iterable[tuple[GemmProblem | GroupedProblem, float, str, str]],
) -> Iterator[tuple[Any, ...]]:
    """A grouped GEMM takes a row for each run of equal groups. The rows share a `launch`."""
    launches = itertools.count(1)
    for problem, weight, name, _ in shapes:
        layouts = problem.layout_a, problem.layout_b, problem.layout_c
        rest = (int(weight) if weight.is_integer() else weight, *problem.dtypes, *layouts)
        if isinstance(problem, GemmProblem):
            yield name, *problem.gemm_size, problem.batch, *rest, None, None
            continue
        launch, sizes = next(launches), list(runs(problem))
        if sizes[-1][0] == 0 and sizes[-1][1:3] == sizes[-2][1:3]:  # `groups` implies these
            del sizes[-1]
        yield from ((name, *size, *rest, launch, problem.groups) for size in sizes)


def join_launches(rows: Iterable[Placed]) -> Iterator[Placed]:
    """Rows of one launch become one row of lists."""
    seen = set()
    for launch, alike in itertools.groupby(rows, _launch):
        if launch is None:
            yield from alike
            continue
        places, together = zip(*itertools.islice(alike, MAX_GROUPS + 1), strict=True)
        try:
            if launch in seen:
                raise InputError(f"The rows of launch {launch:.40} must follow one another.")
            seen.add(launch)
            joined = _joined(together)
        except SwizzleError as error:
            raise InputError(f"{places[0]}: {error}") from None
        yield places[0], joined


def _launch(row: Placed) -> str | None:
    _, fields = row
    return str(fields["launch"]) if "launch" in fields and "groups" in fields else None


def _joined(rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
    shared = _without_sizes(rows[0])
    groups = group_count(shared, "groups")
    sizes: list[tuple[Any, ...]] = []
    for fields in rows:
        if _without_sizes(fields) != shared:
            raise InputError("The rows of a launch may differ only in m, n, k and batch.")
        if missing := [side for side in "mnk" if type(fields.get(side)) is not int]:
            raise InputError(f"Each row of a launch needs one whole number as {missing[0]}.")
        sizes += [tuple(fields[side] for side in "mnk")] * group_count(fields, "batch")
        if len(sizes) > groups:
            raise InputError(f"This launch has groups = {groups:,}, and its rows add up to more.")
    sizes += [(0, *sizes[-1][1:])] * (groups - len(sizes))
    del shared["launch"], shared["groups"]
    return shared | dict(zip("mnk", zip(*sizes, strict=True), strict=True))


def _without_sizes(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in _SIZES}


def group_count(fields: dict[str, Any], name: str) -> int:
    count = fields.get(name, 1)
    if type(count) is not int or count < 1:
        raise InputError(f"{name} = {count!r:.40} must be a whole number, at least 1.")
    check_groups(count)
    return count
