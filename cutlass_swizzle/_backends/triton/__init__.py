"""Triton: a plain matmul, a persistent one, and the servers' fused-MoE kernels."""

from __future__ import annotations

from ..._expr.languages import TRITON
from ..._families.records import EmitTarget, KernelFamily, Scheduler

_MATMUL = EmitTarget(
    "triton",
    "_backends/triton/order.py.j2",
    TRITON,
    order_symbol="{id}_tile",
    usage="pid_m, pid_n = {symbol}(pid, num_pid_m, num_pid_n{inputs})",
    takes_inputs="call",
    on_padding="# Launch rows * cols programs, from {id}_grid(num_pid_m, num_pid_n{values}).\n"
    "# Skip a tile that is past the edge.",
)
_MOE = EmitTarget(
    "triton_moe",
    "_backends/triton/moe_order.py.j2",
    TRITON,
    order_symbol="{id}_moe_tile",
    usage="pid_m, pid_n = {symbol}("
    "pid, num_pid_n, expert_ids_ptr, num_tokens_post_padded_ptr, BLOCK_SIZE_M{inputs})",
    takes_inputs="call",
    block_k="BLOCK_SIZE_K",
)
_MOE_LAUNCH = Scheduler(
    f"{__name__}.moe_scheduler", _MOE.name, ("occupancy", "per_expert"), grouped=True
)
_NO_FUNCTORS, _NO_MODELS = "it is a C++ type", "only a traced order can be written out as Triton"

FAMILIES = (
    KernelFamily(
        "triton",
        "Triton matmul",
        f"{__name__}.kernel:TritonKernel",
        (
            Scheduler(f"{__name__}.scheduler", _MATMUL.name, ("occupancy", "cluster")),
            Scheduler(
                f"{__name__}.scheduler",
                _MATMUL.name,
                ("occupancy", "cluster", "persistent"),
                switch="persistent",
                dispatch="persistent",
            ),
            _MOE_LAUNCH,
        ),
        rank=40,
        runs_tensors=True,
        refuses_2x_functors=_NO_FUNCTORS,
        refuses_full_models=_NO_MODELS,
    ),
    *(
        KernelFamily(
            f"{server.lower()}_moe",
            f"{server}'s fused-MoE kernel",
            f"{__name__}.moe_kernel:{server.capitalize()}Kernel",
            (_MOE_LAUNCH,),
            rank=110,
            is_default=False,
            refuses_2x_functors=_NO_FUNCTORS,
            refuses_full_models=_NO_MODELS,
        )
        for server in ("vLLM", "SGLang")
    ),
)
TARGETS = (_MATMUL, _MOE)
