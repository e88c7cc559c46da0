"""The lines that make a user's own kernel do what a schedule says."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from .._functors.stock import RasterOrder, is_stock
from .._functors.tile_order import TileOrder
from .._schedule.functor import Functor
from .inputs import as_compiled, call_arguments, symbol_given
from .settings import NO_HOST_SHAPES, Setting, decomposition_settings, order_settings
from .targets import targets

if TYPE_CHECKING:
    from .._families.options import Options
    from .._families.records import KernelFamily, Scheduler
    from .._schedule.setup import Setup


def line_to_paste(functor: Functor, setup: Setup) -> str:
    """A line for the kernel's type, then one for the launch's `arguments`, where each is needed."""
    inputs = functor._fixed_inputs_in(setup)
    more = call_arguments(functor, inputs, targets()[setup._scheduler.target].block_k)
    return _lines(functor, _target(functor, setup), inputs, more, _launch_settings(functor, setup))


def usage(functor: Functor, target: str, inputs: Mapping[str, int] | None = None) -> str:
    """The same, as far as it is known without a launch."""
    more = call_arguments(functor, inputs or {}, targets()[target].block_k)
    return _lines(functor, target, inputs or {}, more, [])


def emit_arguments(order: TileOrder, setup: Setup) -> tuple[str, str]:
    """The name and the target whose source those lines refer to."""
    target = _target(order, setup)
    return as_compiled(order, target).name, target


def _lines(
    functor: Functor, target: str, inputs: Mapping[str, int], more: str, of_launch: list[Setting]
) -> str:
    record, lines = targets()[target], []
    if not isinstance(functor, RasterOrder) or not record.is_default_scheduler:
        lines.append(record.usage.format(symbol=symbol_given(functor, target, inputs), inputs=more))
    if settings := order_settings(functor, target, inputs) + of_launch:
        lines.append(" ".join(setting.statement for setting in settings))
    if isinstance(functor, TileOrder) and functor._padding and record.on_padding:
        values = "".join(f", {name}={value}" for name, value in functor._values.items())
        stem = as_compiled(functor, target)._identifier
        lines.append(record.on_padding.format(id=stem, values=values))
    return "\n".join(lines)


def target_for(
    functor: Functor, scheduler: Scheduler, family: KernelFamily, options: Options
) -> str:
    # Across the experts, an order sees the sorted tokens as the rows of one plain matmul.
    spans_experts = "per_expert" in scheduler.options and options._spans_experts(functor._group_m)
    return family.target if spans_experts else scheduler.target


def _target(functor: Functor, setup: Setup) -> str:
    return target_for(functor, setup._scheduler, setup._family, setup.options)


def _launch_settings(functor: Functor, setup: Setup) -> list[Setting]:
    if "threadblock_count" in setup._scheduler.options and is_stock(functor):
        return [Setting.of("threadblock_count", functor._model(setup).grid[0])]
    options = setup.options
    settings = decomposition_settings(options.decomposition, setup.split_k)
    if options.host_shapes is False:
        settings.append(NO_HOST_SHAPES)
    if options.max_active_clusters and "max_active_clusters" in setup._scheduler.options:
        settings.append(Setting.of("hw_info.max_active_clusters", options.max_active_clusters))
    return settings
