import torch
import triton
import triton.language as tl


@triton.jit
def scaled_kernel(
    a_ptr,
    b_ptr,
    o_ptr,
    alpha,
    M,
    N,
    K,
    sa0,
    sa1,
    sb0,
    sb1,
    BLOCK: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    pid = tl.program_id(0).to(tl.int64)
    nb = (N + BLOCK - 1) // BLOCK
    row = (pid // nb) * BLOCK + tl.arange(0, BLOCK)[:, None]
    col = (pid % nb) * BLOCK + tl.arange(0, BLOCK)[None, :]
    row_in, col_in = row < M, col < N
    acc = tl.zeros((BLOCK, BLOCK), dtype=tl.float32)
    for kb in range((K + BLOCK_K - 1) // BLOCK_K):
        red = (kb * BLOCK_K + tl.arange(0, BLOCK_K)).to(tl.int64)
        acc += tl.dot(
            tl.load(
                a_ptr + row * sa0 + red[None, :] * sa1, mask=row_in & (red[None, :] < K), other=0.0
            ),
            tl.load(
                b_ptr + red[:, None] * sb0 + col * sb1, mask=col_in & (red[:, None] < K), other=0.0
            ),
        )
    tl.store(o_ptr + row * N + col, alpha * acc, mask=row_in & col_in)


def scaled_mm(a, b, alpha=1.0, *, out=None):
    M, K = a.shape
    KB, N = b.shape
    if K != KB or a.dtype != b.dtype:
        raise ValueError("a and b do not match")
    if out is None:
        out = torch.empty((M, N), dtype=a.dtype, device=a.device)
    elif out.shape != (M, N) or not out.is_contiguous():
        raise ValueError(f"out must be a contiguous {M} x {N} matrix")
    elif out.untyped_storage().data_ptr() in (
        a.untyped_storage().data_ptr(),
        b.untyped_storage().data_ptr(),
    ):
        raise ValueError("out must not share storage with an input")
    grid = (triton.cdiv(M, 32) * triton.cdiv(N, 32),)
    scaled_kernel[grid](
        a, b, out, float(alpha), M, N, K, *a.stride(), *b.stride(), BLOCK=32, BLOCK_K=32
    )
    return out
