"""What the writers of all kernel families share."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from string import Template
from typing import NamedTuple

from ..._base.errors import InputError, listed
from ..._families.config import Config
from ..._problems.elements import ELEMENTS
from ..._problems.gemm import GemmProblem
from ..._problems.grouped import GroupedProblem
from ..._schedule.functor import Functor
from ..settings import Setting

CPP_ELEMENTS = {
    "f16": "cutlass::half_t",
    "bf16": "cutlass::bfloat16_t",
    "e4m3": "cutlass::float_e4m3_t",
    "e5m2": "cutlass::float_e5m2_t",
    "f32": "float",
}
CPP_LAYOUTS = {"row": "cutlass::layout::RowMajor", "column": "cutlass::layout::ColumnMajor"}
_FP8 = {"e4m3", "e5m2"}
_WIDEST_ACCESS_BITS = 128
_SETTINGS_MARK = "  // run-time settings\n"


class Operand(NamedTuple):
    dtype: str
    layout: str
    alignment: int  # in elements

    @property
    def full_alignment(self) -> int:
        return _WIDEST_ACCESS_BITS // ELEMENTS[self.dtype].bits


class Form(NamedTuple):
    """All that a kernel's text takes from its problem."""

    a: Operand
    b: Operand
    c: Operand
    grouped: bool
    batched: bool
    experts: bool  # groups that differ only in their rows

    @property
    def is_fp8(self) -> bool:
        return self.a.dtype in _FP8


class Order(NamedTuple):
    """A functor as one kernel names it."""

    functor: Functor
    target: str
    symbol: str
    declarations: str
    inputs: Mapping[str, int]  # those that it asks for, and that do not change with the problem


@dataclass(frozen=True)
class KernelText:
    """Configurations that differ only in run-time settings have one `shared` text."""

    shared: str
    settings: tuple[Setting, ...] = ()

    @property
    def pasted(self) -> str:
        lines = "".join(f"  {setting.statement}\n" for setting in self.settings)
        return self.shared.replace(_SETTINGS_MARK, lines)


def form_of(problem: GemmProblem | GroupedProblem) -> Form:
    dtype_a, dtype_b, dtype_c = problem.dtypes
    is_16_bit = dtype_a == dtype_b and dtype_a in ("f16", "bf16")
    if not (is_16_bit or {dtype_a, dtype_b} <= _FP8) or dtype_c not in CPP_ELEMENTS:
        raise InputError(
            f"Kernels are written for f16 and bf16 or for FP8 operands, and a result of "
            f"{listed(CPP_ELEMENTS, 'or')}; not for {dtype_a} x {dtype_b} = {dtype_c}."
        )
    if problem.scaling or problem.residual:
        what = f"{problem.scaling} scales" if problem.scaling else "a residual"
        raise InputError(f"No kernel is written for {what} yet.")
    return Form(
        _operand(dtype_a, problem.layout_a, problem.m, problem.k),
        _operand(dtype_b, problem.layout_b, problem.k, problem.n),
        _operand(dtype_c, problem.layout_c, problem.m, problem.n),
        grouped=isinstance(problem, GroupedProblem),
        batched=isinstance(problem, GemmProblem) and problem.batch > 1,
        experts=isinstance(problem, GroupedProblem)
        and len(set(problem.n)) == len(set(problem.k)) == 1,
    )


def _operand(
    dtype: str, layout: str, rows: int | tuple[int, ...], cols: int | tuple[int, ...]
) -> Operand:
    if layout not in CPP_LAYOUTS:
        raise InputError(f"Kernels are written for row- and column-major operands, not {layout}.")
    contiguous = cols if layout == "row" else rows
    extents = contiguous if isinstance(contiguous, tuple) else (contiguous,)
    return Operand(dtype, layout, math.gcd(_WIDEST_ACCESS_BITS // ELEMENTS[dtype].bits, *extents))


def require_full_alignment(form: Form, who: str) -> None:
    for name, operand, sides in (("A", form.a, "mk"), ("B", form.b, "kn"), ("C", form.c, "mn")):
        if operand.alignment < operand.full_alignment:
            side = sides[1] if operand.layout == "row" else sides[0]
            raise InputError(
                f"{who} 16 bytes at a time, so the {operand.layout}s of {name} must be multiples "
                f"of {operand.full_alignment} elements long. Pad {side}."
            )


def refuse_fields(config: Config, *names: str) -> None:
    for name in names:
        if (value := getattr(config, name)) != Config.model_fields[name].default:
            raise InputError(f"The {config.kernel} kernel has no {name}. Leave {name}={value} out.")


def fill(template: str, **fields: object) -> str:
    text = resources.files(__package__).joinpath(f"{template}.in").read_text(encoding="utf-8")
    return Template(text).substitute(fields, settings=_SETTINGS_MARK.rstrip("\n"))


def element_fields(form: Form) -> dict[str, str]:
    return {
        "element_a": CPP_ELEMENTS[form.a.dtype],
        "element_b": CPP_ELEMENTS[form.b.dtype],
        "element_c": CPP_ELEMENTS[form.c.dtype],
    }
