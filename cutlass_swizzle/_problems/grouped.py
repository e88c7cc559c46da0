"""Many GEMMs of different sizes in one launch, as in a mixture of experts."""

from __future__ import annotations

from collections.abc import Mapping, Sized
from numbers import Real
from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from .._base.errors import LimitError
from .._base.explanations import shown
from .._base.integers import INT32_MAX, ceil_div
from .._base.validated import plain
from .operands import MatmulOperands
from .signature import Signature
from .tile_space import TileSpace, check_tiles, compact

MAX_GROUPS = 65_536


class GroupedProblem(MatmulOperands):
    """C_g = A_g B_g for each group g.

    A group may have no rows. It then has no tile, and the other groups keep their numbers.

    m, n, k  each a list with an entry for every group, or one number for all

    >>> GroupedProblem(m=[512, 0, 96], n=4096, k=7168).n
    (4096, 4096, 4096)
    """

    m: tuple[Annotated[int, Field(le=INT32_MAX)], ...]
    n: tuple[Annotated[int, Field(le=INT32_MAX)], ...]
    k: tuple[Annotated[int, Field(le=INT32_MAX)], ...]

    @model_validator(mode="before")
    @classmethod
    def _spread_over_groups(cls, fields: object) -> object:
        if not isinstance(fields, Mapping):
            return fields
        fields = {name: plain(value) for name, value in fields.items()}
        lists = {name: fields[name] for name in "mnk" if is_list(fields.get(name))}
        lengths = {name: len(extents) for name, extents in lists.items()}
        groups = max(lengths.values(), default=1)
        check_groups(groups)
        if groups == 0:
            raise ValueError("There is no group. Give m as a list of rows, such as [512, 0, 96]")
        if len(set(lengths.values())) > 1:
            counts = ", ".join(f"{name} has {length}" for name, length in lengths.items())
            raise ValueError(
                f"The lists differ in length: {counts}. Give one entry for each group, or one "
                "number for all"
            )
        spread = dict(fields)
        for name in fields.keys() & set("mnk"):
            given = fields[name]
            if name in lists:
                spread[name] = tuple(each if type(each) is int else plain(each) for each in given)
            elif isinstance(given, Real) or (isinstance(given, str) and given.strip().isdigit()):
                spread[name] = (given,) * groups
            else:
                raise ValueError(f"{name} must be a list or one number, not {shown(given)}")
            if bool in set(map(type, spread[name])):
                raise ValueError(f"{name} must hold whole numbers, not True or False")
        return spread

    @model_validator(mode="after")
    def _check_extents(self) -> GroupedProblem:
        for name, extents, least in (("m", self.m, 0), ("n", self.n, 1), ("k", self.k, 1)):
            if (lowest := min(extents)) < least:
                raise ValueError(
                    f"Group {extents.index(lowest)} has {name} = {shown(lowest)}, and the least is "
                    f"{least}. Give an empty group m = 0"
                )
        if not any(self.m):
            raise ValueError("No group has any rows, so there is nothing to launch")
        return self

    @property
    def groups(self) -> int:
        """How many there are, empty ones included."""
        return len(self.m)

    @property
    def gemm_size(self) -> tuple[int, int, int]:
        """The largest M, N and K of any group."""
        return max(self.m), max(self.n), max(self.k)

    def tile_space(self, tile: tuple[int, int, int], transposed: bool = False) -> TileSpace:
        """A grid of tiles for each group."""
        m, n = (self.n, self.m) if transposed else (self.m, self.n)
        rows, cols = ceil_div(compact(m), tile[0]), ceil_div(compact(n), tile[1])
        # In floating point, since this sum is what keeps all later ones inside int64.
        check_tiles(int(np.sum(np.ones(self.groups) * rows * cols)))
        return TileSpace(self.groups, rows, cols, compact(self.k))

    @property
    def _grouped(self) -> bool:
        return True

    @property
    def _groups(self) -> int:
        return self.groups

    @property
    def _gemms(self) -> list[tuple[int, int, int, int]]:
        return [(*size, 1) for size in zip(self.m, self.n, self.k, strict=True)]

    @property
    def _mean_gemm(self) -> tuple[float, float, float, int]:
        sizes = np.array([self.m, self.n, self.k], float)
        m, n, k = sizes[:, sizes[0] > 0]
        return m.mean(), n.mean(), k.mean(), len(m)

    @property
    def _signature(self) -> Signature:
        return self._signature_for(self.m, self.n, self.k)


def check_groups(groups: int) -> None:
    if groups > MAX_GROUPS:
        raise LimitError(
            f"There are {groups:,} groups, and the limit is {MAX_GROUPS:,}. "
            "Schedule them in several launches."
        )


def is_list(extent: object) -> bool:
    is_single = isinstance(extent, str | bytes | Mapping | set) or getattr(extent, "ndim", 1) == 0
    return isinstance(extent, Sized) and not is_single
