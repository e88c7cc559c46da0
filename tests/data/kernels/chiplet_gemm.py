from dataclasses import dataclass

import torch
import triton
import triton.language as tl


@dataclass(frozen=True)
class Tiling:
    m: int = 32
    n: int = 64
    k: int = 32
    xcds: int = 8


@triton.jit
def place(wg, count, XCDS: tl.constexpr):
    xcd = wg % XCDS
    slot = wg // XCDS
    share = count // XCDS
    extra = count % XCDS
    if xcd < extra:
        first = xcd * (share + 1)
    else:
        first = xcd * share + extra
    return first + slot


@triton.jit
def chiplet_kernel(
    pa, pb, pc, M, N, K, TM: tl.constexpr, TN: tl.constexpr, TK: tl.constexpr, XCDS: tl.constexpr
):
    across = tl.cdiv(N, TN)
    tile = place(tl.program_id(0), tl.num_programs(0), XCDS).to(tl.int64)
    ys = (tile // across * TM + tl.arange(0, TM))[:, None]
    xs = (tile % across * TN + tl.arange(0, TN))[None, :]
    acc = tl.zeros((TM, TN), dtype=tl.float32)
    for z0 in range(0, K, TK):
        zs = z0 + tl.arange(0, TK).to(tl.int64)
        lhs = tl.load(pa + ys * K + zs[None, :], mask=(ys < M) & (zs[None, :] < K), other=0)
        rhs = tl.load(pb + zs[:, None] * N + xs, mask=(zs[:, None] < K) & (xs < N), other=0)
        acc = tl.dot(lhs, rhs, acc=acc)
    tl.store(pc + ys * N + xs, acc.to(pc.dtype.element_ty), mask=(ys < M) & (xs < N))


def gemm(a, b):
    t = Tiling()
    assert a.dim() == 2 and b.dim() == 2 and a.size(1) == b.size(0) and a.dtype == b.dtype
    assert a.is_contiguous() and b.is_contiguous()
    M, K, N = a.size(0), a.size(1), b.size(1)
    c = a.new_empty((M, N))
    workgroups = -(-M // t.m) * -(-N // t.n)
    chiplet_kernel[(workgroups,)](a, b, c, M, N, K, TM=t.m, TN=t.n, TK=t.k, XCDS=t.xcds)
    return c
