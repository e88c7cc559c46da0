"""The linear layers of real models, from their published sizes, on one rank or several."""

# Hidden size, intermediate size, heads, key-value heads and the size of a head.
MODELS = {
    "Llama 3 8B": (4096, 14336, 32, 8, 128),
    "Llama 3 70B": (8192, 28672, 64, 8, 128),
    "Llama 3.2 1B": (2048, 8192, 32, 8, 64),
    "Qwen2.5 7B": (3584, 18944, 28, 4, 128),
    "Qwen3 32B": (5120, 25600, 64, 8, 128),
    "Qwen3 4B": (2560, 9728, 32, 8, 128),
    "Gemma 3 27B": (5376, 21504, 32, 16, 128),
    "Phi-3 mini": (3072, 8192, 32, 32, 96),
}
# DeepSeek-V3 on 8 ranks, SigLIP's and BERT's feed-forward blocks.
OTHERS = [
    (2112, 7168),
    (3072, 1536),
    (4096, 512),
    (7168, 2048),
    (4304, 1152),
    (1152, 4304),
    (3072, 768),
    (768, 3072),
]
# How many experts one rank holds, and their N and K: DeepSeek-V3, Qwen3 235B and 30B, Mixtral.
EXPERTS = [
    (32, 4096, 7168),
    (32, 7168, 2048),
    (16, 3072, 4096),
    (16, 4096, 1536),
    (128, 1536, 2048),
    (128, 2048, 768),
    (8, 7168, 4096),
    (8, 4096, 3584),
]


def _sharded():
    for hidden, inner, heads, kv_heads, width in MODELS.values():
        for tp in (2, 8) if hidden > 6000 else (1, 4) if hidden > 3500 else (1,):
            yield (heads + 2 * kv_heads) * width // tp, hidden
            yield hidden, heads * width // tp
            yield 2 * inner // tp, hidden
            yield hidden, inner // tp


LAYERS = list(dict.fromkeys([*_sharded(), *OTHERS]))  # N and K
GATED = [layer for at, layer in enumerate(_sharded()) if at % 4 == 2]
