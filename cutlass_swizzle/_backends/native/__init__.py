"""Our own Hopper kernel, compiled by NVRTC, which `matmul` runs. Start at cuda/gemm.cu."""

from __future__ import annotations

from ..._base.integers import INT32_MAX
from ..._families.records import KernelFamily, Scheduler

_MODELS = f"{__name__}.scheduler"
_OPTIONS = ("cluster", "occupancy", "mainloop", "persistent")

FAMILIES = (
    KernelFamily(
        "native",
        "This package's own kernel for Hopper",
        f"{__name__}.kernel:NativeKernel",
        (
            Scheduler(_MODELS, options=(*_OPTIONS, "split_k")),
            Scheduler(
                _MODELS, options=(*_OPTIONS, "split_k"), switch="persistent", dispatch="persistent"
            ),
            Scheduler(_MODELS, options=_OPTIONS, grouped=True, dispatch="persistent"),
        ),
        rank=65,
        is_default=False,
        runs_tensors=True,
        capabilities=range(90, 91),
        grid_limits=(INT32_MAX,) * 3,  # the launch lays its blocks out along x
        largest_cluster=8,
        computes_padding=True,
        splits_in_cluster=True,
        refuses_2x_functors="it is a C++ type",
        refuses_full_models="only a traced order can be compiled into this kernel",
    ),
)
