"""Launching a shared library that harness.cu.j2 was built into."""

from __future__ import annotations

import ctypes
import functools
import itertools
from ctypes import c_int, c_int64, c_size_t, c_void_p
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..._base.errors import InputError, optional_module
from ..._build.tools import BuildError
from ..._kernels.compiled import CompiledKernel, Geometry, Launch, LaunchError, Tensors


class _Request(ctypes.Structure):
    """`Request` of the harness."""

    _fields_ = (
        *((name, c_void_p) for name in Tensors._fields[:-1]),
        *((name, c_int64) for name in ("lda", "ldb", "ldc")),
        ("settings", ctypes.POINTER(c_int64)),
        ("sizes", ctypes.POINTER(c_int)),
        *((name, c_void_p) for name in ("host_tables", "device_tables")),
        *((name, c_int) for name in ("batch", "sm_count")),
    )


@functools.cache
def _load(path: Path) -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(str(path.resolve()))
    except OSError as error:
        raise BuildError(
            f"A cached kernel does not load: {error}. If another machine built it, delete "
            f"{path.parent}, and it will be built here."
        ) from None
    library.launch.restype = ctypes.c_char_p
    library.workspace_size.restype = library.describe_groups.restype = c_size_t
    return library


def describe(path: Path) -> tuple[int, int]:
    """Stages, and bytes of shared memory."""
    return _load(path).stages(), _load(path).shared_bytes()


@dataclass(frozen=True)
class Library(CompiledKernel):
    _path: Path = field(repr=False)
    _settings: tuple[int, ...] = field(repr=False)
    _layouts: tuple[str, str, str] = field(repr=False)

    def _prepare(self, geometry: Geometry, like: Tensors) -> Launch:
        torch, library, device = (
            optional_module("torch", "profile"),
            _load(self._path),
            like.c.device,
        )
        _refuse_strides(geometry, like)
        sizes = list(itertools.chain(*geometry.groups or [geometry[:3]]))
        pairs = zip((geometry.a, geometry.b, geometry.c), self._layouts, strict=True)
        leading = [strides.row if layout == "row" else strides.col for strides, layout in pairs]
        sms = geometry.sm_count or torch.cuda.get_device_properties(device).multi_processor_count

        @functools.lru_cache(maxsize=256)  # more than the timer has copies, which its graphs read
        def request_for(*addresses: int | None) -> tuple[Any, ...]:
            """Groups' tables are copied to the GPU, so a graph cannot capture a first call."""
            settings = (c_int64 * len(self._settings))(*self._settings)
            request = _Request(*addresses, *leading, settings, (c_int * len(sizes))(*sizes))
            request.batch, request.sm_count = geometry.batch, sms
            on_host = torch.empty(library.describe_groups(ctypes.byref(request)), dtype=torch.uint8)
            on_device = torch.empty_like(on_host, device=device)
            if geometry.groups:
                request.host_tables, request.device_tables = (
                    on_host.data_ptr(),
                    on_device.data_ptr(),
                )
                library.describe_groups(ctypes.byref(request))
                on_device.copy_(on_host)
            return ctypes.byref(request), on_host, on_device

        def request(tensors: Tensors) -> Any:
            return request_for(*(None if it is None else it.data_ptr() for it in tensors[:-1]))[0]

        size = library.workspace_size(request(like))

        def launch(tensors: Tensors) -> None:
            workspace = torch.empty(size, dtype=torch.uint8, device=device)
            stream = c_void_p(torch.cuda.current_stream(device).cuda_stream)
            memory = c_void_p(workspace.data_ptr()), c_size_t(size)
            with torch.cuda.device(device):
                failure = library.launch(request(tensors), *memory, stream)
            if failure:
                raise LaunchError(failure.decode())

        return launch


def _refuse_strides(g: Geometry, like: Tensors) -> None:
    """`make_arguments` takes leading dimensions, and nothing else about where a tensor lies."""
    if like.offsets is not None and not g.groups:
        raise InputError("A grouped CUTLASS kernel needs each group's size on the host.")
    sides = (g.a, g.m, g.k), (g.b, g.k, g.n), (g.c, g.m, g.n)
    is_packed = all(it.batch == max(it.row * rows, it.col * cols) for it, rows, cols in sides)
    if g.groups:
        return
    addends = [it for it in (like.bias, like.residual) if it is not None]
    scales = [] if like.scale_a is None else [like.scale_a, like.scale_b.mT]
    if (
        (g.batch > 1 and not is_packed)
        or any(it.dtype != like.c.dtype for it in addends)
        or (like.bias is not None and g.n > 1 and g.bias.row != 1)
        or (
            like.residual is not None
            and (like.residual.stride() != like.c.stride() or like.residual.data_ptr() % 16)
        )
        or not all(it.is_contiguous() for it in scales)
    ):
        raise InputError(
            "A CUTLASS kernel needs batches one after another, packed scales, and a bias and a "
            "residual of the result's type and strides."
        )
