"""The program that is timed: the text that users paste, and a harness around it."""

from __future__ import annotations

from pathlib import Path
from string import Template
from typing import NamedTuple

from .._base.errors import InputError
from .._emit.inputs import call_arguments
from .._emit.kernels import kernel_text, order_of
from .._emit.kernels.parts import Form, KernelText, Order
from .._families.config import Config
from .._functors.tile_order import TileOrder
from .._schedule.functor import Functor

_HERE = Path(__file__).parent
_POINTERS = {"f16": "*fp16", "bf16": "*bf16", "e4m3": "*fp8e4nv", "e5m2": "*fp8e5", "f32": "*fp32"}
# Whether it is 3.x, and the __global__ function that it launches.
_CUDA_KERNELS = {
    "gemm": (False, "Kernel"),
    "gemm_universal": (False, "Kernel2"),
    "gemm_grouped": (False, "Kernel"),
    **dict.fromkeys(("sm90", "sm100", "sm120"), (True, "device_kernel")),
}


class Source(NamedTuple):
    text: str
    suffix: str  # of the file that is built from it
    settings: tuple[int, ...] = ()


def source_of(config: Config, functor: Functor, form: Form, **inputs: int) -> Source:
    text = kernel_text(config, functor, form, inputs)
    if config.kernel in _CUDA_KERNELS:
        return _cuda(text, form, *_CUDA_KERNELS[config.kernel])
    return _triton(text, config, order_of(config, functor, form, inputs), form)


def _cuda(text: KernelText, form: Form, is_3x: bool, entry: str) -> Source:
    assignments = "".join(
        f"  arguments.{setting.field} = decltype(arguments.{setting.field})(settings[{index}]);\n"
        for index, setting in enumerate(text.settings)
    )
    parts = [
        text.shared,
        f"#define IS_3X {int(is_3x)}",
        f"#define ENTRY cutlass::{entry}<GemmKernel>",
        f"#define IS_GROUPED {int(form.grouped)}",
        "static void apply([[maybe_unused]] chosen::Gemm::Arguments &arguments,",
        f"                  [[maybe_unused]] int64_t const *settings) {{\n{assignments}}}",
        (_HERE / "harness.cu").read_text(encoding="utf-8"),
    ]
    return Source("\n".join(parts), ".so", tuple(setting.number for setting in text.settings))


def _triton(text: KernelText, config: Config, order: Order, form: Form) -> Source:
    operands = {"a": (form.a, "mk"), "b": (form.b, "kn"), "c": (form.c, "mn")}
    strides: dict[str, str] = {}
    multiples = dict.fromkeys(operands, 16)  # the pointers, in bytes
    for name, (operand, sides) in operands.items():
        across, along = list(sides if operand.layout == "row" else reversed(sides))
        strides |= {f"{name}_{across}": along, f"{name}_{along}": "1"}
        multiples[along] = max(operand.alignment, multiples.get(along, 1))
    if form.grouped and not (form.experts and form.a.layout == form.c.layout == "row"):
        raise InputError(
            "The grouped Triton kernel that is measured is a mixture of experts: one n and k for "
            "all groups, and row-major A and C."
        )
    parts = ("triton_tile.in", "triton_moe.in" if form.grouped else "triton_matmul.in")
    template = "\n\n".join((_HERE / part).read_text(encoding="utf-8") for part in parts)
    module = Template(template).substitute(
        strides,
        order="" if order.declarations in text.pasted else order.declarations,
        pasted=text.pasted,
        symbol=order.symbol,
        inputs=call_arguments(order.functor, order.inputs),
        **_padding_fields(order),
        spans_experts=order.functor._group_m is not None,
        pointers={name: _POINTERS[operand.dtype] for name, (operand, _) in operands.items()},
        multiples=multiples,
        persistent=config.persistent,
    )
    return Source(module, ".py")


def _padding_fields(order: Order) -> dict[str, str]:
    """The grid that the order runs on, for the host and for the kernel; and if a tile is real."""
    functor = order.functor
    if not (isinstance(functor, TileOrder) and functor._padding):
        return {"host_grid": "rows, cols", "grid": "rows, cols", "is_inside": "True"}
    values = "".join(f", {value}" for value in functor._values.values())
    stem = functor._compiled._identifier
    return {
        "host_grid": f"{stem}_grid(rows, cols{values})",
        "grid": f"{stem}_padded(rows, cols{values})",
        "is_inside": "(tile_m < rows) & (tile_n < cols)",
    }
