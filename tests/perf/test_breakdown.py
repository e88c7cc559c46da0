"""A latency breakdown adds up to the prediction, and a reason names the part that differs most."""

import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import cutlass_swizzle as cs
from cutlass_swizzle._perf.breakdown import breakdown_of
from cutlass_swizzle._perf.duration import Terms

sides = st.integers(1, 2048).map(lambda n: 8 * n)
rows = st.integers(1, 64) | st.integers(1, 16384)
dense = st.fixed_dictionaries({"m": rows, "n": sides, "k": sides, "batch": st.sampled_from([1, 3])})
grouped = st.fixed_dictionaries(
    {"m": st.lists(rows, min_size=2, max_size=4), "n": sides, "k": sides}
)
searches = st.tuples(dense, st.sampled_from(["sm90", "triton", "gemm_universal"])) | st.tuples(
    grouped, st.just("sm90")
)
quick = settings(max_examples=12, deadline=None, derandomize=True)


def breakdown(m, n, k, **config):
    config = {"tile": (128, 128, 64), "functor": "Sm90AlongN1"} | config
    return cs.choose({"m": m, "n": n, "k": k}, among=[config])[0].breakdown


@quick
@given(searches)
def test_the_parts_add_up_to_the_time(search):
    problem, kernel = search
    for pick in cs.choose(problem, kernel=kernel, count=6):
        assert min(pick.breakdown.values()) >= 0
        assert sum(pick.breakdown.values()) == pytest.approx(pick.seconds, rel=1e-12)
        assert pick.breakdown[pick.limit] > 0
        # They do so before they are scaled to the rounded time, whatever the roofline.
        terms = Terms(*pick._prediction.terms.reshape(-1, 2))
        for useful_mma in (0, terms.even_mma[0]):
            total = sum(breakdown_of(terms, useful_mma).values())
            assert total == pytest.approx(pick._prediction.seconds, rel=1e-9)


@quick
@given(searches)
@example(({"m": 300, "n": 4096, "k": 14336, "dtype": "bf16"}, "sm90"))
@example(({"m": 512, "n": 4096, "k": 4096, "dtype": "bf16"}, "sm90"))
def test_the_reason_names_the_part_that_differs_most(search):
    problem, kernel = search
    picks = cs.choose(problem, kernel=kernel)
    if len(picks.tied) == len(picks):
        assert "within 1%" in picks.reason
        return
    own, other = picks[0].breakdown, picks[len(picks.tied)].breakdown
    name, *times = re.search(r"less on (.+?) \((\S+) us against (\S+?)\)", picks.reason).groups()
    slack = 1e-3 * picks[0].seconds  # times are rounded to four digits
    assert other[name] - own[name] >= max(other[part] - own[part] for part in own) - slack
    first, second = (float(time.replace(",", "")) * 1e-6 for time in times)
    assert first < second
    assert (first, second) == pytest.approx((own[name], other[name]), abs=0.05e-6 + slack)


@pytest.mark.parametrize(
    ("part", "without", "suffering"),
    [
        ("wave quantization", {"m": 1536, "n": 1408}, {"m": 1664, "n": 1408}),
        (
            "tile quantization",
            {"m": 1536, "n": 2816, "tile": (128, 256, 64), "cluster": (2, 1)},
            {"m": 1480, "n": 2816, "tile": (128, 256, 64), "cluster": (2, 1)},
        ),
        ("fix-up", {"m": 512, "n": 512}, {"m": 512, "n": 512, "split_k": 8}),
        ("load latency", {"m": 1536, "n": 1408}, {"m": 1536, "n": 1408, "stages": 2}),
        (
            "shared memory",
            {"m": 1536, "n": 2112, "tile": (128, 192, 64)},
            {"m": 1536, "n": 2288, "tile": (128, 208, 64)},
        ),
    ],
)
def test_a_known_cause_shows_in_its_own_part(part, without, suffering):
    before, after = breakdown(k=4096, **without), breakdown(k=4096, **suffering)
    assert max(before, key=lambda name: after[name] - before[name]) == part


def test_the_roofline_is_near_the_data_sheets():
    square, row = (cs.choose({"m": m, "n": 8192, "k": 8192})[0].breakdown for m in (8192, 1))
    assert square["tensor cores"] == pytest.approx(2 * 8192**3 / 989e12, rel=0.05)
    assert row["DRAM"] == pytest.approx(2 * 8192**2 / 3.35e12, rel=0.1)
