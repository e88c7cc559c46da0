import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def tma_gemm_kernel(
    a_desc,
    w_desc,
    out_desc,
    M,
    N,
    K,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    SUBTILE: tl.constexpr,
):
    n_tiles = tl.cdiv(N, BLOCK_N)
    total = tl.cdiv(M, BLOCK_M) * n_tiles
    for work in range(tl.program_id(0), total, tl.num_programs(0)):
        m0 = (work // n_tiles) * BLOCK_M
        n0 = (work % n_tiles) * BLOCK_N
        acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
        for step in range(tl.cdiv(K, BLOCK_K)):
            a = a_desc.load([m0, step * BLOCK_K])
            w = w_desc.load([n0, step * BLOCK_K])
            acc = tl.dot(a, w.T, acc)
        if SUBTILE:
            # Two half-width stores need half the shared memory.
            halves = tl.permute(tl.reshape(acc, (BLOCK_M, 2, BLOCK_N // 2)), (0, 2, 1))
            left, right = tl.split(halves)
            out_desc.store([m0, n0], left.to(tl.float16))
            out_desc.store([m0, n0 + BLOCK_N // 2], right.to(tl.float16))
        else:
            out_desc.store([m0, n0], acc.to(tl.float16))


def tma_linear(a: torch.Tensor, w: torch.Tensor, subtile: bool = True) -> torch.Tensor:
    """a (M, K) times the transpose of w (N, K), on Hopper and later."""
    assert a.dtype == w.dtype == torch.float16
    assert a.is_contiguous() and w.is_contiguous()
    M, K = a.shape
    N, Kw = w.shape
    assert K == Kw
    assert K % 8 == 0 and N % 8 == 0, "TMA needs rows of a multiple of 16 bytes"
    block_m, block_n, block_k = 64, 128, 64

    out = torch.empty((M, N), dtype=torch.float16, device=a.device)
    a_desc = TensorDescriptor.from_tensor(a, [block_m, block_k])
    w_desc = TensorDescriptor.from_tensor(w, [block_n, block_k])
    out_desc = TensorDescriptor.from_tensor(out, [block_m, block_n // 2 if subtile else block_n])

    num_sms = torch.cuda.get_device_properties(a.device).multi_processor_count
    grid = (min(num_sms, triton.cdiv(M, block_m) * triton.cdiv(N, block_n)),)
    tma_gemm_kernel[grid](
        a_desc,
        w_desc,
        out_desc,
        M,
        N,
        K,
        BLOCK_M=block_m,
        BLOCK_N=block_n,
        BLOCK_K=block_k,
        SUBTILE=subtile,
    )
    return out
