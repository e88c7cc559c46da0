"""The values of M at which a layer is weighed: the workload's own, and a ladder between them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from .._base.arrays import FloatArray
from .._problems.gemm import GemmProblem
from .records import m_multiple_of

_FINEST_STEP = 8  # no tile is narrower
_RUNGS_AN_OCTAVE = 16


def ladder(listed: Iterable[int], m_multiple: int = 1) -> list[int]:
    """Its rungs are where tiles end, so the values of M just below one need no more tiles.

    >>> ladder([1, 20]), ladder([1000, 1200])
    ([1, 8, 16, 20], [1000, 1024, 1088, 1152, 1200])
    """
    rungs = set(listed)
    m, last = min(rungs), max(rungs)
    while m < last:
        rungs.add(m)
        step = max(_FINEST_STEP, m_multiple, 2 ** (m.bit_length() - 1) // _RUNGS_AN_OCTAVE)
        m += step - m % step
    return sorted(rungs)


@dataclass
class Samples:
    """Of one layer. `listed` has the weight of each M in the workload."""

    problem: GemmProblem
    names: dict[str, None] = field(default_factory=dict)
    listed: dict[int, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def ms(self) -> list[int]:
        return ladder(self.listed, m_multiple_of(self.problem))

    def problems(self) -> Iterator[GemmProblem]:
        return (self.problem.model_copy(update={"m": m}) for m in self.ms)


def spread(listed: Mapping[int, float], ms: list[int]) -> FloatArray:
    """Half of a shape's weight stays on its M. The rest is shared by the rungs nearest in ratio.

    >>> spread({1: 4, 32: 8}, [1, 8, 16, 24, 32]).tolist()
    [4.0, 1.0, 1.0, 1.0, 5.0]
    """
    own = sorted(listed)
    middles = np.sqrt(np.multiply(own[:-1], own[1:], dtype=float))
    nearest = np.searchsorted(middles, ms)
    shares = np.array([listed[m] for m in own]) / np.bincount(nearest)
    return np.asarray((shares[nearest] + [listed.get(m, 0) for m in ms]) / 2)
