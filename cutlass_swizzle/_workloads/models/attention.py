"""The weight matrices of each kind of attention, fused and sharded as vLLM does it."""

from __future__ import annotations

from collections.abc import Iterator

from .rank import Linear, Rank
from .settings import Settings

FULL_ATTENTION = ("full_attention", "attention", "*")
_COMPRESSION = {"compressed_sparse_attention": 4, "heavily_compressed_attention": 128}


def grouped_query(rank: Rank, layer: int, kind: str) -> Iterator[Linear]:
    model, size, hidden = rank.model, rank.model.size, rank.hidden
    all_heads, kv_heads = size("num_attention_heads"), _kv_heads(model)
    width = size("head_dim", hidden // all_heads)
    if kind == "sliding_attention":
        all_heads = size("num_sliding_attention_heads", all_heads)
    # A file with per_layer_config has already spelled these out for each layer.
    elif kind in FULL_ATTENTION and not model.get("per_layer_config"):
        width = size("global_head_dim", width)
        if model.get("attention_k_eq_v"):
            kv_heads = size("num_global_key_value_heads", kv_heads)
    heads = rank.share("num_attention_heads", all_heads)
    queries = heads * width * (2 if model.get("attn_output_gate") else 1)
    keys = rank.copied_share("num_key_value_heads", kv_heads) * width
    module = "mixer" if model.architecture.one_block else "self_attn"
    # In cross-attention, keys and values come from the image's tokens.
    if reuses_keys(model, layer) or layer in (model.items("cross_attention_layers") or ()):
        yield Linear("q_proj", queries, hidden, f"{module}.q_proj")
    else:
        index = _index_columns(rank, layer, kind)
        yield Linear("qkv_proj", queries + 2 * keys + index, hidden, f"{module}.q_proj")
    if model.get("use_head_wise_attn_gate"):
        yield Linear("g_proj", heads, hidden, f"{module}.g_proj")
    yield Linear("o_proj", hidden, heads * width, f"{module}.o_proj")


def _kv_heads(model: Settings) -> int:
    if model.get("new_decoder_architecture"):  # Falcon's, which overrides multi_query
        return model.size("num_kv_heads", model.size("num_attention_heads"))
    if model.get("multi_query_attention"):
        return model.size("multi_query_group_num")
    return 1 if model.get("multi_query") else model.size("num_key_value_heads")


def _index_columns(rank: Rank, layer: int, kind: str) -> int:
    """MiniMax-M3's sparse layers project index queries, and one index key, with the rest."""
    flag = rank.model.of_layer("sparse_attention_config.sparse_attention_freq", layer)
    if kind != "minimax_m3_sparse" and flag in (None, "0"):
        return 0
    return (rank.copied_share("index_n_heads") + 1) * rank.model.size("index_head_dim")


def reuses_keys(model: Settings, layer: int) -> bool:
    reusing = model.size("num_kv_shared_layers", 0)
    return reusing > 0 and layer >= model.size("num_hidden_layers") - reusing


def latent(rank: Rank, layer: int) -> Iterator[Linear]:
    size, hidden, heads = rank.model.size, rank.hidden, rank.share("num_attention_heads")
    plain, rotary, value = map(size, ("qk_nope_head_dim", "qk_rope_head_dim", "v_head_dim"))
    q_rank, kv_rank = size("q_lora_rank", 0), size("kv_lora_rank")
    queries, gate = (
        heads * (plain + rotary),
        heads * value * bool(rank.model.get("mla_use_output_gate")),
    )
    # The projections down to the latent vectors are whole on every rank.
    if q_rank:
        yield Linear("qkv_a_proj", q_rank + kv_rank + rotary + gate, hidden, "self_attn.q_a_proj")
        yield Linear("q_b_proj", queries, q_rank, "self_attn.q_b_proj")
    else:
        yield Linear("q_proj", queries, hidden, "self_attn.q_proj")
        yield Linear("kv_a_proj", kv_rank + rotary, hidden, "self_attn.kv_a_proj_with_mqa")
        if gate:
            yield Linear("g_proj", gate, hidden, "self_attn.g_proj")
    yield Linear("kv_b_proj", heads * (plain + value), kv_rank, "self_attn.kv_b_proj")
    yield Linear("o_proj", hidden, heads * value, "self_attn.o_proj")
    if _has_indexer(rank.model, layer):
        count, width = size("index_n_heads"), size("index_head_dim")
        yield Linear("indexer.wq_b", count * width, q_rank, "self_attn.indexer.wq_b")
        yield Linear("indexer.wk_weights", width + count, hidden, "")


def _has_indexer(model: Settings, layer: int) -> bool:
    """Sparse attention picks its keys with one, or takes an earlier layer's picks."""
    if model.get("index_n_heads") is None:
        return False
    for key in ("indexer_types", "index_topk_pattern"):
        if kind := model.of_layer(key, layer):
            return kind not in ("shared", "S")
    start = model.size("index_skip_topk_offset", 2) - 1
    return max(layer - start, 0) % model.size("index_topk_freq", 1) == 0


def compressed(rank: Rank, layer: int, kind: str) -> Iterator[Linear]:
    """DeepSeek-V4's. At a ratio of 4 the windows overlap, and an indexer picks among them."""
    size, hidden, heads = rank.model.size, rank.hidden, rank.share("num_attention_heads")
    width, q_rank, o_rank = map(size, ("head_dim", "q_lora_rank", "o_lora_rank"))
    groups = rank.share("o_groups")
    ratio = rank.model.of_layer("compress_ratios", layer) or str(_COMPRESSION.get(kind, 0))
    yield Linear("wqa_wkv", q_rank + width, hidden, "attn.wq_a")
    yield Linear("wq_b", heads * width, q_rank, "attn.wq_b")
    yield Linear("wo_a", o_rank, heads * width // groups, "attn.wo_a", batch=groups)
    yield Linear("wo_b", hidden, groups * o_rank, "attn.wo_b")
    if ratio not in ("0", "1"):
        yield Linear("compressor.wkv_wgate", (4 if ratio == "4" else 2) * width, hidden, "")
    if ratio == "4":
        count, width = size("index_n_heads"), size("index_head_dim")
        yield Linear("indexer.wq_b", count * width, q_rank, "attn.indexer.wq_b")
        yield Linear("indexer.weights_proj", count, hidden, "")
        yield Linear("indexer.compressor.wkv_wgate", 4 * width, hidden, "")


def gated_delta_net(rank: Rank) -> Iterator[Linear]:
    size, hidden, heads = rank.model.size, rank.hidden, rank.share("linear_num_value_heads")
    keys = rank.share("linear_num_key_heads") * size("linear_key_head_dim")
    values = heads * size("linear_value_head_dim")
    is_fused = rank.model.model_type == "qwen3_next"  # in its checkpoint too
    first, second = ("qkvz", "ba") if is_fused else ("qkv", "b")
    yield Linear("in_proj_qkvz", 2 * (keys + values), hidden, f"linear_attn.in_proj_{first}")
    yield Linear("in_proj_ba", 2 * heads, hidden, f"linear_attn.in_proj_{second}")
    yield Linear("out_proj", hidden, values, "linear_attn.out_proj")


def kimi_delta(rank: Rank) -> Iterator[Linear]:
    heads = rank.share("linear_attn_config.num_heads")
    width, hidden = rank.model.size("linear_attn_config.head_dim"), rank.hidden
    inner, has_full_gate = heads * width, rank.model.get("linear_attn_config.use_full_rank_gate")
    columns = (4 if has_full_gate else 3) * inner + width + heads
    yield Linear("in_proj_qkvgfab", columns, hidden, "self_attn.q_proj")
    yield Linear("f_b_proj", inner, width, "self_attn.f_b_proj")
    if not has_full_gate:
        yield Linear("g_a_proj", width, hidden, "self_attn.g_a_proj")
        yield Linear("g_b_proj", inner, width, "self_attn.g_b_proj")
    yield Linear("o_proj", hidden, inner, "self_attn.o_proj")


def mamba(rank: Rank) -> Iterator[Linear]:
    heads = rank.share("mamba_num_heads")
    inner = heads * rank.model.size("mamba_head_dim")
    state = rank.copied_share("n_groups") * rank.model.size("ssm_state_size")
    yield Linear("in_proj", 2 * (inner + state) + heads, rank.hidden, "mixer.in_proj")
    yield Linear("out_proj", rank.hidden, inner, "mixer.out_proj")
