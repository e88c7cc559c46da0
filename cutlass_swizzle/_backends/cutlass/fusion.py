"""A 3.x epilogue as a tree of CUTLASS's visitors: activation(scales x sum + bias) + beta x C."""

from __future__ import annotations

from typing import NamedTuple

from ..._problems.signature import Signature

_ACTIVATIONS = {"relu": "ReLu", "gelu": "GELU", "gelu_tanh": "GELU_taylor", "silu": "SiLu"}


class Node(NamedTuple):
    type: str
    arguments: str


class Tree(NamedTuple):
    aliases: list[tuple[str, str]]  # each step's name and type; the last is the root
    arguments: str


def epilogue_tree(signature: Signature, swapped: bool) -> Tree | None:
    """None where CUTLASS's default, alpha x sum + beta x C, is all that is needed."""
    steps: list[tuple[str, str, list[Node]]] = []
    if signature.scaling == "tensor":
        scales = Node(
            "fusion::Sm90ScalarBroadcast<float, cute::Stride<cute::_0, cute::_0, cute::_0>, 2>",
            "{{}, {scale_a, scale_b}}",
        )
        steps.append(("Scaled", "cutlass::multiplies", [scales]))
    if signature.scaling == "nvfp4" and not signature.grouped:  # for groups, it is their alpha
        scale = Node("fusion::Sm90ScalarBroadcast<float>", "{{1.0f}, {global_scale}}")
        steps.append(("Scaled", "cutlass::multiplies", [scale]))
    if signature.scaling == "row":
        steps.append(
            ("ScaledByA", "cutlass::multiplies", [_vector("scale_a", "float", "m", swapped)])
        )
        steps.append(
            ("ScaledByB", "cutlass::multiplies", [_vector("scale_b", "float", "n", swapped)])
        )
    if signature.bias:
        steps.append(("Biased", "cutlass::plus", [_vector("bias", "ElementC", "n", swapped)]))
    if signature.activation:
        steps.append(
            ("Activated", f"cutlass::epilogue::thread::{_ACTIVATIONS[signature.activation]}", [])
        )
    if not steps:
        return None
    if signature.residual:
        source = [
            Node("fusion::Sm90ScalarBroadcast<float>", "{{beta}}"),
            Node("fusion::Sm90SrcFetch<ElementC>", "{}"),
        ]
        steps.append(("WithResidual", "cutlass::homogeneous_multiply_add", source))
    aliases, below = [], Node("fusion::Sm90AccFetch", "{}")
    for name, operation, others in steps:
        output = "ElementC" if name == steps[-1][0] else "float"
        compute = f"fusion::Sm90Compute<{operation}, {output}, float, kRounding>"
        types, arguments = zip(*others, below, strict=True)
        aliases.append((name, "fusion::Sm90EVT<\n    " + ",\n    ".join([compute, *types]) + ">"))
        below = Node(name, f"{{{', '.join(arguments)}, {{}}}}")
    return Tree(aliases, below.arguments)


def _vector(name: str, element: str, side: str, swapped: bool) -> Node:
    """One value for each of the problem's rows or columns. Only scales differ by batch."""
    is_column = (side == "m") != swapped
    stride = "cute::_1, cute::_0" if is_column else "cute::_0, cute::_1"
    kind, batch = "Col" if is_column else "Row", "0" if name == "bias" else side
    return Node(
        f"fusion::Sm90{kind}Broadcast<0, CtaShape, {element}, float, "
        f"cute::Stride<{stride}, int64_t>, 1>",
        f"{{{name}, {element}(0), cute::Stride<{stride}, int64_t>{{{{}}, {{}}, {batch}}}}}",
    )
