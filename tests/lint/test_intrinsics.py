"""Triton's functions and statements that move lanes, or whose values are not followed."""

from lint.sound_kernels import changed, verdict

ROWS = """
@triton.jit
def per_row(x, y, WIDTH: tl.constexpr):
    row, lanes = tl.program_id(0).to(tl.int64), tl.arange(0, WIDTH)
    values = tl.load(x + row * WIDTH + lanes)
    {}
    tl.store(y + row * WIDTH + lanes, values)

def wrapper(x):
    rows, width = x.shape
    assert width == 64
    y = torch.empty(rows, width)
    per_row[(rows,)](x.contiguous(), y, width)
    return y
"""


def test_a_gather_is_followed_if_its_index_is_in_range():
    text = ROWS.format("values = tl.gather(values, WIDTH - 1 - lanes, 0)")
    assert verdict(text).status == "proved"
    assert verdict(changed(text, "WIDTH - 1 - lanes", "WIDTH - lanes")).status == "partial"


def test_a_fault_is_found_after_a_function_that_changes_the_shape():
    text = ROWS.format("values = tl.cumsum(tl.histogram(values, 64), 0)[:, None].sum(1)")
    assert verdict(text).status == "partial"
    assert verdict(changed(text, "+ lanes, values", "+ lanes + 1, values")).status == "refuted"


def test_a_branch_that_raises_is_not_compiled():
    text = ROWS.format("if x.dtype.element_ty.is_int(): raise ValueError('floats only')")
    assert verdict(text).status == "proved"


def test_an_argument_is_a_pointer_though_its_index_is_not_followed():
    text = ROWS.format("values += tl.load(table + row + tl.argmax(values, 0))")
    text = changed(changed(text, "(x, y,", "(table, x, y,"), "(x.cont", "(table, x.cont")
    result = verdict(changed(text, "wrapper(x)", "wrapper(x, table)"))
    assert not any("which tensor" in each for each in result.not_read)


def test_a_variable_that_is_none_under_a_constexpr():
    lines = "kept = lanes < {} if IS_CUT else None\n    if kept is not None:\n        "
    text = ROWS.format(lines + "values += tl.load(x + row * WIDTH + lanes + 1, kept)")
    text = changed(
        changed(text, "constexpr)", "constexpr, IS_CUT: tl.constexpr)"), "(x):", "(x, c):"
    )
    text = changed(text, "y, width)", "y, width, bool(c))")
    assert verdict(text.format("WIDTH - 1")).status == "proved"
    assert verdict(text.format("WIDTH")).status == "refuted"


def test_a_constexpr_may_choose_a_function():
    text = ROWS.format("values = (tl.exp if x.dtype.element_ty.is_fp32() else tl.exp2)(values)")
    assert verdict(text).status == "proved"
