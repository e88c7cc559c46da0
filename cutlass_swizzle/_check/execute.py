"""`execute()`: running a schedule on the CPU, and holding the result against NumPy's."""

from __future__ import annotations

import cmath
from collections.abc import Iterator
from numbers import Complex
from typing import Any

import numpy as np

from .._base.errors import InputError, LimitError, listed
from .._problems.conv import ConvProblem
from .._problems.gemm import GemmProblem
from .._problems.grouped import GroupedProblem
from .._schedule.schedule import Schedule, as_schedule
from .cases import MAX_ELEMENTS, Array, Case, gemm_case, grouped_case, strided_dgrad_case
from .findings import Finding, Report, layer_word

MAX_MULTIPLIES = 2**37
MAX_RUNS = 1_000_000
_TYPES: dict[str, Any] = {
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
    "cf32": np.complex64,
    "cf64": np.complex128,
}
_MOST_FINDINGS = 32


class _ProductReport(Report):
    _SUCCESS = "the product matches NumPy's"


def execute(
    schedule: Schedule,
    *,
    alpha: complex = 1.0,
    beta: complex = 0.0,
    conjugate_a: bool = False,
    conjugate_b: bool = False,
    seed: int = 0,
) -> Report:
    """Compute alpha * A B + beta * C on random data, main loop by main loop, and compare.

    It runs on the CPU, against NumPy's product. Partial sums are added in the accumulator's type,
    and a tile is scaled and rounded once.
    """
    problem = as_schedule(schedule).setup.problem
    for dtype in problem.dtypes:
        if dtype not in _TYPES:
            raise InputError(f"execute computes in {listed(_TYPES, 'or')}, not in {dtype}.")
    a_type, b_type, c_type = (np.dtype(_TYPES[dtype]) for dtype in problem.dtypes)
    accumulator: Any = np.result_type(a_type, b_type, np.float32)
    limits = np.finfo(_TYPES[problem.dtypes[2]])
    if not all(isinstance(x, Complex) and cmath.isfinite(x) for x in (alpha, beta)):
        raise InputError(f"alpha = {alpha!r} and beta = {beta!r} must be finite numbers.")
    if c_type.kind != "c":
        if accumulator.kind == "c" or alpha.imag or beta.imag:
            raise InputError("A complex operand, alpha or beta needs a complex C: cf32 or cf64.")
        alpha, beta = alpha.real, beta.real
    if 0 < abs(alpha) < float(limits.tiny):
        raise InputError(
            f"alpha = {alpha} underflows {problem.dtypes[2]}, which would hide faults."
        )
    if not isinstance(seed, int) or seed < 0:
        raise InputError(f"seed = {seed!r} must be a whole number, 0 or more.")
    _check_size(schedule)

    rng = np.random.default_rng(seed)

    def operand(which: int, shape: tuple[int, ...], layout: str = "row") -> Array:
        data = _random(rng, shape, (a_type, b_type, c_type)[which], layout)
        if which == 2:
            return data
        return (data.conj() if (conjugate_a, conjugate_b)[which] else data).astype(accumulator)

    if isinstance(problem, GemmProblem):
        case = gemm_case(schedule, problem, operand)
    elif isinstance(problem, GroupedProblem):
        case = grouped_case(schedule, problem, operand)
    elif isinstance(problem, ConvProblem):
        case = strided_dgrad_case(schedule, problem, operand)
    else:
        raise InputError(f"execute has no arithmetic for a {type(problem).__name__}. Use verify.")
    source = operand(
        2, case.exact.shape, problem.layout_c if isinstance(problem, GemmProblem) else "row"
    )

    sums, written, findings = _run_blocks(schedule, case, accumulator)
    with np.errstate(over="ignore"):
        scaled = alpha * sums + beta * source.astype(np.result_type(c_type, accumulator))
        result = np.where(written, scaled.astype(c_type), np.nan)
    expected = alpha * case.exact + beta * source.astype(np.result_type(c_type, np.float64))
    if np.abs(expected).max() > limits.max:
        raise InputError(f"The result overflows {problem.dtypes[2]}. Use a smaller alpha or beta.")
    # Terms are near 1 with random signs, so K roundings of sums near sqrt(K) add up to about K.
    summing = (
        4 * (schedule.setup.k + 4) * float(np.finfo(accumulator).eps) * (abs(alpha) + abs(beta))
    )
    rounding = limits.eps * np.abs(expected) + float(limits.smallest_subnormal)
    wrong = ~(np.abs(result - expected) <= summing + rounding)
    if wrong.any():
        findings += _wrong_tiles(schedule, case, wrong, result, expected)
    return _ProductReport(schedule.functor.name, findings[:_MOST_FINDINGS])


def _check_size(schedule: Schedule) -> None:
    setup = schedule.setup
    gemms = [gemm for gemm in setup.problem._gemms if gemm[0]]
    elements = sum((m * n + m * k + n * k) * count for m, n, k, count in gemms)
    sizes = {
        "multiplications": (setup.problem.flops // 2, MAX_MULTIPLIES),
        "elements": (elements, MAX_ELEMENTS),
        "tiles": (setup.space.tiles, MAX_RUNS),
    }
    for what, (size, limit) in sizes.items():
        if size > limit:
            raise LimitError(f"execute is limited to {limit:,} {what}, and this needs {size:,}.")
    schedule._model.check_size("execute()", MAX_RUNS)


def _random(rng: np.random.Generator, shape: tuple[int, ...], dtype: Any, layout: str) -> Array:
    """No value is near zero, so even one missing term shows."""
    stored = (*shape[:-2], shape[-1], shape[-2]) if layout == "column" else shape

    def part() -> Array:
        values = rng.uniform(-0.5, 0.5, stored)
        return np.asarray(values + np.copysign(0.75, values))

    data = (part() + 1j * part() if dtype.kind == "c" else part()).astype(dtype)
    return data.swapaxes(-1, -2) if layout == "column" else data


def _run_blocks(
    schedule: Schedule, case: Case, accumulator: Any
) -> tuple[Array, Array, list[Finding]]:
    sums, written = np.zeros(case.exact.shape, accumulator), np.zeros(case.exact.shape, bool)
    findings = []
    for block, m, n, batch, k_begin, k_end in schedule.work().tolist():
        tile = (m, n, batch)
        if min(*tile, k_begin) < 0 or batch >= schedule.setup.batch or k_end > case.depth(tile):
            text = f"Block {block} reads outside A and B: tile {tile}, K {k_begin}..{k_end}."
            findings.append(Finding("out_of_range", text, block, tile))
            continue
        region = case.region(tile)
        sums[region] += case.partial_sum(tile, k_begin, k_end)
        written[region] = True
    for tile in case.tiles_without_main_loop:
        written[case.region(tile)] = True
    return sums, written, findings


def _wrong_tiles(
    schedule: Schedule, case: Case, wrong: Array, result: Array, expected: Array
) -> Iterator[Finding]:
    unexplained = wrong.copy()
    groups = range(schedule.setup.batch)
    for batch, m, n in ((g, *tile) for g in groups for tile in np.ndindex(schedule._tiles_of(g))):
        region = case.region((m, n, batch))
        if wrong[region].any():
            unexplained[region] = False
            error = np.abs(result[region] - expected[region]).max()
            fault = "is never written" if np.isnan(error) else f"is off by up to {error:.3g}"
            text = f"Tile ({m}, {n}) of {layer_word(schedule)} {batch} {fault}."
            yield Finding("product", text, None, (m, n, batch))
    if unexplained.any():
        yield Finding("product", f"{unexplained.sum():,} elements belong to no tile.")
