"""Teaching CUTLASS's Python emitters about plugins' functors."""

from __future__ import annotations

import copy
import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any

from ._base.errors import InputError, optional_module
from ._emit import declarations, symbol, usage
from ._emit.targets import require_target
from ._families.discovery import families
from ._families.records import KernelFamily
from ._functors.registry import get_functor, get_swizzling_functors, require_fit
from ._functors.stock import RasterOrder, SwizzlingFunctor
from ._schedule.functor import Functor, identifier

__all__ = ["install"]

# Module of cutlass_library -> its operation class, and the method that all its names go through.
_OPERATIONS = {
    "gemm_operation": ("GemmOperation", "procedural_name"),
    "conv2d_operation": ("Conv2dOperation", "configuration_name"),
    "conv3d_operation": ("Conv3dOperation", "configuration_name"),
}
_GEMM_FAMILIES = {"Gemm": "gemm", "Sparse": "gemm", "Universal": "gemm_universal"}
# The 3.x kernel schedules that launch a block for each tile, and take no scheduler of ours.
_NOT_PERSISTENT = (
    "Multistage",
    "CpAsyncWarpSpecialized",
    "Tma",
    "TmaWarpSpecialized",
    "TmaWarpSpecializedFP8FastAccum",
)
_lock, _installed = threading.Lock(), threading.Event()


def install() -> None:
    """Patch `cutlass_library`'s GEMM and convolution emitters. Calling it again is harmless.

    From then on they take any functor, put a plugin's header before its kernel, name kernels
    after their functor, write a Horizontal that compiles, and refuse what would not work. In a
    3.x GEMM, a plugin's tile order becomes the kernel's tile scheduler.
    """
    library = optional_module("cutlass_library.library", "cutlass")
    library.SwizzlingFunctorTag.update(
        {functor: functor.cpp_type for functor in get_swizzling_functors()}
    )
    with _lock:
        if _installed.is_set():
            return
        manifest = optional_module("cutlass_library.manifest", "cutlass").Manifest
        manifest.append = _telling_apart(manifest.append)
        for module_name, (class_name, naming_method) in _OPERATIONS.items():
            module = optional_module(f"cutlass_library.{module_name}", "cutlass")
            operation = getattr(module, class_name)
            usual = inspect.signature(operation).parameters["swizzling_functor"].default
            setattr(operation, naming_method, _naming(getattr(operation, naming_method), usual))
            for name, emitter in vars(module).items():
                is_own = getattr(emitter, "__module__", None) == module.__name__
                if is_own and name.startswith("Emit") and name.endswith("Instance"):
                    emitter.emit = _emitting(emitter.emit, library)
        _installed.set()


def _family(operation: Any) -> str | None:
    """Of a 2.x kernel that uses its functor; else None."""
    if hasattr(operation, "gemm_kind"):
        return _GEMM_FAMILIES.get(operation.gemm_kind.name)
    if getattr(operation, "is_3x", False):
        return None
    is_strided = operation.conv_kind.name == "Dgrad" and operation.stride_support.name == "Strided"
    return "strided_dgrad" if is_strided and operation.operation_kind.name == "Conv2d" else "conv"


def _is_3x_gemm(operation: Any) -> bool:
    return hasattr(operation, "gemm_kind") and operation.is_3x


def _naming(original: Callable[[Any], str], usual: object) -> Callable[[Any], str]:
    @functools.wraps(original)
    def name(operation: Any) -> str:
        functor = operation.swizzling_functor
        # CUTLASS's own members keep the names that its generator has always given them.
        is_chosen = isinstance(functor, Functor) and functor != usual
        if _family(operation) is None:
            is_named = is_chosen and _is_3x_gemm(operation)
        else:
            is_named = is_chosen or hasattr(operation, "_has_namesake")
        plain = original(operation)
        return f"{plain}_{identifier(functor.name)}" if is_named else plain

    return name


