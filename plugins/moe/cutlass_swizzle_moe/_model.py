"""What decides a table's name and use, read from a Hugging Face model's configuration."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, NamedTuple

import cutlass_swizzle as cs

from ._experts import Experts, Projection

SCALE_BLOCK = 128
_MODELLED = (
    ("f16", "f16", None),
    ("bf16", "bf16", None),
    *(("e4m3", "e4m3", scaling) for scaling in ("tensor", "row", "block")),
)


class Model(NamedTuple):
    experts: Experts  # with the checkpoint's blocks, which a rank's columns may not fill
    tp: int
    model_type: str
    quant_method: str | None  # it decides which of a server's loaders reads the checkpoint
    has_static_input_scales: bool
    has_fusable_shared_expert: bool  # one shared expert, of the routed experts' size and type


def read_model(path: Path, tp: int, expert_parallel: bool) -> Model:
    if tp < 1:
        raise cs.InputError(f"--tp is a number of ranks, so it is at least 1, not {tp}.")
    path = path / "config.json" if path.is_dir() else path
    shapes = cs.read_shapes(path, tp=1 if expert_parallel else tp, tokens=1)
    routed = [shape.problem for shape in shapes if shape.name.startswith("experts.")]
    if not routed:
        raise cs.InputError(f"{path} has no routed experts.")
    experts = _experts(routed, tp if expert_parallel else 1)
    config = json.loads(path.read_bytes())
    config = (config.get("text_config") or {}) | {key: it for key, it in config.items() if it}
    # ModelOpt keeps its settings in a file of its own, and its input scales are static.
    scheme = config.get("quantization_config") or config.get("compression_config") or {}
    return Model(
        experts=experts,
        tp=tp,
        model_type=str(config.get("model_type")),
        quant_method=scheme.get("quant_method", "modelopt") if experts.is_fp8 else None,
        has_static_input_scales=scheme.get("activation_scheme") != "dynamic",
        has_fusable_shared_expert=any(
            shape.name == "shared_experts.down_proj"
            and (shape.problem.k, shape.problem.dtypes) == (experts.down.k, routed[-1].dtypes)
            for shape in shapes
        ),
    )


def _experts(problems: list[Any], ep_size: int) -> Experts:
    kinds = list(dict.fromkeys((*problem.dtypes[:2], problem.scaling) for problem in problems))
    if len(kinds) > 1 or kinds[0] not in _MODELLED:
        found = " and ".join(
            f"{a} by {b}{f' with {scaling} scales' if scaling else ''}" for a, b, scaling in kinds
        )
        raise cs.InputError(
            f"The experts multiply {found}. A table is written for experts that are all f16, "
            "bf16, or e4m3 with scales for a tensor, a channel or a block."
        )
    if len(problems) != 2:
        raise cs.InputError("The experts differ in size from layer to layer, and a table has one.")
    (up, down), (dtype, _, scaling) = problems, kinds[0]
    if up.groups % ep_size:
        raise cs.InputError(f"{up.groups} experts cannot be divided evenly among {ep_size} ranks.")
    block = (SCALE_BLOCK, SCALE_BLOCK) if scaling == "block" else None
    up_projection, down_projection = (Projection(it.n[0], it.k[0], block) for it in (up, down))
    return Experts(up.groups, sum(up.m), up_projection, down_projection, dtype, scaling, ep_size)
