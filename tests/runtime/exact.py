"""Random tensors as callers hold them, and results in f64 to compare with."""

import torch

GUARD = 4096  # elements before and after a result
TYPES = dict(
    bf16=torch.bfloat16,
    f16=torch.float16,
    f32=torch.float32,
    e4m3=torch.float8_e4m3fn,
    e5m2=torch.float8_e5m2,
)
functional = torch.nn.functional
ACTIVATIONS = {
    None: lambda x: x,
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "silu": functional.silu,
    "swiglu": lambda x: functional.silu(x.chunk(2, -1)[0]) * x.chunk(2, -1)[1],
    "geglu": lambda x: ACTIVATIONS["gelu_tanh"](x.chunk(2, -1)[0]) * x.chunk(2, -1)[1],
}


def normal(*shape, dtype=torch.bfloat16, device="cuda"):
    return torch.randn(shape, device=device).to(dtype)


def strided(batch, rows, cols, layout, slack, dtype, device="cuda"):
    """A view inside a larger buffer, whose lines are `slack` elements too long; and that buffer."""
    outer, inner = (rows, cols) if layout == "row" else (cols, rows)
    count = max(batch, 1) * outer * (inner + slack)
    buffer = normal(count + 2 * GUARD, dtype=dtype, device=device)
    view = buffer[GUARD : GUARD + count].view(*[batch] * (batch > 0), outer, -1)[..., :inner]
    return view if layout == "row" else view.mT, buffer


def exact(
    a, b, offsets=None, bias=None, activation=None, residual=None, scale_a=None, scale_b=None, **_
):
    a, b = a.double(), b.double()
    if scale_a is not None:
        if scale_a.dim() and (scale_a.shape[-1] > 1 or scale_b.shape[-1] not in (1, b.shape[-1])):
            scale_a = scale_a.repeat_interleave(128, -1)[..., : a.shape[-1]]
            scale_b = scale_b.repeat_interleave(128, -1).repeat_interleave(128, -2)
            scale_b = scale_b[..., : b.shape[-2], : b.shape[-1]]
        a, b = a * scale_a, b * scale_b
    if offsets is None:
        total = a @ b
    else:
        ends = [0, *offsets.tolist()]
        total = torch.cat([a[ends[at] : ends[at + 1]] @ b[at] for at in range(len(b))])
    total = ACTIVATIONS[activation](total if bias is None else total + bias)
    return total if residual is None else total + residual


def assert_close(found, expected, slack=1):
    """Each element, within a rounding of its own and a little of the largest."""
    step = torch.finfo(found.dtype).eps
    allowed = (
        step * expected.abs()
        + slack * 1e-4 * (expected.abs().max() if expected.numel() else 0)
        + 1e-7
    )
    assert found.shape == expected.shape
    assert ((found.double() - expected).abs() <= allowed).all()
