import torch
import triton
import triton.language as tl


@triton.jit
def rglru_scan_kernel(
    x_ptr, decay_ptr, y_ptr, state_ptr, seqlen, dim, REVERSE: tl.constexpr, BLOCK_DIM: tl.constexpr
):
    pid_batch = tl.program_id(0).to(tl.int64)
    offs = tl.program_id(1) * BLOCK_DIM + tl.arange(0, BLOCK_DIM)
    mask = offs < dim

    first = seqlen - 1 if REVERSE else 0
    step = -dim if REVERSE else dim
    start = (pid_batch * seqlen + first) * dim + offs
    x_ptrs = x_ptr + start
    decay_ptrs = decay_ptr + start
    y_ptrs = y_ptr + start

    state = tl.zeros((BLOCK_DIM,), dtype=tl.float32)
    for _ in range(seqlen):
        decay = tl.sigmoid(tl.load(decay_ptrs, mask=mask, other=0.0).to(tl.float32))
        state = state * decay + tl.load(x_ptrs, mask=mask, other=0.0)
        tl.store(y_ptrs, state, mask=mask)
        x_ptrs += step
        decay_ptrs += step
        y_ptrs += step
    tl.store(state_ptr + pid_batch * dim + offs, state, mask=mask)


def gated_scan(x, decay, reverse=False):
    batch, seqlen, dim = x.shape
    assert decay.shape == x.shape and dim <= 2**20
    x, decay = x.contiguous(), decay.contiguous()
    y = torch.empty_like(x)
    final_state = torch.empty(batch, dim, device=x.device, dtype=torch.float32)
    with torch.no_grad():
        rglru_scan_kernel[(batch, triton.cdiv(dim, 64))](
            x, decay, y, final_state, seqlen, dim, REVERSE=reverse, BLOCK_DIM=64
        )
    return y, final_state
