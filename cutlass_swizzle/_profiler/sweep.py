"""The built-in sweep: few kernels, far apart, on shapes that each stress one part of a card."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .._base.integers import ceil_div
from .._families.config import Config
from .._families.kernels import FAMILIES
from .._hardware.architectures import architecture
from .._problems.gemm import GemmProblem
from .candidates import BASELINE, ProfileCase, candidate

_BF16: dict[str, Any] = {"dtype": "bf16"}
_FP8: dict[str, Any] = {"dtype": "e4m3", "dtype_c": "bf16"}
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


class _Part(NamedTuple):
    """The first order and the last are timed on every shape, and all on those past L2."""

    kernel: str
    types: dict[str, Any]
    orders: tuple[str, ...]
    kernels: Sequence[dict[str, Any]]


def _tile(m: int, n: int, k: int, **fields: Any) -> dict[str, Any]:
    return {"tile": (m, n, k), **fields}


_PINGPONG = {"mainloop": "pingpong"}
_SM90_ORDERS = ("Sm90AlongM1", "Sm90AlongM4", "Sm90AlongN8", "Sm90AlongN1")
_SM100_ORDERS = ("Sm100AlongM1", "Sm100AlongM4", "Sm100AlongN8", "Sm100AlongN1")
_PARTS = (
    _Part(
        "sm90",
        _BF16,
        _SM90_ORDERS,
        [
            _tile(128, 256, 64, cluster=(2, 1)),
            _tile(128, 128, 64),
            _tile(256, 128, 64, cluster=(1, 2)),
            _tile(128, 128, 64, cluster=(2, 1), stages=3),
            _tile(128, 64, 64, cluster=(2, 2)),
            _tile(128, 208, 64, cluster=(2, 1), **_PINGPONG),
            _tile(64, 128, 64, cluster=(1, 2), **_PINGPONG),
            _tile(64, 64, 128, **_PINGPONG),
            _tile(64, 16, 256, swap_ab=True, **_PINGPONG),
            _tile(128, 32, 128, swap_ab=True),
            _tile(128, 256, 64, cluster=(2, 1), decomposition="stream_k"),
            _tile(128, 64, 64, decomposition="stream_k"),
            _tile(128, 64, 64, decomposition="split_k", split_k=4),
            _tile(128, 16, 128, swap_ab=True, decomposition="split_k", split_k=2),
        ],
    ),
    _Part(
        "sm90",
        _FP8,
        _SM90_ORDERS,
        [
            _tile(128, 256, 128, cluster=(2, 1)),
            _tile(64, 128, 256, **_PINGPONG),
        ],
    ),
    _Part(
        "sm100",
        _BF16,
        _SM100_ORDERS,
        [
            _tile(128, 256, 64, cluster=(2, 1), two_sm=True),
            _tile(128, 128, 64),
            _tile(128, 128, 64, cluster=(2, 2), two_sm=True),
            _tile(128, 192, 64, cluster=(2, 1)),
            _tile(64, 128, 64, cluster=(1, 2)),
            _tile(64, 64, 128),
            _tile(128, 32, 128, swap_ab=True),
        ],
    ),
    _Part(
        "sm120",
        _FP8,
        _SM100_ORDERS,
        [
            _tile(128, 128, 128),
            _tile(128, 64, 128),
            _tile(64, 128, 128, **_PINGPONG),
            _tile(64, 64, 128, **_PINGPONG),
        ],
    ),
    # These fit the 99 KiB of shared memory that the smallest cards give a block.
    _Part(
        "gemm_universal",
        _BF16,
        ("Identity1", "Identity8"),
        [
            _tile(128, 128, 32),
            _tile(128, 256, 32),
            _tile(64, 64, 64),
            _tile(128, 64, 64),
            _tile(32, 128, 64),
            _tile(64, 64, 64, split_k=4),
            _tile(128, 128, 32, functor="StreamK"),
        ],
    ),
    _Part(
        "triton",
        _BF16,
        ("GroupedM1", "GroupedM8"),
        [
            _tile(128, 256, 32, stages=4, warps=8),
            _tile(128, 128, 64, stages=3, warps=4),
            _tile(128, 128, 32, stages=2, warps=8),
            _tile(128, 64, 64, stages=4, warps=4),
            _tile(64, 128, 32, stages=5, warps=4),
            _tile(64, 64, 128, stages=3, warps=4),
            _tile(64, 32, 64, stages=5, warps=2),
            _tile(32, 128, 64, stages=3, warps=4),
            _tile(32, 32, 256, stages=2, warps=4),
            _tile(16, 64, 128, stages=5, warps=4),
        ],
    ),
)


def sweep_cases(arch: int) -> tuple[list[ProfileCase], list[ProfileCase]]:
    """Those that are only timed, and those whose DRAM reads are counted too."""
    parts = [part for part in _PARTS if arch in FAMILIES[part.kernel].capabilities]
    timed, counted = [], []
    for types in (_BF16, _FP8) if architecture(arch).has_fp8 else (_BF16,):
        if not (own := [part for part in parts if part.types == types]):
            continue
        for m, n, k in _SHAPES:
            problem = GemmProblem(m=m, n=n, k=k, **types)
            configs = [
                config
                for part in own
                for config in _configs(part, part.kernels, (part.orders[0], part.orders[-1]))
                if _suits(config, problem)
            ]
            timed.append(ProfileCase(problem, [*map(candidate, configs), BASELINE]))
    largest = [part for part in parts if part.types == _BF16]
    for m, n, k in _PAST_L2:
        configs = [c for part in largest for c in _configs(part, part.kernels[:2], part.orders)]
        problem = GemmProblem(m=m, n=n, k=k, **_BF16)
        counted.append(ProfileCase(problem, [*map(candidate, configs), BASELINE]))
    return timed, counted


def _configs(
    part: _Part, kernels: Sequence[dict[str, Any]], orders: Sequence[str]
) -> Iterator[Config]:
    for fields in kernels:
        for order in orders[:1] if fields.keys() & {"functor", "swap_ab"} else orders:
            yield Config.model_validate({"kernel": part.kernel, "functor": order} | fields)


def _suits(config: Config, problem: GemmProblem) -> bool:
    m, n = (problem.n, problem.m) if config.swap_ab else (problem.m, problem.n)
    rows, cols = ceil_div(m, config.tile[0]), ceil_div(n, config.tile[1])
    if config.swap_ab and cols > _MOST_NARROW_TILES:
        return False
    return config.split_k == 1 or rows * cols <= _MOST_SPLIT_TILES
