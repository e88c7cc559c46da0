import torch
import triton
import triton.language as tl


@triton.jit
def _gated_norm_fwd_kernel(
    X, Z, W, Y, stride_x_row, stride_z_row, stride_y_row, group_size, eps, BLOCK_N: tl.constexpr
):
    row = tl.program_id(0).to(tl.int64)
    group = tl.program_id(1)
    X += row * stride_x_row + group * group_size
    Z += row * stride_z_row + group * group_size
    Y += row * stride_y_row + group * group_size
    W += group * group_size

    cols = tl.arange(0, BLOCK_N)
    mask = cols < group_size
    x = tl.load(X + cols, mask=mask, other=0.0).to(tl.float32)
    z = tl.load(Z + cols, mask=mask, other=0.0).to(tl.float32)
    x *= z * tl.sigmoid(z)
    rstd = 1 / tl.sqrt(tl.sum(x * x, axis=0) / group_size + eps)
    tl.store(Y + cols, x * rstd * tl.load(W + cols, mask=mask), mask=mask)


def rms_norm_gated(x, z, weight, ngroups=1, eps=1e-5):
    M, N = x.shape
    assert z.shape == (M, N) and weight.shape == (N,)
    assert x.stride(-1) == 1 and z.stride(-1) == 1 and weight.stride(-1) == 1
    assert 1 <= ngroups <= 1024 and N % ngroups == 0
    group_size = N // ngroups
    MAX_FUSED_SIZE = 65536 // x.element_size()
    BLOCK_N = min(MAX_FUSED_SIZE, triton.next_power_of_2(group_size))
    if group_size > BLOCK_N:
        raise ValueError("This norm doesn't support feature dim >= 64KB.")
    out = torch.empty((M, N), dtype=x.dtype, device=x.device)
    _gated_norm_fwd_kernel[(M, ngroups)](
        x, z, weight, out, x.stride(0), z.stride(0), out.stride(0), group_size, eps, BLOCK_N=BLOCK_N
    )
    return out
