import dataclasses

import torch
import triton
import triton.language as tl


@dataclasses.dataclass
class Blocks:
    H: int
    W: int
    D: int


@triton.jit
def one_tile(A, B, C, top, left, M, N, K, H: tl.constexpr, W: tl.constexpr, D: tl.constexpr):
    r = tl.arange(0, H).to(tl.int64) + top
    s = tl.arange(0, W).to(tl.int64) + left
    acc = tl.zeros((H, W), dtype=tl.float32)
    for d0 in range(0, K, D):
        d = d0 + tl.arange(0, D)
        a = tl.load(
            A + K * r[:, None] + d[None, :], mask=(M > r[:, None]) & (K > d[None, :]), other=0.0
        )
        b = tl.load(
            B + K * s[None, :] + d[:, None], mask=(N > s[None, :]) & (K > d[:, None]), other=0.0
        )
        acc += tl.dot(a, b)
    tl.store(C + N * r[:, None] + s[None, :], acc, mask=(M > r[:, None]) & (N > s[None, :]))


@triton.jit
def worker(A, B, C, M, N, K, jobs, H: tl.constexpr, W: tl.constexpr, D: tl.constexpr):
    rank, world = tl.program_id(0), tl.num_programs(0)
    quota, spare = jobs // world, jobs % world
    job = rank * quota + tl.minimum(rank, spare)
    stop = job + quota + (rank < spare).to(tl.int32)
    per_row = tl.cdiv(N, W)
    while job < stop:
        one_tile(A, B, C, job // per_row * H, job % per_row * W, M, N, K, H, W, D)
        job += 1


def linear(x, weight):
    if (
        x.dim() != 2
        or weight.dim() != 2
        or x.shape[1] != weight.shape[1]
        or x.dtype != weight.dtype
    ):
        raise ValueError("expected x of (M, K) and weight of (N, K), in one dtype")
    M, N, K = x.shape[0], weight.shape[0], x.shape[1]
    blocks = Blocks(H=32, W=64, D=32)
    jobs = triton.cdiv(M, blocks.H) * triton.cdiv(N, blocks.W)
    world = min(jobs, torch.cuda.get_device_properties(x.device).multi_processor_count)
    y = x.new_empty((M, N))
    worker[(world,)](
        x.contiguous(), weight.contiguous(), y, M, N, K, jobs, **dataclasses.asdict(blocks)
    )
    return y
