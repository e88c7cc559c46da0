"""A model's GEMMs for some numbers of tokens, as rows of a table of shapes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StrictBool

from ..._base.errors import InputError, warn
from ..._base.validated import Extent, Validated
from ..._problems.grouped import is_list
from ..._problems.groups_and_batches import routed_evenly
from ..formats import Placed
from .layers import linears
from .quantisation import Quantisation
from .rank import Linear, Rank
from .settings import text_model

QUANTISATION_FILE = "hf_quant_config.json"  # where ModelOpt describes a checkpoint
_Tokens = Annotated[
    tuple[Extent, ...],
    Field(min_length=1, max_length=100_000),
    BeforeValidator(lambda given: given if is_list(given) else [given]),
]


class Serving(Validated):
    tp: Extent = 1
    ep: StrictBool | Extent = 1
    tokens: _Tokens = (1, 16, 256, 4096)


def model_fields(
    config: Mapping[str, Any], beside: object, serving: Serving, dtype: object
) -> Iterator[Placed]:
    """Each GEMM once for each number of tokens, weighted by the layers that run it.

    `beside` is the content of QUANTISATION_FILE, or None.
    """
    ep = serving.tp if serving.ep is True else serving.ep or 1
    if serving.tp % ep:
        raise InputError(f"ep = {ep} must divide tp = {serving.tp}, which counts all the ranks.")
    model = text_model(config)
    quantisation = Quantisation(model, beside)
    layers = Counter(
        (linear._replace(module=""), quantisation.scheme(linear))
        for linear in linears(Rank(model, serving.tp, ep))
    )
    if dtype and any(scheme.dtype_b for _, scheme in layers):
        warn("dtype replaces the model's own type, but quantised operands keep theirs.")
    if not (dtype := dtype or model.inherited("dtype", "torch_dtype")):
        dtype = "bf16"
        warn("The model names no dtype, so bf16 is assumed. Give dtype to say which.")
    for tokens in serving.tokens:
        for (linear, scheme), count in layers.items():
            fields = {name: value for name, value in scheme._asdict().items() if value}
            fields |= {f"dtype_{matrix}": "f32" for matrix in linear.f32}
            fields |= {"name": linear.name, "weight": count, "dtype": dtype}
            yield f"{linear.name} at {tokens} tokens", fields | _sizes(linear, tokens, ep)


def _sizes(linear: Linear, tokens: int, ep: int) -> dict[str, Any]:
    if not linear.experts:
        return {"m": tokens, "n": linear.n, "k": linear.k, "batch": linear.batch}
    rows = routed_evenly(tokens, linear.experts, linear.top_k)[::ep]  # of the busiest rank
    return {"m": rows, "n": linear.n, "k": linear.k}
