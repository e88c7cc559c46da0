import torch
import triton
import triton.language as tl


@triton.jit
def _swiglu_kernel(gate_ptr, up_ptr, out_ptr, numel, BLOCK: tl.constexpr):
    first = tl.program_id(0).to(tl.int64) * BLOCK
    idx = first + tl.arange(0, BLOCK)
    valid = idx < numel
    gate = tl.load(gate_ptr + idx, mask=valid, other=0.0).to(tl.float32)
    up = tl.load(up_ptr + idx, mask=valid, other=0.0).to(tl.float32)
    tl.store(out_ptr + idx, gate * tl.sigmoid(gate) * up, mask=valid)


def swiglu(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    """silu(gate) * up for activations of shape (batch, seq, ffn)."""
    assert gate.dim() == 3 and gate.shape == up.shape
    assert gate.is_contiguous() and up.is_contiguous()
    assert gate.is_floating_point() and gate.dtype == up.dtype
    out = torch.empty_like(gate)
    numel = out.numel()
    _swiglu_kernel[lambda meta: (triton.cdiv(numel, meta["BLOCK"]),)](
        gate, up, out, numel, BLOCK=1024
    )
    return out
