import contextlib
import subprocess

import numpy as np
import pycute
import pytest
import tensor_layouts
from hypothesis import given, settings
from hypothesis import strategies as st
from support import on_tiles, recorded, run_nvcc
from tensor_layouts.analysis import bank_conflicts

import cutlass_swizzle as cs
from cutlass_swizzle._build.nvcc import cutlass_headers

RUNS = recorded("layouts")


@pytest.mark.parametrize("run", RUNS, ids=[run["args"][0] for run in RUNS])
def test_recorded_output_byte_for_byte(cli, run):
    assert cli("layout", *run["args"]) == (0, run["stdout"], "")


@pytest.fixture(scope="module")
def example(nvcc, tmp_path_factory):
    """CUTLASS's 03_visualize_layout, with more interleaves registered."""
    root, folder = cutlass_headers().parent, tmp_path_factory.mktemp("example")
    extra = "".join(
        f'layouts["{name}"].reset(new VisualizeLayout<cutlass::layout::{name}>);' for name in MORE
    )
    (folder / "example.cpp").write_text(
        "#include <cuda_runtime.h>\n"
        '#define RegisterLayouts RegisterStock\n#include "register_layout.cu"\n'
        "#undef RegisterLayouts\n"
        "void RegisterLayouts(std::map<std::string, std::unique_ptr<VisualizeLayoutBase>> &layouts)"
        f'{{ RegisterStock(layouts); {extra} }}\n#include "visualize_layout.cpp"\n'
    )
    includes = [f"-I{root}/examples/03_visualize_layout", f"-I{root}/tools/util/include"]
    built = run_nvcc(nvcc, folder / "example.cpp", *includes, "-o", str(folder / "example"))
    assert built.returncode == 0, built.stderr[:3000]
    return folder / "example"


MORE = [
    "RowMajorInterleaved<3>",
    "ColumnMajorInterleaved<32>",
    "TensorOpMultiplicandCrosswise<16,16>",
]
sides = st.one_of(st.integers(1, 40), st.sampled_from([16, 32, 64, 128, 256]))


@pytest.mark.xdist_group("layouts")
@settings(max_examples=250)
@given(
    st.sampled_from([*MORE, *sorted({run["args"][0] for run in RUNS})]),
    st.tuples(sides, sides),
    st.one_of(st.none(), sides, st.just(300)),
    st.sampled_from([1, 1, 2, 4, 8]),
    st.tuples(st.integers(1, 9), st.integers(1, 9)),
)
def test_any_extent_against_the_example(example, cli, name, extent, stride, vector, shape):
    words = [name, "--extent={},{}".format(*extent), f"--vectorize={vector}"]
    words += [f"--output-shape={shape[0] * vector},{shape[1]}"] + [f"--stride={stride}"] * bool(
        stride
    )
    theirs = subprocess.run([example, *words], capture_output=True, text=True)
    code, out, _ = cli("layout", *words)
    if theirs.returncode == 0:
        assert (code, out) == (0, theirs.stdout)
    elif "Layout error" in theirs.stderr:
        assert code == 2


modes = st.recursive(
    st.tuples(st.integers(1, 4), st.integers(0, 70)),
    lambda inner: st.lists(inner, min_size=1, max_size=3).map(
        lambda ms: tuple(zip(*ms, strict=True))
    ),
    max_leaves=3,
)


@settings(max_examples=150)
@given(
    modes, modes, st.integers(0, 3), st.integers(0, 4), st.sampled_from([3, 4, -3]), st.booleans()
)
def test_notation_against_pycute(first, second, bits, base, shift, printed):
    shape, stride = zip(first, second, strict=True)
    text = f"Sw<{bits},{base},{shift}> o {'_0 o ' * printed}{shape}:{stride}".replace(",)", ")")
    reference = pycute.ComposedLayout(
        pycute.Swizzle(bits, base, shift), 0, pycute.Layout(shape, stride)
    )
    offsets = cs.layout(text.replace("(", "( ") if printed else text).offsets
    assert offsets.shape == tuple(map(pycute.product, shape))
    assert offsets.ravel().tolist() == [reference(i, j) for i, j in np.ndindex(offsets.shape)]


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from([*"(),:<>o_-0238 ", "Sw", "999999999", "ptr[8b]"]), max_size=16).map(
        "".join
    )
)
def test_any_text_parses_or_gives_our_error(text):
    with contextlib.suppress(cs.SwizzleError):
        assert cs.layout(text).offsets.min() >= 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("(8,64):(64,1", "expected ',' or '\\)', found the end"),
        ("(8,64):(64)", "nested alike"),
        ("(8,0)", "positive"),
        ("(" * 500 + "1" + ")" * 500, "8 deep"),
        ("(" * 5000, "2,000 characters"),
        ("(99999,99999)", "1,048,576 elements"),
        ("Sw<3,3,2> o 8:1", "at least B"),
        ("__import__('os')", "expected a number"),
        ("RowMajr", "Did you mean RowMajor"),
        ("RowMajorInterleaved<0>", "RowMajorInterleaved<interleave>"),
        ("TensorOpMultiplicand<16,48>", "crosswise from"),
    ],
)
def test_bad_layouts(text, cause):
    with pytest.raises(cs.SwizzleError, match=cause):
        cs.layout(text)


