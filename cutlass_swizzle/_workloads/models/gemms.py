"""A model's GEMMs for some numbers of tokens, as rows of a table of shapes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ..._problems.groups_and_batches import routed_evenly
from .layers import Rank
from .quantisation import Quantisation
from .settings import text_model

DEFAULT_TOKENS = (1, 16, 256, 4096)


def model_rows(
    config: Mapping[str, Any],
    tp: int,
    tokens: Sequence[int],
    dtype: object,
    note: Callable[[str], None],
) -> Iterator[dict[str, Any]]:
    """Each GEMM once for each number of tokens, weighted by the layers that run it."""
    model = text_model(config, note)
    quantisation = Quantisation(model.inherited("quantization_config", "compression_config"), note)
    layers = Counter(
        (linear._replace(module=""), quantisation.types(linear.module))
        for linear in Rank(model, tp).linears()
    )
    if dtype and any(weights for _, (_, weights) in layers):
        note("dtype replaces the model's own type, but quantised operands keep theirs.")
    if not (dtype := dtype or model.inherited("dtype", "torch_dtype")):
        dtype = "bf16"
        note("The model names no dtype, so bf16 is assumed. Give dtype to say which.")
    for m in tokens:
        for (linear, (activations, weights)), count in layers.items():
            row = {"name": linear.name, "m": m, "n": linear.n, "k": linear.k, "weight": count}
            if linear.experts:
                row["m"] = routed_evenly(m, linear.experts, linear.top_k)
            row |= {"dtype": dtype, "dtype_a": activations, "dtype_b": weights}
            yield {column: cell for column, cell in row.items() if cell is not None}
