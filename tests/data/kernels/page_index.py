import torch
import triton
import triton.language as tl


@triton.jit
def pool(cache, table, lens, out, P, D: tl.constexpr, PAGE: tl.constexpr, BN: tl.constexpr):
    s = tl.program_id(0).to(tl.int64)
    length = tl.load(lens + s)
    d = tl.arange(0, D)
    acc = tl.zeros((D,), tl.float32)
    for start in range(0, length, BN):
        n = start + tl.arange(0, BN)
        page = tl.load(table + s * P + start // PAGE).to(tl.int64)
        row = page * PAGE + start % PAGE + tl.arange(0, BN)
        acc += tl.sum(tl.load(cache + row[:, None] * D + d[None, :], n[:, None] < length, 0.0), 0)
    tl.store(out + s * D + d, acc)


def run(cache, table, lens):
    S, P = table.shape
    assert cache.shape[1:] == (32, 16) and lens.shape == (S,)
    assert table.dtype == lens.dtype == torch.int32
    cache, table, lens = cache.contiguous(), table.contiguous(), lens.contiguous()
    out = cache.new_empty(S, 16)
    pool[(S,)](cache, table, lens, out, P, 16, 32, 16)
    return out
