import torch
import triton
import triton.language as tl


@triton.autotune(
    configs=[
        triton.Config({"BLOCK_M": m, "BLOCK_N": n}, num_warps=4)
        for m, n in [(1, 1024), (4, 256), (16, 64)]
    ],
    key=["N"],
)
@triton.jit
def _dyt_fwd_kernel(
    X,
    Y,
    Alpha,
    Gamma,
    Beta,
    M,
    N: tl.constexpr,
    HAVE_BETA: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    row = tl.cast(tl.program_id(0), tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)
    col = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)
    col_mask = col < N
    mask = (row < M)[:, None] & col_mask[None, :]
    offsets = row[:, None] * N + col[None, :]

    alpha = tl.load(Alpha).to(tl.float32)
    gamma = tl.load(Gamma + col, mask=col_mask, other=0.0).to(tl.float32)
    x = tl.load(X + offsets, mask=mask, other=0.0).to(tl.float32)
    y = (2 * tl.sigmoid(2 * alpha * x) - 1) * gamma[None, :]
    if HAVE_BETA:
        y += tl.load(Beta + col, mask=col_mask, other=0.0)[None, :]
    tl.store(Y + offsets, y, mask=mask)


def dyt_fwd(x, alpha, gamma, beta=None):
    assert x.is_contiguous() and gamma.is_contiguous()
    input_shape = x.shape
    x = x.view(-1, input_shape[-1])
    M, N = x.shape
    assert alpha.numel() == 1 and gamma.shape == (N,)
    assert beta is None or (beta.shape == (N,) and beta.is_contiguous())
    assert M <= 2**30 and N <= 2**20
    y = torch.empty_like(x)
    grid = lambda meta: (triton.cdiv(M, meta["BLOCK_M"]), triton.cdiv(N, meta["BLOCK_N"]))
    _dyt_fwd_kernel[grid](x, y, alpha, gamma, beta, M, N, beta is not None)
    return y.view(input_shape)
