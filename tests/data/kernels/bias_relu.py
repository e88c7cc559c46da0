import torch
import triton
import triton.language as tl


@triton.jit
def _operands(x_ptrs, w_ptrs, ks, left, EVEN_K: tl.constexpr):
    if EVEN_K:
        x = tl.load(x_ptrs)
        w = tl.load(w_ptrs)
    else:
        x = tl.load(x_ptrs, mask=ks[None, :] < left, other=0.0)
        w = tl.load(w_ptrs, mask=ks[:, None] < left, other=0.0)
    return x, w


@triton.heuristics({"EVEN_K": lambda args: args["K"] % args["BK"] == 0})
@triton.jit
def _bias_relu(
    X,
    W,
    Bias,
    Y,
    M,
    N,
    K,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    EVEN_K: tl.constexpr,
):
    ms = tl.program_id(0).to(tl.int64) * BM + tl.arange(0, BM)
    ns = tl.program_id(1) * BN + tl.arange(0, BN)
    ks = tl.arange(0, BK)
    x_ptrs = X + (ms % M)[:, None] * K + ks[None, :]
    w_ptrs = W + ks[:, None] * N + (ns % N)[None, :]
    z = tl.zeros((BM, BN), dtype=tl.float32)
    for left in range(K, 0, -BK):
        x, w = _operands(x_ptrs, w_ptrs, ks, left, EVEN_K)
        z = tl.dot(x, w, z)
        x_ptrs += BK
        w_ptrs += BK * N
    z += tl.load(Bias + ns, mask=ns < N, other=0.0)[None, :]
    tl.store(
        Y + ms[:, None] * N + ns[None, :],
        tl.maximum(z, 0.0),
        mask=(ms[:, None] < M) & (ns[None, :] < N),
    )


def dense_relu(x, w, bias):
    x, w, bias = (t.contiguous() for t in (x, w, bias))
    M, K = x.shape
    (N,) = bias.shape
    assert w.shape == (K, N) and x.dtype == w.dtype == bias.dtype
    assert N <= 1_000_000
    y = x.new_empty((M, N))
    _bias_relu[lambda m: (triton.cdiv(M, m["BM"]), triton.cdiv(N, m["BN"]))](
        x, w, bias, y, M, N, K, BM=64, BN=32, BK=32
    )
    return y
