import torch
import triton
import triton.language as tl


@triton.jit
def silu(z):
    return z * tl.sigmoid(z)


@triton.jit
def fetch(base, u, v, su, sv, nu, nv):
    return tl.load(
        base + u[:, None] * su + v[None, :] * sv,
        mask=(u[:, None] < nu) & (v[None, :] < nv),
        other=0.0,
    )


@triton.heuristics(values={"BIASED": lambda kw: kw["beta"] is not None})
@triton.jit
def up_proj(
    xs,
    theta,
    beta,
    ys,
    T,
    F,
    E,
    xs0,
    xs1,
    th0,
    th1,
    bT: tl.constexpr,
    bF: tl.constexpr,
    bE: tl.constexpr,
    BIASED: tl.constexpr,
):
    me = tl.program_id(0)
    nF = tl.cdiv(F, bF)
    iT = me // nF
    iF = me - iT * nF
    tt = (iT * bT + tl.arange(0, bT)).to(tl.int64)
    ff = (iF * bF + tl.arange(0, bF)).to(tl.int64)
    ee = tl.arange(0, bE).to(tl.int64)

    z = tl.zeros((bT, bF), tl.float32)
    for e in range(0, E, bE):
        z += tl.dot(fetch(xs, tt, e + ee, xs0, xs1, T, E), fetch(theta, e + ee, ff, th1, th0, E, F))
    if BIASED:
        z += tl.load(beta + ff, mask=ff < F, other=0.0)[None, :]
    tl.store(
        ys + tt[:, None] * F + ff[None, :],
        silu(z).to(ys.dtype.element_ty),
        mask=(tt[:, None] < T) & (ff[None, :] < F),
    )


def ffn_up(xs, theta, beta=None):
    assert xs.ndim == theta.ndim == 2
    assert xs.dtype == theta.dtype == torch.float16
    T, E = xs.shape
    F = theta.shape[0]
    assert theta.shape[1] == E
    if beta is not None:
        assert beta.shape == (F,) and beta.is_contiguous() and beta.dtype == xs.dtype
    ys = torch.empty(T, F, dtype=xs.dtype, device=xs.device)
    bT = 16 if T <= 16 else 64
    up_proj[(triton.cdiv(T, bT) * triton.cdiv(F, 64),)](
        xs,
        theta,
        beta,
        ys,
        T,
        F,
        E,
        xs.stride(0),
        xs.stride(1),
        theta.stride(0),
        theta.stride(1),
        bT=bT,
        bF=64,
        bE=32,
    )
    return ys
