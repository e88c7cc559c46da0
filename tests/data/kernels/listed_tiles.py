import torch
import triton
import triton.language as tl


def _scratch(size: int, alignment: int, stream):
    return torch.empty(size, dtype=torch.int8, device="cuda")


@triton.jit
def product(
    p_ptr, q_ptr, r_ptr, height, width, depth, BH: tl.constexpr, BW: tl.constexpr, BD: tl.constexpr
):
    p = tl.make_tensor_descriptor(
        p_ptr, shape=[height, depth], strides=[depth, 1], block_shape=[BH, BD]
    )
    q = tl.make_tensor_descriptor(
        q_ptr, shape=[depth, width], strides=[width, 1], block_shape=[BD, BW]
    )
    r = tl.make_tensor_descriptor(
        r_ptr, shape=[height, width], strides=[width, 1], block_shape=[BH, BW]
    )
    down, across = tl.cdiv(height, BH), tl.cdiv(width, BW)
    cta = tl.program_id(0)
    y, x = tl.swizzle2d(cta // across, cta % across, down, across, 4)
    out = tl.zeros([BH, BW], dtype=tl.float32)
    for z in tl.range(0, depth, BD, num_stages=3):
        out += tl.dot(p.load([y * BH, z]), q.load([z, x * BW]))
    r.store([y * BH, x * BW], out.to(r.dtype))


def multiply(p, q, *, tile=(32, 64, 32)):
    assert tile in ((32, 64, 32), (64, 64, 64))
    for t in (p, q):
        assert t.ndim == 2 and t.is_contiguous() and t.dtype == torch.float16
        assert t.shape[1] % 8 == 0 and t.data_ptr() % 16 == 0, "TMA needs 16-byte rows"
    assert p.shape[1] == q.shape[0]
    height, depth, width = p.shape[0], p.shape[1], q.shape[1]
    bh, bw, bd = tile
    r = torch.empty(height, width, dtype=p.dtype, device=p.device)
    triton.set_allocator(_scratch)
    launch = product[(triton.cdiv(height, bh) * triton.cdiv(width, bw), 1, 1)]
    launch(p, q, r, height, width, depth, bh, bw, bd)
    return r
