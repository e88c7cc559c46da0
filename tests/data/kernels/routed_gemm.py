import torch
import triton
import triton.language as tl


@triton.jit
def routed_kernel(
    x, w, owner, y, T, H, D, w_e, w_k, BT: tl.constexpr, BH: tl.constexpr, BD: tl.constexpr
):
    across = tl.cdiv(H, BH)
    tile_t, tile_h = tl.program_id(0) // across, tl.program_id(0) % across
    expert = tl.load(owner + tile_t)
    w += expert.to(tl.int64) * w_e
    t = (tile_t * BT + tl.arange(0, BT)).to(tl.int64)
    h = tile_h * BH + tl.arange(0, BH)
    total = tl.zeros((BT, BH), tl.float32)
    for step in range(tl.cdiv(D, BD)):
        d = (step * BD + tl.arange(0, BD)).to(tl.int64)
        a = tl.load(x + t[:, None] * D + d[None, :], (t[:, None] < T) & (d[None, :] < D), 0.0)
        b = tl.load(w + d[:, None] * w_k + h[None, :], (d[:, None] < D) & (h[None, :] < H), 0.0)
        total += tl.dot(a, b)
    tl.store(y + t[:, None] * H + h[None, :], total, (t[:, None] < T) & (h[None, :] < H))


def routed(x, w, owner):
    x, w = x.contiguous(), w.contiguous()
    T, D = x.shape
    _, depth, H = w.shape
    assert depth == D and owner.shape == (triton.cdiv(T, 32),) and owner.is_contiguous()
    y = x.new_empty((T, H))
    routed_kernel[(triton.cdiv(T, 32) * triton.cdiv(H, 64),)](
        x, w, owner, y, T, H, D, w.stride(0), w.stride(1), 32, 64, 32
    )
    return y
