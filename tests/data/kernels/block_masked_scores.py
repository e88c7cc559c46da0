import torch
import triton
import triton.language as tl


@triton.jit
def _masked_block_gemm(A, B, Layout, C, M, N, K, BLOCK: tl.constexpr, TILE_K: tl.constexpr):
    block_m = tl.program_id(0)
    block_n = tl.program_id(1)
    offs_m = block_m * BLOCK + tl.arange(0, BLOCK).to(tl.int64)
    offs_n = block_n * BLOCK + tl.arange(0, BLOCK).to(tl.int64)
    offs_k = tl.arange(0, TILE_K)

    acc = tl.zeros((BLOCK, BLOCK), dtype=tl.float32)
    active = tl.load(Layout + block_m * tl.num_programs(1) + block_n)
    if active != 0:
        a_ptrs = A + offs_m[:, None] * K + offs_k[None, :]
        b_ptrs = B + offs_n[None, :] * K + offs_k[:, None]
        for k in range(K, 0, -TILE_K):
            a = tl.load(a_ptrs, mask=offs_k[None, :] < k, other=0.0)
            b = tl.load(b_ptrs, mask=offs_k[:, None] < k, other=0.0)
            acc += tl.dot(a, b, out_dtype=tl.float32)
            a_ptrs += TILE_K
            b_ptrs += TILE_K
    tl.store(C + offs_m[:, None] * N + offs_n[None, :], acc.to(C.dtype.element_ty))


def block_masked_scores(a, b, layout, block):
    """a @ b.T on the blocks that layout marks, and zero elsewhere."""
    M, K = a.shape
    N = b.shape[0]
    if block not in (16, 32, 64):
        raise ValueError("block must be 16, 32 or 64")
    assert b.shape[1] == K and M % block == 0 and N % block == 0
    assert layout.shape == (M // block, N // block) and N // block <= 65535
    c = torch.empty((M, N), dtype=a.dtype, device=a.device)
    _masked_block_gemm[(M // block, N // block)](
        a.contiguous(), b.contiguous(), layout.contiguous(), c, M, N, K, BLOCK=block, TILE_K=32
    )
    return c
