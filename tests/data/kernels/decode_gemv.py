import torch
import triton
import triton.language as tl


@triton.jit
def gemv(mat, vec, dst, height, width, pitch, LINES: tl.constexpr, SPAN: tl.constexpr):
    line = tl.program_id(0).to(tl.int64) * LINES + tl.arange(0, LINES)
    present = line < height
    partial = tl.zeros((LINES, SPAN), dtype=tl.float32)
    cursor = 0
    while cursor < width:
        at = cursor + tl.arange(0, SPAN)
        v = tl.load(vec + at, mask=at < width, other=0.0).to(tl.float32)
        m = tl.load(
            mat + line[:, None] * pitch + at[None, :],
            mask=present[:, None] & (at < width)[None, :],
            other=0.0,
        )
        partial += m.to(tl.float32) * v[None, :]
        cursor += SPAN
    tl.store(dst + line, tl.sum(partial, axis=1), mask=present)


def matvec(mat, vec):
    height, width = mat.shape
    assert vec.shape == (width,)
    if mat.stride(1) != 1:
        mat = mat.contiguous()
    dst = torch.empty(height, dtype=mat.dtype, device=mat.device)
    span = min(128, triton.next_power_of_2(width))
    gemv[(triton.cdiv(height, 8),)](
        mat, vec.contiguous(), dst, height, width, mat.stride(0), LINES=8, SPAN=span
    )
    return dst
