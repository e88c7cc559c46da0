import torch
import triton
import triton.language as tl


@triton.jit
def _moe_sum_reduce_kernel(
    input_ptr,
    input_stride_0,
    input_stride_1,
    output_ptr,
    output_stride_0,
    token_num: int,
    topk_num: int,
    hidden_dim: int,
    routed_scaling_factor: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_DIM: tl.constexpr,
):
    input_stride_0 = tl.cast(input_stride_0, dtype=tl.int64)
    input_stride_1 = tl.cast(input_stride_1, dtype=tl.int64)
    output_stride_0 = tl.cast(output_stride_0, dtype=tl.int64)

    token_start = tl.program_id(0) * BLOCK_M
    token_end = min(token_start + BLOCK_M, token_num)
    dim_start = tl.program_id(1) * BLOCK_DIM
    dim_end = min(dim_start + BLOCK_DIM, hidden_dim)
    offs_dim = dim_start + tl.arange(0, BLOCK_DIM)

    for token_index in range(token_start, token_end):
        accumulator = tl.zeros((BLOCK_DIM,), dtype=tl.float32)
        input_t_ptr = input_ptr + token_index * input_stride_0 + offs_dim
        for i in range(0, topk_num):
            accumulator += tl.load(
                input_t_ptr + i * input_stride_1, mask=offs_dim < dim_end, other=0.0
            )
        tl.store(
            output_ptr + token_index * output_stride_0 + offs_dim,
            (accumulator * routed_scaling_factor).to(output_ptr.dtype.element_ty),
            mask=offs_dim < dim_end,
        )


def moe_sum_reduce_triton(input: torch.Tensor, output: torch.Tensor, routed_scaling_factor: float):
    assert input.is_contiguous() and output.is_contiguous()
    token_num, topk_num, hidden_dim = input.shape
    assert output.shape == (token_num, hidden_dim)
    assert hidden_dim <= 2**24
    BLOCK_M = 2
    BLOCK_DIM = 1024
    grid = (triton.cdiv(token_num, BLOCK_M), triton.cdiv(hidden_dim, BLOCK_DIM))
    _moe_sum_reduce_kernel[grid](
        input,
        input.stride(0),
        input.stride(1),
        output,
        output.stride(0),
        token_num=token_num,
        topk_num=topk_num,
        hidden_dim=hidden_dim,
        routed_scaling_factor=routed_scaling_factor,
        BLOCK_M=BLOCK_M,
        BLOCK_DIM=BLOCK_DIM,
    )
