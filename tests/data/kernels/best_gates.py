import torch
import triton
import triton.language as tl


@triton.jit
def best_gates_kernel(x, out, N, COUNT, WIDTH: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    cols = tl.arange(0, WIDTH)
    gates = tl.sigmoid(tl.load(x + row * N + cols, cols < N, 0.0))
    gates = tl.where(cols < N, gates, -2.0)
    for place in range(COUNT):
        top = tl.max(gates, 0)
        tl.store(out + row * COUNT + place, top)
        gates = tl.where(gates == top, -2.0, gates)


def best_gates(x, count):
    M, N = x.shape
    assert 1 <= count <= min(N, 8) and N <= 256
    out = x.new_empty(M, count)
    best_gates_kernel[(M,)](x.contiguous(), out, N, count, triton.next_power_of_2(N))
    return out
