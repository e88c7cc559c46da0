"""Launching a shared library that harness.cu.j2 was built into."""

from __future__ import annotations

import ctypes
import functools
import itertools
from ctypes import c_int, c_int64, c_size_t, c_void_p
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..._base.errors import optional_module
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
    library = ctypes.CDLL(str(path.resolve()))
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
        sizes = list(itertools.chain(*geometry.groups or [geometry[:3]]))
        pairs = zip((geometry.a, geometry.b, geometry.c), self._layouts, strict=True)
        leading = [strides.row if layout == "row" else strides.col for strides, layout in pairs]
        sms = geometry.sm_count or torch.cuda.get_device_properties(device).multi_processor_count

        @functools.cache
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
        workspace = torch.empty(size, dtype=torch.uint8, device=device)

        def launch(tensors: Tensors) -> None:
            stream = c_void_p(torch.cuda.current_stream(device).cuda_stream)
            memory = c_void_p(workspace.data_ptr()), c_size_t(size)
            if failure := library.launch(request(tensors), *memory, stream):
                raise LaunchError(failure.decode())

        return launch
