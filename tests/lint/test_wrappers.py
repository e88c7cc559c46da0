"""Python and PyTorch in a wrapper: each is followed, so that a fault in it is found too."""

import textwrap

import pytest
from lint.sound_kernels import changed, verdict

FILL = """
import math, torch, triton, triton.language as tl
from typing import TYPE_CHECKING

@triton.jit
def fill(y, count, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, 1.0, at < count)
"""
LAUNCH = "    fill[(triton.cdiv(count, 64),)](y, count, 64)\n    return y\n"


def wrapper(body, parameters="x"):
    """`body` sets y, and the count of its elements."""
    body = textwrap.indent(textwrap.dedent(body), "    ")
    return f"{FILL}\ndef wrapper({parameters}):{body}{LAUNCH}"


def status(text):
    return verdict(text, without=["overflow", "grid-limit"], name="fill").status


# Each with its parameters, and a change that leaves a part of y unwritten.
WRAPPERS = {
    "an axis that is a number": (
        """
        assert x.ndim == 3 and -3 <= dim < 3
        dim, shape, count = dim % x.ndim, list(x.shape), 1
        shape[dim] = 1
        y = torch.empty(shape)
        for at in range(dim):
            count *= x.size(at)
        count *= math.prod(x.shape[dim + 1 :])
        """,
        "x, dim",
        ("range(dim)", "range(dim - 1)"),
    ),
    "del": (
        """
        shape = [*x.shape]
        rows, cols = shape
        shape.append(2)
        del shape[0]
        y, count = torch.empty(shape), 2 * cols
        """,
        "x",
        ("del shape[0]", "del shape[1]"),
    ),
    "isinstance": (
        """
        (rows, cols), shape = x.shape, [1]
        y = torch.empty(rows, cols)
        count = rows * cols if isinstance(shape, (list, tuple)) else rows
        """,
        "x",
        ("(list, tuple)", "int"),
    ),
    "sorted": (
        """
        rows, cols = x.shape
        short, long = sorted([rows, cols], key=lambda size: size)
        y, count = torch.empty(max(rows, cols)), long
        """,
        "x",
        ("size: size", "size: size, reverse=True"),
    ),
    "a table of names": (
        """
        parts = {"whole": 1, "twice": 2}[mode]
        y = torch.empty(2 * x.numel() if mode == "twice" else x.numel())
        count = parts * x.numel()
        """,
        "x, mode",
        ('"twice": 2', '"twice": 1'),
    ),
    "an annotated size": (
        """
        y = torch.empty(size)
        count = size + 0
        """,
        "size: int",
        ("size + 0", "size - 1"),
    ),
    "a library's attribute that may be None": (
        """
        count = x.numel()
        y = torch.empty(count)
        if torch.version.hip is None:
            count -= 0
        """,
        "x",
        ("-= 0", "-= 1"),
    ),
    "resize_, under another name": (
        """
        y = other = torch.empty(8).unsqueeze_(0)
        other.resize_(4, 4)
        count = y.shape[0] * y.shape[1]
        y = torch.empty(16)
        """,
        "x",
        ("other.resize_", "other.clone().resize_"),
    ),
    "unflatten and expand_as": (
        """
        rows, cols = x.shape
        pairs = x.unflatten(1, (-1, 2))
        y = torch.empty(torch.empty(1).expand_as(pairs).shape)
        count = rows * cols
        """,
        "x",
        ("rows * cols", "rows * pairs.shape[1]"),
    ),
    "the rank of an item": (
        """
        rows, cols = x[0].shape
        y, count = torch.empty(rows, cols), x.shape[1] * x.shape[2]
        """,
        "x: torch.Tensor",
        ("x.shape[1]", "1"),
    ),
    "an f-string and TYPE_CHECKING": (
        """
        count = x.numel()
        y = torch.empty(count)
        if TYPE_CHECKING:
            count, name = 1, f"{y}"
        """,
        "x",
        ("if TYPE", "if not TYPE"),
    ),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_a_wrapper_and_its_faulty_twin(name):
    body, parameters, fault = WRAPPERS[name]
    assert status(wrapper(body, parameters)) == "proved"
    assert status(wrapper(changed(body, *fault), parameters)) == "refuted"


def test_an_annotated_list_is_no_tensor():
    body = """
    assert len(block) == 2
    rows, cols = block
    y, count = torch.empty(block[0], block[1]), rows * cols
    """
    assert status(wrapper(body, "block: list[int]")) == "proved"
    assert status(wrapper(changed(body, "rows * cols", "rows"), "block: list[int]")) == "partial"


def test_a_block_of_about_the_square_root():
    body = """
    size = triton.next_power_of_2(math.ceil(math.sqrt(x.numel())))
    count = triton.cdiv(x.numel(), size)
    y = torch.empty(count)
    """
    assert status(wrapper(body)) == "proved"


def test_a_gcd_divides():
    body = """
    size = x.numel()
    unit = math.gcd(size, 4)
    y, count = torch.empty(size), size // unit * unit
    """
    assert status(wrapper(body)) == "proved"
    assert status(wrapper(changed(body, "// unit", "// 4"))) == "partial"


def test_a_global_has_the_value_that_it_had_at_that_line():
    text = wrapper("\ny, count = torch.empty(SIZE), COUNT\n")
    assert status(f"{text}\nSIZE = 8\nSIZE = 16\nCOUNT = SIZE\n") == "proved"
    assert status(f"{text}\nSIZE = 8\nCOUNT = SIZE\nSIZE = 16\n") == "refuted"


def test_a_wrapper_may_take_its_kernels_name_and_any_arguments():
    text = wrapper(
        "\ny = args[0].contiguous() if len(args) else None\ncount = y.numel()\n", "*args"
    )
    text = changed(changed(text, "def wrapper", "kernel = fill\ndef fill"), " fill[", " kernel[")
    assert status(text) == "proved"


def test_a_launch_that_spreads_a_shape_finds_the_rank():
    text = wrapper("\ny = torch.empty(x.shape)\ncount = y.numel()\n")
    text = changed(
        changed(text, "(y, count, 64)", "(y, *x.shape, 64)"), "y, count, B", "y, m, n, B"
    )
    assert status(changed(text, "at < count", "at < m * n")) == "proved"
    assert status(changed(text, "at < count", "at < m")) == "refuted"


def _options(indent):
    return "".join(f"{indent}if options.flag{at}:\n{indent}    log({at})\n" for at in range(12))


def test_branches_from_which_no_launch_follows_take_no_paths():
    body = f"\nif options.is_slow:\n{_options('    ')}    return None\n"
    body += "count = x.numel()\ny = torch.empty(count)\n"
    assert status(wrapper(body, "x, options")) == "proved"


def test_a_path_with_no_launch_still_owes_the_output():
    text = wrapper("\ncount = x.numel()\ny = torch.empty(count)\n", "x, a, b")
    launch = f"    if a:\n{textwrap.indent(LAUNCH, '    ')}    if b:\n        y.zero_()\n"
    assert status(changed(text, LAUNCH, f"{launch}    return y\n")) == "partial"


def test_a_launch_through_a_table_is_not_passed_over():
    text = wrapper("\ncount = x.numel()\ny = torch.empty(count)\nkernels = [fill]\n", "x, again")
    more = "    if not again:\n        return y\n    kernels[0][(1,)](y, count + 1, 64)\n"
    assert status(changed(text, "    return y\n", more)) == "refuted"


def test_a_flag_that_the_kernel_does_not_see_adds_no_launch():
    body = """
    count, dtype = x.numel(), torch.int32
    if is_loud:
        print(count)
    y = torch.empty(count, dtype=dtype)
    """
    result = verdict(wrapper(body, "x, is_loud"))
    assert result.read[0].endswith("under 1 configuration")
    seen = wrapper(changed(body, "print(count)", "dtype = torch.int64"), "x, is_loud")
    assert verdict(seen).read[0].endswith("under 2 configurations")


def test_a_branch_of_init_does_not_take_the_place_of_a_methods():
    text = f"""{FILL}
class Filler:
    def __init__(self, is_wide):
        self.unit = 64
        if is_wide:
            self.width = 2

    def run(self, x, is_whole):
        count = x.numel() * self.unit
        y = torch.empty(count)
        if is_whole:
            count += 0
        else:
            count -= 1
{textwrap.indent(LAUNCH, "    ")}"""
    assert status(text) == "refuted"
    assert status(changed(text, "count -= 1", "count -= 0")) == "proved"


def test_ranks_that_are_asserted_later_are_found():
    names = "abcdef"
    body = "\n" + "".join(f"if {x}.dim() == 2:\n    {x} = {x}.unsqueeze(0)\n" for x in names)
    body += "".join(f"assert {x}.shape == (2, 3, 4)\n" for x in names)
    body += "y, count = torch.empty(8), 7\n"
    assert status(wrapper(body, ", ".join(names))) == "refuted"


@pytest.mark.parametrize(
    ("first", "test"), [("None", "self.extra is not None"), ("[]", "len(self.extra) > 0")]
)
def test_an_attribute_may_have_changed_since_init(first, test):
    text = f"""{FILL}
class Filler:
    def __init__(self):
        self.extra = {first}

    def note(self, item):
        {"pass" if first == "None" else "self.extra.append(item)"}

    def run(self, x):
        count = x.numel()
        y = torch.empty(count)
        if {test}:
            count -= 1
{textwrap.indent(LAUNCH, "    ")}"""
    assert status(text) == "refuted"


def test_an_object_with_a_dtype_may_hold_tensors():
    body = "\ny = torch.empty_like(pool.layers[at + 1].flatten(), dtype=pool.dtype)\n"
    assert status(wrapper(f"\nkind = pool.dtype{body}count = y.numel()\n", "pool, at")) == "proved"


def test_an_item_of_what_turns_out_to_be_a_tensor_gives_no_witness():
    assert status(wrapper(WRAPPERS["the rank of an item"][0], "x")) == "partial"


SHIFTED = """
import torch, triton, triton.language as tl

@triton.jit
def shifted(x, y, n, shift):
    at = tl.program_id(0)
    tl.store(y + at, tl.load(x + at) + tl.load(x + at + shift, at + shift < n, 0.0))

def wrapper(x, shift: int):
    (n,) = x.shape
    assert LIMIT < n
    y = torch.empty(n)
    shifted[(n,)](x.contiguous(), y, n, shift)
    return y
"""


@pytest.mark.parametrize("limit", ["abs(shift)", "max(-shift, 0) + max(shift, 0)"])
def test_a_number_whose_sign_is_removed_may_be_negative(limit):
    assert verdict(changed(SHIFTED, "LIMIT", "shift")).status == "proved"
    assert verdict(changed(SHIFTED, "LIMIT", limit)).status != "proved"


@pytest.mark.parametrize(("size", "expected"), [("x.numel()", "proved"), ("1", "refuted")])
def test_a_handler_that_sets_a_size_is_read(size, expected):
    body = f"""
        y = torch.empty(x.numel())
        try:
            count = y.numel()
        except RuntimeError:
            count = {size}
        """
    assert status(wrapper(body)) == expected


@pytest.mark.parametrize(("made", "expected"), [("zeros", "proved"), ("empty", "refuted")])
def test_a_launcher_that_adds_is_read_from_its_callers_too(made, expected):
    text = (
        changed(FILL, "tl.store(", "tl.atomic_add(")
        + f"""
def add_ones(y):
    assert y.is_contiguous()
    fill[(triton.cdiv(y.numel(), 64),)](y, y.numel(), 64)

def ones(count: int):
    y = torch.{made}(count)
    add_ones(y)
    return y
"""
    )
    assert status(text) == expected


TUNED = changed(
    changed(
        FILL, "@triton.jit", "CONFIGS = [triton.Config({'BLOCK': 64})]\nBEFORE\nTUNER@triton.jit"
    ),
    "TUNER",
    "@triton.autotune(CONFIGS, key=[])\n",
) + changed(
    wrapper("\ny, count = torch.empty(x.numel()), x.numel()\n")[len(FILL) :], ", 64)\n", ")\n"
)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("for each in CONFIGS:\n    each.kwargs['BLOCK'] = SIZE", ""),
        ("", "CONFIGS.append(triton.Config({'BLOCK': SIZE}))"),
        ("", "fill.configs.append(triton.Config({'BLOCK': SIZE}))"),
    ],
)
def test_configs_that_change_are_followed(before, after):
    text = changed(TUNED, "BEFORE", before) + after
    assert status(changed(text, "SIZE", "64")) == "proved"
    assert status(changed(text, "SIZE", "32")) == "refuted"


