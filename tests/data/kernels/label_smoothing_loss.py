import torch
import triton
import triton.language as tl


@triton.jit
def smoothed_ce_fwd(
    loss_ptr,
    logits_ptr,
    labels_ptr,
    logits_row_stride,
    n_cols,
    smoothing,
    ignore_index,
    BLOCK_SIZE: tl.constexpr,
):
    row_idx = tl.program_id(0)
    logits_ptr += row_idx * tl.cast(logits_row_stride, tl.int64)
    label = tl.load(labels_ptr + row_idx)
    if label == ignore_index:
        tl.store(loss_ptr + row_idx, 0.0)
        return
    m_i = -float("inf")
    l_i = 0.0
    total = 0.0
    for col_offset in range(0, n_cols, BLOCK_SIZE):
        cols = col_offset + tl.arange(0, BLOCK_SIZE)
        logits = tl.load(logits_ptr + cols, mask=cols < n_cols, other=-float("inf")).to(tl.float32)
        total += tl.sum(tl.where(cols < n_cols, logits, 0.0))
        m_new = tl.maximum(m_i, tl.max(logits))
        l_i = l_i * tl.exp(m_i - m_new) + tl.sum(tl.exp(logits - m_new))
        m_i = m_new
    picked = tl.load(logits_ptr + label)
    tl.store(
        loss_ptr + row_idx,
        m_i + tl.log(l_i) - smoothing * total / n_cols - (1 - smoothing) * picked,
    )


def cross_entropy_loss(logits, labels, smoothing=0.1, ignore_index=-100):
    """Each label is a column of logits, or ignore_index."""
    n_rows, n_cols = logits.shape
    assert labels.shape == (n_rows,)
    if logits.stride(-1) != 1:
        logits = logits.contiguous()
    losses = torch.empty(n_rows, dtype=torch.float, device=logits.device)
    BLOCK_SIZE = min(triton.next_power_of_2(n_cols), 2048)
    smoothed_ce_fwd[(n_rows,)](
        losses,
        logits,
        labels.contiguous(),
        logits.stride(0),
        n_cols,
        smoothing,
        ignore_index,
        BLOCK_SIZE=BLOCK_SIZE,
        num_warps=8,
    )
    return losses
