import torch
import triton
import triton.language as tl


@triton.jit
def tile_from_init_kernel(x, y, M, N, BM: tl.constexpr, BN: tl.constexpr):
    r = tl.program_id(1).to(tl.int64) * BM + tl.arange(0, BM)[:, None]
    c = tl.program_id(0) * BN + tl.arange(0, BN)[None, :]
    tl.store(y + r * N + c, 3 * tl.load(x + r * N + c, (r < M) & (c < N)), (r < M) & (c < N))


class Scale:
    def __init__(self, rows):
        assert rows in (16, 64)
        self.rows = rows

    def __call__(self, x):
        x = x.contiguous()
        M, N = x.shape
        assert triton.cdiv(M, self.rows) <= 65535
        y = torch.empty_like(x)
        tile_from_init_kernel[triton.cdiv(N, 64), triton.cdiv(M, self.rows)](
            x, y, M, N, self.rows, 64
        )
        return y
