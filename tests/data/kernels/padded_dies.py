import torch
import triton
import triton.language as tl

DIES = tl.constexpr(8)
EDGE = tl.constexpr(32)


def round_up(x, multiple):
    return (x + multiple - 1) // multiple * multiple


@triton.jit
def logits_kernel(states, table, logits, n_states, vocab, dim, temperature):
    launched = tl.num_programs(0)
    slot = (tl.program_id(0) % DIES) * (launched // DIES) + tl.program_id(0) // DIES
    state_tiles = tl.cdiv(n_states, EDGE)
    v_first = (slot // state_tiles) * EDGE
    s_first = (slot % state_tiles) * EDGE
    if v_first >= vocab:
        return
    lane = tl.arange(0, EDGE).to(tl.int64)
    s, v = s_first + lane, v_first + lane
    s_safe = tl.minimum(s, n_states - 1)
    v_safe = tl.where(v < vocab, v, 0)
    score = tl.zeros((EDGE, EDGE), dtype=tl.float32)
    done = 0
    while done < dim:
        e = done + lane
        left = tl.load(
            states + s_safe[:, None] * dim + e[None, :], mask=e[None, :] < dim, other=0.0
        )
        right = tl.load(
            table + v_safe[:, None] * dim + e[None, :], mask=e[None, :] < dim, other=0.0
        )
        score += tl.dot(left, right.T)
        done += EDGE
    tl.store(
        logits + s[:, None] * vocab + v[None, :],
        score / temperature,
        mask=(s[:, None] < n_states) & (v[None, :] < vocab),
    )


def lm_head(states, table, temperature=1.0):
    n_states, dim = states.shape
    vocab, table_dim = table.shape
    assert table_dim == dim
    logits = torch.empty(n_states, vocab, dtype=torch.float32, device=states.device)
    tiles = triton.cdiv(n_states, EDGE.value) * triton.cdiv(vocab, EDGE.value)
    logits_kernel[(round_up(tiles, DIES.value),)](
        states.contiguous(), table.contiguous(), logits, n_states, vocab, dim, temperature
    )
    return logits
