import torch
import triton
import triton.language as tl


@triton.jit
def paired(a, b, c, m, n, k, SZ: tl.constexpr, HALF: tl.constexpr):
    y = tl.program_id(1) * SZ
    x = tl.program_id(0) * SZ
    pa = tl.make_block_ptr(
        base=a, shape=(m, k), strides=(k, 1), offsets=(y, 0), block_shape=(SZ, HALF), order=(1, 0)
    )
    pb = tl.make_block_ptr(
        base=b, shape=(k, n), strides=(n, 1), offsets=(0, x), block_shape=(HALF, SZ), order=(1, 0)
    )
    total = tl.zeros((SZ, SZ), dtype=tl.float32)
    steps = tl.cdiv(k, HALF)
    for _ in range((steps + 1) // 2):
        for _half in tl.static_range(2):
            ta = tl.load(pa, boundary_check=(0, 1), padding_option="zero")
            tb = tl.load(pb, boundary_check=(0, 1), padding_option="zero")
            total = tl.dot(ta, tb, total)
            pa = pa.advance((0, HALF))
            pb = pb.advance((HALF, 0))
    pc = tl.make_block_ptr(
        base=c, shape=(m, n), strides=(n, 1), offsets=(y, x), block_shape=(SZ, SZ), order=(1, 0)
    )
    tl.store(pc, total.to(c.dtype.element_ty), boundary_check=(0, 1))


def product(a, b):
    m, k = a.shape
    rows_b, n = b.shape
    if rows_b != k or a.dtype != b.dtype:
        raise ValueError(f"cannot multiply {a.shape} by {b.shape}")
    gx, gy = -(-n // 64), -(-m // 64)
    if gy > 0xFFFF:
        raise ValueError(f"{m} rows are too many")
    c = torch.empty((m, n), dtype=a.dtype, device=a.device)
    paired[gx, gy](a.contiguous(), b.contiguous(), c, m, n, k, SZ=64, HALF=16)
    return c
