import torch
import triton
import triton.language as tl


@triton.jit(do_not_specialize=["T"])
def chunk_scaled_dot_kkt_fwd_kernel(
    k,
    beta,
    A,
    T,
    H: tl.constexpr,
    K: tl.constexpr,
    BT: tl.constexpr,
    BK: tl.constexpr,
):
    i_t, i_bh = tl.program_id(0), tl.program_id(1).to(tl.int64)
    i_b, i_h = i_bh // H, i_bh % H
    bos = i_b * T

    p_beta = tl.make_block_ptr(beta + bos * H + i_h, (T,), (H,), (i_t * BT,), (BT,), (0,))
    b_beta = tl.load(p_beta, boundary_check=(0,), padding_option="zero")

    b_A = tl.zeros([BT, BT], dtype=tl.float32)
    for i_k in range(tl.cdiv(K, BK)):
        p_k = tl.make_block_ptr(
            k + (bos * H + i_h) * K, (T, K), (H * K, 1), (i_t * BT, i_k * BK), (BT, BK), (1, 0)
        )
        b_k = tl.load(p_k, boundary_check=(0, 1), padding_option="zero")
        b_A += tl.dot(b_k, tl.trans(b_k))

    o_i = tl.arange(0, BT)
    b_A = tl.where(o_i[:, None] > o_i[None, :], b_A * b_beta[:, None], 0)
    p_A = tl.make_block_ptr(
        A + (bos * H + i_h) * BT, (T, BT), (BT * H, 1), (i_t * BT, 0), (BT, BT), (1, 0)
    )
    tl.store(p_A, b_A.to(p_A.dtype.element_ty), boundary_check=(0, 1))


def chunk_scaled_dot_kkt_fwd(k: torch.Tensor, beta: torch.Tensor) -> torch.Tensor:
    B, T, H, K = k.shape
    assert beta.shape == (B, T, H)
    assert K <= 256 and B * H <= 65535
    k, beta = k.contiguous(), beta.contiguous()
    BT = 32
    A = torch.empty(B, T, H, BT, device=k.device, dtype=torch.float32)
    chunk_scaled_dot_kkt_fwd_kernel[(triton.cdiv(T, BT), B * H)](
        k=k, beta=beta, A=A, T=T, H=H, K=K, BT=BT, BK=32
    )
    return A