def test_configs_that_change_under_another_name_are_not_proved():
    text = changed(TUNED, "BEFORE", "more = CONFIGS\nmore.append(triton.Config({'BLOCK': 32}))")
    assert "the launch's BLOCK could not be read" in verdict(text).not_read[0]


@pytest.mark.parametrize(("less", "expected"), [(0, "proved"), (1, "refuted")])
def test_a_closure_may_set_a_size(less, expected):
    body = f"""
        y, count = torch.empty(x.numel()), x.numel()
        def shorten():
            nonlocal count
            count -= {less}
        shorten()
        """
    assert status(wrapper(body)) == expected


@pytest.mark.parametrize(("handler", "expected"), [("raise", "proved"), ("pass", "partial")])
def test_an_assertion_that_is_caught_is_no_fact(handler, expected):
    body = f"""
        y, count = torch.empty(x.numel()), x.numel() // 2 * 2
        try:
            assert x.numel() % 2 == 0
        except AssertionError:
            {handler}
        """
    assert status(wrapper(body)) == expected


@pytest.mark.parametrize(
    ("decorator", "after"),
    [("from triton import jit as compiled\n@compiled", ""), ("", "fill = triton.jit(fill)")],
)
def test_a_kernel_is_found_however_jit_is_spelled(decorator, after):
    text = wrapper("\ny, count = torch.empty(x.numel()), x.numel() - 1\n")
    assert status(changed(text, "@triton.jit", decorator) + after) == "refuted"


@pytest.mark.parametrize(
    ("undo", "expected"), [("restore_value", "proved"), ("reset_to_zero", "partial")]
)
def test_an_autotuner_may_erase_what_the_wrapper_fills_in(undo, expected):
    text = changed(TUNED, "BEFORE", "CONFIGS.append(triton.Config({'BLOCK': 128}))")
    text = changed(text, "key=[]", f"key=[], {undo}=['y']")
    text = changed(changed(text, "tl.store(", "tl.atomic_add("), "torch.empty", "torch.ones")
    assert status(text) == expected


@pytest.mark.parametrize(("function", "expected"), [("reshape", "proved"), ("view", "partial")])
def test_a_view_of_a_block_may_reorder_it(function, expected):
    text = wrapper("\ny, count = torch.empty(x.numel()), x.numel()\n")
    assert status(changed(text, "y + at", f"y + tl.{function}(at, (BLOCK,))")) == expected
