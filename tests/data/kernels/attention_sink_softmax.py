import torch
import triton
import triton.language as tl


@triton.jit
def sink_softmax_kernel(
    out_ptr, scores_ptr, sinks_ptr, n_heads, n_queries, n_keys, BLOCK: tl.constexpr
):
    query = tl.program_id(0)
    batch_head = tl.program_id(1)
    start = (batch_head.to(tl.int64) * n_queries + query) * n_keys
    keys = tl.arange(0, BLOCK)
    visible = keys <= query + (n_keys - n_queries)
    sink = tl.load(sinks_ptr + batch_head % n_heads)
    s = tl.load(scores_ptr + start + keys, mask=visible, other=float("-inf")).to(tl.float32)
    top = tl.maximum(tl.max(s, 0), sink)
    p = tl.exp(s - top)
    tl.store(out_ptr + start + keys, p / (tl.sum(p, 0) + tl.exp(sink - top)), mask=keys < n_keys)


def causal_softmax_with_sinks(scores, sinks):
    b, h, sq, sk = scores.shape
    assert sinks.shape == (h,) and sq <= sk <= 16384 and b * h <= 65535
    scores = scores.contiguous()
    probs = torch.empty_like(scores)
    sink_softmax_kernel[(sq, b * h)](
        probs, scores, sinks.contiguous(), h, sq, sk, BLOCK=triton.next_power_of_2(sk)
    )
    return probs
