import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def tma_kernel(
    da, db, dc, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, SMS: tl.constexpr
):
    tm, tn = tl.cdiv(M, BM), tl.cdiv(N, BN)
    late = tl.program_id(0) - SMS
    for tile in tl.range(tl.program_id(0), tm * tn, SMS, flatten=True):
        i, j = tl.swizzle2d(tile // tn, tile % tn, tm, tn, 4)
        acc = tl.zeros((BM, BN), tl.float32)
        for k in range(tl.cdiv(K, BK)):
            acc = tl.dot(da.load([i * BM, k * BK]), db.load([j * BN, k * BK]).T, acc)
        late += SMS
        i, j = tl.swizzle2d(late // tn, late % tn, tm, tn, 4)
        halves = tl.permute(tl.reshape(acc, (BM, 2, BN // 2)), (0, 2, 1))
        left, right = tl.split(halves)
        dc.store([i * BM, j * BN], left.to(tl.float16))
        dc.store([i * BM, j * BN + BN // 2], right.to(tl.float16))


def tma(a, b):
    (M, K), (N, K2) = a.shape, b.shape
    assert K == K2
    c = torch.empty((M, N), dtype=torch.float16, device=a.device)
    sms = torch.cuda.get_device_properties("cuda").multi_processor_count
    da, db, dc = (
        TensorDescriptor.from_tensor(t, s) for t, s in ((a, [32, 16]), (b, [64, 16]), (c, [32, 32]))
    )
    tma_kernel[(min(sms, triton.cdiv(M, 32) * triton.cdiv(N, 64)),)](
        da, db, dc, M, N, K, 32, 64, 16, sms
    )
    return c
