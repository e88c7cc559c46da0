"""The weight matrices that one rank holds, fused and sharded as vLLM does it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from ..._base.errors import InputError, LimitError
from ..._base.integers import round_up
from .settings import Settings, not_understood

MAX_LAYERS = 512
_VOCABULARY_STEP = 64
_FULL_ATTENTION = ("full_attention", "attention", "*")
_ATTENTION = (*_FULL_ATTENTION, "sliding_attention", "chunked_attention", "indexed_attention")


class Linear(NamedTuple):
    name: str
    n: int
    k: int
    module: str  # in the checkpoint; of a fused matrix, its first part
    experts: int = 0
    top_k: int = 0


class Rank:
    """One of `tp` ranks. A block's first GEMM is cut along N, and its last along K."""

    def __init__(self, model: Settings, tp: int) -> None:
        self._model, self._size, self._tp = model, model.size, tp
        self._hidden = model.size("hidden_size")
        self._mlp = model.architecture.mlp_module

    def linears(self) -> Iterator[Linear]:
        model = self._model
        layers = self._size("num_hidden_layers", len(model.items("layer_types") or ()) or None)
        if layers > MAX_LAYERS:
            raise LimitError(f"There are {layers:,} layers, and the limit is {MAX_LAYERS}.")
        if width := self._size("hidden_size_per_layer_input", 0):
            name = "per_layer_model_projection"
            yield Linear(name, self._share(name, layers * width), self._hidden, name)
        if (embedded := self._size("word_embed_proj_dim", self._hidden)) != self._hidden:
            yield Linear("project_in", self._hidden, embedded, "project_in")
            yield Linear("project_out", embedded, self._hidden, "project_out")
        for layer in range(layers):
            for linear in self._layer(layer):
                yield linear._replace(module=f"layers.{layer}.{linear.module}")
        vocabulary = round_up(self._size("vocab_size"), math.lcm(_VOCABULARY_STEP, self._tp))
        yield Linear("lm_head", vocabulary // self._tp, embedded, "lm_head")

    def _share(self, key: str, whole: int | None = None) -> int:
        whole = whole or self._size(key)
        if whole % self._tp:
            raise InputError(
                f"{key} = {whole:,} cannot be split evenly over tp = {self._tp} ranks."
            )
        return whole // self._tp

    def _copied_share(self, key: str, whole: int) -> int:
        """Where there are fewer than ranks, each rank holds a copy of one."""
        return 1 if self._tp % whole == 0 else self._share(key, whole)

    def _layer(self, layer: int) -> Iterator[Linear]:
        model, one_block = self._model, self._model.architecture.one_block
        kind = model.of_layer("layer_types", layer)
        if kind is None and (one_block or model.get("global_head_dim")):
            raise model.missing("layer_types")
        if kind is None:
            is_full = (layer + 1) % self._size("full_attention_interval", 1) == 0
            kind = "full_attention" if is_full else "linear_attention"
        if kind in _ATTENTION or kind == "deepseek_sparse_attention":
            is_latent = model.architecture.latent
            yield from self._latent(layer) if is_latent else self._attention(layer, kind)
        elif one_block and kind in ("M", "mamba", "linear_attention"):
            yield from self._mamba()
        elif one_block and kind in ("-", "mlp"):
            yield from self._dense(layer)
        elif one_block and kind in ("E", "moe"):
            yield from self._experts()
        elif kind == "linear_attention":
            yield from self._gated_delta_net()
        else:
            raise not_understood(f"A {model.model_type} model with a layer of type {kind!r:.40}")
        if not one_block:
            yield from self._experts() if self._is_sparse(layer) else self._dense(layer)
        if model.get("enable_moe_block"):  # Gemma 4's experts stand beside the dense block
            yield from self._experts()
        if width := self._size("hidden_size_per_layer_input", 0):
            yield Linear("per_layer_input_gate", width, self._hidden, "per_layer_input_gate")
            yield Linear("per_layer_projection", self._hidden, width, "per_layer_projection")

    def _attention(self, layer: int, kind: str) -> Iterator[Linear]:
        model, heads = self._model, self._share("num_attention_heads")
        width = self._size("head_dim", self._hidden // (heads * self._tp))
        kv_heads = self._kv_heads()
        if kind in _FULL_ATTENTION:
            width = self._size("global_head_dim", width)
            if model.get("attention_k_eq_v"):
                kv_heads = self._size("num_global_key_value_heads", kv_heads)
        queries = heads * (2 if model.get("attn_output_gate") else 1)
        keys = self._copied_share("num_key_value_heads", kv_heads)
        module = "mixer" if model.architecture.one_block else "self_attn"
        # In cross-attention, keys and values come from the image's tokens.
        if self._reuses_keys(layer) or layer in (model.items("cross_attention_layers") or ()):
            yield Linear("q_proj", queries * width, self._hidden, f"{module}.q_proj")
        else:
            yield Linear("qkv_proj", (queries + 2 * keys) * width, self._hidden, f"{module}.q_proj")
        yield Linear("o_proj", self._hidden, heads * width, f"{module}.o_proj")

    def _kv_heads(self) -> int:
        if self._model.get("new_decoder_architecture"):  # Falcon's, which overrides multi_query
            return self._size("num_kv_heads", self._size("num_attention_heads"))
        if self._model.get("multi_query_attention"):
            return self._size("multi_query_group_num")
        return 1 if self._model.get("multi_query") else self._size("num_key_value_heads")

    def _reuses_keys(self, layer: int) -> bool:
        reusing = self._size("num_kv_shared_layers", 0)
        return reusing > 0 and layer >= self._size("num_hidden_layers") - reusing

    def _latent(self, layer: int) -> Iterator[Linear]:
        size, hidden, heads = self._size, self._hidden, self._share("num_attention_heads")
        plain, rotary, value = map(size, ("qk_nope_head_dim", "qk_rope_head_dim", "v_head_dim"))
        q_rank, kv_rank = size("q_lora_rank", 0), size("kv_lora_rank")
        queries = heads * (plain + rotary)
        # The projections down to the latent vectors are whole on every rank.
        if q_rank:
            yield Linear("qkv_a_proj", q_rank + kv_rank + rotary, hidden, "self_attn.q_a_proj")
            yield Linear("q_b_proj", queries, q_rank, "self_attn.q_b_proj")
        else:
            yield Linear("q_proj", queries, hidden, "self_attn.q_proj")
            yield Linear("kv_a_proj", kv_rank + rotary, hidden, "self_attn.kv_a_proj_with_mqa")
        yield Linear("kv_b_proj", heads * (plain + value), kv_rank, "self_attn.kv_b_proj")
        yield Linear("o_proj", hidden, heads * value, "self_attn.o_proj")
        if self._has_indexer(layer):
            count, width = size("index_n_heads"), size("index_head_dim")
            yield Linear("indexer.wq_b", count * width, q_rank, "self_attn.indexer.wq_b")
            yield Linear("indexer.wk_weights", width + count, hidden, "self_attn.indexer.wk")

    def _has_indexer(self, layer: int) -> bool:
        """Sparse attention picks its keys with one, or takes an earlier layer's picks."""
        model = self._model
        if model.get("index_n_heads") is None:
            return False
        for key in ("indexer_types", "index_topk_pattern"):
            if kind := model.of_layer(key, layer):
                return kind not in ("shared", "S")
        start = self._size("index_skip_topk_offset", 2) - 1
        return max(layer - start, 0) % self._size("index_topk_freq", 1) == 0

    def _gated_delta_net(self) -> Iterator[Linear]:
        heads = self._share("linear_num_value_heads")
        keys = self._share("linear_num_key_heads") * self._size("linear_key_head_dim")
        values, hidden = heads * self._size("linear_value_head_dim"), self._hidden
        is_fused = self._model.model_type == "qwen3_next"  # in its checkpoint too
        first, second = ("qkvz", "ba") if is_fused else ("qkv", "b")
        yield Linear("in_proj_qkvz", 2 * (keys + values), hidden, f"linear_attn.in_proj_{first}")
        yield Linear("in_proj_ba", 2 * heads, hidden, f"linear_attn.in_proj_{second}")
        yield Linear("out_proj", hidden, values, "linear_attn.out_proj")

    def _mamba(self) -> Iterator[Linear]:
        heads = self._share("mamba_num_heads")
        inner = heads * self._size("mamba_head_dim")
        state = self._copied_share("n_groups", self._size("n_groups")) * self._size(
            "ssm_state_size"
        )
        yield Linear("in_proj", 2 * (inner + state) + heads, self._hidden, "mixer.in_proj")
        yield Linear("out_proj", self._hidden, inner, "mixer.out_proj")

    def _is_sparse(self, layer: int) -> bool:
        model, size = self._model, self._size
        if not model.architecture.experts:
            return False
        if kind := model.of_layer("mlp_layer_types", layer):
            return kind != "dense"
        if (sparse_layers := model.items("moe_layers")) is not None:
            return layer in sparse_layers
        last = model.get("moe_layer_end_index", -1)
        return (
            layer >= size("first_k_dense_replace", 0)
            and (last == -1 or layer <= size("moe_layer_end_index", 0))
            and layer % size("moe_layer_freq", 1) == 0
            and (layer + 1) % size("decoder_sparse_step", 1) == 0
            and layer not in (model.items("mlp_only_layers") or ())
        )

    def _dense(self, layer: int) -> Iterator[Linear]:
        model = self._model
        key = "intermediate_size_mlp" if model.get("intermediate_size_mlp") else "intermediate_size"
        times = 2 if model.get("use_double_wide_mlp") and self._reuses_keys(layer) else 1
        return self._feed_forward("", self._mlp, self._share(key) * times, self._hidden)

    def _experts(self) -> Iterator[Linear]:
        size, hidden, mlp = self._size, self._hidden, self._mlp
        experts, top_k = size("num_experts"), size("num_experts_per_tok")
        yield Linear("router", experts, hidden, "router")
        if latent := size("moe_latent_size", 0):
            yield Linear("fc1_latent_proj", latent, hidden, f"{mlp}.fc1_latent_proj")
            yield Linear("fc2_latent_proj", hidden, latent, f"{mlp}.fc2_latent_proj")
        width = self._share("moe_intermediate_size")
        module = "experts.0" if self._model.get("enable_moe_block") else f"{mlp}.experts.0"
        for linear in self._feed_forward("experts.", module, width, latent or hidden):
            yield linear._replace(experts=experts, top_k=top_k)
        # Shared experts run as one dense block.
        shared = size("n_shared_experts", 0) * width
        if whole := size("shared_intermediate_size", 0):
            shared = self._share("the shared expert's intermediate_size", whole)
        if shared:
            is_one = self._model.model_type.startswith(("qwen", "llama4"))
            module = f"{mlp}.shared_expert{'' if is_one else 's'}"
            yield from self._feed_forward("shared_experts.", module, shared, hidden)

    def _feed_forward(self, prefix: str, module: str, width: int, outer: int) -> Iterator[Linear]:
        if self._model.architecture.gated:
            yield Linear(f"{prefix}gate_up_proj", 2 * width, outer, f"{module}.gate_proj")
        else:
            yield Linear(f"{prefix}up_proj", width, outer, f"{module}.up_proj")
        yield Linear(f"{prefix}down_proj", outer, width, f"{module}.down_proj")
