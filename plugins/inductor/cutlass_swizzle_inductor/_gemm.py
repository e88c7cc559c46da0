"""One of Inductor's GEMMs and its candidates, as Triton's autotuner would show them."""

from __future__ import annotations

from typing import Any

import sympy
import torch
from torch._inductor import config
from torch._inductor.runtime.triton_compat import Config
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

import cutlass_swizzle as cs

Candidate = Any  # a KernelTemplateChoice
_OPS = ("mm", "addmm", "bmm", "baddbmm", "scaled_mm")
# Those that are modelled, and whether each program loops over tiles.
TEMPLATES = {
    "mm": False,
    "bmm": False,
    "mm_persistent_tma": True,
    "scaled_mm_device_tma_epilogue_scaling": True,
}


def arguments_of(inputs: Any, op: str) -> dict[str, Any]:
    """A dynamic size counts as its first value, at which Inductor times the candidates too."""
    if op not in _OPS:
        raise cs.InputError(f"Only {', '.join(_OPS[:-1])} and {_OPS[-1]} are modelled.")
    if any(free_unbacked_symbols(size) for size in inputs.mnk_symbolic()):
        raise cs.InputError("A size depends on the data.")
    if config.multi_kernel_hints:
        raise cs.InputError("With multi_kernel_hints, it is tuned for several sizes at once.")
    tensors = _tensors(inputs)
    a, b = tensors[inputs._mat1_idx], tensors[inputs._mat2_idx]
    m, n, k = inputs.mnk_hinted()
    c = torch.empty(m, n, dtype=inputs.out_dtype(), device="meta")
    arguments = {"A": a, "B": b, "C": c, "M": m, "N": n, "K": k, "batch": a.shape[:-2].numel()}
    if op == "scaled_mm":
        arguments |= {"scale_a": tensors[2], "scale_b": tensors[3]}
    if op in ("addmm", "baddbmm") and not _is_bias(tensors[0]):
        arguments["beta"] = inputs.get_scalar("beta")
    return arguments


def _tensors(inputs: Any) -> list[torch.Tensor]:
    """Without memory, but with each input's strides and offset."""
    tensors = []
    for node, shape, strides in zip(
        inputs.nodes(), inputs.shapes_hinted(), inputs.strides_hinted(), strict=True
    ):
        layout = node.maybe_get_layout()
        offset = sympy.sympify(layout.offset if layout else 0)
        # A symbolic offset is aligned only as far as its constant factor is.
        start = abs(int(offset.as_content_primitive()[0])) if offset else 0
        empty = torch.empty(0, dtype=node.get_dtype(), device="meta")
        tensors.append(empty.as_strided(shape, strides, start))
    return tensors


def _is_bias(addend: torch.Tensor) -> bool:
    """A broadcast row or column, which costs next to nothing to read."""
    return addend.ndim < 2 or 1 in addend.shape[-2:] or 0 in addend.stride()[-2:]


def triton_config_of(candidate: Candidate) -> Config:
    """Its other settings follow from these, or are the same in all of a template's candidates."""
    settings, template = candidate.params.to_kwargs(), candidate.template.name
    keys = {name: settings[name] for name in ("BLOCK_M", "BLOCK_N", "BLOCK_K", "GROUP_M")}
    keys |= {"PERSISTENT": TEMPLATES[template], "TEMPLATE": template}
    keys["USE_FAST_ACCUM"] = settings.get("USE_FAST_ACCUM", False)
    return Config(keys, num_warps=settings["num_warps"], num_stages=settings["num_stages"])
