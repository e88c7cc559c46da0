"""Small configurations, whose GEMMs are worked out by hand."""

import json
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cutlass_swizzle as cs
from cutlass_swizzle._workloads.models.architectures import ARCHITECTURES

pytestmark = pytest.mark.filterwarnings("error")
LLAMA = dict(
    model_type="llama",
    hidden_size=64,
    intermediate_size=176,
    num_hidden_layers=6,
    num_attention_heads=8,
    num_key_value_heads=2,
    vocab_size=1000,
    torch_dtype="bfloat16",
)
MIXTRAL = LLAMA | dict(model_type="mixtral", num_local_experts=4, num_experts_per_tok=2)
DEEPSEEK = LLAMA | dict(
    model_type="deepseek_v3",
    q_lora_rank=48,
    kv_lora_rank=24,
    qk_nope_head_dim=16,
    qk_rope_head_dim=8,
    v_head_dim=20,
    n_routed_experts=4,
    num_experts_per_tok=2,
    moe_intermediate_size=40,
    n_shared_experts=2,
    first_k_dense_replace=1,
)
QWEN_MOE = MIXTRAL | dict(model_type="qwen3_moe", moe_intermediate_size=40)
HYBRID = LLAMA | dict(
    model_type="qwen3_5_text",
    head_dim=16,
    full_attention_interval=3,
    linear_num_key_heads=2,
    linear_num_value_heads=4,
    linear_key_head_dim=8,
    linear_value_head_dim=12,
)
MAMBA = MIXTRAL | dict(
    model_type="nemotron_h",
    hybrid_override_pattern="MM*-EE",
    mamba_num_heads=4,
    mamba_head_dim=32,
    n_groups=1,
    ssm_state_size=16,
    moe_intermediate_size=40,
    moe_latent_size=24,
)
GEMMA = LLAMA | dict(
    model_type="gemma4_text",
    head_dim=16,
    global_head_dim=32,
    num_kv_shared_layers=2,
    layer_types=["sliding_attention", "full_attention"] * 3,
    use_double_wide_mlp=True,
    hidden_size_per_layer_input=8,
)
COMPRESSED = DEEPSEEK | dict(
    model_type="deepseek_v4",
    kv_lora_rank=None,
    head_dim=32,
    o_groups=4,
    o_lora_rank=24,
    first_k_dense_replace=0,
    compress_ratios=[0, 4, 128, 4, 128, 128],
    index_n_heads=2,
    index_head_dim=16,
)
KIMI = DEEPSEEK | dict(
    model_type="kimi_linear",
    mla_use_output_gate=True,
    routed_expert_hidden_size=32,
    linear_attn_config=dict(kda_layers=[1, 3], num_heads=4, head_dim=8, use_full_rank_gate=True),
)
MINIMAX = MIXTRAL | dict(
    model_type="minimax_m3_vl_text",
    head_dim=16,
    dense_intermediate_size=400,
    moe_layer_freq=[0, 0, 1, 1, 1, 1],
    sparse_attention_config=dict(
        sparse_attention_freq=[0, 0, 1, 1, 1, 1], sparse_num_index_heads=2, sparse_index_dim=16
    ),
)
STEP = QWEN_MOE | dict(
    model_type="step3p5",
    head_dim=16,
    moe_layers_enum="4,5",
    share_expert_dim=24,
    use_head_wise_attn_gate=True,
    layer_types=["full_attention", "sliding_attention"] * 3,
    attention_other_setting=dict(num_attention_heads=12),
)
FALCON = dict(
    model_type="falcon", hidden_size=64, n_layer=2, n_head=8, vocab_size=64, dtype="float16"
)


@pytest.fixture
def read(tmp_path):
    def shapes(config, tokens=5, **options):
        (tmp_path / "config.json").write_text(json.dumps(config))
        return cs.read_shapes(tmp_path, tokens=tokens, **options)

    return shapes


