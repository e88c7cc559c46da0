"""The learnt factor on Hopper's 16-bit CUTLASS kernels."""

from statistics import geometric_mean

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import TESTS

import cutlass_swizzle as cs

H200 = cs.get_device("H200")
FORMULAS = H200.model_dump()
FORMULAS["calibration"]["pipelines"]["tma"]["kernel_correction"] = False
sides = st.integers(1, 4000).map(lambda eighths: 8 * eighths)
problems = st.fixed_dictionaries({"m": st.integers(1, 30_000), "n": sides, "k": sides})


def factor(problem, **config):
    ours, plain = (cs.choose(problem, device=it, among=[config])[0] for it in (H200, FORMULAS))
    return ours.seconds / plain.seconds


def test_it_picks_better_on_problems_that_it_has_not_seen():
    def loss(record, device):
        times = {it.config: it.seconds for it in record.timings()}
        pick = cs.choose(record.problem, device=device, among=list(times))[0]
        return times[pick.config] / min(times.values())

    unseen = cs.read_profile(TESTS / "data/split_k_times.jsonl.gz")[1::2]
    ours, plain = (geometric_mean(loss(it, card) for it in unseen) for card in (H200, FORMULAS))
    assert ours < 1.025 < plain


@settings(max_examples=25)
@given(problems, st.sampled_from([(1, 1), (2, 1), (2, 2)]))
def test_it_is_the_same_in_every_order(problem, cluster):
    first, *others = (
        factor(problem, tile=(128, 192, 64), cluster=cluster, functor=name)
        for name in ("Sm90AlongM1", "Sm90AlongN8", "SnakeM4")
    )
    assert others == pytest.approx([first] * 2, rel=2e-3)  # times have four digits


@settings(max_examples=60)
@given(problems)
@example({"m": 1, "n": 128256, "k": 16384})
@example({"m": 16, "n": 4096, "k": 262144, "batch": 2})
def test_no_pick_outruns_the_data_sheet(problem):
    pick = cs.choose(problem, device=H200)[0]
    assert pick.seconds > cs.GemmProblem(**problem).flops / H200.f16_flops
    assert pick.seconds > pick.dram_read_bytes / H200.dram_bytes_per_second


@pytest.mark.parametrize(
    ("fields", "is_corrected"), [({}, True), ({"dtype": "e4m3"}, False), ({"m": [700, 90]}, False)]
)
def test_it_covers_dense_16_bit_kernels_alone(fields, is_corrected):
    problem = {"m": 1339, "n": 896, "k": 11904} | fields
    assert (factor(problem, tile=(128, 128, 128)) != 1) == is_corrected
