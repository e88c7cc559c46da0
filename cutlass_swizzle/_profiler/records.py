"""What `profile` found: one self-contained record for each problem and mode."""

from __future__ import annotations

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field, TypeAdapter, model_validator

from .._base.validated import Extent, Positive, Validated, Whole, validated
from .._families.config import Config
from .._problems.kinds import Matmul, as_matmul
from .timer import Measurement, TimingMode

Mode = Literal[TimingMode, "dram"]
_Count = Annotated[Whole, Field(ge=0)]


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
    config: Config | None = None  # None for that library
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
    format_version     3; a record of version 1 or 2 is converted as it is read
    """

    format_version: Literal[3] = 3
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
    def _from_any_version(cls, fields: dict[str, Any]) -> dict[str, Any]:
        version = fields.get("format_version")
        if isinstance(version, int) and version > 3:
            raise ValueError(
                f"Its format_version is {version}, and this release reads 1 to 3. Upgrade "
                "cutlass-swizzle"
            )
        if version == 1:
            fields = _from_version_1(fields)
        return _from_version_2(fields) if version in (1, 2) else fields

    def config_of(self, result: Result) -> Config | None:
        """The kernel that gave this result; None for cuBLAS."""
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
            if (result.seconds or result.dram_read_bytes) and (config := result.config)
        ]

    @property
    def peer_seconds(self) -> float | None:
        """The time of cuBLAS, or for a grouped problem of PyTorch's own kernel."""
        return next((r.median for r in self.results if r.config is None), None)


def _from_version_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 1 named one kernel for all results, and only the functor in each."""
    kernel = validated(SharedKernel, fields.get("kernel"))
    results = TypeAdapter(list[Result]).validate_python(fields.get("results"))
    whole = [each.model_copy(update={"config": kernel.config(each.functor)}) for each in results]
    return fields | {"results": whole}


def _from_version_2(fields: dict[str, Any]) -> dict[str, Any]:
    """Until version 3, C had `dtype` however narrow, and every FP8 kernel accumulated fast."""
    problem = as_matmul(fields.get("problem"))
    if problem._signature.is_fp8:
        stated = {"fast_accum": True, "dtype_c": problem.dtype_c or problem.dtype}
        problem = problem.model_copy(update=stated)
    return fields | {"format_version": 3, "problem": problem}
