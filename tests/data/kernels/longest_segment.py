import torch
import triton
import triton.language as tl


@triton.jit
def segment_kernel(
    x_ptr, w_ptr, y_ptr, indptr, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    seg = tl.program_id(2).to(tl.int64)
    begin = tl.load(indptr + seg)
    last = tl.load(indptr + seg + 1) - 1
    top = begin + tl.program_id(0) * BM
    if top > last:
        return
    m = top + tl.arange(0, BM)
    n = tl.program_id(1) * BN + tl.arange(0, BN)
    w_ptr += seg * K * N
    acc = tl.zeros((BM, BN), dtype=tl.float32)
    for k0 in range(0, K, BK):
        k = (k0 + tl.arange(0, BK)).to(tl.int64)
        x = tl.load(
            x_ptr + m[:, None] * K + k[None, :],
            mask=(m[:, None] <= last) & (k[None, :] < K),
            other=0.0,
        )
        w = tl.load(
            w_ptr + k[:, None] * N + n[None, :], mask=(k[:, None] < K) & (n[None, :] < N), other=0.0
        )
        acc += tl.dot(x, w)
    tl.store(y_ptr + m[:, None] * N + n[None, :], acc, mask=(m[:, None] <= last) & (n[None, :] < N))


def segment_gemm(x, adapters, indptr):
    """Rows indptr[s]:indptr[s + 1] of x are multiplied by adapters[s]."""
    M, K = x.shape
    S, adapter_k, N = adapters.shape
    assert adapter_k == K and x.dtype == adapters.dtype
    assert x.is_contiguous() and adapters.is_contiguous() and indptr.is_contiguous()
    assert indptr.shape == (S + 1,) and indptr.dtype == torch.int64
    assert indptr.min().item() == indptr[0].item() == 0 and indptr[-1].item() == M
    lengths = indptr.diff()
    assert lengths.min().item() >= 0
    assert S <= 65535 and N <= 1 << 20
    y = torch.empty((M, N), device=x.device, dtype=x.dtype)
    grid = (triton.cdiv(int(lengths.max()), 16), triton.cdiv(N, 64), S)
    segment_kernel[grid](x, adapters, y, indptr, N, K, BM=16, BN=64, BK=32)
    return y
