import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import Replay

import cutlass_swizzle as cs
from cutlass_swizzle._problems.conv import Phases

DTYPES = ["f16", "f32", "f64", "complex64", "complex128"]
SMALL = {"tile": (32, 16, 8), "device": {"sm_count": 7}}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layouts", list(itertools.product(["row", "column"], repeat=3)))
def test_every_type_and_layout(dtype, layouts):
    problem = {"m": 70, "n": 45, "k": 700, "dtype": dtype}
    problem |= zip(("layout_a", "layout_b", "layout_c"), layouts, strict=True)
    scalars = {"alpha": 1.5, "beta": -2}
    if dtype.startswith("complex"):
        scalars = {"alpha": 1 + 2j, "beta": -1j, "conjugate_a": layouts[0] == "row"}
        scalars["conjugate_b"] = layouts[1] == "row"
    for functor, batch, options in [
        ("Identity4", 1, {"split_k": 3}),
        ("SnakeN4", 2, {}),
        ("StreamK", 1, {"occupancy": 1}),
        ("Sm90AlongM2", 2, {"cluster": (2, 1)}),
    ]:
        plan = cs.schedule(functor, problem | {"batch": batch}, **SMALL, **options)
        assert cs.execute(plan, **scalars).findings == []


@pytest.mark.parametrize("dtype", DTYPES)
def test_one_missing_element_of_a_long_k_fails(dtype):
    problem = {"m": 32, "n": 16, "k": 32768, "dtype": dtype}
    assert cs.execute(cs.schedule(Replay([[0, 0, 0, 0, 0, 32768]]), problem, **SMALL)).ok
    assert not cs.execute(cs.schedule(Replay([[0, 0, 0, 0, 0, 32767]]), problem, **SMALL)).ok


@given(
    st.tuples(st.integers(1, 12), st.integers(1, 12), st.integers(1, 3), st.integers(1, 3)),
    st.tuples(st.integers(1, 5), st.integers(1, 5)),
    st.tuples(st.integers(1, 3), st.integers(1, 3)),
    st.sampled_from(DTYPES),
)
def test_strided_dgrad_matches_a_direct_convolution(sides, stride, padding, dtype):
    problem = dict(zip("hwrs", sides, strict=True), n=3, c=20, k=20, operator="dgrad", dtype=dtype)
    problem |= {"stride": stride, "padding": padding}
    for split_k in (1, 2) if stride == (1, 1) else (1,):
        plan = cs.schedule("StridedDgradIdentity4", problem, split_k=split_k, **SMALL)
        assert cs.execute(plan, alpha=2, beta=0.5).findings == []


def test_a_wrong_dgrad_phase_fails(monkeypatch):
    original = Phases.__init__

    def ignoring_padding(self, conv, tile):
        original(self, conv.model_copy(update={"padding": (0, 0)}), tile)

    monkeypatch.setattr(Phases, "__init__", ignoring_padding)
    problem = dict(n=1, h=9, w=9, c=8, k=8, r=3, s=3, stride=2, padding=1, operator="dgrad")
    assert not cs.execute(cs.schedule("StridedDgradIdentity1", problem)).ok


@pytest.mark.parametrize(
    ("problem", "scalars", "cause"),
    [
        (dict(m=8, n=8, k=8, dtype="s8"), {}, "not in s8"),
        (dict(m=8, n=8, k=8), {"alpha": 1j}, "complex C"),
        (dict(m=8, n=8, k=8), {"beta": float("nan")}, "finite"),
        (dict(m=8, n=8, k=8), {"alpha": 1e6}, "overflows f16"),
        (dict(m=8, n=8, k=8), {"alpha": 1e-9}, "underflows f16"),
        (dict(m=8, n=8, k=8), {"seed": -1}, "seed"),
        (dict(m=10**5, n=10**5, k=10**5), {}, "limited to"),
        (dict(n=1, h=4, w=4, c=8, k=8, r=1, s=1), {}, "strided dgrad only"),
    ],
)
def test_refusals(problem, scalars, cause):
    with pytest.raises(cs.SwizzleError, match=cause):
        cs.execute(cs.schedule("Identity1", problem), **scalars)
