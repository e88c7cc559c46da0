"""The built-in sweep: few kernels, far apart, on shapes that each stress one part of a card."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._base.integers import ceil_div
from .._families.config import Config
from .._families.discovery import families
from .._hardware.architectures import architecture
from .._kernels.kernel import Kernel, kernel_class
from .._problems.gemm import GemmProblem
from .candidates import BASELINE, ProfileCase, candidate

_TYPES: dict[int, dict[str, Any]] = {16: {"dtype": "bf16"}, 8: {"dtype": "e4m3"}}
_SHAPES = (
    # Launch and latency.
    (1, 1024, 1024),
    (32, 3072, 768),
    (256, 1024, 512),
    (16, 512, 8192),
    (128, 768, 3072),
    # Streaming B from DRAM.
    (1, 4096, 4096),
    (8, 14336, 4096),
    (16, 4096, 14336),
    (32, 28672, 4096),
    (48, 7168, 2048),
    (64, 2560, 8192),
    (64, 18944, 3584),
    (128, 6144, 4096),
    (200, 8192, 7168),
    # Few waves, fed from L2.
    (256, 4096, 4096),
    (512, 1280, 5120),
    (512, 8192, 2048),
    (768, 3072, 8192),
    (1024, 1024, 1024),
    (1024, 4096, 14336),
    (1552, 5120, 1280),
    (2048, 2048, 8192),
    # Epilogues.
    (8192, 8192, 256),
    (16384, 3072, 768),
    (4096, 7168, 1024),
    # Tensor cores.
    (2048, 14336, 4096),
    (4096, 4096, 4096),
    (3000, 6144, 4096),
    (16384, 1280, 5120),
)
_PAST_L2 = ((8192, 8192, 4096), (2048, 28672, 4096), (16384, 4096, 2048), (4096, 5120, 13824))
_MOST_NARROW_TILES = 8  # across M, in a swapped kernel
_MOST_SPLIT_TILES = 128


def sweep_cases(arch: int) -> tuple[list[ProfileCase], list[ProfileCase]]:
    """Those that are only timed, and those whose DRAM reads are counted too."""
    names = [name for name, family in families().items() if arch in family.capabilities]
    kinds = {name: kernel_class(name) for name in names if families()[name].problem == "gemm"}
    timed, counted = [], []
    for bits, types in _TYPES.items():
        configs = [it for name, kind in kinds.items() for it in _configs(name, kind, bits)]
        for m, n, k in _SHAPES if configs and (bits > 8 or architecture(arch).has_fp8) else ():
            problem = GemmProblem(m=m, n=n, k=k, **types)
            suited = (config for config in configs if _suits(config, problem))
            timed.append(ProfileCase(problem, [*map(candidate, suited), BASELINE]))
    configs = [
        Config(kernel=name, functor=order, **fields)
        for name, kind in kinds.items()
        for fields in kind.sweep.get(16, [])[:2]
        for order in kind.sweep_orders
    ]
    for m, n, k in _PAST_L2:
        problem = GemmProblem(m=m, n=n, k=k, **_TYPES[16])
        counted.append(ProfileCase(problem, [*map(candidate, configs), BASELINE]))
    return timed, counted


def _configs(family: str, kind: type[Kernel], bits: int) -> Iterator[Config]:
    """Each kernel in its first order and its last."""
    for fields in kind.sweep.get(bits, []):
        orders = kind.sweep_orders[0], kind.sweep_orders[-1]
        for order in orders[:1] if fields.keys() & {"functor", "swap_ab"} else orders:
            yield Config.model_validate({"kernel": family, "functor": order} | fields)


def _suits(config: Config, problem: GemmProblem) -> bool:
    m, n = (problem.n, problem.m) if config.swap_ab else (problem.m, problem.n)
    rows, cols = ceil_div(m, config.tile[0]), ceil_div(n, config.tile[1])
    if config.swap_ab and cols > _MOST_NARROW_TILES:
        return False
    return config.split_k == 1 or rows * cols <= _MOST_SPLIT_TILES
