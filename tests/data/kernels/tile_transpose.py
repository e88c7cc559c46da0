import torch
import triton
import triton.language as tl


@triton.jit
def transpose_kernel(in_ptr, out_ptr, height, width, in_stride_h, in_stride_w, EDGE: tl.constexpr):
    tiles_w = tl.cdiv(width, EDGE)
    tile = tl.program_id(0).to(tl.int64)
    hs = tile // tiles_w * EDGE + tl.arange(0, EDGE)
    ws = tile % tiles_w * EDGE + tl.arange(0, EDGE)
    h_valid = hs < height
    w_valid = ws < width

    patch = tl.load(
        in_ptr + hs[:, None] * in_stride_h + ws[None, :] * in_stride_w,
        mask=h_valid[:, None] & w_valid[None, :],
    )
    tl.store(
        out_ptr + ws[:, None] * height + hs[None, :],
        tl.trans(patch),
        mask=w_valid[:, None] & h_valid[None, :],
    )


def transpose(matrix):
    """Same values as matrix.t().contiguous()."""
    assert matrix.dim() == 2 and matrix.is_floating_point()
    height, width = matrix.shape
    flipped = torch.empty((width, height), dtype=matrix.dtype, device=matrix.device)
    n_tiles = ((height + 31) // 32) * ((width + 31) // 32)
    transpose_kernel[(n_tiles,)](
        matrix, flipped, height, width, matrix.stride(0), matrix.stride(1), EDGE=32
    )
    return flipped
