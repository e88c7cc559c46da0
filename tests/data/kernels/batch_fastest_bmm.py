import torch
import triton
import triton.language as tl


@triton.jit
def _bmm(x_ptr, y_ptr, z_ptr, batch, m, n, k, TILE: tl.constexpr, TILE_K: tl.constexpr):
    # neighbouring programs take the same tile of neighbouring matrices
    flat = tl.program_id(0)
    b = flat % batch
    tile = flat // batch
    tiles_m = tl.cdiv(m, TILE)
    i = tile % tiles_m * TILE + tl.arange(0, TILE)
    j = tile // tiles_m * TILE + tl.arange(0, TILE)
    x_ptr += b.to(tl.int64) * m * k
    y_ptr += b.to(tl.int64) * k * n
    z_ptr += b.to(tl.int64) * m * n
    i, j = i.to(tl.int64), j.to(tl.int64)
    total = tl.zeros([TILE, TILE], tl.float32)
    for step in range(tl.cdiv(k, TILE_K)):
        p = (step * TILE_K + tl.arange(0, TILE_K)).to(tl.int64)
        x = tl.load(
            x_ptr + i[:, None] * k + p[None, :], (i < m)[:, None] & (p < k)[None, :], other=0
        )
        y = tl.load(
            y_ptr + p[:, None] * n + j[None, :], (p < k)[:, None] & (j < n)[None, :], other=0
        )
        total += tl.dot(x, y)
    tl.store(z_ptr + i[:, None] * n + j[None, :], total, (i < m)[:, None] & (j < n)[None, :])


def bmm(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    batch, m, k = x.shape
    n = y.size(-1)
    if y.shape != (batch, k, n):
        raise ValueError(f"cannot multiply {x.shape} by {y.shape}")
    z = x.new_empty(batch, m, n)
    programs = batch * triton.cdiv(m, 64) * triton.cdiv(n, 64)
    _bmm[(programs,)](x.contiguous(), y.contiguous(), z, batch, m, n, k, TILE=64, TILE_K=16)
    return z
