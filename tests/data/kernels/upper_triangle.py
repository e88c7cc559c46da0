import torch
import triton
import triton.language as tl


@triton.jit(do_not_specialize=["diagonal"])
def triu_kernel(X, Y, M, N, diagonal, M_BLOCK_SIZE: tl.constexpr, N_BLOCK_SIZE: tl.constexpr):
    pid = tl.program_id(0).to(tl.int64)
    row = pid * M_BLOCK_SIZE + tl.arange(0, M_BLOCK_SIZE)[:, None]
    m_mask = row < M
    X += row * N
    Y += row * N

    for n_offset in range(0, N, N_BLOCK_SIZE):
        cols = n_offset + tl.arange(0, N_BLOCK_SIZE)[None, :]
        mask = m_mask & (cols < N)
        upper = row + diagonal <= cols
        x = tl.load(X + cols, mask & upper, other=0.0)
        tl.store(Y + cols, x, mask=mask)


def triu(A, diagonal=0):
    assert A.ndim == 2, "Input tensor must be a matrix"
    A = A.contiguous()
    out = torch.empty_like(A)
    M, N = A.shape
    diagonal = max(-M, min(diagonal, N))
    grid = lambda meta: (triton.cdiv(M, meta["M_BLOCK_SIZE"]),)
    triu_kernel[grid](A, out, M, N, diagonal, M_BLOCK_SIZE=8, N_BLOCK_SIZE=256)
    return out
