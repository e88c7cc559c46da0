import torch
import triton
import triton.language as tl


@triton.jit
def loss_kernel(logits, labels, losses, V, pitch, CHUNK: tl.constexpr):
    row = tl.program_id(0)
    logits += row.to(tl.int64) * pitch
    label = tl.load(labels + row)
    if label == -100:
        tl.store(losses + row, 0.0)
        return
    total = 0.0
    for c in range(tl.cdiv(V, CHUNK)):
        v = c * CHUNK + tl.arange(0, CHUNK)
        total += tl.sum(tl.exp(tl.load(logits + v, v < V, float("-inf")).to(tl.float32)))
    tl.store(losses + row, tl.log(total) - tl.load(logits + label))


def loss(logits, labels):
    rows, V = logits.shape
    assert logits.stride(-1) == 1 and labels.shape == (rows,) and labels.is_contiguous()
    losses = torch.empty(rows, device=logits.device)
    loss_kernel[(rows,)](logits, labels, losses, V, logits.stride(0), CHUNK=64)
    return losses
