import torch
import triton
import triton.language as tl


@triton.jit
def pick_kernel(logits, labels, out, V):
    row = tl.program_id(0).to(tl.int64)
    label = tl.load(labels + row)
    picked = tl.load(logits + row * V + label, label >= 0, 0.0)
    tl.store(out + row, picked)


def pick(logits, labels):
    rows, V = logits.shape
    assert labels.shape == (rows,) and labels.dtype == torch.int64
    logits, labels = logits.contiguous(), labels.contiguous()
    assert labels.max() < V
    out = logits.new_empty(rows)
    pick_kernel[(rows,)](logits, labels, out, V)
    return out
