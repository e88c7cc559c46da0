import torch
import triton
import triton.language as tl


@triton.jit
def _logits(
    hidden,
    weight,
    logits,
    n_tokens,
    vocab,
    width,
    TOK: tl.constexpr,
    VOC: tl.constexpr,
    DIM: tl.constexpr,
):
    per_column = tl.cdiv(n_tokens, TOK)
    tok = tl.program_id(0) % per_column * TOK + tl.arange(0, TOK)
    voc = tl.program_id(0) // per_column * VOC + tl.arange(0, VOC)
    dim = tl.arange(0, DIM)
    h_ptrs = hidden + tok.to(tl.int64)[:, None] * width + dim[None, :]
    w_ptrs = weight + voc.to(tl.int64)[None, :] * width + dim[:, None]
    live_tok = tok[:, None] < n_tokens
    live_voc = voc[None, :] < vocab
    total = tl.zeros([TOK, VOC], tl.float32)
    for done in range(0, width, DIM):
        h = tl.load(h_ptrs, live_tok & (dim[None, :] < width - done), 0.0)
        w = tl.load(w_ptrs, live_voc & (dim[:, None] < width - done), 0.0)
        total = tl.dot(h, w, total)
        h_ptrs += DIM
        w_ptrs += DIM
    tl.store(logits + tok.to(tl.int64)[:, None] * vocab + voc[None, :], total, live_tok & live_voc)


class LMHead(torch.nn.Module):
    def __init__(self, width, vocab):
        super().__init__()
        self.weight = torch.nn.Parameter(
            torch.randn(vocab, width) * width**-0.5, requires_grad=False
        )

    def forward(self, hidden):
        weight = self.weight.to(hidden.dtype).contiguous()
        vocab, width = weight.shape
        if hidden.dim() != 2 or hidden.size(1) != width:
            raise ValueError(f"expected (tokens, {width}), got {tuple(hidden.shape)}")
        hidden = hidden.contiguous()
        n_tokens = hidden.size(0)
        logits = torch.empty(n_tokens, vocab, dtype=torch.float32, device=hidden.device)
        blocks = triton.cdiv(n_tokens, 32) * triton.cdiv(vocab, 128)
        _logits[(blocks,)](hidden, weight, logits, n_tokens, vocab, width, TOK=32, VOC=128, DIM=32)
        return logits
