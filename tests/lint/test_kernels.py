import json

import pytest
from lint.sound_kernels import FAULTS, MORE_FAULTS, changed, faulty, sound, verdict

UNPROVED = {"ragged_plan"}
QUICK = {
    "dense_relu": "SWZ102",
    "ema_update": "SWZ202",
    "expert_bmm": "SWZ301",
    "ffn_up": "SWZ101",
    "head_scores": "SWZ201",
    "layer_norm": "SWZ304",
    "online_softmax": "SWZ302",
    "residual_gemm": "SWZ103",
    "rms_norm": "SWZ501",
    "skinny_gemm_2": "SWZ203",
    "two_pass_gemm": "SWZ303",
    "window_attention": "SWZ402",
}
QUICK_MORE = {"bias_into_out", "cache_write", "cross_entropy", "paged_scores", "varlen_scale"}
QUICK_MORE |= {"unchecked_out", "wide_flag", "hooked_split", "typed_transpose"}
QUICK_MORE |= {"row_max", "differences", "shared_heads", "woven_pairs"}
QUICK_MORE |= {"best_gates", "largest_total", "pick_one", "turn_pairs"}
QUICK_MORE |= {"absent_experts", "flat_indices", "row_scans", "upper_triangle"}
QUICK_MORE |= {"chunked_column_sums"}
UNPROVED_MORE = {"clamped_gemm", "delayed_sum"}
NAMES = [x if x in QUICK else pytest.param(x, marks=pytest.mark.slow) for x in FAULTS]


@pytest.mark.parametrize("name", NAMES)
def test_a_sound_kernel(name):
    result = verdict(sound(name))
    assert result.status == ("partial" if name in UNPROVED else "proved"), result
    assert bool(result.not_read) == (name in UNPROVED)


@pytest.mark.parametrize("name", NAMES)
def test_a_faulty_kernel(name):
    result = verdict(faulty(name))
    assert result.status == "refuted", result
    assert name not in QUICK or QUICK[name] in [each.code for each in result.findings]
    assert all(json.dumps(each.witness) and each.witness["shapes"] for each in result.findings)


def test_a_verdict_does_not_depend_on_what_was_checked_before():
    alone = verdict(faulty("head_scores"))
    verdict(sound("ffn_up"))
    assert verdict(faulty("head_scores")) == alone


def test_a_list_is_proved_at_any_length_only_if_its_tables_are_right_at_one():
    assert "as they are at 3" in verdict(sound("moe_up")).assumed[-1]
    wrong = changed(sound("moe_up"), "dim=0) - counts", "dim=0)")
    assert verdict(wrong).status == "refuted"


def test_an_overflow_hides_no_other_fault():
    text = changed(faulty("gated_act"), "triton.cdiv(", "(lambda a, b: a // b)(")
    assert [each.code for each in verdict(text).findings] == ["SWZ201", "SWZ501"]


def test_only_a_code_of_rare_inputs_can_be_off_in_a_proof():
    result = verdict(faulty("gated_act"), without=["overflow"])
    assert (result.status, result.assumed) == ("proved", ["no integer overflows (SWZ501 is off)"])
    assert verdict(faulty("head_scores"), without=["never-written"]).status == "partial"


def test_an_accumulator_that_is_kept_from_tile_to_tile():
    text = changed(
        sound("resident_gemm"), "            acc = tl.zeros((BM, BN), dtype=tl.float32)\n", ""
    )
    assert "Zero it for each tile" in verdict(text).findings[0].fix


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("tl.program_id(0)", "remapped(tl.program_id(0))"),
        ("tl.program_id(0)", "tl.program_id(0) + OFFSET"),
        ("triton.cdiv(", "other_library.count("),
    ],
)
def test_what_is_not_followed_is_not_proved(old, new):
    result = verdict(changed(sound("gated_act"), old, new))
    assert result.status in ("partial", "unread") and result.not_read


def test_a_choice_between_two_products_is_no_mask():
    text = changed(sound("banded_gemm"), "tl.dot(", "two_ways(")
    text += """
@triton.jit
def two_ways(a, b, total):
    is_even = (tl.arange(0, b.shape[1]) % 2 == 0)[None, :]
    return total + tl.where(is_even, tl.dot(a, b), -tl.dot(a, b))
"""
    assert verdict(text).status == "proved"


def _quick_if(name, *values):
    return pytest.param(*values, id=name, marks=() if name in QUICK_MORE else pytest.mark.slow)


@pytest.mark.parametrize("name", [_quick_if(x, x) for x in MORE_FAULTS])
def test_a_sound_kernel_with_several_twins(name):
    result = verdict(sound(name))
    assert result.status == ("partial" if name in UNPROVED_MORE else "proved"), result


@pytest.mark.parametrize(
    ("name", "fault"), [_quick_if(x, x, y) for x, faults in MORE_FAULTS.items() for y in faults]
)
def test_one_of_several_faults(name, fault):
    """One with no code has no witness that the wrapper's code vouches for."""
    result = verdict(changed(sound(name), fault["sound"], fault["faulty"]))
    assert result.status == ("refuted" if fault["code"] else "partial"), result
    assert fault["code"] in ([each.code for each in result.findings] or [None])


@pytest.mark.parametrize("test", ["slot <= 0", "slot == 3"])
def test_a_test_of_a_loaded_index_skips_no_valid_one(test):
    text = changed(sound("cache_write"), "slot < 0", test)
    assert verdict(text).status != "proved"