def test_a_shape_alone_is_column_major():
    assert cs.layout("(2,3)").offsets.tolist() == [[0, 2, 4], [1, 3, 5]]
    assert cs.layout("Sw<1,0,1> o 4").offsets.tolist() == [[0, 1, 3, 2]]


@pytest.mark.parametrize(("bits", "ways"), [(0, 8), (1, 4), (2, 2), (3, 1)])
def test_each_swizzled_bit_halves_the_conflict(bits, ways):
    assert cs.layout(f"Sw<{bits},3,3> o (8,64):(64,1)").bank_conflicts().ways == (ways, 1)


@given(st.integers(0, 130), st.sampled_from([("s8", 1), ("f16", 2), ("f32", 4)]))
def test_scalar_conflicts_against_tensor_layouts(stride, element):
    expected = bank_conflicts(tensor_layouts.Layout(32, stride), element_bytes=element[1])
    found = cs.layout(f"(32,1):({stride},0)").bank_conflicts(element[0], vectorize=1)
    assert found.ways[0] == expected["max_ways"]


@pytest.mark.parametrize(
    ("functor", "rows", "cols"),
    [
        ("Identity1", 3, 5),
        ("Identity4", 3, 7),
        ("Horizontal", 4, 6),
        ("GroupedM4", 12, 5),
        ("Horizontal", 1, 1),
    ],
)
def test_orders_that_are_layouts(functor, rows, cols):
    plan = on_tiles(functor, rows, cols)
    layout = plan.cute_layout()
    reference = pycute.Layout(layout.shape, layout.stride)
    assert all(reference(block) == m + rows * n for block, m, n in plan.work()[:, :3].tolist())


@pytest.mark.parametrize(("functor", "rows"), [("GroupedM4", 10), ("SnakeM4", 8), ("Diagonal", 5)])
def test_orders_that_are_not(functor, rows):
    assert on_tiles(functor, rows, 5).cute_layout() is None


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "form",
    [
        "Sw<3,4,3> o smem_ptr[16b](unset) o {}",
        "Sw<3,4,3> o smem_ptr[16b] o {}",
        "Sw<3,4,3>_smem_ptr[16b](0x7f8800000400) o\n{}:",
        "Sw<3,4,3>_smem_ptr[16b](SMEM_ADDR_A) o {}",
        "Sw<3,4,3>_smem_ptr[16b]((nil)) o {}",
        "smem_ptr[16b](0x7f8800000010) o Sw<3,3,3> o _0 o {}",
        "S<3,4,3> o smem_ptr_16b(unset) o {}",
        "smem_ptr_S<3,4,3>_16b(0x7f8800000400) o {}",
        "S<3,3,3> o 0 o {}",
        "tensor<ptr<bf16, smem, align<1024>, S<3,4,3>> o {}>",
        "tensor<ptr<i16, smem, align<1024>> o S<3,3,3> o 0 o {}>",
        str(pycute.Swizzle(3, 3, 3)) + " o 0 o {}",
    ],
)
def test_one_layout_in_every_printed_form(form):
    printed = cs.layout(form.format("(_8,_64):(_64,_1)"))
    assert (printed.offsets == cs.layout("Sw<3,3,3> o (8,64):(64,1)").offsets).all()


@given(st.sampled_from([4, 8, 16, 32, 64, 128]), st.integers(0, 3), st.integers(0, 255))
def test_a_pointers_swizzle_acts_on_its_address(bits, width, line):
    address, period = 0x7F8800000000 + 128 * line, 128 << width
    layout = cs.layout(f"Sw<{width},4,3>_smem_ptr[{bits}b]({address:#x}) o 2048")
    on_bytes = pycute.Swizzle(width, 4, 3)
    expected = [on_bytes(address + i * bits // 8) - address // period * period for i in range(2048)]
    assert (layout.offsets.ravel() * bits // 8).tolist() == expected
    assert layout.bank_conflicts().element_bits == bits


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Sw<3,0,3> o smem_ptr[16b](unset) o 8", "cut 16-bit elements apart"),
        ("smem_ptr[0b](unset) o 8", "no element type"),
        ("tensor<ptr<what, smem> o 8>", "no element type"),
        ("smem_ptr_S<3,4,2>_16b(unset) o 8", "at least B"),
        ("smem_ptr[16b](unset)", "expected 'o'"),
    ],
)
def test_bad_pointers(text, cause):
    with pytest.raises(cs.InputError, match=cause):
        cs.layout(text)


def test_the_dsls_shared_layout_could_mean_bytes():
    with pytest.warns(cs.InputWarning, match="taken to act on elements"):
        assert cs.layout("S<3,4,3> o 0 o (8,64):(64,1)").offsets[2, 0] == 128 + 16


def test_an_array_serves_as_the_extent():
    assert cs.layout("RowMajor", np.array([2, 2])).offsets.tolist() == [[0, 1], [2, 3]]
