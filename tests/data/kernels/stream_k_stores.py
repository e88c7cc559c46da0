import torch
import triton
import triton.language as tl


@triton.jit
def stream_k_stores_kernel(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    pid = tl.program_id(0)
    gm, gn = tl.cdiv(M, BM), tl.cdiv(N, BN)
    D = tl.cdiv(K, BK)
    total = gm.to(tl.int64) * gn * D
    it = total * pid // tl.num_programs(0)
    end = total * (pid + 1) // tl.num_programs(0)
    while it < end:
        steps = tl.minimum(D - it % D, end - it)
        t = it // D
        pid_m, pid_n = t // gn, t % gn
        m = pid_m.to(tl.int64) * BM + tl.arange(0, BM)
        n = pid_n.to(tl.int64) * BN + tl.arange(0, BN)
        acc = tl.zeros((BM, BN), tl.float32)
        kk = (it % D) * BK + tl.arange(0, BK).to(tl.int64)
        for _ in range(steps):
            x = tl.load(
                a + m[:, None] * K + kk[None, :],
                mask=(m[:, None] < M) & (kk[None, :] < K),
                other=0.0,
            )
            z = tl.load(
                b + kk[:, None] * N + n[None, :],
                mask=(kk[:, None] < K) & (n[None, :] < N),
                other=0.0,
            )
            acc += tl.dot(x, z)
            kk += BK
        ptr, mask = c + m[:, None] * N + n[None, :], (m[:, None] < M) & (n[None, :] < N)
        if steps == D:
            tl.store(ptr, acc, mask=mask)
        else:
            tl.atomic_add(ptr, acc, mask=mask)
        it += steps


def matmul(a, b):
    M, K = a.shape
    N = b.shape[1]
    assert b.shape == (K, N) and M <= 2**20 and N <= 2**20
    a, b = a.contiguous(), b.contiguous()
    c = a.new_zeros((M, N))
    sms = torch.cuda.get_device_properties(a.device).multi_processor_count

    stream_k_stores_kernel[(sms,)](a, b, c, M, N, K, 64, 64, 32)
    return c
