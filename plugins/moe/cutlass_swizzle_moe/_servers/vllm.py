"""vLLM 0.35 and 0.36. Their choice of kernel is in model_executor/layers/fused_moe/oracle."""

from __future__ import annotations

from pathlib import Path

import cutlass_swizzle as cs

from .._experts import Experts
from .._model import SCALE_BLOCK, Model
from .base import Folder, Server, file_stem, refined_block


class VLLM(Server):
    title, package, variable = "vLLM", "vllm", "VLLM_TUNED_CONFIG_FOLDER"
    configs = "model_executor/layers/fused_moe/configs"
    triton_flag = "--moe-backend triton"

    def __init__(self, wheel: Path | None, triton_version: str | None) -> None:
        if triton_version:
            raise cs.InputError("--triton-version is for --server sglang.")
        super().__init__(wheel, triton_version)

    def layers(self, model: Model) -> list[Experts]:
        if model.experts.scaling != "block":
            return [model.experts]
        block = refined_block(model, self.title)
        return [model.experts.with_blocks((block, block), (block, block))]

    def path(self, experts: Experts, card: str) -> Path:
        card = "NVIDIA H200" if "H200" in card.split() else card
        return Path(f"{file_stem(experts, card).replace(' ', '')}.json")

    def shipped_table(self, name: str) -> Folder | None:
        return self.shipped / name if self.shipped and (self.shipped / name).is_file() else None

    def preferred_backend(self, model: Model, capability: int) -> str | None:
        (experts,), generation = self.layers(model), capability // 10
        flashinfer = {
            9: "FlashInfer's CUTLASS kernels",
            10: "FlashInfer's TensorRT-LLM kernels",
            12: "FlashInfer's CUTLASS kernels",
        }
        if not experts.is_fp8:
            return (flashinfer | {9: "FlashInfer's CuTe DSL kernels"}).get(generation)
        if experts.scaling == "block":
            is_refined = experts.up.block_shape != (SCALE_BLOCK, SCALE_BLOCK)
            if is_refined or (generation == 9 and experts.ep_size == 1):
                return None
            return (flashinfer | {12: "DeepGEMM"}).get(generation)
        if experts.scaling == "tensor" and model.has_static_input_scales:
            return flashinfer.get(generation)
        has_cutlass = model.quant_method == "compressed-tensors" and generation in (9, 10)
        return "its own CUTLASS kernels" if has_cutlass else None

    def command(self, model: Model) -> str:
        parallel = " --enable-expert-parallel" if model.experts.ep_size > 1 else ""
        return f"vllm serve MODEL --tensor-parallel-size {model.tp}{parallel}"
