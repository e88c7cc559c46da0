import torch
import triton
import triton.language as tl


def _scratch(size, alignment, stream):
    return torch.empty(size, dtype=torch.int8, device="cuda")


@triton.jit
def swiglu_kernel(
    x_ptr, gate_ptr, up_ptr, h_ptr, T, F, D, BT: tl.constexpr, BF: tl.constexpr, BD: tl.constexpr
):
    xd = tl.make_tensor_descriptor(x_ptr, shape=[T, D], strides=[D, 1], block_shape=[BT, BD])
    gd = tl.make_tensor_descriptor(gate_ptr, shape=[D, F], strides=[F, 1], block_shape=[BD, BF])
    ud = tl.make_tensor_descriptor(up_ptr, shape=[D, F], strides=[F, 1], block_shape=[BD, BF])
    hd = tl.make_tensor_descriptor(h_ptr, shape=[T, F], strides=[F, 1], block_shape=[BT, BF])
    pt, pf = tl.program_id(0), tl.program_id(1)
    g = tl.zeros((BT, BF), dtype=tl.float32)
    u = tl.zeros((BT, BF), dtype=tl.float32)
    for d in range(0, D, BD):
        x = xd.load([pt * BT, d])
        g = tl.dot(x, gd.load([d, pf * BF]), g)
        u = tl.dot(x, ud.load([d, pf * BF]), u)
    hd.store([pt * BT, pf * BF], (g * tl.sigmoid(g) * u).to(h_ptr.dtype.element_ty))


def swiglu(x, gate, up):
    T, D = x.shape
    F = gate.shape[-1]
    if gate.shape != (D, F) or up.shape != (D, F):
        raise ValueError("gate and up must be (D, F)")
    for t in (x, gate, up):
        if t.dtype != torch.float16 or not t.is_contiguous() or t.data_ptr() % 16:
            raise ValueError("operands must be aligned, contiguous and float16")
    if D % 8 or F % 8 or F > 2**20:
        raise ValueError("D and F must be multiples of 8, and F at most 2**20")
    triton.set_allocator(_scratch)
    h = x.new_empty((T, F))
    swiglu_kernel[(triton.cdiv(T, 32), triton.cdiv(F, 64))](
        x, gate, up, h, T, F, D, BT=32, BF=64, BD=32
    )
    return h