def test_which_negative_index_marks_padding_is_up_to_the_caller():
    result = verdict(changed(sound("cross_entropy"), "-100", "-1"))
    assert result.status == "proved"
    assert "the indices and lengths that are loaded keep addresses within logits" in result.assumed


def test_a_causal_loop_may_start_at_its_chunk_and_ends_at_the_diagonal():
    loop = "range(0, (tl.program_id(0) + 1) * BQ, BK)"
    chunked = "range(tl.program_id(0) * BQ, (tl.program_id(0) + 1) * BQ, BK)"
    assert verdict(changed(sound("causal_product"), loop, chunked)).status == "proved"
    (finding, *_) = verdict(changed(sound("causal_product"), "+ 1) * BQ", "+ 1) * BK")).findings
    assert "which its mask admits" in finding.message


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("gidx = tidx - iterated_tiles", "gidx = tidx"),
        ("tidx += NUM_SMS", "tidx += NUM_SMS + 1"),
        ("iterated_tiles += num_tiles", "iterated_tiles += num_m_tiles"),
        ("m_start = m_end\n", "m_start = m_end + tl.program_id(0)\n"),
        ("m_end = m_start + m_size", "m_end = m_start + num_n_tiles"),
    ],
)
def test_a_walk_over_groups_is_restarted_only_if_that_changes_no_tile(old, new):
    assert verdict(changed(sound("grouped_tile_walk"), old, new)).status != "proved"


def test_a_launch_under_another_name_is_not_passed_over():
    launch = "        launch(*args, BM=bm, BN=bn)\n"
    text = changed(sound("launcher_class"), launch, f"{launch}        launch(*other.arguments())\n")
    assert verdict(text).status == "partial"


def test_a_loaded_index_overflows_only_if_it_has_32_bits():
    text = changed(
        sound("gather_rows"), "tl.load(ids + token).to(tl.int64)", "tl.load(ids + token)"
    )
    assert verdict(changed(text, "torch.int32", "torch.int64")).status == "proved"
    unchecked = changed(text, " and ids.dtype == torch.int32", "")
    assert "The wrapper lets ids be int32" in verdict(unchecked).findings[0].message
    documented = changed(unchecked, "tl.load(ids + token)", "tl.load(ids + token)  # int64")
    assert verdict(documented).status == "partial"


EXPANDED = """
import torch, triton, triton.language as tl

@triton.jit
def add_rows(x, y, out, n, y_row, y_col, BLOCK: tl.constexpr):
    row, cols = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK).to(tl.int64)
    total = tl.load(x + row * n + cols, cols < n)
    total += tl.load(y + row * y_row + cols * y_col, cols < n)
    tl.store(out + row * n + cols, total, cols < n)

def add(x, y):
    m, n = x.shape
    assert n <= 1024
    x, y, out = x.contiguous(), y.expand(m, n), torch.empty(m, n)
    add_rows[(m,)](x, y, out, n, *y.stride(), BLOCK=1024)
    return out
"""


def test_an_expanded_operand_need_not_move():
    assert verdict(EXPANDED).status == "proved"
    assert verdict(changed(EXPANDED, "y + row * y_row +", "y +")).status == "refuted"


def test_an_index_that_is_wrapped_is_not_assumed_to_be_in_range():
    text = changed(sound("store_kv_by_position"), " or position >= max_len", "")
    text = changed(text, ".to(tl.int64) - 1", ".to(tl.int64)")
    wrapped = changed(text, "position * stride_cs", "(position % max_len) * stride_cs")
    assert verdict(wrapped).status == "proved"
    assert verdict(changed(wrapped, "% max_len", "% max_len + cur_head_idx")).status != "proved"


MEAN = """
@triton.jit
def mean(x, y, rows, cols):
    total = tl.zeros((256,), tl.float32)
    for start in range(0, rows.to(tl.int64) * cols, 256):
        at = start + tl.arange(0, 256)
        total += tl.load(x + at, at < rows.to(tl.int64) * cols, 0.0)
    tl.store(y, tl.sum(total) / (rows.to(tl.int64) * cols))

def wrapper(x):
    rows, cols = x.shape
    y = torch.empty(1)
    mean[(1,)](x.contiguous(), y, rows, cols)
    return y
"""


def test_an_integer_that_overflows_outside_an_address_is_not_proved():
    assert verdict(MEAN).status == "proved"
    assert verdict(changed(MEAN, "/ (rows.to(tl.int64)", "/ (rows")).status == "partial"


@pytest.mark.parametrize(("most", "status"), [("2**31 - 256", "proved"), ("2**31 - 1", "partial")])
def test_a_loops_counter_has_to_fit_after_its_last_step(most, status):
    text = changed(MEAN, "range(0, rows.to(tl.int64)", "range(0, rows")
    text = changed(text, "    y = torch", f"    assert rows * cols <= {most}\n    y = torch")
    assert verdict(text).status == status


def test_a_tile_queue_is_no_stride_for_a_program_that_counts_its_tiles():
    text = changed(sound("tile_queue"), "    while ", "    done = 0\n    while ")
    counted = "        row = (done * tl.num_programs(0) + tile % tl.num_programs(0)) // gn\n"
    text = changed(text, "        m = (tile // gn)", f"{counted}        done += 1\n        m = row")
    assert verdict(text).status == "partial"


def test_a_ring_is_not_stepped_back_from_zero():
    text = changed(sound("store_kv_by_position"), "position < 0 or position >= max_len", "False")
    ring = changed(text, "position * stride_cs", "(position % max_len) * stride_cs")
    assert verdict(ring).status == "partial"
    assert verdict(changed(ring, "int64) - 1", "int64) + max_len - 1")).status == "proved"
