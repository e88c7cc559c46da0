"""A witness has sizes that the wrapper accepts, and that Triton and CUDA can launch."""

import math

import pytest
from lint.sound_kernels import changed, faulty, sound, verdict


def test_an_overflows_witness_is_the_smallest():
    (finding,) = verdict(faulty("gated_act")).findings
    assert 2**31 < finding.witness["arguments"]["numel"] < 2**31 * 1.001
    assert "GB in 16 bits" in finding.message
    assert "tl.int64" in finding.source[finding.end_column - 1 :]


def test_a_witness_keeps_to_a_remainder_whose_divisor_was_checked():
    text = """
@triton.jit
def shared(y, HV, H):
    tl.store(y + tl.program_id(0), tl.load(y + tl.program_id(0) // (HV // H)))

def wrapper(x, y):
    (HV,), H = y.shape, x.shape[1] - y.shape[0]
    if H <= 0 or HV % H != 0:
        raise ValueError
    shared[(HV,)](y.contiguous(), HV, H)
"""
    assert "SWZ401" not in [each.code for each in verdict(text).findings]
    unchecked = verdict(changed(text, " or HV % H != 0", ""))
    assert "SWZ401" in [each.code for each in unchecked.findings]


TWO_LAUNCHES = """
@triton.jit
def first(x, BLOCK: tl.constexpr):
    lanes = tl.arange(0, BLOCK)

@triton.jit
def second(y, HALF: tl.constexpr):
    tl.store(y + tl.program_id(1).to(tl.int64) * HALF + tl.arange(0, HALF), 0.0)

def wrapper(x):
    rows, cols = x.shape
    assert cols <= {parts} * {widest}
    first[(1, {earlier})](x, triton.next_power_of_2(cols // 8))
    half = triton.next_power_of_2(cols // {parts})
    second[(1, rows)](torch.empty(rows, half), half)
"""


