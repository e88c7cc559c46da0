"""The rules that guess what a GEMM is meant to do: they refute no idiom, and pass no slip."""

import pytest
from lint.sound_kernels import changed, edited, sound, verdict

ALLOCATED, RETURNED = "torch.empty((M, N)", "    return c\n"
ROWS_OF_A, LOOP = "A + rm[:, None] * K", "for k in range(0, K, BK)"
IDIOMS = {
    "padded rows, cut off": [
        (ALLOCATED, "torch.empty((triton.cdiv(M, 32) * 32, N)"),
        (RETURNED, "    return c[:M]\n"),
    ],
    "padded rows, left zero": [(ALLOCATED, "torch.zeros((triton.cdiv(M, 128) * 128, N)")],
    "padded weights": [("b.shape == (K, N)", "b.shape == (triton.cdiv(K, 16) * 16, N)")],
    "flipped rows": [(ROWS_OF_A, "A + (M - 1 - rm[:, None]) * K")],
    "half of each row": [
        (ROWS_OF_A, "A + rm[:, None] * 2 * K"),
        ("M, K = a.shape\n", "M, K = a.shape[0], b.shape[0]\n    assert a.shape == (M, 2 * K)\n"),
    ],
    "lower tiles only": [
        (ALLOCATED, "torch.zeros((M, N)"),
        ("    rm = pid_m", "    if pid_n > pid_m:\n        return\n    rm = pid_m"),
    ],
    "lower tiles, and then tril": [
        ("    rm = pid_m", "    if pid_n > pid_m:\n        return\n    rm = pid_m"),
        (RETURNED, "    return c.tril()\n"),
    ],
    "lower tiles, if a flag asks": [
        ("    rm = pid_m", "    if FLAG and pid_n > pid_m:\n        return\n    rm = pid_m"),
        ("BK: tl.constexpr", "BK: tl.constexpr, FLAG: tl.constexpr"),
        ("32, 32, 16)", "32, 32, 16, is_causal)"),
        ("bias):\n", "bias, is_causal=False):\n"),
    ],
    "the tail of K is left to PyTorch": [
        (LOOP, "for k in range(0, K // BK * BK, BK)"),
        (RETURNED, "    c += a[:, K // 32 * 32 :] @ b[K // 32 * 32 :]\n" + RETURNED),
    ],
}
SLIPS = {
    "added to itself": ("acc = tl.dot(a, b, acc)", "acc += tl.dot(a, b, acc)"),
    "causal, with no mask": (LOOP, "for k in range(0, min(K, pid_m * BM + BM), BK)"),
}


@pytest.mark.parametrize("name", IDIOMS)
def test_an_idiom_is_not_refuted(name):
    text = edited(sound("bias_gemm"), IDIOMS[name])
    assert verdict(text).status == ("proved" if name == "padded weights" else "partial")


@pytest.mark.parametrize("name", SLIPS)
def test_a_slip_is_not_proved(name):
    assert verdict(sound("bias_gemm")).status == "proved"
    assert verdict(changed(sound("bias_gemm"), *SLIPS[name])).status == "partial"


def test_a_bias_that_the_wrapper_has_divided_may_be_added_by_each_part():
    text = changed(sound("split_gemv"), "if z == 0:", "if z >= 0:")
    assert verdict(text).status == "refuted"
    assert verdict(changed(text, "(w, x, bias, y", "(w, x, bias / 4, y")).status == "partial"


def test_a_first_launch_may_be_only_for_tuning():
    text = changed(sound("hook_in_each_config"), ", pre_hook=clear", "")
    launch, returned = text.splitlines(keepends=True)[-2:]
    assert verdict(text).status == "refuted"
    assert (
        verdict(changed(text, returned, f"    c.zero_()\n{launch}{returned}")).status == "partial"
    )


def test_a_size_that_is_bound_twice_is_assumed_to_be_one():
    text = changed(sound("small_or_large"), "K2, N = b.shape", "K, N = b.shape")
    result = verdict(changed(text, "K == K2 and ", ""))
    assert (result.status, result.assumed) == ("proved", ["a.shape[1] is b.shape[0]"])


@pytest.mark.parametrize("name", ["amax_of_parts", "greedy_pick", "window_decode", "suffix_states"])
def test_a_sound_kernel_that_is_hard_to_tell_from_a_slip_is_not_refuted(name):
    assert verdict(sound(name)).status == "partial"


