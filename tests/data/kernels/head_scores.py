import torch
import triton
import triton.language as tl


@triton.jit
def scores_kernel(
    q_ptr,
    k_ptr,
    s_ptr,
    len_q,
    len_k,
    dim,
    scale,
    q_sb,
    q_sl,
    q_sd,
    k_sb,
    k_sl,
    k_sd,
    BLK: tl.constexpr,
    BLK_D: tl.constexpr,
):
    j_blk = tl.program_id(axis=0).to(tl.int64)
    i_blk = tl.program_id(axis=1).to(tl.int64)
    b = tl.program_id(axis=2).to(tl.int64)

    q_tile = tl.make_block_ptr(
        q_ptr + b * q_sb,
        (len_q, dim),
        (q_sl, q_sd),
        ((i_blk * BLK).to(tl.int32), 0),
        (BLK, BLK_D),
        (1, 0),
    )
    k_tile = tl.make_block_ptr(
        k_ptr + b * k_sb,
        (dim, len_k),
        (k_sd, k_sl),
        (0, (j_blk * BLK).to(tl.int32)),
        (BLK_D, BLK),
        (0, 1),
    )
    s = tl.zeros([BLK, BLK], dtype=tl.float32)
    for _ in range(tl.cdiv(dim, BLK_D)):
        s += tl.dot(
            tl.load(q_tile, boundary_check=(0, 1), padding_option="zero"),
            tl.load(k_tile, boundary_check=(0, 1), padding_option="zero"),
        )
        q_tile = q_tile.advance((0, BLK_D))
        k_tile = k_tile.advance((BLK_D, 0))

    i = i_blk * BLK + tl.arange(0, BLK)[:, None]
    j = j_blk * BLK + tl.arange(0, BLK)[None, :]
    tl.store(s_ptr + (b * len_q + i) * len_k + j, s * scale, mask=(i < len_q) & (j < len_k))


def scaled_scores(q, k):
    """einsum('bid,bjd->bij', q, k) / sqrt(d), in fp32."""
    assert q.ndim == 3 and k.ndim == 3 and q.dtype == k.dtype == torch.float16
    nb, len_q, dim = q.shape
    len_k = k.shape[1]
    assert k.shape == (nb, len_k, dim)
    assert nb < 2**16 and len_q <= 2**20 and len_k <= 2**20
    s = torch.empty(nb, len_q, len_k, dtype=torch.float32, device=q.device)
    side = 32
    grid = (triton.cdiv(len_k, side), triton.cdiv(len_q, side), nb)
    scores_kernel[grid](
        q, k, s, len_q, len_k, dim, dim**-0.5, *q.stride(), *k.stride(), BLK=side, BLK_D=16
    )
    return s
