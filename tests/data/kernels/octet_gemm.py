import torch
import triton
import triton.language as tl


@triton.jit
def k_nt(u, v, w, nu, nv, nd):
    me = tl.program_id(0)
    tu = (nu + 31) >> 5
    tv = (nv + 31) >> 5
    # Each of the 8 dies takes 4 neighbouring tiles from every run of 32.
    moved = (me >> 5 << 5) | ((me & 7) << 2) | ((me >> 3) & 3)
    me = tl.where(me < (tu * tv) >> 5 << 5, moved, me)
    iu = (((me // tv) << 5) + tl.arange(0, 32)).to(tl.int64)
    iv = (((me % tv) << 5) + tl.arange(0, 32)).to(tl.int64)
    r = tl.zeros((32, 32), tl.float32)
    for s in range((nd + 63) >> 6):
        j = (s << 6) + tl.arange(0, 64)
        p = tl.load(u + iu[:, None] * nd + j[None, :], (iu[:, None] < nu) & (j[None, :] < nd), 0.0)
        q = tl.load(v + iv[None, :] * nd + j[:, None], (iv[None, :] < nv) & (j[:, None] < nd), 0.0)
        r += tl.dot(p, q)
    tl.store(w + iu[:, None] * nv + iv[None, :], r, (iu[:, None] < nu) & (iv[None, :] < nv))


def mm_nt(u, v):
    nu, nd = u.shape
    nv, nd2 = v.shape
    if nd != nd2 or u.dtype != v.dtype:
        raise ValueError("u and v must share their last dimension and dtype")
    w = torch.empty(nu, nv, dtype=u.dtype, device=u.device)
    k_nt[(((nu + 31) >> 5) * ((nv + 31) >> 5),)](u.contiguous(), v.contiguous(), w, nu, nv, nd)
    return w
