import torch
import triton
import triton.language as tl


@triton.jit
def frame_signal(
    wave,
    window,
    frames,
    n_frames,
    n_samples,
    hop,
    wave_stride,
    FRAME: tl.constexpr,
    PER_PROGRAM: tl.constexpr,
):
    clip = tl.program_id(1).to(tl.int64)
    frame = (tl.program_id(0) * PER_PROGRAM + tl.arange(0, PER_PROGRAM)).to(tl.int64)
    tap = tl.arange(0, FRAME)
    real = frame[:, None] < n_frames

    samples = tl.load(wave + clip * wave_stride + frame[:, None] * hop + tap[None, :], mask=real)
    weighted = samples * tl.load(window + tap)[None, :]
    tl.store(
        frames + (clip * n_frames + frame[:, None]) * FRAME + tap[None, :], weighted, mask=real
    )


def windowed_frames(wave, window, hop):
    clips, n_samples = wave.shape
    (frame_len,) = window.shape
    assert wave.stride(1) == 1 and window.is_contiguous()
    assert 16 <= frame_len <= 2048 and frame_len & (frame_len - 1) == 0
    assert 1 <= hop <= frame_len <= n_samples and clips < 65536
    n_frames = 1 + (n_samples - frame_len) // hop
    frames = wave.new_empty((clips, n_frames, frame_len))
    frame_signal[(triton.cdiv(n_frames, 4), clips)](
        wave,
        window,
        frames,
        n_frames,
        n_samples,
        hop,
        wave.stride(0),
        FRAME=frame_len,
        PER_PROGRAM=4,
    )
    return frames
