"""`matmul` in use: the host's time, and a whole model through `patch_linear`. Both need a GPU."""

import copy
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit

import torch

import cutlass_swizzle as cs

from ._common import ROOT, microseconds, print_table
from ._layers import MODELS


def host():
    """The host's time, in processes whose caches start empty."""
    for function in ("first_calls", "warming"):
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-c", f"import {__name__} as it; it.{function}()"]
            subprocess.run(
                command, cwd=ROOT, check=True, env=os.environ | {"XDG_CACHE_HOME": cache}
            )


def _seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def first_calls():
    x, w = (torch.randn(rows, 1024, device="cuda").bfloat16() for rows in (16, 1024))
    print(f"A first call: {_seconds(lambda: cs.matmul(x, w.T)):.2f} s")
    print(f"Another order: {_seconds(cs.matmul, x, w.T, functor='SnakeM4'):.2f} s")
    b, linear = w.T, torch.nn.functional.linear
    calls = {
        "matmul(x, b)": lambda: cs.matmul(x, b),
        "matmul(x, w.T)": lambda: cs.matmul(x, w.T),
        "F.linear": lambda: linear(x, w),
    }
    rounds = [  # in turn, since the host's speed drifts
        [timeit.timeit(call, torch.cuda.synchronize, number=400) / 400 for call in calls.values()]
        for _ in range(25)
    ]
    for name, times in zip(calls, zip(*rounds, strict=True), strict=True):
        print(f"{name} again: {statistics.median(times) * 1e6:.1f} us")


def warming():
    hidden, inner, heads, kv_heads, width = MODELS["Llama 3 8B"]
    layers = [
        ((heads + 2 * kv_heads) * width, hidden),
        (hidden, hidden),
        (2 * inner, hidden),
        (hidden, inner),
        (128256, hidden),
    ]
    x, w = (torch.randn(rows, hidden, device="cuda").bfloat16() for rows in (5000, hidden))
    print(f"warm_up of Llama 3 8B: {_seconds(cs.warm_up, layers, progress=False):.1f} s")
    times = sorted(_seconds(cs.matmul, x[:m], w.T) for m in range(5000, 0, -37))
    median, high = (times[len(times) * tenths // 10] * 1e3 for tenths in (5, 9))
    print(f"A new M then: {median:.2f} ms, and 9 in 10 within {high:.2f}")


def model(layers: int = 8):
    """A `transformers` Llama with random weights, as it is and through `patch_linear`."""
    from transformers import LlamaConfig, LlamaForCausalLM, StaticCache

    hidden, inner, heads, kv_heads, _ = MODELS["Llama 3 8B"]
    sizes = dict(
        hidden_size=hidden,
        intermediate_size=inner,
        num_attention_heads=heads,
        num_key_value_heads=kv_heads,
    )
    with torch.device("cuda"):
        plain = LlamaForCausalLM(
            LlamaConfig(**sizes, num_hidden_layers=layers, vocab_size=128256)
        ).bfloat16()
    models = {"PyTorch": plain, "patch_linear": cs.patch_linear(copy.deepcopy(plain))}
    tokens = torch.randint(128256, (8, 512), device="cuda")

    def decoding(it):
        cache, position = (
            StaticCache(it.config, max_cache_len=1024),
            torch.zeros(8, 1, dtype=torch.long, device="cuda"),
        )
        mask = torch.ones(8, 1, 1, 1024, dtype=torch.bool, device="cuda")
        return torch.no_grad()(lambda: it(tokens[:, :1], mask, position, cache).logits)

    def training(it):
        def step():
            it.zero_grad()
            it(tokens, labels=tokens).loss.backward()
            return it.model.layers[0].mlp.up_proj.weight.grad

        return step

    steps = {
        "Decoding 8 tokens, in a graph": ("graph", decoding),
        "Prefill of 4,096": ("burst", lambda it: torch.no_grad()(lambda: it(tokens).logits)),
        "A training step": ("burst", training),
    }
    rows = []
    for title, (mode, step) in steps.items():
        calls = {name: step(it) for name, it in models.items()}
        theirs, ours = (call().float() for call in calls.values())
        times = microseconds(calls, mode=mode, seconds=0.2).values()
        rows.append(
            [
                title,
                *(f"{us / 1e3:.2f}" for us in times),
                f"{(ours - theirs).norm() / theirs.norm():.1%}",
            ]
        )
    print_table(["", "PyTorch, ms", "`patch_linear`, ms", "Results differ by"], rows)


ACTIONS = [host, model]
