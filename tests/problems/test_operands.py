import numpy as np
import pytest
from cutlass_library import DataType, LayoutType

import cutlass_swizzle as cs

pytestmark = pytest.mark.filterwarnings("error")


class TorchDtype:
    """Like `torch.dtype`, it has no name: only its text tells which type it is."""

    def __repr__(self):
        return "torch.float8_e5m2"


def problem(**fields):
    return cs.GemmProblem(m=1, n=1, k=1, **fields)


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("bf16", ["torch.bfloat16", "BF16", "jnp.bfloat16", "__nv_bfloat16", DataType.bf16]),
        ("f16", ["torch.half", "np.float16", "cutlass::half_t", np.half, np.dtype(">f2")]),
        ("f32", ["torch.float", "float", np.float32, str(np.float32), "cutlass.Float32"]),
        ("f64", ["double", float, np.double, np.dtype(float)]),
        ("e4m3", ["float8_e4m3fn", "torch.float8_e4m3fn", "tl.float8e4nv", "FP8-E4M3"]),
        ("e4m3", ["cutlass::float_e4m3_t", "Float8E4M3FN", "__nv_fp8_e4m3"]),
        ("e5m2", [TorchDtype(), "fp8_e5m2", "fp8e5"]),
        ("s8", ["torch.int8", np.int8, "int8_t"]),
        ("u8", ["uint8", np.uint8]),
        ("s4", ["int4", "cutlass::int4b_t"]),
        ("cf32", ["torch.complex64", np.complex64]),
        ("b1", ["b1", "B1"]),
    ],
)
def test_types_as_libraries_spell_them(name, spellings):
    assert {problem(dtype=spelling).dtype for spelling in spellings} == {name}


def test_tritons_own_types():
    tl = pytest.importorskip("triton.language")
    given = problem(dtype_a=tl.float8e4nv, dtype_b=tl.float8e5, dtype_c=tl.bfloat16)
    assert given.dtypes == ("e4m3", "e5m2", "bf16")


def test_fp8_alone_is_e4m3_with_a_note():
    with pytest.warns(cs.InputWarning, match="'FP8' is assumed to be e4m3"):
        assert problem(dtype="FP8").dtype == "e4m3"


# AMD's FP8 has other values, and a packed pair leaves open what k counts.
@pytest.mark.parametrize(
    "given", ["float8_e4m3fnuz", "torch.float4_e2m1fn_x2", "i8", "torch.", np.bool_, int]
)
def test_a_type_that_only_resembles_one_is_refused(given):
    with pytest.raises(cs.InputError, match="Unknown element type"):
        problem(dtype=given)


def test_layouts_by_letter_word_or_enum():
    given = problem(layout_a="N", layout_b="row-major", layout_c=LayoutType.ColumnMajor)
    assert (given.layout_a, given.layout_b, given.layout_c) == ("column", "row", "column")


@pytest.mark.parametrize(
    ("fields", "result"),
    [
        (dict(dtype="e4m3"), "bf16"),
        (dict(dtype="nvfp4"), "bf16"),
        (dict(dtype_a="e4m3", dtype_b="e5m2"), "bf16"),
        (dict(dtype="f16", dtype_a="e4m3", dtype_b="e4m3"), "f16"),
        (dict(dtype="s4", dtype_a="f16"), "f16"),
        (dict(dtype="e4m3", dtype_c="e4m3"), "e4m3"),
    ],
)
def test_narrow_operands_give_a_wide_result_unless_told(fields, result):
    made = problem(**fields)
    assert made.dtypes[2] == cs.GemmProblem(**made.model_dump()).dtypes[2] == result


def test_a_problem_counts_its_own_flops_and_bytes():
    dense = cs.GemmProblem(m=3, n=5, k=8, batch=2, dtype="e2m1")
    assert (dense.flops, dense.operand_bytes) == (480, (24, 40, 60))
    grouped = cs.GroupedProblem(m=[3, 0, 1], n=5, k=8)
    assert (grouped.flops, grouped.operand_bytes) == (320, (64, 160, 40))
    conv = cs.ConvProblem(n=1, h=4, w=4, c=2, k=3, r=3, s=3, padding=1)
    assert (conv.flops, conv.operand_bytes) == (2 * 16 * 3 * 18, (64, 108, 96))
