"""The few calls of CUDA's driver that loading and launching need."""

from __future__ import annotations

import contextlib
import ctypes
import functools
from collections.abc import Iterator, Sequence
from typing import Any

from ..._base.errors import optional_module
from ..._kernels.compiled import LaunchError

cuda = optional_module("cuda.bindings.driver", "run")

TENSOR_MAP_BYTES = 128


def checked(answer: Sequence[Any]) -> Any:
    """The last value of what a call of `cuda` returned, if it succeeded."""
    if answer[0]:
        name, text = cuda.cuGetErrorName(answer[0])[1], cuda.cuGetErrorString(answer[0])[1]
        raise LaunchError(f"CUDA failed with {name.decode()}: {text.decode()}.")
    return answer[-1]


@functools.cache
def _primary_context(device: int) -> Any:
    checked(cuda.cuInit(0))
    return checked(cuda.cuDevicePrimaryCtxRetain(checked(cuda.cuDeviceGet(device))))


@contextlib.contextmanager
def on_device(device: int) -> Iterator[None]:
    """Makes the context that PyTorch uses current. A new thread has none."""
    checked(cuda.cuCtxPushCurrent(_primary_context(device)))
    try:
        yield
    finally:
        cuda.cuCtxPopCurrent()


def load_function(image: bytes, shared_bytes: int) -> Any:
    """It stays loaded, since a CUDA graph may hold it."""
    function = checked(cuda.cuModuleGetFunction(checked(cuda.cuModuleLoadData(image)), b"gemm"))
    limit = cuda.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    checked(cuda.cuFuncSetAttribute(function, limit, shared_bytes))
    return function


def launch_config(blocks: int, threads: int, shared_bytes: int, cluster: int, pdl: bool) -> Any:
    config, attributes, names = cuda.CUlaunchConfig(), [], cuda.CUlaunchAttributeID
    config.gridDimX, config.gridDimY, config.gridDimZ = blocks, 1, 1
    config.blockDimX, config.blockDimY, config.blockDimZ = threads, 1, 1
    config.sharedMemBytes = shared_bytes
    if cluster > 1:
        attributes.append(attribute := cuda.CUlaunchAttribute())
        attribute.id = names.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
        sides = attribute.value.clusterDim
        sides.x, sides.y, sides.z = cluster, 1, 1
    if pdl:
        attributes.append(attribute := cuda.CUlaunchAttribute())
        attribute.id = names.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
        attribute.value.programmaticStreamSerializationAllowed = 1
    if attributes:
        config.attrs, config.numAttrs = attributes, len(attributes)
    return config


def last_captured(stream: int) -> tuple[int, ...]:
    """Of a stream that a graph is capturing: the capture, and the nodes that the next follows."""
    answer = cuda.cuStreamGetCaptureInfo(stream)
    checked(answer)
    return int(answer[2]), *map(int, answer[4])


def encode_tensor_map(
    at: int,
    pointer: int,
    element_bytes: int,
    extents: Sequence[int],
    strides: Sequence[int],
    box: Sequence[int],
) -> Any:
    """Writes the map of a tensor to the host's address `at`, and gives a handle on it there.

    Extents and box go from the contiguous axis outwards; strides are of the other axes, in bytes.
    The swizzle is as wide as a line of the box.
    """
    types, swizzles = cuda.CUtensorMapDataType, cuda.CUtensorMapSwizzle
    line = box[0] * element_bytes
    made = cuda.cuTensorMapEncodeTiled(
        getattr(types, f"CU_TENSOR_MAP_DATA_TYPE_UINT{8 * element_bytes}"),
        len(extents),
        pointer,
        [*map(cuda.cuuint64_t, extents)],
        [*map(cuda.cuuint64_t, strides)],
        [*map(cuda.cuuint32_t, box)],
        [cuda.cuuint32_t(1)] * len(extents),
        cuda.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
        getattr(swizzles, f"CU_TENSOR_MAP_SWIZZLE_{f'{line}B' if line > 16 else 'NONE'}"),
        cuda.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        cuda.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    )
    ctypes.memmove(at, checked(made).getPtr(), TENSOR_MAP_BYTES)
    return cuda.CUtensorMap(_ptr=at)
