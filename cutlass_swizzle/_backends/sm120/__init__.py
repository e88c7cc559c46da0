"""CUTLASS 3.x on GeForce and RTX PRO Blackwell: sm100's scheduler, with Hopper's main loops."""

from __future__ import annotations

from dataclasses import replace

from ..sm100 import SM100, STEALING

FAMILIES = (
    replace(
        SM100,
        name="sm120",
        title="CUTLASS 3.x kernels for GeForce and RTX PRO Blackwell",
        kernel_class=f"{__name__}.kernel:Sm120Kernel",
        schedulers=(replace(STEALING, options=("cluster", "max_active_clusters", "mainloop")),),
        rank=60,
        device="RTX 5090",
        capabilities=range(120, 130),
        largest_cluster=1,
        fp8_only=True,
    ),
)
