"""A tile order as the kernel takes it: C++ that is compiled in, and launch arguments."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from ..._base.errors import InputError, PluginError
from ..._emit.arithmetic import render
from ..._expr.evaluate import evaluate
from ..._expr.graph import minimum
from ..._expr.languages import CPP
from ..._functors.tile_order import TileOrder, tile_order
from ..._schedule.formula import unit_inputs
from ..._schedule.functor import cannot_pad_groups
from .spec import Spec

MAX_INPUTS = 16  # the length of `order_inputs` in params.cuh
WIDTHS = range(1, 257)


@tile_order(name="GroupedM", parameters={"width": WIDTHS})
def _grouped_m(i: Any, rows: Any, cols: Any, width: Any = 8) -> tuple[Any, Any]:
    """GroupedM<width>, with its width left to the launch."""
    first = i // (width * cols) * width
    n, offset = divmod(i - first * cols, minimum(rows - first, width))
    return first + offset, n


def as_compiled(order: TileOrder) -> TileOrder:
    """The order whose source serves this one. All GroupedM share one."""
    return _grouped_m if order._group_m in WIDTHS else order._compiled


def input_names(order: TileOrder) -> tuple[str, ...]:
    names = (*order._inputs, *order.parameters)
    if len(names) > MAX_INPUTS:
        raise InputError(
            f"{order.name} has {len(names)} inputs and parameters, and the native kernel passes "
            f"{MAX_INPUTS}."
        )
    return names


@functools.lru_cache(maxsize=256)
def order_source(order: TileOrder) -> str:
    program = render(order._graph, replace(CPP, prepares=False))
    unpacked = [
        f"[[maybe_unused]] int const {name} = order_inputs[{number}];"
        for number, name in enumerate(input_names(order))
    ]
    statements = [CPP.statement.format_map(each._asdict()) for each in program.per_tile]
    body = "\n  ".join([*unpacked, *statements, f"m = {program.m};", f"n = {program.n};"])
    return f"""\
// A verified order divides no negative number, and unsigned division is cheaper.
DEVICE int quotient(u32 a, u32 b) {{ return a / b; }}
DEVICE int modulo(u32 a, u32 b) {{ return a % b; }}
DEVICE int smaller(int a, int b) {{ return min(a, b); }}
DEVICE int larger(int a, int b) {{ return max(a, b); }}

// {order._identifier}: the unit (m, n) at the i-th place of a grid of rows x cols.
constexpr bool ORDER_PADS = {str(order._padding is not None).lower()};
DEVICE void tile_order(int i, int rows, int cols, int const *order_inputs, int &m, int &n) {{
  {body}
}}
"""


def order_arguments(
    order: TileOrder, spec: Spec, rows: int, cols: int, k: int, clusters: int, l2_bytes: int
) -> tuple[tuple[int, int], list[int]]:
    """The grid with the order's padding, and `order_inputs`."""
    if order._group_m in WIDTHS:
        return (rows, cols), [min(order._group_m or 1, rows)]
    wave = clusters * spec.split_k if spec.persistent else clusters
    tile, bits = (spec.a_rows, *spec.tile[1:]), 8 * spec.operation.operand_bytes
    inputs = unit_inputs(tile, spec.cluster, (bits, bits), k, wave, l2_bytes)
    inputs = {name: inputs[name] for name in order._inputs} | order._values
    if spec.operation.groups:  # a group may have any number of the tokens' strips
        if order._padding is not None:
            raise InputError(cannot_pad_groups(order.name))
        most, units = spec.turned(rows, cols)
        for strips in range(1, most):
            checked_grid(order, *spec.turned(strips, units), tuple(inputs.items()))
    grid = checked_grid(order, rows, cols, tuple(inputs.items()))
    return grid, [inputs[name] for name in input_names(as_compiled(order))]


@functools.lru_cache(maxsize=4096)
def checked_grid(
    order: TileOrder, rows: int, cols: int, inputs: tuple[tuple[str, int], ...]
) -> tuple[int, int]:
    """The grid with the order's padding. An order that would miss a tile of it is refused."""
    reach = rows, cols
    if order._padding is not None:
        padded = evaluate(order.name, order._padding, rows=rows, cols=cols, **order._values)
        reach = int(padded[0]), int(padded[1])
    places = np.arange(reach[0] * reach[1])
    tiles = evaluate(
        order.name, order._graph, i=places, rows=reach[0], cols=reach[1], **dict(inputs)
    )
    m, n, _ = np.broadcast_arrays(*tiles, places)
    inside = (m >= 0) & (m < rows) & (n >= 0) & (n < cols)
    counts = np.bincount(m[inside] * cols + n[inside], minlength=rows * cols)
    if (counts != 1).any() or (m < 0).any() or (n < 0).any():
        tile = int(np.argmax(counts != 1))
        fault = f"gives the tile {divmod(tile, cols)} {counts[tile]} times"
        raise PluginError(
            f"On this launch's {rows:,} x {cols:,} tiles, {order.name} "
            f"{fault if counts[tile] != 1 else 'gives a negative tile'}, so the result would be "
            "wrong. cs.prove shows on which grids it fails."
        )
    return reach