def sizes(shapes):
    return [(shape.name, *shape.problem.gemm_size[1:], shape.weight) for shape in shapes]


def test_a_dense_model(read):
    shapes = read(LLAMA, tokens=[5, 7])
    assert sizes(shapes) == 2 * [
        ("qkv_proj", 96, 64, 6),
        ("o_proj", 64, 64, 6),
        ("gate_up_proj", 352, 64, 6),
        ("down_proj", 64, 176, 6),
        ("lm_head", 1024, 64, 1),
    ]
    assert [shape.problem.m for shape in shapes] == [5] * 5 + [7] * 5
    assert {shape.problem.dtypes for shape in shapes} == {("bf16",) * 3}


@pytest.mark.parametrize(("tp", "qkv"), [(2, 48), (4, 32), (8, 24)])
def test_key_value_heads_are_copied_when_there_are_fewer_than_ranks(read, tp, qkv):
    assert [size[1:3] for size in sizes(read(LLAMA, tp=tp))] == [
        (qkv, 64),
        (64, 64 // tp),
        (352 // tp, 64),
        (64, 176 // tp),
        (1024 // tp, 64),
    ]


def test_latent_attention_shared_experts_and_a_dense_first_layer(read):
    assert sizes(read(DEEPSEEK, tp=2)) == [
        ("qkv_a_proj", 80, 64, 6),
        ("q_b_proj", 96, 48, 6),
        ("kv_b_proj", 144, 24, 6),
        ("o_proj", 64, 80, 6),
        ("gate_up_proj", 176, 64, 1),
        ("down_proj", 64, 88, 1),
        ("router", 4, 64, 5),
        ("experts.gate_up_proj", 40, 64, 5),
        ("experts.down_proj", 64, 20, 5),
        ("shared_experts.gate_up_proj", 80, 64, 5),
        ("shared_experts.down_proj", 64, 40, 5),
        ("lm_head", 512, 64, 1),
    ]


@pytest.mark.parametrize(("tokens", "rows"), [(1, (1, 1, 0, 0)), (5, (3, 3, 2, 2)), (8, (4,) * 4)])
def test_experts_are_one_grouped_gemm(read, tokens, rows):
    by_name = {shape.name: shape.problem for shape in read(MIXTRAL, tokens)}
    assert by_name["experts.down_proj"] == cs.GroupedProblem(m=rows, n=64, k=176, dtype="bf16")
    assert "down_proj" not in by_name


@pytest.mark.parametrize(
    ("config", "some"),
    [
        (LLAMA | dict(head_dim=16), [("qkv_proj", 96, 64, 6), ("o_proj", 64, 64, 6)]),
        (LLAMA | dict(num_key_value_heads=None), [("qkv_proj", 96, 64, 6)]),
        (LLAMA | dict(model_type="gemma2"), [("o_proj", 64, 1024, 6)]),
        (LLAMA | dict(model_type=None, architectures=["PhiForCausalLM"]), [("up_proj", 88, 64, 6)]),
        (FALCON, [("qkv_proj", 48, 64, 2), ("up_proj", 128, 64, 2), ("down_proj", 64, 128, 2)]),
        (FALCON | dict(new_decoder_architecture=True, num_kv_heads=4), [("qkv_proj", 64, 64, 2)]),
        (DEEPSEEK | dict(q_lora_rank=None), [("q_proj", 96, 64, 6), ("kv_a_proj", 32, 64, 6)]),
        (
            DEEPSEEK | dict(index_n_heads=2, index_head_dim=16, index_topk_pattern="FSSFSS"),
            [("indexer.wq_b", 32, 48, 2), ("indexer.wk_weights", 18, 64, 2)],
        ),
        (
            QWEN_MOE | dict(decoder_sparse_step=2, mlp_only_layers=[1]),
            [("router", 4, 64, 2), ("down_proj", 64, 88, 4)],
        ),
        (
            MIXTRAL | dict(model_type="llama4_text", moe_layers=[5], intermediate_size_mlp=400),
            [("shared_experts.down_proj", 64, 88, 1), ("down_proj", 64, 200, 5)],
        ),
        (
            LLAMA | dict(model_type="mllama_text_model", cross_attention_layers=[3]),
            [("qkv_proj", 48, 64, 5), ("q_proj", 32, 64, 1), ("o_proj", 64, 32, 6)],
        ),
        (HYBRID, [("qkv_proj", 160, 64, 2), ("in_proj_qkvz", 64, 64, 4), ("out_proj", 64, 24, 4)]),
        (MAMBA, [("in_proj", 162, 64, 2), ("up_proj", 88, 64, 1), ("experts.up_proj", 20, 24, 2)]),
        (GEMMA, [("qkv_proj", 192, 64, 2), ("q_proj", 64, 64, 1), ("down_proj", 64, 176, 2)]),
        (
            GEMMA | dict(per_layer_config={"01": dict(head_dim=64, num_key_value_heads=4)}),
            [("qkv_proj", 512, 64, 1), ("qkv_proj", 96, 64, 3)],
        ),
        (
            COMPRESSED,
            [
                ("wqa_wkv", 80, 64, 6),
                ("wo_a", 24, 64, 6),
                ("wo_b", 64, 48, 6),
                ("compressor.wkv_wgate", 128, 64, 2),
                ("compressor.wkv_wgate", 64, 64, 3),
            ],
        ),
        (
            KIMI,
            [
                ("in_proj_qkvgfab", 74, 64, 2),
                ("qkv_a_proj", 160, 64, 4),
                ("experts.down_proj", 32, 20, 5),
            ],
        ),
        (MINIMAX, [("qkv_proj", 128, 64, 4), ("qkv_proj", 96, 64, 2), ("down_proj", 64, 200, 2)]),
        (
            STEP,
            [
                ("qkv_proj", 128, 64, 3),
                ("g_proj", 4, 64, 3),
                ("shared_experts.down_proj", 64, 12, 2),
            ],
        ),
    ],
)
def test_other_architectures_on_two_ranks(read, config, some):
    assert set(some) <= set(sizes(read(config, tp=2)))


def test_a_nested_text_model_has_its_defaults_and_the_outer_type(read):
    config = dict(model_type="llava", torch_dtype="float16", text_config=dict(model_type="mistral"))
    with pytest.warns(cs.InputWarning, match="Only the text model"):
        shapes = read(config)
    assert sizes(shapes)[:3:2] == [("qkv_proj", 6144, 4096, 32), ("gate_up_proj", 28672, 4096, 32)]
    assert shapes[0].problem.dtype == "f16"


FP8, PLAIN = "e4m3 e4m3 bf16", "bf16 bf16 bf16"
INT4 = {"group_0": {"weights": {"num_bits": 4, "type": "int"}, "targets": ["Linear"]}}


@pytest.mark.parametrize(
    ("quantisation", "qkv", "experts"),
    [
        (dict(quant_method="fp8", modules_to_not_convert=["gate"]), {FP8: 6}, FP8),
        (dict(quant_algo="FP8", ignore=["model.layers.1.self_attn*"]), {FP8: 5, PLAIN: 1}, FP8),
        (dict(quant_method="fp8", ignored_layers=["layers.0.self_attn"]), {PLAIN: 1, FP8: 5}, FP8),
        (dict(config_groups=INT4, ignore=["re:.*self_attn.*"]), {PLAIN: 6}, "bf16 s4 bf16"),
        (dict(quant_method="awq", bits=4), {"bf16 u4 bf16": 6}, "bf16 u4 bf16"),
        (
            dict(quant_method="mxfp4", modules_to_not_convert=["model.layers.*.self_attn"]),
            {PLAIN: 6},
            "bf16 e2m1 bf16",
        ),
        (dict(quantized_layers={"experts": {"quant_algo": "NVFP4"}}), {PLAIN: 6}, "e2m1 e2m1 bf16"),
    ],
)
def test_quantisation_leaves_out_the_router_the_head_and_what_it_names(
    read, quantisation, qkv, experts
):
    found = {}
    for shape in read(MIXTRAL | dict(quantization_config=quantisation)):
        found.setdefault(shape.name, {})[" ".join(shape.problem.dtypes)] = shape.weight
    assert (found["qkv_proj"], found["experts.down_proj"]) == (qkv, {experts: 6})
    assert (found["router"], found["lm_head"]) == ({PLAIN: 6}, {PLAIN: 1})


def test_an_assumed_type_is_mentioned(read):
    assert read(LLAMA, dtype="half")[0].problem.dtype == "f16"
    with pytest.warns(cs.InputWarning, match="bf16 is assumed"):
        read(LLAMA | dict(torch_dtype=None))


def weights(shapes, name):
    return {(s.problem.dtypes[1], s.problem.scaling): s.weight for s in shapes if s.name == name}


def grouped_as(activations, **weights):
    group = dict(weights=dict(type="float") | weights, input_activations=activations)
    return dict(config_groups={"group_0": group})


@pytest.mark.parametrize(
    ("quantisation", "expected"),
    [
        (dict(quant_method="fp8"), ("e4m3", "tensor")),
        (dict(quant_method="fp8", weight_block_size=[128, 128]), ("e4m3", "block")),
        (dict(quant_method="fbgemm_fp8"), ("e4m3", "row")),
        (dict(quant_algo="MXFP8"), ("e4m3", "mxfp8")),
        (grouped_as(dict(type="float"), strategy="tensor"), ("e4m3", "tensor")),
        (grouped_as(dict(type="float", strategy="token"), strategy="tensor"), ("e4m3", "row")),
        (grouped_as(dict(type="float"), block_structure=[128, 128]), ("e4m3", "block")),
        (grouped_as(dict(type="float"), block_structure="128x128"), ("e4m3", "block")),
        (grouped_as(None, num_bits=4, group_size=16), ("e2m1", "nvfp4")),
        (grouped_as(None, num_bits=4, group_size=32), ("e2m1", "mxfp4")),
    ],
)
def test_scales_are_read(read, quantisation, expected):
    assert weights(read(LLAMA | dict(quantization_config=quantisation)), "o_proj") == {expected: 6}


def test_modelopts_file_beside_the_config_is_read(read, tmp_path):
    described = dict(quant_algo="NVFP4", exclude_modules=["model.layers.0.self_attn*"])
    (tmp_path / "hf_quant_config.json").write_text(json.dumps(dict(quantization=described)))
    assert weights(read(LLAMA), "o_proj") == {("bf16", None): 1, ("e2m1", "nvfp4"): 5}


def test_gptqs_rules_and_head(read):
    dynamic = {"+:.*layers.0.*": dict(bits=8), "-:.*down_proj": {}}
    shapes = read(
        LLAMA | dict(quantization_config=dict(quant_method="gptq", lm_head=True, dynamic=dynamic))
    )
    assert weights(shapes, "lm_head") == {("u4", None): 1}
    assert weights(shapes, "down_proj") == {("u8", None): 1, ("bf16", None): 5}


BLOCK_FP8 = dict(quant_method="fp8", weight_block_size=[128, 128])
BLOCK, NVFP4, MXFP4 = ("e4m3", "block"), ("e2m1", "nvfp4"), ("e2m1", "mxfp4")
BF16, U4 = ("bf16", None), ("u4", None)
MIXED = dict(
    quant_algo="MIXED_PRECISION", quantized_layers={"layers.0.ffn.experts": {"quant_algo": "NVFP4"}}
)


@pytest.mark.parametrize(
    ("settings", "quantisation", "experts"),
    [
        (dict(expert_dtype="fp4"), {}, {MXFP4: 6}),
        (dict(expert_dtype="fp8"), {}, {BLOCK: 6}),
        (dict(model_type="deepseek_ref"), {}, {BLOCK: 6}),
        ({}, dict(store_dtype="mxfp4"), {MXFP4: 6}),
        ({}, dict(quant_method="deepseek_v4_fp8", expert_dtype="fp8"), {BLOCK: 6}),
        ({}, dict(moe_quant_algo="NVFP4"), {NVFP4: 6}),
        ({}, dict(moe_quant_algo="NVFP4", quant_algo="MIXED_PRECISION"), {NVFP4: 6}),
        ({}, MIXED, {NVFP4: 1, MXFP4: 5}),
        (
            {},
            MIXED | dict(moe_quant_algo="NVFP4", ignore=["*.attn.*", "layers.5"]),
            {NVFP4: 5, MXFP4: 1},
        ),
        ({}, dict(moe_quant_algo="NVFP4", ignored_layers=["layers.5.ffn"]), {NVFP4: 5, BF16: 1}),
        ({}, dict(quant_method="w4afp8"), {("s4", None): 6}),
    ],
)
def test_experts_have_a_type_of_their_own_beside_block_fp8(read, settings, quantisation, experts):
    shapes = read(COMPRESSED | settings | dict(quantization_config=BLOCK_FP8 | quantisation))
    assert weights(shapes, "experts.down_proj") == experts
    assert (weights(shapes, "wq_b"), weights(shapes, "lm_head")) == ({BLOCK: 6}, {BF16: 1})


def test_an_assumed_type_of_experts_is_mentioned(read):
    with pytest.warns(cs.InputWarning, match="no expert_dtype, so fp4 is assumed"):
        shapes = read(COMPRESSED | dict(quantization_config=BLOCK_FP8))
    assert weights(shapes, "experts.down_proj") == {MXFP4: 6}


def test_moe_quant_algo_leaves_shared_experts_alone(read):
    quantisation = dict(quant_method="mxfp8", moe_quant_algo="NVFP4")
    shapes = read(MINIMAX | dict(n_shared_experts=1, quantization_config=quantisation))
    assert weights(shapes, "experts.down_proj") == {NVFP4: 4}
    assert weights(shapes, "shared_experts.down_proj") == {("e4m3", "mxfp8"): 4}


@pytest.mark.parametrize(
    ("config", "module", "name"),
    [
        (LLAMA, "self_attn.qkv_proj", "qkv_proj"),
        (LLAMA, "mlp.gate_up_proj", "gate_up_proj"),
        (STEP, "share_expert.gate_up_proj", "shared_experts.gate_up_proj"),
        (DEEPSEEK, "self_attn.fused_qkv_a_proj", "qkv_a_proj"),
        (QWEN_MOE, "mlp.experts.gate_up_proj", "experts.gate_up_proj"),
        (HYBRID, "linear_attn.in_proj_ba", "in_proj_ba"),
    ],
)
def test_a_module_is_excluded_by_its_fused_name(read, config, module, name):
    quantisation = BLOCK_FP8 | dict(ignored_layers=[f"model.layers.4.{module}"])
    shapes = read(config | dict(quantization_config=quantisation))
    plain = {shape.name: shape.weight for shape in shapes if not shape.problem.scaling}
    plain.pop("router", None)
    assert plain == {name: 1, "lm_head": 1}


def test_autorounds_rules(read):
    rules = {
        "model.layers.0.self_attn.o_proj": dict(bits=16),
        "model.layers.1.self_attn.o_proj": dict(group_size=32),
        r"layers\.[45]\.self_attn": dict(bits=8),
        "lm_head": dict(bits=4),
    }
    quantisation = dict(quant_method="auto-round", bits=4, extra_config=rules)
    shapes = read(LLAMA | dict(quantization_config=quantisation))
    assert weights(shapes, "o_proj") == {BF16: 1, U4: 3, ("u8", None): 2}
    assert weights(shapes, "lm_head") == {U4: 1}


@pytest.mark.parametrize(
    ("quantisation", "types"),
    [
        (dict(quant_method="bitsandbytes", bnb_4bit_quant_type="nf4"), "bf16 u4 bf16"),
        (dict(quant_method="bitsandbytes", load_in_8bit=True), "s8 s8 bf16"),
        (dict(quant_method="bitsandbytes", llm_int8_skip_modules=["self_attn"]), PLAIN),
        (dict(quant_algo="W4A16_AWQ"), "bf16 s4 bf16"),
        (dict(quant_algo="W4A8_AWQ"), "e4m3 s4 bf16"),
        (dict(quantized_layers={"self_attn": {"quant_algo": "W4A8_AWQ"}}), "e4m3 s4 bf16"),
        (dict(quant_method="compressed-tensors", kv_cache_scheme=dict(num_bits=8)), PLAIN),
    ],
)
def test_integer_weights_and_a_quantised_kv_cache_are_read(read, quantisation, types):
    qkv, *_, head = read(LLAMA | dict(quantization_config=quantisation))
    assert (" ".join(qkv.problem.dtypes), " ".join(head.problem.dtypes)) == (types, PLAIN)


def test_a_width_with_no_type_is_rounded_up(read):
    with pytest.warns(cs.InputWarning, match="3 bits, so such weights are listed as u4"):
        shapes = read(LLAMA | dict(quantization_config=dict(quant_method="gptq", bits=3)))
    assert weights(shapes, "o_proj") == {U4: 6}


@pytest.mark.parametrize(
    ("quantisation", "cause"),
    [
        (dict(bits=4, group_size=64), "with no quant_method"),
        (BLOCK_FP8 | dict(quant_algo="MIXED_PRECISION"), "'MIXED_PRECISION' is not understood"),
        (BLOCK_FP8 | dict(moe_quant_algo="INT3"), "'INT3' is not understood"),
        (BLOCK_FP8 | dict(expert_dtype="int4"), "experts' type 'int4'"),
        (dict(quant_method="auto-round", data_type="mx_fp"), "data_type = 'mx_fp'"),
        (dict(quant_method="gptq", bits=12), "to 12 bits"),
        (grouped_as(None, block_structure="128xwide"), "block_structure"),
    ],
)
def test_a_quantisation_that_is_not_understood_is_refused(read, quantisation, cause):
    with pytest.raises(cs.InputError, match=cause):
        read(MIXTRAL | dict(quantization_config=quantisation))


def test_the_indexers_keys_stay_plain_and_some_routers_are_f32(read):
    sparse = dict(model_type="glm_moe_dsa", index_n_heads=2, index_head_dim=16)
    shapes = read(DEEPSEEK | sparse | dict(quantization_config=dict(quant_method="fp8")))
    types = {shape.name: " ".join(shape.problem.dtypes) for shape in shapes}
    assert (types["indexer.wq_b"], types["indexer.wk_weights"]) == (FP8, PLAIN)
    assert types["router"] == "bf16 bf16 f32"
    assert weights(read(MIXTRAL | dict(model_type="minimax_m2")), "router") == {("f32", None): 6}


@pytest.mark.parametrize(("ep", "rows", "k"), [(2, (3, 2), 88), (True, (3,), 176)])
def test_expert_parallelism_divides_the_experts_rather_than_each_one(read, ep, rows, k):
    by_name = {shape.name: shape.problem for shape in read(MIXTRAL, tp=4, ep=ep)}
    assert by_name["experts.down_proj"] == cs.GroupedProblem(m=rows, n=64, k=k, dtype="bf16")


def test_gemmas_experts_are_outside_its_dense_block(read):
    experts = dict(enable_moe_block=True, num_experts=4, top_k_experts=2, moe_intermediate_size=8)
    quantisation = dict(quant_algo="FP8", ignore=["model.layers.*.mlp*"])
    shapes = read(GEMMA | experts | dict(quantization_config=quantisation))
    types = {shape.name: shape.problem.dtypes[1] for shape in shapes}
    assert (types["down_proj"], types["experts.down_proj"]) == ("bf16", "e4m3")


@pytest.mark.parametrize(
    ("config", "options", "cause"),
    [
        (LLAMA | dict(model_type="rwkv"), {}, "config.json: The model type 'rwkv' is not underst"),
        (dict(model_type="clip", text_config=dict(model_type="bert")), {}, "'bert' in 'clip'"),
        (dict(hidden_size=8), {}, "model_type is missing"),
        (LLAMA | dict(num_experts=8), {}, "llama model with num_experts"),
        (LLAMA | dict(layer_types=["conv"] * 6), {}, "layer of type 'conv'"),
        (LLAMA | dict(layer_types=["full_attention"]), {}, "layer_types has 1 entries"),
        (LLAMA | dict(hidden_size=None), {}, "hidden_size is missing"),
        (LLAMA | dict(vocab_size=True), {}, "vocab_size = True must be a whole number"),
        (MIXTRAL | dict(model_type="qwen2_moe"), {}, "shared_intermediate_size is missing"),
        (MIXTRAL | dict(num_experts_per_tok=5), {}, "cannot go to 5 of 4 experts"),
        (LLAMA, dict(tp=3), "num_attention_heads = 8 cannot be split evenly over tp = 3"),
        (LLAMA | dict(num_attention_heads=12, num_key_value_heads=3), dict(tp=4), "heads = 3"),
        (
            LLAMA | dict(quantization_config=dict(quant_method="aqlm")),
            {},
            "'aqlm' is not understood",
        ),
        (
            LLAMA | dict(quantization_config=dict(quant_method="fp8", weight_block_size=[64, 64])),
            {},
            "blocks of 64 x 64",
        ),
        (MIXTRAL, dict(tp=2, ep=4), "ep = 4 must divide tp = 2"),
        (LLAMA, dict(tp=0), "tp = 0 must be at least 1"),
        (LLAMA, dict(tokens=[4, 0]), "tokens.1 = 0"),
        (LLAMA | dict(num_hidden_layers=10**9), {}, "limit is 512"),
        (MIXTRAL | dict(num_local_experts=10**9), {}, "limit is 65,536"),
        (
            LLAMA | dict(quantization_config=dict(quant_algo="FP8", ignore=["re:(.*)*x"])),
            {},
            "hour",
        ),
    ],
)
def test_what_is_not_understood_is_refused_by_name(read, config, options, cause):
    with pytest.raises(cs.SwizzleError, match=cause):
        read(config, **options)


CONFIGS = [LLAMA, DEEPSEEK, QWEN_MOE, HYBRID, MAMBA, GEMMA, COMPRESSED, KIMI, MINIMAX, STEP, FALCON]
KEYS = sorted({"quantization_config", "text_config", "architectures"}.union(*CONFIGS))
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 70) | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=3,
)


@given(
    st.sampled_from(CONFIGS),
    st.dictionaries(st.sampled_from(KEYS), JUNK, max_size=2),
    st.just({}) | st.fixed_dictionaries({"model_type": st.sampled_from(sorted(ARCHITECTURES))}),
)
def test_any_configuration_reads_or_gives_our_error(read, config, changes, other_type):
    warnings.simplefilter("ignore", cs.InputWarning)  # pytest restores the filters
    try:
        shapes = read(config | changes | other_type)
    except cs.SwizzleError as error:
        assert "config.json" in str(error)
    else:
        assert shapes[-1].name == "lm_head"


def test_a_given_dtype_says_that_quantised_operands_keep_theirs(read):
    with pytest.warns(cs.InputWarning, match="quantised operands keep theirs"):
        qkv, *_ = read(LLAMA | dict(quantization_config=dict(quant_method="fp8")), dtype="f16")
    assert qkv.problem.dtypes == ("e4m3", "e4m3", "f16")
