"""SGLang 1.0.1. Its choice of kernel is in srt/arg_groups/model_overrides."""

from __future__ import annotations

import importlib.metadata
import re
from pathlib import Path

import cutlass_swizzle as cs

from .._experts import Experts
from .._model import SCALE_BLOCK, Model
from .base import Folder, Server, file_stem, refined_block


class SGLang(Server):
    title, package, variable = "SGLang", "sglang", "SGLANG_MOE_CONFIG_DIR"
    configs = "srt/layers/moe/moe_runner/triton_utils/configs"
    triton_flag = "--moe-runner-backend triton"

    def __init__(self, wheel: Path | None, triton_version: str | None) -> None:
        super().__init__(wheel, triton_version)
        version = triton_version or _installed_triton()
        if not re.fullmatch(r"\d+\.\d+\.\d+", version):
            raise cs.InputError(f"{version!r:.40} is no --triton-version. Give one such as 3.6.0.")
        self._folder = f"triton_{version.replace('.', '_')}"

    def layers(self, model: Model) -> list[Experts]:
        experts = model.experts._replace(family="sglang_moe")
        if experts.scaling == "block":  # it refines only the side that the ranks divide
            block = refined_block(model, self.title)
            experts = experts.with_blocks((block, SCALE_BLOCK), (SCALE_BLOCK, block))
        if model.has_fusable_shared_expert and experts.ep_size == 1:
            return [experts, experts._replace(fused_shared=True)]
        return [experts]

    def path(self, experts: Experts, card: str) -> Path:
        channels = ",per_channel_quant=True" if experts.scaling == "row" else ""
        return Path("configs", self._folder, f"{file_stem(experts, card)}{channels}.json")

    def shipped_table(self, name: str) -> Folder | None:
        """It tries the folder of the Triton that runs, and then the others, newest first."""

        def priority(folder: Folder) -> tuple[bool, list[int]]:
            return folder.name == self._folder, list(map(int, folder.name.split("_")[1:]))

        holders = [folder for folder in self._shipped_folders() if (folder / name).is_file()]
        return max(holders, key=priority) / name if holders else None

    def hidden_tables(self) -> dict[Path, bytes] | None:
        if self.shipped is None:
            return None
        return {
            Path("configs", folder.name, table.name): table.read_bytes()
            for folder in self._shipped_folders()
            for table in folder.iterdir()
            if table.name.endswith(".json")
        }

    def preferred_backend(self, model: Model, capability: int) -> str | None:
        if capability // 10 == 10:
            return "FlashInfer's TensorRT-LLM kernels"  # for most models, and the flag harms none
        is_nemotron = model.model_type.lower().startswith("nemotron")
        if is_nemotron and capability >= 89 and model.quant_method in (None, "modelopt"):
            return "FlashInfer's CUTLASS kernels"
        return None

    def command(self, model: Model) -> str:
        parallel = f" --ep-size {model.tp}" if model.experts.ep_size > 1 else ""
        return f"python -m sglang.launch_server --model-path MODEL --tp-size {model.tp}{parallel}"

    def _shipped_folders(self) -> list[Folder]:
        folders = self.shipped.iterdir() if self.shipped else ()
        return [folder for folder in folders if re.fullmatch(r"triton(_\d+)+", folder.name)]


def _installed_triton() -> str:
    try:
        return importlib.metadata.version("triton").partition("+")[0]
    except importlib.metadata.PackageNotFoundError:
        raise cs.InputError("Triton is not installed. Give SGLang's --triton-version.") from None
