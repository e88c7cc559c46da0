import torch
import triton
import triton.language as tl


@triton.jit
def paged_scores_kernel(q, cache, pages, lengths, out, P, D: tl.constexpr, PAGE: tl.constexpr):
    s = tl.program_id(0).to(tl.int64)
    n = tl.load(lengths + s)
    d = tl.arange(0, D)
    t = tl.arange(0, PAGE)
    query = tl.load(q + s * D + d)
    acc = tl.zeros((D,), tl.float32)
    for p in range(tl.cdiv(n, PAGE)):
        page = tl.load(pages + s * P + p).to(tl.int64)
        keys = tl.load(
            cache + page * PAGE * D + t[:, None] * D + d[None, :], (p * PAGE + t < n)[:, None], 0.0
        )
        acc += tl.sum(tl.sum(keys * query[None, :], 1)[:, None] * keys, 0)
    tl.store(out + s * D + d, acc)


def paged(q, cache, pages, lengths):
    S, D = q.shape
    assert (
        D == 32
        and cache.shape[1:] == (16, 32)
        and pages.ndim == 2
        and pages.shape[0] == S
        and lengths.shape == (S,)
    )
    assert pages.dtype == lengths.dtype == torch.int32
    assert (
        q.is_contiguous()
        and cache.is_contiguous()
        and pages.is_contiguous()
        and lengths.is_contiguous()
    )
    out = torch.empty_like(q)
    paged_scores_kernel[(S,)](q, cache, pages, lengths, out, pages.shape[1], 32, 16)
    return out
