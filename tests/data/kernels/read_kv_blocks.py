import torch
import triton
import triton.language as tl


@triton.jit
def _swap_out_kernel(
    k_cache, v_cache, block_ids, staging, num_blocks, block_numel, BLOCK: tl.constexpr
):
    i = tl.program_id(0).to(tl.int64)
    is_value = tl.program_id(1)
    block_id = tl.load(block_ids + i).to(tl.int64)
    valid = (block_id >= 0) & (block_id < num_blocks)

    if is_value == 1:
        src = v_cache + block_id * block_numel
    else:
        src = k_cache + block_id * block_numel
    dst = staging + (i * 2 + is_value) * block_numel

    for step in range(tl.cdiv(block_numel, BLOCK)):
        offs = step * BLOCK + tl.arange(0, BLOCK)
        data = tl.load(src + offs, mask=(offs < block_numel) & valid, other=0.0)
        tl.store(dst + offs, data, mask=offs < block_numel)


def swap_out(k_cache, v_cache, block_ids):
    """Packs the given cache blocks into one buffer, keys then values."""
    num_blocks, block_size, width = k_cache.shape
    assert v_cache.shape == k_cache.shape and v_cache.dtype == k_cache.dtype
    assert k_cache.is_contiguous() and v_cache.is_contiguous()
    assert block_size <= 256 and width <= 16384
    (n,) = block_ids.shape
    staging = torch.empty((n, 2, block_size, width), dtype=k_cache.dtype, device=k_cache.device)
    _swap_out_kernel[(n, 2)](
        k_cache,
        v_cache,
        block_ids.contiguous(),
        staging,
        num_blocks,
        block_size * width,
        BLOCK=1024,
    )
    return staging
