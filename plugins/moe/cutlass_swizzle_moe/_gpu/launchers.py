"""One GEMM, launched by the function that each server's MoE layer calls."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import triton.language as tl

from .._kernel import Kernel
from .operands import Gemm

Launch = Callable[[Gemm, Kernel], None]
_SPARSE = 4  # with this many experts for each route, vLLM does not sort the routes


def vllm() -> Launch:
    from vllm.model_executor.layers.fused_moe.fused_moe import invoke_fused_moe_triton_kernel

    def launch(gemm: Gemm, kernel: Kernel) -> None:
        arguments, routing = _arguments(gemm, kernel), gemm.routing
        layer = routing.layer
        if layer.ep_size == 1 and _SPARSE * routing.experts.numel() <= layer.local:
            arguments |= {
                "sorted_token_ids": None,
                "expert_ids": routing.experts.view(-1),
                "num_tokens_post_padded": routing.sorted(kernel.m).unsorted_length,
            }
        invoke_fused_moe_triton_kernel(**arguments)

    return launch


def sglang() -> Launch:
    from sglang.kernels.ops.moe.fused_moe_triton_kernels import invoke_fused_moe_kernel

    def launch(gemm: Gemm, kernel: Kernel) -> None:
        arguments, layer = _arguments(gemm, kernel), gemm.routing.layer
        if block := gemm.weights.block_shape:  # as its caller does for finer blocks of down
            arguments["config"]["BLOCK_SIZE_K"] = min(kernel.k, block[1])
        else:  # it quantises the rows itself
            arguments |= {"A": gemm.unscaled, "A_scale": None}
        arguments |= {"topk_ids": gemm.routing.experts, "filter_expert": layer.ep_size > 1}
        invoke_fused_moe_kernel(bias=None, B_zp=None, **arguments)

    return launch


LAUNCHERS = {"vllm": vllm, "sglang": sglang}


def _arguments(gemm: Gemm, kernel: Kernel) -> dict[str, Any]:
    """Those that both take, by the same names."""
    layer, routes = gemm.routing.layer, gemm.routing.sorted(kernel.m)
    return {
        "A": gemm.rows.values,
        "B": gemm.weights.values,
        "C": gemm.out,
        "A_scale": gemm.rows.scales,
        "B_scale": gemm.weights.scales,
        "topk_weights": gemm.routing.weights,
        "sorted_token_ids": routes.routes,
        "expert_ids": routes.experts,
        "num_tokens_post_padded": routes.length,
        "mul_routed_weight": gemm.is_down,
        "top_k": gemm.routes_per_row,
        "config": kernel.entry,
        "compute_type": tl.float16 if gemm.out.dtype == torch.float16 else tl.bfloat16,
        "use_fp8_w8a8": layer.is_fp8,
        "use_int8_w8a8": False,
        "use_int8_w8a16": False,
        "use_int4_w4a16": False,
        "per_channel_quant": layer.scaling == "row",
        "block_shape": gemm.weights.block_shape and list(gemm.weights.block_shape),
    }
