"""What a dispatch table holds, as it is stored."""

from __future__ import annotations

import itertools
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from .._base.errors import InputError
from .._base.validated import Extent, Validated, Whole
from .._choose.picks import kernel_name
from .._emit.kernels import functor_of, kernel_text
from .._emit.kernels.parts import Form, KernelText, form_of
from .._emit.targets import TARGETS
from .._expr.languages import CPP
from .._families.config import Config, Decomposition
from .._families.kernels import FAMILIES
from .._functors.stock import RasterOrder, is_stock
from .._problems.gemm import GemmProblem

_LAYOUTS = {"r": "row", "c": "column"}
_TYPE = "(f16|bf16|e4m3|e5m2|f32)"


def operands_of(problem: GemmProblem) -> str:
    """
    >>> operands_of(GemmProblem(m=1, n=8, k=8, dtype="e4m3", dtype_c="bf16"))
    'e4m3_e4m3_bf16_rcr'
    """
    layouts = (problem.layout_a, problem.layout_b, problem.layout_c)
    return "_".join([*problem.dtypes, "".join(layout[0] for layout in layouts)])


def m_multiple_of(problem: GemmProblem) -> int:
    """Where M runs along memory, the kernels are built for lines of whole 16 bytes."""
    form = form_of(problem)
    along_m = [each.full_alignment for each in (form.a, form.c) if each.layout == "column"]
    return max(along_m, default=1)


def is_cutlass(kernel: str) -> bool:
    return TARGETS[FAMILIES[kernel].target].language is CPP


def text_of(config: Config, form: Form) -> KernelText:
    """Configurations whose `shared` text is the same are one kernel."""
    return kernel_text(config, functor_of(config), form)


def build_name(config: Config) -> str:
    """What is compiled, without what is set at run time.

    >>> build_name(Config(tile=(128, 256, 64), decomposition="split_k", split_k=2))
    '128x256x64, Stream-K scheduler'
    """
    name = kernel_name(config.model_copy(update={"decomposition": None, "split_k": 1}))
    if not isinstance(functor := functor_of(config), RasterOrder):
        return f"{name}, {functor.name}"
    return f"{name}, Stream-K scheduler" if config.decomposition else name


class Range(Validated):
    """Both ends are included. `kernel` counts in the table's; the rest is how it is launched."""

    first_m: Extent
    last_m: Extent
    kernel: Annotated[Whole, Field(ge=0)]
    functor: str
    decomposition: Decomposition | None = None
    split_k: Extent = 1


LAUNCH_FIELDS = ("functor", "decomposition", "split_k")


class Layer(Validated):
    """All the shapes that differ only in M."""

    names: tuple[str, ...] = ()
    n: Extent
    k: Extent
    batch: Extent = 1
    operands: Annotated[str, Field(pattern=f"^({_TYPE}_){{3}}[rc]{{3}}$")]
    m_multiple: Extent = 1
    ranges: Annotated[tuple[Range, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _check(self) -> Layer:
        ends = [end for each in self.ranges for end in (each.first_m, each.last_m + 1)]
        if ends != sorted(ends) or any(each.first_m > each.last_m for each in self.ranges):
            raise ValueError(f"the ranges for n = {self.n}, k = {self.k} overlap or do not ascend")
        if self.m_multiple % (needed := m_multiple_of(self._problem)):
            raise ValueError(f"{self.operands} needs an m_multiple of {needed}")
        return self

    @property
    def _key(self) -> tuple[int, int, int, str]:
        return self.n, self.k, self.batch, self.operands

    @property
    def _problem(self) -> GemmProblem:
        *dtypes, letters = self.operands.split("_")
        fields: dict[str, Any] = {
            f"dtype_{name}": dtype for name, dtype in zip("abc", dtypes, strict=True)
        }
        fields |= {f"layout_{name}": _LAYOUTS[it] for name, it in zip("abc", letters, strict=True)}
        return GemmProblem(m=self.m_multiple, n=self.n, k=self.k, batch=self.batch, **fields)


class Loss(Validated):
    """What so many kernels are predicted to lose against a free choice at every M: 0.01 is 1%."""

    kernels: Extent
    mean: float  # geometric and weighted, over every M that was weighed
    total: float  # of the workload's own shapes, in time by weight
    worst: float


class Table(Validated):
    format_version: Literal[1]
    device: str
    kernels: Annotated[tuple[Config, ...], Field(min_length=1)]
    layers: Annotated[tuple[Layer, ...], Field(min_length=1)]
    losses: tuple[Loss, ...] = ()
    left_out: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Table:
        keys = sorted(layer._key for layer in self.layers)
        if twice := [one for one, other in itertools.pairwise(keys) if one == other]:
            raise ValueError(f"two layers have the n, k, batch and operands {twice[0]}")
        used = {each.kernel for layer in self.layers for each in layer.ranges}
        if used != set(range(len(self.kernels))):
            raise ValueError(f"the ranges must use each kernel from 0 to {len(self.kernels) - 1}")
        self._launches()
        return self

    def _config(self, served: Range) -> Config:
        launch = {name: getattr(served, name) for name in LAUNCH_FIELDS}
        return self.kernels[served.kernel].model_copy(update=launch)

    def _launches(self) -> dict[tuple[int, Config], KernelText]:
        """Each way in which a kernel is launched, by the kernel's number."""
        launches, shared = {}, dict[int, str]()
        for layer in self.layers:
            form = form_of(layer._problem)
            for number, config in {(each.kernel, self._config(each)): 0 for each in layer.ranges}:
                if not (is_cutlass(config.kernel) and is_stock(functor_of(config))):
                    raise InputError(f"kernel {number} is not CUTLASS's, in a stock order")
                launches[number, config] = text = text_of(config, form)
                if shared.setdefault(number, text.shared) != text.shared:
                    raise InputError(f"the ranges of kernel {number} cannot share one build")
        return dict(sorted(launches.items(), key=lambda item: item[0][0]))

    @property
    def _operands(self) -> list[str]:
        return sorted({layer.operands for layer in self.layers})
