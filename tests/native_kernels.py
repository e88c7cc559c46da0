"""Seeded samples of the native kernel's whole search space."""

import functools
import random

import cutlass_swizzle as cs
from cutlass_swizzle._problems.kinds import as_matmul
from cutlass_swizzle._search.candidates import Limits, _kernels

KINDS = [
    *[dict(dtype="bf16")] * 5,
    dict(dtype="f16", layout_b="row"),
    dict(dtype="bf16", layout_a="column", layout_b="row"),
    dict(dtype="f16", layout_a="column", layout_c="column", batch=3),
    dict(dtype="bf16", dtype_c="f32"),
    dict(dtype="bf16", alignment_c=1),
    dict(dtype="bf16", bias=True, batch=2),
    dict(dtype="bf16", bias=True, activation="gelu", residual=True),
    dict(dtype="bf16", activation="swiglu"),
    dict(dtype="e4m3", scaling="block"),
    dict(dtype="e4m3", scaling="block", activation="geglu", bias=True),
    dict(dtype="e4m3", scaling="row", bias=True, activation="relu"),
    dict(dtype="e4m3", dtype_b="e5m2", scaling="tensor", fast_accum=True),
    dict(dtype="bf16", m=[1] * 7),
    dict(dtype="e4m3", scaling="row", m=[1] * 7, residual=True),
    dict(dtype="e4m3", scaling="block", m=[1] * 7, activation="swiglu"),
    dict(dtype="e4m3", scaling="block", m=[1] * 7, bias=True, residual=True),
]


@functools.cache
def space(signature):
    return _kernels("native", signature, cs.get_device("H100"), Limits())


def sample(seed):
    """The fields of a problem but for its sizes, and a kernel for it."""
    kind = KINDS[seed % len(KINDS)]
    problem = as_matmul(dict(m=256, n=256, k=256) | kind)
    return kind, random.Random(seed).choice(space(problem._signature))
