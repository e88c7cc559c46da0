import torch
import triton
import triton.language as tl


@triton.jit
def dense_relu_fwd(
    inp,
    weight,
    out,
    n_rows,
    n_out,
    n_in,
    inp_ld,
    weight_ld,
    ROWS: tl.constexpr = 64,
    COLS: tl.constexpr = 64,
    DEPTH: tl.constexpr = 32,
):
    row0 = tl.program_id(0) * ROWS
    col0 = tl.program_id(1) * COLS
    inp_blk = tl.make_block_ptr(
        base=inp,
        shape=(n_rows, n_in),
        strides=(inp_ld, 1),
        offsets=(row0, 0),
        block_shape=(ROWS, DEPTH),
        order=(1, 0),
    )
    # The weight is stored as (out, in) and read as its transpose.
    weight_blk = tl.make_block_ptr(
        base=weight,
        shape=(n_in, n_out),
        strides=(1, weight_ld),
        offsets=(0, col0),
        block_shape=(DEPTH, COLS),
        order=(0, 1),
    )
    y = tl.zeros((ROWS, COLS), dtype=tl.float32)
    for _ in range(0, n_in, DEPTH):
        x = tl.load(inp_blk, boundary_check=(0, 1), padding_option="zero")
        w = tl.load(weight_blk, boundary_check=(0, 1), padding_option="zero")
        y += tl.dot(x, w)
        inp_blk = tl.advance(inp_blk, (0, DEPTH))
        weight_blk = tl.advance(weight_blk, (DEPTH, 0))
    out_blk = tl.make_block_ptr(
        base=out,
        shape=(n_rows, n_out),
        strides=(n_out, 1),
        offsets=(row0, col0),
        block_shape=(ROWS, COLS),
        order=(1, 0),
    )
    tl.store(out_blk, tl.maximum(y, 0.0).to(out.dtype.element_ty), boundary_check=(0, 1))


def dense_relu(inp, weight):
    if inp.ndim != 2 or weight.ndim != 2 or inp.shape[1] != weight.shape[1]:
        raise ValueError(
            f"cannot multiply {tuple(inp.shape)} by the transpose of {tuple(weight.shape)}"
        )
    if inp.stride(1) != 1 or weight.stride(1) != 1:
        raise ValueError("the last dimension must be dense")
    if inp.dtype != torch.float16 or weight.dtype != torch.float16:
        raise TypeError("only float16 is supported")
    n_rows, n_in = inp.shape
    n_out = weight.shape[0]
    grid = (triton.cdiv(n_rows, 64), triton.cdiv(n_out, 64))
    if grid[1] > 65535:
        raise ValueError("too many output features")
    out = inp.new_empty((n_rows, n_out))
    dense_relu_fwd[grid](inp, weight, out, n_rows, n_out, n_in, inp.stride(0), weight.stride(0))
    return out
