"""`CompiledKernel`, and the one way in which every backend's is launched."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._base.errors import SwizzleError
from .._families.config import Config


class LaunchError(SwizzleError):
    """A kernel refused its problem, or failed."""


class Strides(NamedTuple):
    """In elements; 0 where a tensor is broadcast."""

    batch: int = 0
    row: int = 0
    col: int = 0


class Geometry(NamedTuple):
    """The sizes and strides of a launch. Groups lie one after another in A's rows and in C's."""

    m: int
    n: int  # of C; a gated B has twice as many columns
    k: int
    batch: int  # or the number of groups
    a: Strides
    b: Strides
    c: Strides
    bias: Strides = Strides()  # N x 1
    residual: Strides = Strides()
    scale_a: Strides = Strides()  # M x k-blocks
    scale_b: Strides = Strides()  # N, or its blocks, x k-blocks
    groups: tuple[tuple[int, int, int], ...] = ()  # each one's size, if the host knows them
    sm_count: int | None = None  # a budget


class Tensors(NamedTuple):
    """PyTorch's, on one GPU. Only their addresses are read."""

    a: Any
    b: Any
    c: Any
    bias: Any = None
    residual: Any = None
    scale_a: Any = None
    scale_b: Any = None
    offsets: Any = None  # int32: where each group's rows end


Launch = Callable[[Tensors], None]


@dataclass(frozen=True)
class CompiledKernel(ABC):
    """What `compile` gives.

    config        the `Config` that it was compiled for
    source        all the text that the compiler was given
    stages        of its pipeline
    shared_bytes  of one block
    registers     of one thread, at launch
    local_bytes   of one thread: its stack and its spilled registers
    """

    config: Config
    source: str = field(repr=False)
    stages: int
    shared_bytes: int
    registers: int
    local_bytes: int
    _occupancy: int = field(repr=False)
    _build: str = field(repr=False)  # names the binary; it changes with the source

    def _load(self, device: int) -> None:  # noqa: B027
        """Does now what its first launch on that GPU would have to."""

    @abstractmethod
    def _prepare(self, geometry: Geometry, like: Tensors) -> Launch:
        """A launch on PyTorch's current stream, for tensors that lie and are aligned as `like`."""
