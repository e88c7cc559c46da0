import math

import torch
import triton
import triton.language as tl

SETTINGS = {"QUERIES": 16, "DOCS": 64, "FEATURES": 32, "num_warps": 4}


@triton.jit
def similarity_kernel(
    queries,
    docs,
    sim,
    nq,
    nd,
    dim,
    q_row,
    q_col,
    d_row,
    d_col,
    QUERIES: tl.constexpr,
    DOCS: tl.constexpr,
    FEATURES: tl.constexpr,
):
    q = tl.program_id(0).to(tl.int64) * QUERIES + tl.arange(0, QUERIES)
    page = tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)
    d = page.to(tl.int64) * DOCS + tl.arange(0, DOCS)
    f = tl.arange(0, FEATURES).to(tl.int64)
    dots = tl.zeros((QUERIES, DOCS), dtype=tl.float32)
    for _ in range(0, dim, FEATURES):
        qv = tl.load(
            queries + q[:, None] * q_row + f[None, :] * q_col,
            mask=(q[:, None] < nq) & (f[None, :] < dim),
            other=0.0,
        )
        dv = tl.load(
            docs + d[None, :] * d_row + f[:, None] * d_col,
            mask=(d[None, :] < nd) & (f[:, None] < dim),
            other=0.0,
        )
        dots += tl.dot(qv, dv)
        f += FEATURES
    tl.store(sim + q[:, None] * nd + d[None, :], dots, mask=(q[:, None] < nq) & (d[None, :] < nd))


def _grid(nq, nd):
    pages = math.ceil(nd / SETTINGS["DOCS"])
    height = min(pages, 65535)
    return math.ceil(nq / SETTINGS["QUERIES"]), height, math.ceil(pages / height)


def similarity(queries, docs):
    if queries.ndim != 2 or docs.ndim != 2:
        raise ValueError("queries and docs must be matrices")
    if queries.shape[1] != docs.shape[1] or queries.dtype != docs.dtype:
        raise ValueError("queries and docs must come from the same encoder")
    nq, dim = queries.shape
    nd = len(docs)
    sim = torch.empty((nq, nd), dtype=torch.float32, device=docs.device)
    similarity_kernel[_grid(nq, nd)](
        queries, docs, sim, nq, nd, dim, *queries.stride(), *docs.stride(), **SETTINGS
    )
    return sim
