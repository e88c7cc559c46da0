import torch
import triton
import triton.language as tl


@triton.jit
def rotary_kernel(
    OUT,
    X,
    COS,
    SIN,
    seqlen,
    nheads,
    headdim,
    rotary_half,
    BLOCK_T: tl.constexpr,
    BLOCK_HALF: tl.constexpr,
    BLOCK_PASS: tl.constexpr,
):
    pid_t = tl.program_id(0)
    pid_head = tl.program_id(1)
    pid_batch = tl.program_id(2).to(tl.int64)

    rt = (pid_t * BLOCK_T + tl.arange(0, BLOCK_T)).to(tl.int64)[:, None]
    row = ((pid_batch * seqlen + rt) * nheads + pid_head) * headdim
    rk = tl.arange(0, BLOCK_HALF)[None, :]
    mask = (rt < seqlen) & (rk < rotary_half)
    cos = tl.load(COS + rt * rotary_half + rk, mask=mask, other=1.0)
    sin = tl.load(SIN + rt * rotary_half + rk, mask=mask, other=0.0)
    x0 = tl.load(X + row + rk, mask=mask, other=0.0)
    x1 = tl.load(X + row + rotary_half + rk, mask=mask, other=0.0)
    tl.store(OUT + row + rk, x0 * cos - x1 * sin, mask=mask)
    tl.store(OUT + row + rotary_half + rk, x0 * sin + x1 * cos, mask=mask)

    # the features past the rotary part are copied
    rp = 2 * rotary_half + tl.arange(0, BLOCK_PASS)[None, :]
    pass_mask = (rt < seqlen) & (rp < headdim)
    tl.store(OUT + row + rp, tl.load(X + row + rp, mask=pass_mask), mask=pass_mask)


def apply_rotary(x, cos, sin):
    batch, seqlen, nheads, headdim = x.shape
    seqlen_ro, rotary_half = cos.shape
    assert sin.shape == cos.shape
    assert 2 * rotary_half <= headdim <= 256
    assert seqlen_ro >= seqlen
    assert batch <= 65535 and nheads <= 65535
    x, cos, sin = x.contiguous(), cos.contiguous(), sin.contiguous()
    out = torch.empty_like(x)
    grid = lambda META: (triton.cdiv(seqlen, META["BLOCK_T"]), nheads, batch)
    rotary_kernel[grid](
        out,
        x,
        cos,
        sin,
        seqlen,
        nheads,
        headdim,
        rotary_half,
        BLOCK_T=8,
        BLOCK_HALF=triton.next_power_of_2(rotary_half),
        BLOCK_PASS=triton.next_power_of_2(headdim),
    )
    return out
