import torch
import triton
import triton.language as tl


def configs():
    return [triton.Config(dict(TM=m, TN=n, TK=32), num_warps=4) for m, n in ((32, 64), (64, 32))]


@triton.autotune(configs(), key=["M", "N", "K"])
@triton.jit
def mm_kernel(
    A, B, C, M, N, K, sa0, sa1, sb0, sb1, TM: tl.constexpr, TN: tl.constexpr, TK: tl.constexpr
):
    x, y = tl.program_id(0) % tl.cdiv(N, TN), tl.program_id(0) // tl.cdiv(N, TN)
    pa = tl.make_block_ptr(A, (M, K), (sa0, sa1), (y * TM, 0), (TM, TK), (1, 0))
    pb = tl.make_block_ptr(B, (K, N), (sb0, sb1), (0, x * TN), (TK, TN), (1, 0))
    acc = tl.zeros([TM, TN], dtype=tl.float32)
    remaining = K
    while remaining > 0:
        acc += tl.dot(
            tl.load(pa, boundary_check=(0, 1), padding_option="zero"),
            tl.load(pb, boundary_check=(0, 1), padding_option="zero"),
        )
        pa = pa.advance((0, TK))
        pb = tl.advance(pb, (TK, 0))
        remaining -= TK
    pc = tl.make_block_ptr(C, (M, N), (N, 1), (y * TM, x * TN), (TM, TN), (1, 0))
    tl.store(pc, acc.to(C.dtype.element_ty), boundary_check=(0, 1))


def mm(a, b):
    if a.ndim != 2 or b.ndim != 2 or a.size(1) != b.size(0):
        raise ValueError("shapes")
    M, K, N = a.size(0), a.size(1), b.size(1)
    c = a.new_empty(M, N)

    def grid(meta):
        return (triton.cdiv(M, meta["TM"]) * triton.cdiv(N, meta["TN"]),)

    mm_kernel[grid](a, b, c, M, N, K, *a.stride(), *b.stride())
    return c
