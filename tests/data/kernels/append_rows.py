import torch
import triton
import triton.language as tl


@triton.jit
def append_kernel(new, cache, start, room, WIDTH: tl.constexpr):
    step, seq = tl.program_id(0), tl.program_id(1).to(tl.int64)
    lanes = tl.arange(0, WIDTH)
    row = tl.load(new + (seq * tl.num_programs(0) + step) * WIDTH + lanes)
    tl.store(cache + (seq * room + start + step) * WIDTH + lanes, row)


def append(new, cache, start):
    batch, steps, width = new.shape
    room = cache.shape[1]
    assert cache.shape == (batch, room, width) and cache.is_contiguous()
    assert width == 64 and batch <= 1024 and 0 <= start and start + steps <= room
    append_kernel[(steps, batch)](new.contiguous(), cache, start, room, width)
