import torch
import triton
import triton.language as tl


@triton.jit
def stream_kernel(
    A,
    B,
    C,
    M,
    N,
    K,
    iters_per_tile,
    total_iters,
    iters_per_cta,
    BLK_M: tl.constexpr,
    BLK_N: tl.constexpr,
    BLK_K: tl.constexpr,
):
    it = tl.program_id(0) * iters_per_cta
    it_end = tl.minimum(it + iters_per_cta, total_iters)
    grid_n = tl.cdiv(N, BLK_N)
    while it < it_end:
        tile = it // iters_per_tile
        tile_begin = tile * iters_per_tile
        tile_end = tile_begin + iters_per_tile
        stop = tl.minimum(tile_end, it_end)
        rm = (tile // grid_n * BLK_M + tl.arange(0, BLK_M)).to(tl.int64)
        rn = (tile % grid_n * BLK_N + tl.arange(0, BLK_N)).to(tl.int64)
        acc = tl.zeros((BLK_M, BLK_N), dtype=tl.float32)
        for cur in range(it, stop):
            rk = ((cur - tile_begin) * BLK_K + tl.arange(0, BLK_K)).to(tl.int64)
            a = tl.load(
                A + rm[:, None] * K + rk[None, :],
                mask=(rm[:, None] < M) & (rk[None, :] < K),
                other=0.0,
            )
            b = tl.load(
                B + rk[:, None] * N + rn[None, :],
                mask=(rk[:, None] < K) & (rn[None, :] < N),
                other=0.0,
            )
            acc += tl.dot(a, b)
        tl.atomic_add(
            C + rm[:, None] * N + rn[None, :], acc, mask=(rm[:, None] < M) & (rn[None, :] < N)
        )
        it = stop


class StreamK:
    BLK_M, BLK_N, BLK_K = 64, 64, 16

    def __call__(self, a, b):
        assert a.ndim == b.ndim == 2 and a.shape[1] == b.shape[0] and a.dtype == b.dtype
        a, b = a.contiguous(), b.contiguous()
        (M, K), N = a.shape, b.shape[1]
        ctas = torch.cuda.get_device_properties(a.device).multi_processor_count
        iters_per_tile = triton.cdiv(K, self.BLK_K)
        total_iters = triton.cdiv(M, self.BLK_M) * triton.cdiv(N, self.BLK_N) * iters_per_tile
        assert total_iters <= 2**30
        c = torch.zeros((M, N), dtype=torch.float32, device=a.device)
        stream_kernel[(ctas,)](
            a,
            b,
            c,
            M,
            N,
            K,
            iters_per_tile,
            total_iters,
            triton.cdiv(total_iters, ctas),
            self.BLK_M,
            self.BLK_N,
            self.BLK_K,
        )
        return c
