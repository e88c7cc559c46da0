"""What a dispatch table holds, as it is stored."""

from __future__ import annotations

import itertools
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, model_validator

from .._base.errors import InputError
from .._base.validated import Extent, Validated, Whole
from .._families.config import Config, Decomposition
from .._families.discovery import families
from .._functors.stock import RasterOrder, is_stock
from .._hardware.devices import get_device
from .._kernels.kernel import Kernel, compiled_part, functor_of, kernel_class, kernel_for
from .._problems.gemm import GemmProblem
from .._problems.operands import OPTIONS
from .._problems.signature import Signature
from .._search.picks import kernel_name

_LAYOUTS = {"r": "row", "c": "column"}
_TYPE = "(f16|bf16|e4m3|e5m2|e2m1|f32)"
Build = tuple[Config, Signature]  # all that is compiled into one kernel


def options_of(problem: GemmProblem) -> dict[str, Any]:
    """All that it says beside its sizes, types and layouts."""
    return {name: value for name in OPTIONS if (value := getattr(problem, name))}


def operands_of(problem: GemmProblem) -> str:
    """
    >>> operands_of(GemmProblem(m=1, n=8, k=8, dtype="e4m3", scaling="row", residual=True))
    'e4m3_e4m3_bf16_rcr_row_residual'
    """
    layouts = (problem.layout_a, problem.layout_b, problem.layout_c)
    words = [
        it if isinstance(it, str) else name if it is True else f"{name}{it}"
        for name, it in options_of(problem).items()
    ]
    return "_".join([*problem.dtypes, "".join(layout[0] for layout in layouts), *words])


def m_multiple_of(problem: GemmProblem) -> int:
    """Where M runs along memory, the kernels are built for lines of whole 16 bytes."""
    signature = problem._signature
    along_m = [it.element.per_vector for it in (signature.a, signature.c) if it.layout == "column"]
    return max(along_m, default=1)


def build_of(config: Config, signature: Signature) -> Build:
    return compiled_part(config), signature._replace(batched=False)


def build_name(config: Config) -> str:
    """What is compiled, without what is set at run time.

    >>> build_name(Config(tile=(128, 256, 64), decomposition="split_k", split_k=2))
    '128x256x64, Stream-K scheduler'
    """
    launch = {"decomposition": None, "split_k": 1, "parallel_split_k": False}
    name = kernel_name(config.model_copy(update=launch))
    if config.parallel_split_k:
        return f"{name}, parallel split-K"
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
    operands: Annotated[str, Field(pattern=f"^({_TYPE}_){{3}}[rc]{{3}}(_[a-z0-9]+)*$")]
    options: dict[str, bool | int | str] = Field(default_factory=dict)  # its problems' other fields
    m_multiple: Extent = 1
    ranges: Annotated[tuple[Range, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _check(self) -> Layer:
        if unknown := self.options.keys() - set(OPTIONS):
            raise ValueError(f"{min(unknown)!r:.40} is no option of a problem")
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
        *dtypes, letters = self.operands.split("_")[:4]
        fields: dict[str, Any] = {
            f"dtype_{name}": dtype for name, dtype in zip("abc", dtypes, strict=True)
        }
        fields |= self.options
        fields |= {f"layout_{name}": _LAYOUTS[it] for name, it in zip("abc", letters, strict=True)}
        return GemmProblem(m=self.m_multiple, n=self.n, k=self.k, batch=self.batch, **fields)


class Loss(Validated):
    """What so many kernels are predicted to lose against a free choice at every M: 0.01 is 1%."""

    kernels: Extent
    mean: float  # geometric and weighted, over every M that was weighed
    total: float  # of the workload's own shapes, in time by weight
    worst: float


class Table(Validated):
    format_version: Literal[2]
    device: str
    kernels: Annotated[tuple[Config, ...], Field(min_length=1)]
    layers: Annotated[tuple[Layer, ...], Field(min_length=1)]
    losses: tuple[Loss, ...] = ()
    left_out: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, fields: Any) -> Any:
        """Its FP8 kernels all accumulated fast. Its names of operands stay, for callers' sake."""
        if not isinstance(fields, dict) or fields.get("format_version") != 1:
            return fields
        layers = TypeAdapter(list[Layer]).validate_python(fields.get("layers"))
        fast = {"options": {"fast_accum": True}}
        layers = [
            it.model_copy(update=fast) if it._problem._signature.is_fp8 else it for it in layers
        ]
        return fields | {"format_version": 2, "layers": layers}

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

    def _launches(self) -> dict[tuple[int, Config], Kernel]:
        """Each way in which a kernel is launched, by the kernel's number."""
        launches, builds = {}, dict[int, Build]()
        for layer in self.layers:
            signature = layer._problem._signature
            for number, config in {(each.kernel, self._config(each)): 0 for each in layer.ranges}:
                if not (
                    kernel_class(config.kernel).goes_in_headers and is_stock(functor_of(config))
                ):
                    raise InputError(f"kernel {number} is not CUTLASS's, in a stock order")
                if builds.setdefault(number, build := build_of(config, signature)) != build:
                    raise InputError(f"the ranges of kernel {number} cannot share one build")
                # The card that it was chosen for may have been a file, which is not at hand.
                card = get_device(families()[config.kernel].device)
                launches[number, config] = kernel = kernel_for(config, signature, card)
                kernel.can_implement()
        return dict(sorted(launches.items(), key=lambda item: item[0][0]))

    @property
    def _operands(self) -> list[str]:
        return sorted({layer.operands for layer in self.layers})
