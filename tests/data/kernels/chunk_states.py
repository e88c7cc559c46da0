import torch
import triton
import triton.language as tl


@triton.jit(do_not_specialize=["T"])
def _chunk_h(k, v, h, T, K: tl.constexpr, V: tl.constexpr, BT: tl.constexpr):
    i_n = tl.program_id(0).to(tl.int64)
    NT = tl.cdiv(T, BT)
    b_h = tl.zeros([K, V], dtype=tl.float32)
    for i_t in range(NT):
        p_h = tl.make_block_ptr(
            h + (i_n * NT + i_t) * K * V, (K, V), (V, 1), (0, 0), (K, V), (1, 0)
        )
        tl.store(p_h, b_h)
        p_k = tl.make_block_ptr(k + i_n * T * K, (K, T), (1, K), (0, i_t * BT), (K, BT), (0, 1))
        p_v = tl.make_block_ptr(v + i_n * T * V, (T, V), (V, 1), (i_t * BT, 0), (BT, V), (1, 0))
        b_h += tl.dot(
            tl.load(p_k, boundary_check=(1,), padding_option="zero"),
            tl.load(p_v, boundary_check=(0,), padding_option="zero"),
        )


def states(k, v):
    B, T, K, V = *k.shape, v.shape[-1]
    assert v.shape == (B, T, V) and K in (16, 64) and V in (16, 64)
    h = k.new_empty(B, triton.cdiv(T, 16), K, V, dtype=torch.float32)
    _chunk_h[(B,)](k.contiguous(), v.contiguous(), h, T, K=K, V=V, BT=16)
    return h
