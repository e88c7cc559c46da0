"""What `profile` found: one self-contained record for each problem and mode."""

from __future__ import annotations

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field, model_validator

from .._base.errors import InputError
from .._base.validated import Extent, Positive, Validated, Whole
from .._families.config import Config
from .._problems.kinds import ConvProblem, Matmul, as_problem
from .timer import Measurement, TimingMode

Mode = Literal[TimingMode, "dram"]
_Count = Annotated[Whole, Field(ge=0)]


def as_matmul(given: object) -> Matmul:
    if isinstance(problem := as_problem(given), ConvProblem):
        raise InputError("profile builds GEMMs, not convolutions.")
    return problem


class Card(Validated):
    name: str
    driver: str
    sm_count: Extent
    l2_bytes: Extent
    compute_capability: Extent
    check_flops: Positive  # of a large f16 matmul, just before measuring
    memory_bytes: Annotated[Whole, Field(ge=1)] | None = None


class SharedKernel(Validated):
    """The one kernel in which a record's functors ran."""

    family: str
    tile: tuple[Extent, Extent, Extent]
    cluster: tuple[Extent, Extent] = (1, 1)
    split_k: Extent = 1
    pingpong: bool = False
    persistent: bool = False

    def config(self, functor: str) -> Config:
        fields = self.model_dump(exclude={"family", "pingpong"})
        mainloop = "pingpong" if self.pingpong else None
        return Config(kernel=self.family, functor=functor, mainloop=mainloop, **fields)


class Result(Measurement):
    functor: str  # or the name of the library that ran beside the kernels
    build: str  # changes with the kernel's source; empty if nothing was built
    config: Config | None = None  # None for that library, and in version 1
    dram_read_bytes: _Count | None = None
    failure: str | None = None
    occupancy: Extent | None = None
    stages: _Count | None = None
    shared_bytes: _Count | None = None
    registers: _Count | None = None
    local_bytes: _Count | None = None  # of one thread: its stack and its spilled registers


class Timing(NamedTuple):
    problem: Matmul
    config: Config
    seconds: float | None
    dram_read_bytes: int | None
    occupancy: int


class Record(Validated):
    """What `profile` measured on one problem. It is one line of a results file.

    problem            a `GemmProblem` or a `GroupedProblem`
    mode               how it was timed: "graph", "burst" or "sustained"; or "dram" for counts
    results            for each kernel: `functor`, `config` and `build`; `seconds` (every sample),
                       `dram_read_bytes` or `failure`; and what the compiler made of it: `stages`,
                       `shared_bytes`, `registers`, `local_bytes`, `occupancy`
    kernel, occupancy  the one kernel, if the results differ only in their functor
    card               `name`, `driver`, `sm_count`, `l2_bytes`, `memory_bytes`, `check_flops` and
                       `compute_capability`
    sm_clock_mhz       the card's clock meanwhile
    throttle_reasons   what held that clock down
    slowed             whether the card was too slow to tell kernels apart
    format_version     versions 1 and 2 open too, and all may stand in one file
    """

    format_version: Literal[1, 2, 3] = 3
    mode: Mode
    card: Card
    kernel: SharedKernel | None = None
    problem: Annotated[Matmul, BeforeValidator(as_matmul)]
    occupancy: Extent | None = None
    sm_clock_mhz: int | None = None
    throttle_reasons: tuple[str, ...] = ()
    slowed: bool = False
    results: tuple[Result, ...]

    @model_validator(mode="before")
    @classmethod
    def _refuse_newer(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if isinstance(version := fields.get("format_version"), int) and version > 3:
            raise ValueError(
                f"Its format_version is {version}, and this release reads 1 to 3. Upgrade "
                "cutlass-swizzle"
            )
        return fields

    def config_of(self, result: Result) -> Config | None:
        """What ran, in a record of any version; None for cuBLAS."""
        if self.format_version == 1 and self.kernel:
            return self.kernel.config(result.functor)
        return result.config

    def timings(self) -> list[Timing]:
        """The kernels that gave the right product.

        Each has `problem`, `config`, its median `seconds`, `dram_read_bytes` and `occupancy`.
        """
        return [
            Timing(
                self.problem,
                config,
                result.median,
                result.dram_read_bytes,
                result.occupancy or self.occupancy or 1,
            )
            for result in self.results
            if (result.seconds or result.dram_read_bytes) and (config := self.config_of(result))
        ]

    @property
    def peer_seconds(self) -> float | None:
        """The time of cuBLAS, or for a grouped problem of PyTorch's own kernel."""
        return next((r.median for r in self.results if self.config_of(r) is None), None)
