"""A model's layers: which attention and which feed-forward block each has."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ..._base.errors import LimitError
from ..._base.integers import round_up
from . import attention
from .rank import Linear, Rank
from .settings import Settings, not_understood

MAX_LAYERS = 512
_VOCABULARY_STEP = 64
_ATTENTION = (
    *attention.FULL_ATTENTION,
    *("sliding_attention", "chunked_attention", "indexed_attention"),
    *("deepseek_sparse_attention", "minimax_m3_sparse"),
)


def linears(rank: Rank) -> Iterator[Linear]:
    model, size, hidden = rank.model, rank.model.size, rank.hidden
    layers = size("num_hidden_layers", len(model.items("layer_types") or ()) or None)
    if layers > MAX_LAYERS:
        raise LimitError(f"There are {layers:,} layers, and the limit is {MAX_LAYERS}.")
    if width := size("hidden_size_per_layer_input", 0):
        name = "per_layer_model_projection"
        yield Linear(name, rank.share(name, layers * width), hidden, name)
    if (embedded := size("word_embed_proj_dim", hidden)) != hidden:
        yield Linear("project_in", hidden, embedded, "project_in")
        yield Linear("project_out", embedded, hidden, "project_out")
    for layer in range(layers):
        for linear in _layer(rank.in_layer(layer), layer):
            yield linear._replace(module=linear.module and f"layers.{layer}.{linear.module}")
    vocabulary = round_up(size("vocab_size"), math.lcm(_VOCABULARY_STEP, rank.tp))
    yield Linear("lm_head", vocabulary // rank.tp, embedded, "lm_head")


def _layer(rank: Rank, layer: int) -> Iterator[Linear]:
    model = rank.model
    yield from _first_block(rank, layer, _layer_type(model, layer))
    if not model.architecture.one_block:
        yield from _experts(rank) if _is_sparse(model, layer) else _dense(rank, layer)
    if model.get("enable_moe_block"):  # Gemma 4's experts stand beside the dense block
        yield from _experts(rank)
    if width := model.size("hidden_size_per_layer_input", 0):
        yield Linear("per_layer_input_gate", width, rank.hidden, "per_layer_input_gate")
        yield Linear("per_layer_projection", rank.hidden, width, "per_layer_projection")


def _layer_type(model: Settings, layer: int) -> str:
    if (kind := model.of_layer("layer_types", layer)) is not None:
        return kind
    if model.architecture.one_block or model.get("global_head_dim"):
        raise model.missing("layer_types")
    is_linear = layer + 1 in (model.items("linear_attn_config.kda_layers") or ())
    is_linear |= (layer + 1) % model.size("full_attention_interval", 1) != 0
    return "linear_attention" if is_linear else "full_attention"


def _first_block(rank: Rank, layer: int, kind: str) -> Iterator[Linear]:
    model, architecture = rank.model, rank.model.architecture
    if architecture.attention == "compressed":
        return attention.compressed(rank, layer, kind)
    if kind in _ATTENTION and architecture.attention == "latent":
        return attention.latent(rank, layer)
    if kind in _ATTENTION:
        return attention.grouped_query(rank, layer, kind)
    if architecture.one_block and kind in ("M", "mamba", "linear_attention"):
        return attention.mamba(rank)
    if architecture.one_block and kind in ("-", "mlp"):
        return _dense(rank, layer)
    if architecture.one_block and kind in ("E", "moe"):
        return _experts(rank)
    if kind == "linear_attention":
        is_kimi = model.get("linear_attn_config")
        return attention.kimi_delta(rank) if is_kimi else attention.gated_delta_net(rank)
    raise not_understood(f"A {model.model_type} model with a layer of type {kind!r:.40}")


def _is_sparse(model: Settings, layer: int) -> bool:
    size = model.size
    if not model.architecture.experts:
        return False
    if kind := model.of_layer("mlp_layer_types", layer):
        return kind != "dense"
    if isinstance(model.get("moe_layer_freq"), list):
        return model.of_layer("moe_layer_freq", layer) != "0"
    if (sparse_layers := model.items("moe_layers")) is not None:
        return layer in sparse_layers
    if (numbers := model.get("moe_layers_enum")) is not None:
        return str(layer) in (number.strip(" []") for number in str(numbers).split(","))
    last = model.get("moe_layer_end_index", -1)
    return (
        layer >= size("first_k_dense_replace", 0)
        and (last == -1 or layer <= size("moe_layer_end_index", 0))
        and layer % size("moe_layer_freq", 1) == 0
        and (layer + 1) % size("decoder_sparse_step", 1) == 0
        and layer not in (model.items("mlp_only_layers") or ())
    )


def _dense(rank: Rank, layer: int) -> Iterator[Linear]:
    model = rank.model
    key = "intermediate_size_mlp" if model.get("intermediate_size_mlp") else "intermediate_size"
    times = 2 if model.get("use_double_wide_mlp") and attention.reuses_keys(model, layer) else 1
    module = model.architecture.dense_module
    return _feed_forward(model, "", module, rank.share(key) * times, rank.hidden)


def _experts(rank: Rank) -> Iterator[Linear]:
    model, size, hidden = rank.model, rank.model.size, rank.hidden
    experts, top_k, moe = (
        size("num_experts"),
        size("num_experts_per_tok"),
        model.architecture.moe_module,
    )
    yield Linear("router", experts, hidden, "", f32=_f32_in_router(model))
    if latent := size("moe_latent_size", 0):
        down, up = model.architecture.latent_projections
        yield Linear(down, latent, hidden, f"{moe}.{down}")
        yield Linear(up, hidden, latent, f"{moe}.{up}")
    rank.share("num_experts", ranks=rank.ep)
    width = rank.share("moe_intermediate_size", ranks=rank.tp // rank.ep)
    module = "experts.0" if model.get("enable_moe_block") else f"{moe}.experts.0"
    for linear in _feed_forward(model, "experts.", module, width, latent or hidden):
        yield linear._replace(experts=experts, top_k=top_k)
    # Shared experts run as one dense block.
    whole = size("n_shared_experts", 0) * size("moe_intermediate_size")
    if whole := size("shared_intermediate_size", 0) or whole:
        width = rank.share("the shared expert's intermediate_size", whole)
        module = model.architecture.shared_module.format(moe=moe)
        yield from _feed_forward(model, "shared_experts.", module, width, hidden)


def _f32_in_router(model: Settings) -> str:
    if model.get("router_dtype") == "fp32":
        return "abc"
    return "c" if model.get("moe_router_dtype") == "float32" else model.architecture.router_f32


def _feed_forward(
    model: Settings, prefix: str, module: str, width: int, outer: int
) -> Iterator[Linear]:
    if model.architecture.gated:
        yield Linear(f"{prefix}gate_up_proj", 2 * width, outer, f"{module}.gate_proj")
    else:
        yield Linear(f"{prefix}up_proj", width, outer, f"{module}.up_proj")
    yield Linear(f"{prefix}down_proj", outer, width, f"{module}.down_proj")
