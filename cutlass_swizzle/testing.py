"""For plugins' and generators' own test suites."""

from __future__ import annotations

import itertools
import math
import os
import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ._base.errors import InputError, PluginError
from ._check.findings import Report
from ._check.proving.prove import prove as prove_order
from ._check.verify import verify, warn_of_ignored_split
from ._emit import emit
from ._families.discovery import families
from ._families.records import KernelFamily
from ._functors import registry
from ._functors.registry import FunctorLike, Registry, get_functor
from ._functors.scheduling import schedule
from ._functors.stock import is_stock
from ._functors.tile_order import with_variants
from ._schedule.functor import Functor

__all__ = ["check_functor", "isolated_registry"]

# Single lines, primes, and the neighbours of the usual band widths.
_SIDES = (1, 2, 3, 7, 8, 9, 16, 17, 33, 64)
_GRIDS = [*itertools.product(_SIDES, _SIDES), (1, 4099), (4099, 1), (131, 257), (512, 112)]
_TILE = (128, 128, 32)
_FEWEST_CASES = 12  # in a family, for each way to set the parameters; they share out the rest
_Case = tuple[dict[str, Any], dict[str, Any]]
# Each is tried in every scheduler that reads its options.
_VARIATIONS: list[dict[str, Any]] = [
    {"split_k": 3},
    {"cluster": (2, 1)},
    {"cluster": (2, 2)},
    {"decomposition": "stream_k"},
    {"decomposition": "split_k", "split_k": 3, "cluster": (1, 2)},
    {"persistent": True},
]


@contextmanager
def isolated_registry(path: Iterable[str | os.PathLike[str]] = ()) -> Iterator[None]:
    """Within this, all threads see a new registry: the built-ins and the plugins on `path`."""
    outer = registry.current
    registry.current = Registry([os.fspath(folder) for folder in path])
    try:
        yield
    finally:
        registry.current = outer


def check_functor(functor: FunctorLike, *, prove: bool = False) -> None:
    """Verify `functor` on awkward grids, in every kernel family that it claims, and emit it.

    Raises a `SwizzleError` that shows the first failing case. Given a name, it also shows that
    the plugin's entry point is installed. With `prove`, a tile order must also be proved by
    `cutlass_swizzle.prove`; "unknown" is a failure.
    """
    __tracebackhide__ = True
    functor = get_functor(functor)
    if prove and not (proof := prove_order(functor)):
        raise PluginError(str(proof))
    variants = with_variants([functor])
    for kernel in functor.kernels:
        family = families()[kernel]
        emit(functor, family.target)
        cases = list(_cases(functor, family))
        share = min(len(cases), max(_FEWEST_CASES, len(cases) // len(variants)))
        for number, variant in enumerate(variants):
            for at in sorted(random.Random(number).sample(range(len(cases)), share)):
                _check_case(variant, kernel, *cases[at])


def _check_case(
    functor: Functor, kernel: str, problem: dict[str, Any], options: dict[str, Any]
) -> None:
    __tracebackhide__ = True
    try:
        plan = schedule(functor, problem, tile=_TILE, kernel=kernel, **options)
    except InputError:
        if options:
            return  # a functor may refuse an option, so long as it says so
        raise
    findings = verify(plan).findings
    if any(finding.kind != "split_k" for finding in findings):
        rows, cols = plan.tiles
        report = Report(functor.name, findings)
        raise PluginError(f"In {kernel}, on {rows} x {cols} tiles, {options=}:\n{report}")
    warn_of_ignored_split(findings)


def _cases(functor: Functor, family: KernelFamily) -> Iterator[_Case]:
    variations = list(_variations(functor, family))
    grouped = (each for each in family.schedulers if each.grouped)
    runs_in_groups = any(each.takes_orders or is_stock(functor) for each in grouped)
    for index, (rows, cols) in enumerate(_GRIDS):
        m, n = rows * _TILE[0] - 8, cols * _TILE[1] - 8
        if family.problem != "gemm":
            yield {"operator": "dgrad", "n": m, "h": 1, "w": 1, "c": n, "k": 96, "r": 1, "s": 1}, {}
            continue
        problem = {"m": m, "n": n, "k": 1000}
        if family.runs(grouped=False):
            yield problem, {}
        fields, options = variations[index % len(variations)]
        yield problem | fields, options
        if "groups" in functor.also_takes and runs_in_groups:
            yield problem | {"m": [m, 0, 8, m // 2 + 200]}, {}


def _variations(functor: Functor, family: KernelFamily) -> Iterator[_Case]:
    usual = family.schedulers[0]
    if usual.grouped:
        yield {"m": [300, 0, 8]}, {"threadblock_count": 3}
        return
    batches = {"batch": 3} if family.takes_batches else {}
    yield batches, {}
    if family.transposes_column_c:
        yield {"layout_c": "column"}, {}
    for options in _VARIATIONS:
        size = math.prod(options.get("cluster", (1,)))
        switched = (each for each in family.schedulers if each.switch in options)
        scheduler = next(switched, usual)
        if options.keys() <= set(scheduler.options) and size <= max(1, family.largest_cluster):
            yield ({} if "split_k" in options else batches), options
