import torch
import triton
import triton.language as tl


@triton.jit
def _pick(index, first, second):
    return tl.where(index == 0, first, second)


@triton.jit
def _two_weight_matmul(
    X,
    W1,
    W2,
    Y1,
    Y2,
    M,
    N1,
    N2,
    K,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    grid_n1 = tl.cdiv(N1, BLOCK_N)
    grid_n = grid_n1 + tl.cdiv(N2, BLOCK_N)
    pid_m = tl.program_id(0) // grid_n
    pid_n = tl.program_id(0) % grid_n
    which = (pid_n >= grid_n1).to(tl.int32)
    N = _pick(which, N1, N2)
    if which == 0:
        W, Y = W1, Y1
    else:
        W, Y = W2, Y2
        pid_n -= grid_n1

    rm = pid_m.to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)
    rn = pid_n.to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)
    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for k in range(0, K, BLOCK_K):
        rk = k + tl.arange(0, BLOCK_K)
        x = tl.load(
            X + rm[:, None] * K + rk[None, :], mask=(rm[:, None] < M) & (rk[None, :] < K), other=0.0
        )
        w = tl.load(
            W + rn[None, :] * K + rk[:, None], mask=(rn[None, :] < N) & (rk[:, None] < K), other=0.0
        )
        acc += tl.dot(x, w)
    tl.store(Y + rm[:, None] * N + rn[None, :], acc, mask=(rm[:, None] < M) & (rn[None, :] < N))


def project_q_kv(x, wq, wkv):
    m, k = x.shape
    n1, n2 = wq.shape[0], wkv.shape[0]
    assert wq.shape[1] == wkv.shape[1] == k and wq.dtype == wkv.dtype
    q, kv = x.new_empty(m, n1), x.new_empty(m, n2)
    tiles_n = triton.cdiv(n1, 64) + triton.cdiv(n2, 64)
    _two_weight_matmul[(triton.cdiv(m, 64) * tiles_n,)](
        x.contiguous(),
        wq.contiguous(),
        wkv.contiguous(),
        q,
        kv,
        m,
        n1,
        n2,
        k,
        BLOCK_M=64,
        BLOCK_N=64,
        BLOCK_K=32,
    )
    return q, kv