@pytest.mark.parametrize("kernel", ["part_kernel", "reduce_kernel"])
def test_a_workspace_may_have_spare_slots(kernel):
    text = sound("two_kernel_split")
    assert verdict(text, name=kernel).status == "proved"
    text = changed(text, "    part_kernel[(*grid, 4)]", "    part_kernel[(*grid, S)]")
    text = changed(text, "    grid = ", "    S = min(4, triton.cdiv(K, 16))\n    grid = ")
    assert verdict(text.replace(", 4, 32", ", S, 32"), name=kernel).status == "partial"


def test_a_workspace_is_read_as_it_was_written():
    text = changed(
        sound("two_kernel_split"), "load(W + s * M * N + m * N + n", "load(W + (m * N + n) * S + s"
    )
    assert verdict(text, name="reduce_kernel").status == "partial"


def test_a_tensor_times_a_float_keeps_its_shape():
    text = changed(sound("activated_input"), "(a, b):", "(a: torch.Tensor, b, scale: float):")
    text = changed(
        changed(text, "torch.nn.functional.silu(a)", "a * scale"), "tl.cdiv(K, BK)", "K // BK"
    )
    assert [each.code for each in verdict(text).findings] == ["SWZ302"]


LEAST_OF_ROWS = """
@triton.jit
def kernel(x, w, y, N, start, BLOCK: tl.constexpr):
    row, cols = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    least = tl.min(tl.load(x + row * N + cols, cols < N, float("inf")))
    tl.store(y + row, least * tl.load(w + row))

def wrapper(x, w, start):
    M, N = x.shape
    if w is not None and (w.shape != (M,) or w.stride(0) != 1):
        raise ValueError
    y = x.new_empty(M)
    kernel[(M,)](x.contiguous(), w, y, N, start, triton.next_power_of_2(N))
    return y
"""


def test_padding_that_the_wrapper_passes_may_be_neutral():
    assert verdict(changed(LEAST_OF_ROWS, 'float("inf")', "0.0")).findings[0].code == "SWZ304"
    assert verdict(changed(LEAST_OF_ROWS, 'float("inf")', "start")).status == "partial"


def test_a_tensor_that_is_always_loaded_is_not_none():
    result = verdict(LEAST_OF_ROWS)
    assert (result.status, result.assumed) == ("proved", [])


def test_extra_rows_that_the_caller_asks_for_may_stay_zero():
    text = changed(LEAST_OF_ROWS, "x.new_empty(M)", "x.new_empty(M + start - 1)")
    assert verdict(text).status == "refuted"
    assert verdict(changed(text, "new_empty", "new_zeros")).status == "partial"


def test_a_table_that_is_not_followed_may_refuse_a_witness():
    text = changed(LEAST_OF_ROWS, ".to(tl.int64)", "")
    assert verdict(text).status == "refuted"
    tuned = "    warps = {rows: 4 for rows in range(1, 65)}[M]\n    y = "
    assert verdict(changed(text, "    y = ", tuned)).status == "partial"


def test_a_diagonal_is_no_axis_of_a_sum():
    text = """
@triton.jit
def trace(x, y, count, row_stride, col_stride):
    at = tl.arange(0, 64).to(tl.int64)
    tl.store(y, tl.sum(tl.load(x + at * row_stride + at * col_stride, at < count, 0.0)))

def wrapper(x):
    rows, cols = x.shape
    assert rows <= 64
    y = torch.empty(1)
    trace[(1,)](x, y, min(rows, cols), *x.stride())
    return y
"""
    assert verdict(text).status == "partial"


@pytest.mark.parametrize(("result", "status"), [("", "partial"), ("y", "refuted")])
def test_a_workspace_may_have_a_padded_axis(result, status):
    text = f"""
@triton.jit
def spread(y, cols, WIDTH: tl.constexpr):
    at = tl.arange(0, WIDTH)
    tl.store(y + tl.program_id(0).to(tl.int64) * WIDTH + at, 1.0, at < cols)

def wrapper(x):
    rows, cols = x.shape
    y = torch.empty(rows, triton.next_power_of_2(cols))
    spread[(rows,)](y, cols, y.shape[1])
    return {result}
"""
    assert verdict(text).status == status
