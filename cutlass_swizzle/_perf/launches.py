"""What the cost model knows of launches: records of arrays, with one entry for each launch.

They hold counts and sizes only, never a fitted constant. All is as the kernel sees it, so after
any swap of A and B.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

# A number or an array of floats; those that meet in one expression broadcast.
Floats: TypeAlias = Any
_Record = TypeVar("_Record", bound=tuple[Any, ...])


class Cta(NamedTuple):
    """A kernel's thread block."""

    tile_m: Floats
    tile_n: Floats
    tile_k: Floats
    cluster_m: Floats
    cluster_n: Floats
    peak: Floats  # FLOP/s of one SM, with this block's instruction and type
    block_scaled: Floats
    fusions: Floats  # how many steps its epilogue has beside the store
    reads_c: Floats
    swapped: Floats
    a_mn_major: Floats  # 1 if K is its slow axis
    b_mn_major: Floats
    # As in `Resources`.
    stages: Floats
    occupancy: Floats
    warps: Floats
    hides_epilogue: Floats
    warp_mma: Floats
    shared_reads: Floats
    stalls: Floats
    spill: Floats
    promotes: Floats
    narrow_loads: Floats
    b_share: Floats
    frees_stages: Floats

    @property
    def loaded_rows(self) -> Floats:
        """Of A and B together, in one stage."""
        return self.tile_m + self.tile_n * self.b_share


class Job(NamedTuple):
    """A problem. A grouped one is a batch of its mean group."""

    m: Floats
    n: Floats
    k: Floats
    batch: Floats
    a_size: Floats  # bytes of one element
    b_size: Floats
    c_size: Floats
    a_bytes: Floats  # of the whole operand in memory
    b_bytes: Floats
    c_bytes: Floats
    grouped: Floats


class WorkDecomposition(NamedTuple):
    """How the work falls on the SMs. A work tile is one main loop."""

    rows: Floats  # of clusters in one layer, with the padding that is computed
    cols: Floats
    splits: Floats  # layers for each batch
    slots: Floats  # blocks that can be resident at once
    persistent: Floats
    work_tiles: Floats  # that go in step, wave after wave
    k_tiles: Floats  # k-iterations of such a work tile
    shared: Floats  # further tiles, which Stream-K cuts into equal shares
    sharers: Floats  # blocks that take a share
    last_ctas_per_sm: (
        Floats  # blocks on the busiest SM in the last wave, if they fall unevenly; else 0
    )
    overrun: Floats  # how much more than the mean the unluckiest SM gets, of shares and tiles
    balances: Floats  # 1 if the kernel has Stream-K's bookkeeping, used or not
    reducers: Floats  # 1 if other blocks sum the partial results, rather than each the last one's
    gathers: Floats  # 1 in a parallel split-K, whose last slice reads the sums of all the others


class Gaps(NamedTuple):
    """An order, as how soon it comes back to a panel. The first axis lists kinds of return.

    A place is one cluster's turn in the order, and asks for one panel of A and one of B.
    """

    places: Floats  # since the panel was last asked for
    of_a: Floats  # share of all places that return to a panel of A after so many
    of_b: Floats


class Card(NamedTuple):
    """A device's published figures."""

    sms: Floats
    l2_bytes: Floats
    bandwidth: Floats


class Launches(NamedTuple):
    cta: Cta
    job: Job
    work: WorkDecomposition
    gaps: Gaps

    @property
    def size(self) -> int:
        return int(self.gaps.places.shape[1])


def stacked(records: Sequence[_Record]) -> _Record:
    """Records of numbers as one record of arrays."""
    return type(records[0])(*np.array(records, float).T.copy())


def condensed(records: Sequence[_Record], varying: Collection[str]) -> _Record:
    """The same, but another field that is one number for all stays so, and costs less."""
    names: tuple[str, ...] = records[0]._fields  # type: ignore[attr-defined]
    fields: list[Any] = [
        np.array(column, float) if name in varying or len(set(column)) > 1 else float(column[0])
        for name, column in zip(names, zip(*records, strict=True), strict=True)
    ]
    return type(records[0])(*fields)


def any_of(flags: Floats) -> bool:
    """Several times quicker than `np.any`."""
    return bool(np.count_nonzero(flags) if isinstance(flags, np.ndarray) else flags)


def taken(record: _Record, index: Any) -> _Record:
    """Some of a record's entries. A field that is one number for all stays so."""
    return type(record)(
        *[field.take(index, -1) if isinstance(field, np.ndarray) else field for field in record]
    )


def where(flags: Floats, chosen: _Record, other: _Record) -> _Record:
    """`np.where`, field by field."""
    return type(other)(*(np.where(flags, *pair) for pair in zip(chosen, other, strict=True)))


def some_of(launches: Launches, index: Any) -> Launches:
    cta, job, work, gaps = launches
    return Launches(taken(cta, index), taken(job, index), taken(work, index), taken(gaps, index))


def joined(parts: Sequence[Launches]) -> Launches:
    """One after another, with every field at full length."""
    ends = np.cumsum([part.size for part in parts]).tolist()
    kinds = max(len(part.gaps.places) for part in parts)
    cta, job, work = (
        np.empty((len(kind._fields), ends[-1])) for kind in (Cta, Job, WorkDecomposition)
    )
    gaps = np.zeros((3, kinds, ends[-1]))
    gaps[0] = 1
    for part, end in zip(parts, ends, strict=True):
        own = slice(end - part.size, end)
        for table, record in zip((cta, job, work), part, strict=False):
            for row, field in zip(table, record, strict=True):
                row[own] = field
        gaps[:, : len(part.gaps.places), own] = part.gaps
    return Launches(Cta(*cta), Job(*job), WorkDecomposition(*work), Gaps(*gaps))
