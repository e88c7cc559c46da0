"""`Kernel`: the protocol that each family implements in its backend."""

from __future__ import annotations

import dataclasses
import functools
import importlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

from .._base.errors import InputError, listed
from .._base.files import FilePath
from .._check.limits import why_not_device
from .._emit.inputs import as_compiled, symbol_given
from .._emit.names import declarations
from .._emit.paste import target_for
from .._emit.targets import require_target
from .._families.config import Config
from .._families.discovery import families, no_clusters, why_not_on
from .._families.options import Options, check_options, options_of, scheduler_for
from .._families.records import KernelFamily, Scheduler, takes_no_order
from .._functors.registry import get_functor, require_fit
from .._functors.stock import RasterOrder
from .._functors.tile_order import TileOrder
from .._hardware.architectures import AMPERE
from .._hardware.devices import Device
from .._problems.elements import ELEMENTS
from .._problems.problem import Problem
from .._problems.signature import Signature
from .._schedule.clusters import resident_in_clusters
from .._schedule.functor import Functor
from .._schedule.model import SharePlan
from .._schedule.setup import Setup, make_setup
from .compiled import CompiledKernel
from .resources import Resources
from .source import KernelOrder, KernelSource

Fields = dict[str, Any]  # of a Config
_OPTIONAL_FIELDS = ("stages", "warps", "swap_ab", "extended_mma", "parallel_split_k")


