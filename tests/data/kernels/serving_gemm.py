from dataclasses import dataclass, replace

import torch
import triton
import triton.language as tl


@dataclass(frozen=True)
class KernelConfig:
    block_m: int = 64
    block_n: int = 128
    block_k: int = 32
    warps: int = 4


DEFAULT = KernelConfig()


def config_for(m):
    if m < 32:
        return replace(DEFAULT, block_m=16, block_n=64, warps=2)
    return DEFAULT


@triton.jit
def _serve(
    act, wt, res, m, n, k, block_m: tl.constexpr, block_n: tl.constexpr, block_k: tl.constexpr
):
    m_blocks = tl.cdiv(m, block_m)
    n_idx = tl.program_id(0) // m_blocks
    m_idx = tl.program_id(0) - n_idx * m_blocks
    a_blk = tl.make_block_ptr(act, (m, k), (k, 1), (m_idx * block_m, 0), (block_m, block_k), (1, 0))
    w_blk = tl.make_block_ptr(wt, (k, n), (1, k), (0, n_idx * block_n), (block_k, block_n), (0, 1))
    acc = tl.zeros((block_m, block_n), dtype=tl.float32)
    for _ in range(0, k, block_k):
        a = tl.load(a_blk, boundary_check=(0, 1), padding_option="zero")
        w = tl.load(w_blk, boundary_check=(0, 1), padding_option="zero")
        acc += tl.dot(a, w)
        a_blk = tl.advance(a_blk, (0, block_k))
        w_blk = tl.advance(w_blk, (block_k, 0))
    i = (m_idx * block_m + tl.arange(0, block_m)).to(tl.int64)
    j = n_idx * block_n + tl.arange(0, block_n)
    tl.store(res + i[:, None] * n + j[None, :], acc, mask=(i[:, None] < m) & (j[None, :] < n))


def apply_linear(act, wt):
    m, k = act.shape
    n, in_features = wt.shape
    if in_features != k or act.dtype != wt.dtype:
        raise ValueError("activation and weight do not match")
    if not (act.is_contiguous() and wt.is_contiguous()):
        raise ValueError("activation and weight must be contiguous")
    cfg = config_for(m)
    res = torch.empty((m, n), dtype=act.dtype, device=act.device)
    blocks = triton.cdiv(m, cfg.block_m) * triton.cdiv(n, cfg.block_n)
    _serve[(blocks,)](
        act, wt, res, m, n, k, cfg.block_m, cfg.block_n, cfg.block_k, num_warps=cfg.warps
    )
    return res
