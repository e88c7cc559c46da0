"""The models that are understood, by `model_type`. Llama is the plain case."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple


class Like(NamedTuple):
    """A setting that follows from another key."""

    key: str
    times: int = 1


@dataclass(frozen=True)
class Architecture:
    gated: bool = True  # a feed-forward block has a gate beside its up projection
    experts: bool = False
    attention: str = "grouped query"  # or "latent" or "compressed"
    one_block: bool = False  # a layer holds attention or a feed-forward block, not both
    router_f32: str = ""  # which of the router's matrices "abc" vLLM keeps in f32
    # Modules, as the checkpoint names them.
    dense_module: str = "mlp"
    moe_module: str = "mlp"
    shared_module: str = "{moe}.shared_experts"
    latent_projections: tuple[str, str] = ("fc1_latent_proj", "fc2_latent_proj")
    defaults: Mapping[str, Any] = field(default_factory=dict)  # for keys that a file leaves out
    needs: tuple[str, ...] = ()  # keys that may be null, but mean something else if left out

    def needing(self, *keys: str) -> Architecture:
        return replace(self, needs=self.needs + keys)

    def assuming(self, **defaults: Any) -> Architecture:
        return replace(self, defaults={**self.defaults, **defaults})


# Other names of the same setting. A dot leads into a nested object.
SYNONYMS = {
    "hidden_size": "n_embd n_embed d_model",
    "num_hidden_layers": "n_layer n_layers num_layers",
    "num_attention_heads": "n_head n_heads num_heads",
    "num_key_value_heads": "attn_config.kv_n_heads num_attention_groups",
    "num_sliding_attention_heads": "attention_other_setting.num_attention_heads",
    "index_n_heads": "sparse_attention_config.sparse_num_index_heads",
    "index_head_dim": "sparse_attention_config.sparse_index_dim",
    "intermediate_size_mlp": "dense_intermediate_size",
    "moe_latent_size": "routed_expert_hidden_size",
    "head_dim": "kv_channels attention_head_dim",
    "intermediate_size": "n_inner ffn_dim ffn_hidden_size",
    "num_experts": "n_routed_experts num_routed_experts num_local_experts moe_num_experts "
    "ffn_config.moe_num_experts",
    "num_experts_per_tok": "num_experts_per_token top_k_experts moe_k moe_top_k "
    "ffn_config.moe_top_k",
    "moe_intermediate_size": "ffn_config.ffn_hidden_size",
    "n_shared_experts": "num_shared_experts moe_num_shared_experts",
    "shared_intermediate_size": "shared_expert_intermediate_size "
    "moe_shared_expert_intermediate_size share_expert_dim",
    "first_k_dense_replace": "moe_layer_start_index",
    "decoder_sparse_step": "interleave_moe_layer_step moe_layer_interval",
    "layer_types": "layers_block_type hybrid_override_pattern",
}

_DENSE = Architecture()
_ALL_HEADS = _DENSE.assuming(num_key_value_heads=Like("num_attention_heads"))
_UNGATED = replace(_ALL_HEADS, gated=False)
_GPT = _UNGATED.assuming(intermediate_size=Like("hidden_size", 4))
_MOE = Architecture(experts=True)
_MIXTRAL = replace(_MOE, moe_module="block_sparse_moe").assuming(
    moe_intermediate_size=Like("intermediate_size")
)
_OLMOE = replace(_MIXTRAL, moe_module="mlp")
_ONE_SHARED = "{moe}.shared_expert"
_QWEN_MOE = replace(_MOE, shared_module=_ONE_SHARED).needing("shared_intermediate_size")
_SHARING = _MOE.needing("n_shared_experts")
_DENSE_FIRST = _SHARING.needing("first_k_dense_replace")
_DEEPSEEK = replace(_DENSE_FIRST, attention="latent").needing("q_lora_rank")
_DEEPSEEK_V4 = replace(_SHARING, attention="compressed", router_f32="c", moe_module="ffn")

# A multimodal model's text_config leaves out whatever equals the text model's default.
_LLAMA_7B = {
    "hidden_size": 4096,
    "intermediate_size": 11008,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "vocab_size": 32000,
}
_GEMMA_2B = {
    "hidden_size": 2304,
    "intermediate_size": 9216,
    "num_hidden_layers": 26,
    "num_attention_heads": 8,
    "num_key_value_heads": 4,
    "vocab_size": 256000,
}
NESTED_DEFAULTS = {
    "llama": _LLAMA_7B,
    "mistral": _LLAMA_7B | {"intermediate_size": 14336, "num_key_value_heads": 8},
    "qwen2": _LLAMA_7B
    | {"intermediate_size": 22016, "num_key_value_heads": 32, "vocab_size": 151936},
    "gemma2": _GEMMA_2B,
    "gemma3_text": _GEMMA_2B | {"vocab_size": 262208},
}

_BY_NAMES = {
    "llama baichuan cohere cohere2 granite internlm2 minicpm olmo olmo2 olmo3 phi3": _ALL_HEADS,
    "mistral ministral qwen2 qwen2_vl qwen2_vl_text qwen2_5_vl qwen2_5_vl_text qwen2_5_omni_text "
    "exaone exaone4 glm4v_text hunyuan_v1_dense mimo phi4_multimodal smollm3 "
    "mllama_text_model phi3_v stablelm": _DENSE,
    "qwen3 qwen3_vl_text ernie4_5 glm glm4 internlm3 ministral3 seed_oss": _DENSE.assuming(
        head_dim=128
    ),
    "gemma gemma2 gemma3_text vaultgemma": _DENSE.assuming(head_dim=256),
    "gemma4_text": Architecture(router_f32="c").assuming(
        head_dim=256, global_head_dim=512, hidden_size_per_layer_input=256
    ),
    "chatglm": _ALL_HEADS.assuming(vocab_size=Like("padded_vocab_size")),
    "apertus arcee gpt_neox nemotron opt persimmon phi": _UNGATED,
    "starcoder2": replace(_DENSE, gated=False),
    "bloom codegen gpt2 gpt_neo gptj": _GPT,
    "falcon gpt_bigcode": _GPT.assuming(multi_query=True),
    "mixtral granitemoe granitemoeshared phimoe": _MIXTRAL,
    "minimax_m2 minimax_m3_vl_text minimax_m3_text": replace(_MIXTRAL, router_f32="abc").assuming(
        head_dim=128
    ),
    "step3p5 step3p7 step3p7_text": replace(
        _MOE, router_f32="abc", moe_module="moe", shared_module="share_expert"
    ).assuming(head_dim=128, first_k_dense_replace=1),
    "olmoe flex_olmo": _OLMOE,
    "gpt_oss": _OLMOE.assuming(head_dim=64),
    "llama4_text": replace(
        _MIXTRAL, dense_module="feed_forward", moe_module="feed_forward", shared_module=_ONE_SHARED
    ).assuming(head_dim=128, n_shared_experts=1, intermediate_size_mlp=16384),
    "qwen3_moe qwen3_vl_moe_text qwen3_omni_moe_text dbrx": _MOE,
    "qwen2_moe": _QWEN_MOE,
    "bailing_moe exaone_moe": _SHARING,
    "solar_open": _SHARING.assuming(head_dim=128),
    "deepseek dots1": _DENSE_FIRST,
    "ernie4_5_moe glm4_moe glm4v_moe_text": replace(_DENSE_FIRST, router_f32="abc"),
    "deepseek_v2 deepseek_v3 kimi_k2": _DEEPSEEK,
    "deepseek_v32": _DEEPSEEK.needing("index_n_heads"),
    "deepseek_v4": _DEEPSEEK_V4.assuming(expert_dtype="fp4"),
    "deepseek_ref": _DEEPSEEK_V4,  # SGLang's copies, whose experts are FP8
    "kimi_linear": replace(
        _DEEPSEEK,
        router_f32="c",
        moe_module="block_sparse_moe",
        latent_projections=("routed_expert_down_proj", "routed_expert_up_proj"),
    ).needing("linear_attn_config"),
    "glm_moe_dsa": replace(_DEEPSEEK, router_f32="c").needing("index_n_heads"),
    "glm4_moe_lite": replace(_DEEPSEEK, router_f32="abc").assuming(first_k_dense_replace=1),
    "minicpm3": Architecture(attention="latent", needs=("q_lora_rank",)),
    "qwen3_5_text": _DENSE.assuming(head_dim=256, attn_output_gate=True, full_attention_interval=4),
    "qwen3_next qwen3_5_moe_text": _QWEN_MOE.assuming(
        head_dim=256, attn_output_gate=True, full_attention_interval=4
    ),
    "nemotron_h": Architecture(
        gated=False,
        experts=True,
        one_block=True,
        router_f32="c",
        dense_module="mixer",
        moe_module="mixer",
    ),
}
ARCHITECTURES = {name: each for names, each in _BY_NAMES.items() for name in names.split()}