class Kernel(ABC):
    """A `Config` but for its order, for one kind of problem on one device.

    A backend gives `candidates`, `resources` and `check_config`, which is enough to choose, verify
    and draw; and `source` and `compile`, to paste and run. Each check raises `InputError`.
    """

    pipeline: ClassVar[str]  # whose fitted constants it takes
    default_functor: ClassVar[str]
    fields: ClassVar[tuple[str, ...]] = ()  # of a Config, beside its schedulers' options
    features: ClassVar[tuple[str, ...]] = ()  # of a Signature
    extra_orders: ClassVar[tuple[str, ...]] = ()  # searched beside the stock ones; they win a tie
    has_closed_form: ClassVar[bool] = False  # the closed-form cost equals that of its schedules
    has_grouped_closed_form: ClassVar[bool] = False  # for any bands, as if each group had its own
    shortlist: ClassVar[int] = 32  # the kernels that pass from pruning to the whole cost model
    splits_at_launch: ClassVar[bool] = False  # so that one binary serves every split_k
    tiles_sum_alike: ClassVar[bool] = False  # a row's bits depend only on `k_slices`
    verifies_at_launch: ClassVar[bool] = False  # it refuses a faulty order by itself
    goes_in_headers: ClassVar[bool] = False  # of dispatch tables
    caveat: ClassVar[str | None] = None
    # What `calibrate` measures, by the bits of an operand: kernels far apart, and their orders.
    sweep: ClassVar[dict[int, list[Fields]]] = {}
    sweep_orders: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self, config: Config, signature: Signature, device: Device, **launch_options: Any
    ) -> None:
        self.config, self.signature, self.device = config, signature, device
        self.family, self.tile = families()[config.kernel], config.tile
        self._launch_options = launch_options
        self._configs: dict[str, Config] = {}  # by order
        # The 2.x epilogues write rows only, so they compute a column-major C as its transpose.
        column_c = self.family.transposes_column_c and signature.c.layout == "column"
        self.transposed = config.swap_ab or column_c
        a, b = signature.a.element.bits, signature.b.element.bits
        self.bits = (b, a) if self.transposed else (a, b)  # along the kernel's M, and its N
        a, b = signature.a.layout == "column", signature.b.layout == "row"
        self.mn_major = (b, a) if self.transposed else (a, b)  # whether K is the slow axis

    # What a backend gives.

    @classmethod
    @abstractmethod
    def candidates(cls, signature: Signature) -> Iterator[Fields]:
        """What a search tries. Those that fail `check_config` are dropped."""

    @abstractmethod
    def _resources(self) -> Resources:
        """Also of a kernel that cannot be built, which `estimate` may be asked about."""

    @abstractmethod
    def check_config(self) -> None:
        """Refuses a tile, a cluster or stages that cannot be built."""

    @classmethod
    def check_signature(cls, family: KernelFamily, signature: Signature, device: Device) -> None:
        """Refuses a kind of problem, or a device, that none of the family's kernels can take."""
        if (device.compute_capability or AMPERE) < AMPERE:
            raise InputError(
                f"Kernels are written for Ampere and later, and {device.name} is "
                f"sm_{device.compute_capability}. recommend ranks the orders of a kernel of "
                "your own."
            )
        _check_operands(signature, device)
        if reason := why_not_on(family, device.name, device.compute_capability):
            raise InputError(reason)
        if family.problem != "gemm":
            raise InputError(f"Whole kernels are written for GEMMs, not for {family.name}.")
        scheduler_for(family, {"persistent": False, "decomposition": None}, signature.grouped)
        if signature.batched and not family.takes_batches:
            raise InputError(f"{family.title} cannot run a batch.")
        if lacking := [each for each in signature.features if each not in cls.features]:
            raise InputError(f"No {family.name} kernel is written for {listed(lacking)}.")

    @classmethod
    def invariant_slices(cls, n: int, k: int) -> int:
        """Into how many a layer's K is cut at every M, for batch invariance."""
        return 1

    @classmethod
    def swaps_at_any_size(cls, signature: Signature) -> bool:
        """Otherwise `swap_ab` is searched only for a small M."""
        return False

    def check_functor(self, functor: Functor) -> None:
        require_fit(functor, self.family.name)
        if isinstance(functor, TileOrder) and not self.scheduler.takes_orders:
            raise InputError(takes_no_order(self.family, functor.name))

    def departs_from_bands(self, problem: Problem, functor: Functor) -> bool:
        """Whether, in spite of `has_closed_form`, only the schedule can describe this launch."""
        return False

    def shares(self, problem: Problem) -> SharePlan | None:
        """Those of the family's load-balancing functor, if it has one."""
        return None

    def source(self, functor: Functor, inputs: dict[str, int]) -> KernelSource:
        """What users paste. `inputs` are those of `fixed_inputs`."""
        raise InputError(f"No source is written for the {self.family.name} kernel.")

    def compile(
        self, functor: Functor, inputs: dict[str, int], cache: FilePath | None
    ) -> CompiledKernel:
        raise InputError(f"The {self.family.name} kernel is modelled, but cannot be compiled.")

    @property
    def notes(self) -> list[str]:
        """What to know before building it."""
        return [self.caveat] if self.caveat else []

    @property
    def handicap(self) -> float:
        """A search offers it only where it is so many times as fast as the rest."""
        return 1.0

    @property
    def decomposition(self) -> str | None:
        """How the cost model is to share out its work."""
        return self.config._decomposition

    @property
    def k_slices(self) -> int | None:
        """Into how many every tile's K is cut; None if that depends on the problem's size."""
        return None if self.decomposition else self.config.split_k

    @functools.cached_property
    def resident_ctas(self) -> int:
        if not self.family.largest_cluster:
            return int(self.device.sm_count * self.resources.occupancy)
        hint = self._launch_options.get("max_active_clusters", 0)
        per_gpc = self.scheduler.sms_per_gpc
        return resident_in_clusters(self.device.sm_count, self.config.cluster, hint, per_gpc)

    # What follows from those.

    def can_implement(self) -> None:
        """All the checks but the functor's."""
        config, family = self.config, self.family
        self.check_signature(family, self.signature, self.device)
        for name in _OPTIONAL_FIELDS:
            if (value := getattr(config, name)) and name not in self.fields:
                raise InputError(
                    f"A {family.name} kernel has no {name}, so leave {name}={value} out."
                )
        check_options(family, self.scheduler, self.options)
        if config.cluster[0] * config.cluster[1] > max(1, family.largest_cluster):
            raise InputError(no_clusters(family))
        if reason := why_not_device(family, config.cluster, self.device):
            raise InputError(reason)
        self.check_config()

    @functools.cached_property
    def resources(self) -> Resources:
        given = self.family.occupancy or self._launch_options.get("occupancy")
        return self._resources()._replace(occupancy=given) if given else self._resources()

    @functools.cached_property
    def options(self) -> Options:
        own = (
            {}
            if "occupancy" not in self.scheduler.options
            else {"occupancy": self.resources.occupancy}
        )
        return options_of(self.config, **self._launch_options | own)

    @property
    def scheduler(self) -> Scheduler:
        switches = {
            "persistent": self.config.persistent,
            "decomposition": self.config._decomposition,
        }
        return scheduler_for(self.family, switches, self.signature.grouped)

    @property
    def stage_bytes(self) -> int:
        tile_m, tile_n, tile_k = self.tile
        return max(1, (tile_m * self.bits[0] + tile_n * self.bits[1]) * tile_k // 8)

    @property
    def instruction_k(self) -> int:
        """A tensor core takes 32 bytes of K at a time."""
        return 256 // max(self.bits)

    @property
    def functor(self) -> Functor:
        """The one that the `Config` names."""
        return functor_of(self.config)

    def config_in(self, functor: str) -> Config:
        if functor not in self._configs:
            self._configs[functor] = self.config.model_copy(update={"functor": functor})
        return self._configs[functor]

    def with_options(self, **launch_options: Any) -> Kernel:
        options = self._launch_options | launch_options
        return type(self)(self.config, self.signature, self.device, **options)

    def setup(self, problem: Problem) -> Setup:
        """Its tiles count along the problem's own M and N, even if the kernel swaps them."""
        if not self.config.swap_ab:
            return make_setup(problem, self.family.name, self.device, self.options)
        exchanged = problem.model_copy(update={"m": vars(problem)["n"], "n": vars(problem)["m"]})
        setup = make_setup(exchanged, self.family.name, self.device, self.options)
        return dataclasses.replace(setup, problem=problem, transposed=True)

    def fixed_inputs(self, functor: Functor, problem: Problem) -> dict[str, int]:
        """What the source has to tell its order, for the order to run as it is predicted."""
        return functor._fixed_inputs_in(self.setup(problem)) if functor._fixed_inputs else {}

    def order(self, functor: Functor, inputs: dict[str, int]) -> KernelOrder:
        target = target_for(functor, self.scheduler, self.family, self.options)
        if isinstance(functor, TileOrder):
            require_target(functor, target)
        source = declarations(as_compiled(functor, target), target)
        return KernelOrder(functor, target, symbol_given(functor, target, inputs), source, inputs)


def _check_operands(signature: Signature, device: Device) -> None:
    a, b, c = (operand.element for operand in signature.operands.values())
    alike = ("e2m1",) if signature.micro_block else ("f16", "bf16")
    if not ((a == b and a.name in alike) or (a.is_fp8 and b.is_fp8)) or not c.torch:
        results = listed((name for name, each in ELEMENTS.items() if each.torch), "or")
        raise InputError(
            "Kernels are written for f16 and bf16 or for FP8 operands, or for FP4 with its scales, "
            f"and a result of {results}; not for {a.name} x {b.name} = {c.name}."
        )
    if any(operand.layout == "interleaved" for operand in signature.operands.values()):
        raise InputError("Kernels are written for row- and column-major operands, not interleaved.")
    if signature.is_fp8 and not device._has_fp8:
        raise InputError(
            f"{device.name} has no FP8 instructions. Use a 16-bit type, or another device."
        )


@functools.cache
def kernel_class(family: str) -> type[Kernel]:
    module, _, name = families()[family].kernel_class.partition(":")
    return getattr(importlib.import_module(module), name)  # type: ignore[no-any-return]


def kernel_for(config: Config, signature: Signature, device: Device, **options: Any) -> Kernel:
    """It is not checked: see `can_implement`."""
    return kernel_class(config.kernel)(config, signature, device, **options)


def kernel_of(setup: Setup) -> Kernel:
    """The kernel of a schedule, with the family's usual stages and warps."""
    given, family = vars(setup.options), setup._family
    shared = {name: given[name] for name in Config.model_fields if name in given}
    cluster = setup.cluster if family.largest_cluster else (1, 1)
    swapped = setup.transposed and not family.transposes_column_c
    own = {"kernel": family.name, "tile": setup.tile, "cluster": cluster, "swap_ab": swapped}
    config = Config.model_validate(shared | own)
    rest = {name: value for name, value in given.items() if name not in shared}
    rest |= {"occupancy": setup.occupancy, "cluster": setup.cluster}
    return kernel_for(config, setup.problem._signature, setup.device, **rest)


def compiled_part(config: Config) -> Config:
    """Without what is passed at launch: a 3.x kernel's stock order, and how K is split."""
    launch: dict[str, object] = {}
    if isinstance(functor_of(config), RasterOrder):
        launch["functor"] = None
    if config._decomposition:
        launch["decomposition"] = "split_k" if config.parallel_split_k else "heuristic"
    if kernel_class(config.kernel).splits_at_launch:
        launch["split_k"] = 1
    return config.model_copy(update=launch)


def functor_of(config: Config) -> Functor:
    return get_functor(config.functor or kernel_class(config.kernel).default_functor)
