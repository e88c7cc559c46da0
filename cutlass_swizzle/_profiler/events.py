"""Timing with CUDA events: one launch on a cold L2, a run of launches, or a CUDA graph of them."""

from __future__ import annotations

import ctypes
import functools
import math
import statistics
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from .._base.errors import InputError, MissingToolError, optional_module

Key = TypeVar("Key")
Launcher = Callable[..., Any]
Operands = Sequence[Any]

_FLUSHES = (1, 2, 8, 32)
_LEAST_BALLAST = 2**25  # floats
_REPLAY_SECONDS = 2e-3  # the few microseconds that start a graph are lost in this
_MOST_LAUNCHES = 128  # in one graph, unless there are more sets of operands
# In sizes of L2: this much passes between two uses of a copy, and above this one copy is enough.
_EVICTING, _STREAMING = 3, 16
_ALIGNMENT = 256  # bytes


class Sampler(NamedTuple):
    take: Callable[[], float]  # gives the seconds of one launch
    seconds: float  # about how long that takes


def require_driver() -> None:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise MissingToolError(
            "No NVIDIA GPU was found: the driver's libcuda.so.1 does not load. Run this on a "
            "machine with a GPU and its driver, or only compile here, with profile --build-only."
        ) from None


def cuda_torch() -> Any:
    """PyTorch, once it is known to see a GPU."""
    require_driver()
    torch = optional_module("torch", "profile")
    if not torch.cuda.is_available():
        raise MissingToolError(
            "PyTorch sees no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES, and that "
            "PyTorch is a CUDA build. --build-only works without one."
        )
    return torch


class EventTimer:
    """Times launches on the current device and stream."""

    def __init__(self, torch: Any) -> None:
        self._torch, self._cuda = torch, torch.cuda
        self._l2_bytes = self._cuda.get_device_properties(self._cuda.current_device()).L2_cache_size
        # Large enough to evict everything, and to keep the GPU busy while a launch is queued.
        floats = max(2 * self._l2_bytes, _LEAST_BALLAST)
        self._ballast = torch.ones(floats, dtype=torch.float32, device="cuda")
        self._start, self._end = (self._cuda.Event(enable_timing=True) for _ in range(2))

    def time_cold(self, launch: Launcher) -> float:
        """Seconds of one launch on a cold L2, without the host's time to issue it."""
        for flushes in _FLUSHES:
            for _ in range(flushes):
                self._flush_l2()
            self._start.record()
            launch()
            self._end.record()
            host_was_ahead = not self._start.query()
            seconds = self._elapsed()
            if host_was_ahead:
                break
        return seconds

    def time_warm(self, launch: Launcher, launches: int, lead_in: int) -> float:
        """Seconds for each of `launches` back to back, after `lead_in` untimed ones."""
        for _ in range(lead_in):
            launch()
        self._start.record()
        for _ in range(launches):
            launch()
        self._end.record()
        return self._elapsed() / launches

    def rotating(self, operands: Operands) -> list[Operands]:
        """The operands, and enough copies that each has left L2 before its next turn."""
        if not (size := self._bytes(operands)) or size > _STREAMING * self._l2_bytes:
            return [operands]
        copies = min(math.ceil(_EVICTING * self._l2_bytes / size), _MOST_LAUNCHES - 1)
        return [operands, *([self._copy(each) for each in operands] for _ in range(copies))]

    def graphs(
        self, kernels: Mapping[Key, Launcher], operand_sets: Sequence[Operands]
    ) -> dict[Key, Sampler]:
        """For each kernel, a CUDA graph of launches that take the sets of operands in turn."""
        # Tiny operands cannot evict each other. Each set is then used once, after a flush.
        needs_flush = 0 < sum(map(self._bytes, operand_sets)) < _EVICTING * self._l2_bytes
        most_turns = 1 if needs_flush else _MOST_LAUNCHES // len(operand_sets)
        self._cuda.synchronize()
        self._cuda.empty_cache()  # a capture cannot free cached memory when it runs short
        stream, pool = self._cuda.Stream(), self._cuda.graph_pool_handle()
        once, samplers = {}, {}
        with self._cuda.stream(stream):
            for key, kernel in kernels.items():
                # A capture cannot compile, load a module or make this stream's cuBLAS workspace.
                for operands in operand_sets:
                    kernel(*operands)
                once[key] = self.time_cold(functools.partial(kernel, *operand_sets[0]))
            # Rivals' graphs are equally long, or the cost of starting one would weigh differently.
            typical = max(statistics.median_low(once.values()), 1e-6)
            turns = math.ceil(_REPLAY_SECONDS / (typical * len(operand_sets)))
            launches = list(operand_sets) * max(1, min(turns, most_turns))
            for key, kernel in kernels.items():
                graph = self._capture(key, kernel, launches, pool)
                take = functools.partial(self._time_graph, graph, launches, needs_flush)
                samplers[key] = Sampler(take, 2 * once[key] * len(launches))
        self._cuda.synchronize()
        return samplers

    def _capture(self, key: object, kernel: Launcher, launches: list[Operands], pool: Any) -> Any:
        """`torch.cuda.graph` would also empty the allocator's cache each time, which is slow."""
        graph = self._cuda.CUDAGraph()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            graph.capture_begin(pool=pool, capture_error_mode="thread_local")
            try:
                try:
                    for operands in launches:
                        kernel(*operands)
                finally:
                    graph.capture_end()
            except self._cuda.OutOfMemoryError:
                raise
            except RuntimeError as error:
                raise InputError(
                    f"{key} cannot be captured in a CUDA graph: {str(error).splitlines()[0]}. A "
                    'kernel that waits for the GPU cannot be. Time it in the mode "burst".'
                ) from error
        if any("Graph is empty" in str(warning.message) for warning in caught):
            raise InputError(
                f"{key} launched nothing on PyTorch's current stream, so there is nothing to time. "
                "Read torch.cuda.current_stream() at each call, and launch on that."
            )
        return graph

    def _time_graph(self, graph: Any, launches: list[Operands], needs_flush: bool) -> float:
        """Holding `launches` keeps alive the memory that the graph reads."""
        graph.replay()  # the GPU is busy, and at this kernel's clock, when the timed one is queued
        if needs_flush:
            self._flush_l2()
        return self.time_warm(graph.replay, 1, 0) / len(launches)

    def _flush_l2(self) -> None:
        self._ballast.sum()  # a read, as dirty lines would be written on the kernel's time

    def _elapsed(self) -> float:
        self._end.synchronize()
        return float(self._start.elapsed_time(self._end)) / 1000

    def _bytes(self, operands: Operands) -> int:
        tensors = filter(self._torch.is_tensor, operands)
        return sum(min(each.numel(), _span(each)) * each.element_size() for each in tensors)

    def _copy(self, operand: Any) -> Any:
        """`clone` alone would pack a strided view and align it, which changes the problem."""
        if not self._torch.is_tensor(operand) or not operand.numel():
            return operand
        lead = operand.data_ptr() % _ALIGNMENT // operand.element_size()
        lead = min(lead, operand.storage_offset())
        start = operand.storage_offset() - lead
        flat = operand.detach().as_strided((lead + _span(operand),), (1,), start)
        copy = flat.view(self._torch.uint8).clone().view(operand.dtype)
        return copy.as_strided(operand.shape, operand.stride(), lead)


def _span(tensor: Any) -> int:
    """The elements from its first to its last."""
    sides = zip(tensor.shape, tensor.stride(), strict=True)
    return max(0, 1 + int(sum((size - 1) * stride for size, stride in sides)))