def test_a_witness_gets_past_earlier_launches_and_has_lanes():
    def second(earlier, parts=2, widest=8):
        text = TWO_LAUNCHES.format(earlier=earlier, parts=parts, widest=widest)
        return verdict(text, name="second")

    assert second("rows").status == "proved"  # the first launch fails wherever this one would
    for parts, least in ((2, 8), (32, 32)):
        (finding,) = second("rows // 2", parts).findings
        assert finding.witness["grid"] == [1, 65_536, 1]
        assert finding.witness["arguments"]["HALF"] == max(least // parts, 1)
    (finding,) = second("rows // 2", widest=1024).findings
    assert finding.witness["arguments"]["HALF"] == 16  # a usual block, where it can have one


def test_a_witness_gives_the_contents_of_a_table():
    text = changed(sound("varlen_scale"), "triton.cdiv(max_len, 16)", "max_len // 16")
    (finding,) = verdict(text).findings
    assert finding.witness["contents"] == {"cu": [0, finding.witness["shapes"]["x"][0]]}


def test_a_borrowed_strides_witness_is_a_slice():
    text = changed(sound("bias_into_out"), "r[:, None] * so", "r[:, None] * sx")
    witness = verdict(text).findings[0].witness
    assert witness["strides"] == {"x": [2 * witness["shapes"]["x"][1], 1]}


def test_a_check_of_a_tensors_type_leaves_its_sizes_to_the_witness():
    check = "    assert torch.is_floating_point(x) and (x.is_cuda or x.is_xpu)\n"
    text = changed(sound("varlen_scale"), "    y = torch", f"{check}    y = torch")
    assert verdict(changed(text, "triton.cdiv(max_len, 16)", "max_len // 16")).status == "refuted"


def test_an_overflows_witness_can_be_launched():
    text = changed(sound("bias_into_out"), " and N < 2**20", "")
    findings = verdict(changed(text, "BM)).to(tl.int64)", "BM))")).findings
    grids = [each.witness["grid"] for each in findings if each.kind == "overflow"]
    assert grids and all(grid[1] <= 65_535 for grid in grids)


def test_an_overflow_in_a_slice_gives_what_the_slice_spans():
    text = changed(sound("row_softmax"), "src + tl.cast(r, tl.int64)", "src + r")
    (finding,) = verdict(changed(text, "cols <= 16384", "cols <= 64 and rows <= 65536")).findings
    assert "once src spans 2," in finding.message


def test_an_overflows_witness_has_a_block_that_triton_compiles():
    text = changed(sound("row_softmax"), "src + tl.cast(r, tl.int64)", "src + r")
    (finding,) = verdict(changed(text, "cols <= 16384", "rows <= 64")).findings
    assert finding.witness["arguments"]["WIDTH"] <= 2**20


def test_a_witness_multiplies_the_stride_that_overflows_by_more_than_zero():
    text = changed(sound("batch_fastest_bmm"), "b.to(tl.int64) * k * n", "b.to(tl.int64) * (k * n)")
    (finding,) = verdict(text).findings
    assert finding.witness["arguments"]["batch"] == 2


def test_a_witness_has_the_strides_of_a_slice():
    (finding, *_) = verdict(
        changed(sound("chunked_gate"), "out + row * n", "out + row * sg")
    ).findings
    assert finding.witness["strides"]["gate"] == [2, 1]


HEADS = """
@triton.jit
def heads(q, y, token_stride, head_stride, count, pad, SPLITS: tl.constexpr, BLOCK: tl.constexpr):
    token, head, lanes = tl.program_id(0).to(tl.int64), tl.program_id(1), tl.arange(0, 64)
    row = tl.load(q + token * token_stride + head.to(tl.int64) * head_stride + lanes)
    if pad == 0:
        return
    tl.store(y + (token * count + head) * 64 + lanes, row)

def wrapper(q, pad, options):
    assert q.shape[-1] == 64 and q.stride(-1) == 1 and pad > 0
    tokens, count = q.shape[0], q.shape[1]
    y = torch.empty(tokens, count, 64)
    heads[(tokens, count)](q, y, q.stride(0), q.stride(1), count, pad, 1, options.block)
    return y
"""


def test_a_witness_has_the_rank_that_the_wrapper_means_and_no_guessed_argument():
    (finding,) = verdict(HEADS).findings
    assert finding.witness["shapes"]["q"] == [1, 65_536, 64]
    assert "BLOCK" not in finding.witness["arguments"]


@pytest.mark.parametrize(("test", "status"), [("pad > 1", "proved"), ("pad < 9", "partial")])
def test_a_test_in_the_kernel_does_not_undo_the_wrappers_bound(test, status):
    assert verdict(changed(HEADS, "pad > 0", test), without=["grid-limit"]).status == status


def test_cudas_limits_are_not_those_of_a_kernel_for_amd():
    text = changed(
        HEADS, "    if pad == 0", "    if False:\n        gl.amd.cdna4.mfma()\n    if pad == 0"
    )
    assert verdict(text).status == "proved"


@pytest.mark.parametrize(
    ("table", "status"),
    [
        ("TUNED = {(64, 2**n): 1 for n in range(8)} | {(32, n): 1 for n in range(99)}", "proved"),
        ("TUNED = {(64, 2**n): 1 for n in range(8)} | {(64, 2**16): 1}", "refuted"),
        ("TUNED = {}\ndef tune(key):\n    TUNED[key] = 1", "partial"),
    ],
)
def test_a_witness_is_a_key_of_the_wrappers_table(table, status):
    text = changed(HEADS, "pad, 1,", "pad, TUNED[64, count],")
    assert verdict(f"{table}\n{text}").status == status


UNROLLED = """
@triton.jit
def merged(x, y, width, SPLITS: tl.constexpr):
    total = 0.0
    for split in tl.static_range(SPLITS):
        total += tl.load(x + split * width + tl.program_id(0))
    tl.store(y + tl.program_id(0), total)

def wrapper(x):
    splits, width = x.shape
    assert width <= WIDEST
    y = torch.empty(width)
    merged[(width,)](x.contiguous(), y, width, splits)
    return y
"""


def test_a_witness_unrolls_no_more_than_triton_can():
    (finding,) = verdict(changed(UNROLLED, "WIDEST", "2**30")).findings
    assert finding.witness["arguments"]["SPLITS"] <= 32
    assert verdict(changed(UNROLLED, "WIDEST", "4")).status == "partial"


def test_a_witness_has_the_alignment_that_a_descriptor_needs():
    text = """
@triton.jit
def cleared(y):
    y.store([tl.program_id(0) * 16, 0], tl.zeros((16, 64), tl.float16))

def wrapper(rows: int, cols: int):
    y = torch.empty(rows, cols, dtype=torch.float16)
    cleared[(triton.cdiv(rows, 16),)](TensorDescriptor.from_tensor(y, [16, 64]))
    return y
"""
    (finding,) = verdict(
        f"from triton.tools.tensor_descriptor import TensorDescriptor{text}"
    ).findings
    assert finding.witness["shapes"]["y"][1] % 8 == 0


def test_a_witness_divides_more_than_zero_by_zero():
    text = """
@triton.jit
def shared(y, H: tl.constexpr, GROUPS: tl.constexpr):
    tl.store(y + tl.program_id(0), tl.load(y + tl.program_id(0) // (H // GROUPS)))

def wrapper(y, groups: int):
    (heads,) = y.shape
    shared[(heads,)](y.contiguous(), heads, groups)
"""
    (finding,) = (each for each in verdict(text).findings if each.code == "SWZ401")
    assert finding.witness["arguments"]["H"] > 1


def test_a_tensor_whose_attribute_is_taken_is_not_none():
    text = changed(HEADS, "pad, 1,", "0 if q is None else pad, 1,")
    assert verdict(text, without=["grid-limit"]).status == "proved"


def test_a_launch_that_adds_to_none_gives_no_witness():
    text = changed(HEADS, "BLOCK: tl.constexpr", "BLOCK")
    text = changed(text, "    tl.store(", "    row += tl.load(BLOCK + head)\n    tl.store(")
    assert not verdict(changed(text, "options.block", "None")).findings


def test_an_overflow_in_a_lane_that_another_test_masks_off_is_none():
    text = """
@triton.jit
def rows(y, count, width):
    lanes = tl.arange(0, 1024)
    at = tl.program_id(0) * width + lanes
    tl.store(y + at, 1.0, (at < count) & (lanes < width))

def wrapper(x):
    height, width = x.shape
    assert width <= 1024 and height * width < 2**31
    y = torch.empty(height, width)
    rows[(height,)](y, height * width, width)
    return y
"""
    assert verdict(text).status == "proved"
    assert verdict(changed(text, "2**31", "2**32")).status == "refuted"


def test_a_launch_with_an_option_of_amds_is_not_on_cuda():
    result = verdict(changed(HEADS, "options.block)", "options.block, waves_per_eu=2)"))
    assert result.status == "proved" and "AMD" in result.assumed[-1]


FLAT = """
@triton.jit
def spread(y, width: WIDTH, pitch, count):
    at = tl.program_id(0) * 64 + tl.arange(0, 64)
    tl.store(y + at // width * pitch + at % width, 1.0, at < count)

def wrapper(x):
    rows, cols = x.shape
    y = torch.empty(rows, cols)
    spread[(triton.cdiv(rows * cols, 64),)](y, cols, cols, rows * cols)
    return y
"""


def test_what_follows_from_an_overflow_is_no_second_finding():
    assert [each.line for each in verdict(FLAT.replace(": WIDTH", "")).findings] == [4]


def test_a_witness_fits_an_argument_that_is_declared_int32():
    text = changed(FLAT, "width: WIDTH, pitch, count", "width, pitch, count: tl.int32")
    assert not verdict(text).findings


def test_an_overflow_is_marked_at_its_stride_and_shown_at_its_smallest():
    text = sound("banded_gemm").replace(".to(tl.int64)", "")
    findings = verdict(text).findings
    assert findings
    for finding in findings:
        assert "[" in finding.source[finding.column - 1 : finding.end_column - 1]
        assert 2**31 < max(map(math.prod, finding.witness["shapes"].values())) < 2**31 * 1.1


def test_a_cast_to_16_bits_is_not_ruled_out_with_large_tensors():
    text = changed(FLAT, ": WIDTH", "")
    assert verdict(text, without=["overflow"]).status == "proved"
    narrow = changed(text, "program_id(0)", "program_id(0).to(tl.int16).to(tl.int32)")
    assert verdict(narrow, without=["overflow"]).status == "partial"
