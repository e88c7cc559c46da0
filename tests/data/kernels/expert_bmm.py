import torch
import triton
import triton.language as tl


def _scratch(size, alignment, stream):
    return torch.empty(size, dtype=torch.int8, device="cuda")


@triton.jit
def expert_bmm_kernel(
    act,
    wgt,
    res,
    cap,
    hidden,
    ffn,
    CAP_BLK: tl.constexpr,
    FFN_BLK: tl.constexpr,
    HID_BLK: tl.constexpr,
):
    expert = tl.program_id(2).to(tl.int64)
    tok = tl.program_id(0) * CAP_BLK
    feat = tl.program_id(1) * FFN_BLK

    act_d = tl.make_tensor_descriptor(
        act + expert * cap * hidden, [cap, hidden], [hidden, 1], [CAP_BLK, HID_BLK]
    )
    wgt_d = tl.make_tensor_descriptor(
        wgt + expert * hidden * ffn, [hidden, ffn], [ffn, 1], [HID_BLK, FFN_BLK]
    )
    res_d = tl.make_tensor_descriptor(
        res + expert * cap * ffn, [cap, ffn], [ffn, 1], [CAP_BLK, FFN_BLK]
    )

    partial = tl.zeros([CAP_BLK, FFN_BLK], dtype=tl.float32)
    for h in range(0, hidden, HID_BLK):
        partial += tl.dot(act_d.load([tok, h]), wgt_d.load([h, feat]))
    res_d.store([tok, feat], partial.to(res.dtype.element_ty))


def expert_bmm(act, wgt):
    """(experts, capacity, hidden) x (experts, hidden, ffn) -> (experts, capacity, ffn)"""
    assert act.ndim == 3 and wgt.ndim == 3
    experts, cap, hidden = act.shape
    ffn = wgt.shape[2]
    assert wgt.shape[0] == experts and wgt.shape[1] == hidden
    assert hidden % 8 == 0 and ffn % 8 == 0
    assert experts <= 1024 and ffn <= 1 << 20
    for t in (act, wgt):
        assert t.is_contiguous() and t.dtype == torch.float16 and t.data_ptr() % 16 == 0
    triton.set_allocator(_scratch)
    res = act.new_empty(experts, cap, ffn)
    launch = (triton.cdiv(cap, 64), triton.cdiv(ffn, 64), experts)
    expert_bmm_kernel[launch](act, wgt, res, cap, hidden, ffn, 64, 64, 32, num_warps=4)
    return res
