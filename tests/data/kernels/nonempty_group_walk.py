import torch
import triton
import triton.language as tl


@triton.jit
def kernel(
    a,
    b,
    c,
    m_sizes,
    G: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    NUM_SMS: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    tidx = tl.program_id(0)
    end = 0
    end = end.to(tl.int64)
    iterated = 0
    for g in tl.range(G):
        m_size = tl.load(m_sizes + g)
        if m_size > 0:
            start = end
            end = start + m_size
            n_start = g.to(tl.int64) * N
            rows = tl.cdiv(m_size, BM)
            tiles = rows * tl.cdiv(N, BN)
            while tidx >= iterated and tidx < iterated + tiles:
                gidx = tidx - iterated
                m = (gidx % rows) * BM + tl.arange(0, BM)
                n = (gidx // rows) * BN + tl.arange(0, BN)
                acc = tl.zeros((BM, BN), tl.float32)
                for k0 in range(0, K, BK):
                    k = k0 + tl.arange(0, BK)
                    x = tl.load(
                        a + (start + m[:, None]) * K + k[None, :],
                        (m[:, None] < m_size) & (k[None, :] < K),
                        0.0,
                    )
                    y = tl.load(
                        b + (n_start + n[:, None]) * K + k[None, :],
                        (n[:, None] < N) & (k[None, :] < K),
                        0.0,
                    )
                    acc += tl.dot(x, y.T)
                tl.store(
                    c + (start + m[:, None]) * N + n[None, :],
                    acc,
                    (m[:, None] < m_size) & (n[None, :] < N),
                )
                tidx += NUM_SMS
            iterated += tiles


def grouped(x, w, m_sizes):
    G = m_sizes.shape[0]
    assert x.is_contiguous() and w.is_contiguous() and m_sizes.is_contiguous()
    M, K = x.shape
    assert w.shape[0] % G == 0 and K == w.shape[1]
    N = w.shape[0] // G
    assert int(m_sizes.sum()) == M and M <= 2**20 and N <= 2**16
    y = torch.empty((M, N), device=x.device, dtype=x.dtype)
    sms = torch.cuda.get_device_properties("cuda").multi_processor_count
    kernel[(sms,)](x, w, y, m_sizes, G, N, K, sms, 64, 64, 32)
    return y
