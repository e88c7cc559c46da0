import torch
import triton
import triton.language as tl


@triton.jit
def scale_tiles(x, y, M, N, EVEN_N: tl.constexpr, BLOCK: tl.constexpr):
    pid, cols = tl.program_id(0), tl.cdiv(N, BLOCK)
    at = (pid // cols * BLOCK, pid % cols * BLOCK)
    src = tl.make_block_ptr(x, (M, N), (N, 1), at, (BLOCK, BLOCK), (1, 0))
    dst = tl.make_block_ptr(y, (M, N), (N, 1), at, (BLOCK, BLOCK), (1, 0))
    tile = tl.load(src, boundary_check=(0,) if EVEN_N else (0, 1))
    tl.store(dst, 2 * tile, boundary_check=(0, 1))


def double(x):
    M, N = x.shape
    x = x.contiguous()
    y = torch.empty_like(x)
    grid = (triton.cdiv(M, 32) * triton.cdiv(N, 32),)
    scale_tiles[grid](x, y, M, N, EVEN_N=N % 32 == 0, BLOCK=32)
    return y
