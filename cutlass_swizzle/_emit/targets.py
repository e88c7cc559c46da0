"""What a tile order can be written out for: each backend's schedulers, and users' own kernels."""

from __future__ import annotations

import functools

from .._base.errors import InputError
from .._expr.languages import CPP, CUTE_DSL
from .._families.discovery import declared, families
from .._families.records import EmitTarget
from .._functors.registry import require_fit
from .._functors.tile_order import TileOrder
from .._schedule.functor import Functor, cannot_pad_groups

_FOR_ANY_KERNEL = (
    EmitTarget(
        "cpp",
        "_emit/templates/plain.h.j2",
        CPP,
        order_symbol="cutlass_swizzle::{id}_tile",
        usage="int m, n; {symbol}(blockIdx.x, rows, cols, m, n);",
        takes_inputs="call",
    ),
    EmitTarget(
        "cute_dsl",
        "_emit/templates/cute_dsl.py.j2",
        CUTE_DSL,
        order_symbol="{id}Scheduler",
        usage="tile_sched = {symbol}.create(params, cute.arch.block_idx(), cute.arch.grid_dim())",
        takes_inputs="call",
    ),
)


@functools.cache
def targets() -> dict[str, EmitTarget]:
    return {target.name: target for target in (*declared("TARGETS"), *_FOR_ANY_KERNEL)}


def require_target(functor: Functor, target: str) -> None:
    """Refuse a functor that is written for none of the target's kernels."""
    schedulers = {
        family.name: scheduler
        for family in families().values()
        for scheduler in family.schedulers
        if scheduler.target == target and scheduler.takes_orders
    }
    if targets()[target] in _FOR_ANY_KERNEL:
        if not isinstance(functor, TileOrder):
            raise InputError(
                f"Only a traced order can be written out for {target}, and {functor.name} is none. "
                "Use a @tile_order functor, such as GroupedM8."
            )
        return
    fitting = [family for family in schedulers if family in functor._modelled_kernels()]
    family = [*fitting, *schedulers][0]
    require_fit(functor, family)
    if extra := functor._lacks(schedulers[family]):
        if isinstance(functor, TileOrder):
            raise InputError(cannot_pad_groups(functor.name))
        raise InputError(
            f"The target {target} needs a functor that is written for {extra}, and "
            f"{functor.name}'s also_takes does not name that. Use a @tile_order functor."
        )


def target_of(name: str) -> str:
    """A target as it is, or the usual target of a kernel family."""
    return name if name in targets() else families()[name].target
