import torch
import triton
import triton.language as tl


@triton.jit
def gemm(A, B, C, M, N, K, NUM_SMS: tl.constexpr):
    cols = tl.cdiv(N, 32)
    for tile in range(tl.program_id(0), tl.cdiv(M, 32) * cols, NUM_SMS):
        m = tl.cast(tile // cols, tl.int64) * 32 + tl.arange(0, 32)
        n = tl.cast(tile % cols, tl.int64) * 32 + tl.arange(0, 32)
        acc = tl.zeros((32, 32), tl.float32)
        for k0 in range(0, K, 32):
            k = k0 + tl.arange(0, 32).to(tl.int64)
            a = tl.load(A + m[:, None] * K + k[None, :], (m[:, None] < M) & (k[None, :] < K), 0.0)
            b = tl.load(B + k[:, None] * N + n[None, :], (k[:, None] < K) & (n[None, :] < N), 0.0)
            acc += tl.dot(a, b)
        tl.store(C + m[:, None] * N + n[None, :], acc, (m[:, None] < M) & (n[None, :] < N))


def usable_num_sms(device):
    """Two SMs are left to the communication kernels."""
    return max(torch.cuda.get_device_properties(device).multi_processor_count - 2, 1)


def mm(a, b):
    a, b = a.contiguous(), b.contiguous()
    M, K = a.shape
    K2, N = b.shape
    assert K == K2 and N <= 2**20
    assert M <= 2**16
    c = torch.empty((M, N), device=a.device)
    sms = torch.cuda.get_device_properties(a.device).multi_processor_count
    programs = usable_num_sms(a.device)
    gemm[(programs,)](a, b, c, M, N, K, NUM_SMS=programs)
    return c
