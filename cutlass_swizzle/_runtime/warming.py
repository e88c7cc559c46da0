"""`warm_up`: choosing and compiling for every M ahead of the first call."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .._base.errors import InputError, MissingToolError, warn
from .._families.config import Config
from .._kernels.compile import in_parallel
from .._problems.kinds import Matmul, as_matmul
from .._workloads.shape_file import Shape, read_shapes
from .arguments import torch
from .eager import resolved
from .linear import linear_layers
from .selection import Layer, all_buckets, compiled_for, configs_for, family_for


def warm(
    shapes: Any, functor: Any, batch_invariant: bool, sm_count: int | None, progress: bool
) -> int:
    functor, _, _, sm_count = resolved(functor, None, batch_invariant, sm_count)
    problems = list(_problems(shapes))
    if not torch.cuda.is_available():
        raise MissingToolError("PyTorch sees no GPU, and warm_up compiles for the current one.")
    gpu = torch.cuda.current_device()
    layers = {
        Layer.of(problem, gpu, bool(batch_invariant), sm_count): name for name, problem in problems
    }
    kernels = in_parallel(
        lambda job: compiled_for(job.layer, job.m, None, functor),
        _jobs(layers),
        progress,
        lambda job: (job.config, job.layer.signature),
    )
    for kernel in kernels:
        kernel._load(gpu)
    return len({kernel._build for kernel in kernels})


class _Job(NamedTuple):
    layer: Layer
    m: int
    config: Config


def _jobs(layers: dict[Layer, str]) -> Iterator[_Job]:
    """Lazily, so that one layer's kernels are compiled while the next one's are chosen."""
    ms = all_buckets()
    for layer, name in layers.items():
        if isinstance(refusal := family_for(layer.signature, layer.gpu), InputError):
            warn(f"Left out: {name}. {refusal}")
            continue
        m_by_config = dict(zip(configs_for(layer, ms), ms, strict=True))
        yield from (_Job(layer, m, config) for config, m in m_by_config.items())


def _problems(shapes: Any) -> Iterator[tuple[str, Matmul]]:
    if isinstance(shapes, str | os.PathLike):
        shapes = read_shapes(shapes)
    elif isinstance(shapes, torch.nn.Module):
        shapes = [
            dict(
                m=1,
                n=it.out_features,
                k=it.in_features,
                dtype=it.weight.dtype,
                bias=it.bias is not None,
            )
            for it in linear_layers(shapes)
        ]
    if not isinstance(shapes, Iterable) or isinstance(shapes, dict | Shape | Matmul):
        raise InputError(
            "shapes takes a list of problems or of (n, k), a file of shapes, or a model."
        )
    for number, each in enumerate(shapes, 1):
        if isinstance(each, Shape):
            yield each.name or each.place, each.problem
        elif isinstance(each, tuple | list) and len(each) == 2:
            yield f"shape {number}", as_matmul(dict(m=1, n=each[0], k=each[1], dtype="bf16"))
        else:
            yield f"shape {number}", as_matmul(each)