def _telling_apart(original: Callable[[Any, Any], None]) -> Callable[[Any, Any], None]:
    @functools.wraps(original)
    def append(manifest: Any, operation: Any) -> None:
        namesake = manifest.operations_by_name.get(operation.procedural_name(), operation)
        functors = [getattr(each, "swizzling_functor", None) for each in (namesake, operation)]
        if functors[0] != functors[1]:
            operation._has_namesake = True
        original(manifest, operation)

    return append


def _emitting(original: Callable[[Any, Any], str], library: Any) -> Callable[..., str]:
    @functools.wraps(original)
    def emit(emitter: Any, operation: Any) -> str:
        given, family = getattr(operation, "swizzling_functor", None), _family(operation)
        if family is not None:
            functor = get_functor(operation.swizzling_functor)
            require_fit(functor, family)
            if isinstance(functor, SwizzlingFunctor):
                return original(emitter, operation)
            library.SwizzlingFunctorTag[functor] = functor.cpp_type  # if registered since install()
            return f"\n{declarations(functor, family)}{original(emitter, operation)}"
        # CUTLASS's own generator leaves its members here; one of ours was put on purpose.
        if not isinstance(given, Functor):
            return original(emitter, operation)
        functor = get_functor(given)
        target = _target_of(operation, functor)
        scheduled = _with_scheduler(operation, symbol(functor, target), library)
        return f"\n{declarations(functor, target)}{original(emitter, scheduled)}"

    return emit


def _with_scheduler(operation: Any, tag: str, library: Any) -> Any:
    """A copy of the operation, of the same name, whose kernel is given the C++ type `tag`."""
    scheduled = copy.copy(operation)
    scheduled.tile_scheduler = key = (operation.tile_scheduler, tag)
    library.TileSchedulerTag[key] = tag
    library.TileSchedulerSuffixes[key] = library.TileSchedulerSuffixes[operation.tile_scheduler]
    return scheduled


def _target_of(operation: Any, functor: Functor) -> str:
    """What the functor is written out as, for this 3.x kernel."""
    family = _persistent_family(operation, functor)
    require_fit(functor, family.name)
    is_grouped = operation.gemm_kind.name.startswith("Grouped")
    is_stream_k = operation.tile_scheduler.name == "StreamK"
    if is_stream_k and "Pingpong" in operation.kernel_schedule.name:
        raise InputError(
            "CUTLASS's ping-pong kernel does not take the Stream-K scheduler. Use a cooperative "
            "kernel_schedule, or TileSchedulerType.Default."
        )
    open_ones = (each for each in family.schedulers if each.takes_orders)
    targets = {(s.grouped, "decomposition" in s.options): s.target for s in open_ones}
    target = targets.get((is_grouped, is_stream_k))
    if target is None:
        raise InputError(
            f"{functor.name} cannot be written for this {'grouped' if is_grouped else 'Stream-K'} "
            f"{family.name} kernel. Leave swizzling_functor at its default there."
        )
    if isinstance(functor, RasterOrder):
        raise InputError(
            f"{functor.name} is a pair of launch arguments, which the emitter would ignore. Leave "
            "swizzling_functor at its default, and launch the kernel with: "
            f"{usage(functor, target).splitlines()[-1]}"
        )
    require_target(functor, target)
    return target


def _persistent_family(operation: Any, functor: Functor) -> KernelFamily:
    if not _is_3x_gemm(operation):
        kind = operation.gemm_kind.name if hasattr(operation, "gemm_kind") else "3.x convolution"
        raise InputError(
            f"CUTLASS's {kind} kernels would ignore {functor.name}. "
            "Leave swizzling_functor at its default, or use GemmKind.Universal."
        )
    schedule = operation.kernel_schedule.name
    for family in families().values():
        runs_there = family.largest_cluster > 0 and operation.arch in family.capabilities
        if runs_there and schedule not in _NOT_PERSISTENT:
            return family
    raise InputError(
        f"A 3.x kernel for sm{operation.arch} with the schedule {schedule} is not persistent, and "
        f"would ignore {functor.name}. Use a cooperative or ping-pong kernel_schedule on sm90, a "
        "Blackwell kernel, or GemmKind.Universal."
    )
