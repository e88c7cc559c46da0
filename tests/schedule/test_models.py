from collections import Counter

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from random_schedules import schedules

import cutlass_swizzle as cs
from cutlass_swizzle._schedule.model import Runs


@settings(max_examples=200)
@given(schedules())
def test_block_summary_and_work_agree(plan):
    assume(np.prod(plan.grid) <= 600)
    blocks = [plan.block(*index[::-1]) for index in np.ndindex(plan.grid[::-1])]
    runs = [(block.index, *run) for block in blocks for run in block.runs]
    assert [list(run[:6]) for run in runs if not run[6]] == plan.work().tolist()

    summary, roles = plan.summary(), Counter(block.role for block in blocks)
    visits = Counter(run[1:4] for run in runs if not run[6])
    assert summary.blocks == len(blocks)
    assert summary.idle_blocks == roles["idle"] + roles["epilogue"]
    assert summary.reduction_blocks == roles["reduction"]
    assert summary.padding_runs == sum(run[6] for run in runs)
    assert summary.split_tiles == sum(count > 1 for count in visits.values())
    assert cs.verify(plan).ok == (plan._model.known_fault() is None)


@settings(max_examples=300)
@given(schedules())
def test_the_starting_order_holds_the_same_runs(plan):
    model = plan._model
    index = np.arange(model.sequence_length())
    rows = np.zeros((0, 5), int)
    if len(index):
        runs = model.sequence(index)
        rows = np.stack(np.broadcast_arrays(*runs, index)[:5], axis=1)
    if (early := model.staggered()) is not None:
        rows = np.concatenate([early[:, 1:], rows])
    rows = rows[model.computes(Runs(*rows.T))]
    work = model.work()[:, 1:].tolist()
    assert sorted(rows.tolist()) == sorted(work)
    if model.turns == 1 and not (model.persistent or model.balances_load or model.steals):
        assert rows.tolist() == work


@given(schedules(), st.randoms(use_true_random=False))
def test_blocks_for_reverses_work(plan, choices):
    assume(len(work := plan.work()))
    tile = work[choices.randrange(len(work)), 1:4]
    owners = work[(work[:, 1:4] == tile).all(axis=1), 0]
    assert [plan.block(*index).index for index in plan.blocks_for(*tile)] == owners.tolist()


@pytest.mark.parametrize("functor", ["Identity8", "StreamK", "Sm90AlongN8", "Sm100AlongN3"])
def test_any_size_answers_without_walking(functor):
    plan = cs.schedule(functor, {"m": 2**31 - 1, "n": 2**31 - 1, "k": 64})
    assert plan.summary().runs >= 2**48
    runs = plan.block(*(side - 1 for side in plan.grid)).runs
    assert runs[-1].m > 2**23
    with pytest.raises(cs.SwizzleError, match="limit is 50,000,000"):
        plan.work()


def test_column_major_c_keeps_the_problems_axes():
    problem = {"m": 256, "n": 384, "k": 64, "layout_c": "column"}
    plan = cs.schedule("Identity1", problem, tile=(128, 64, 32))
    assert (plan.grid, plan.tiles) == ((3, 4, 1), (4, 3))
    assert plan.work()[:4, 1:3].tolist() == [[0, 0], [0, 1], [0, 2], [1, 0]]
    assert cs.schedule("Sm90AlongM1", problem).tiles == (2, 3)


GEMM = {"m": 256, "n": 256, "k": 256}
CONV = {"n": 1, "h": 8, "w": 8, "c": 8, "k": 8, "r": 3, "s": 3}
MOE = {"m": [512, 0, 96], "n": 256, "k": 256}
FEW_SMS_IN_48 = {"cutlass": "4.8", "cluster": (2, 1), "device": {"sm_count": 7}}
PINGPONG_STREAM_K = {"decomposition": "stream_k", "mainloop": "pingpong"}
STRIDED = CONV | {"operator": "dgrad", "stride": 2}


@pytest.mark.parametrize(
    ("functor", "problem", "options", "cause"),
    [
        ("Identity1", GEMM | {"m": 0}, {}, "m = 0"),
        ("Identity1", GEMM | {"n": -4}, {}, "n = -4"),
        ("Identity1", GEMM | {"k": 2.5}, {}, "k = 2.5.*fraction"),
        ("Identity1", GEMM | {"k": True}, {}, "k = True"),
        ("Identity1", GEMM | {"m": 2**31}, {}, "2147483647"),
        ("Identity1", {"m": 1, "n": 1}, {}, "k is missing"),
        ("Identity1", GEMM | {"dtype": "f17"}, {}, "Did you mean f16"),
        ("Identity1", (1, 2, 3), {}, "GemmProblem or a dict"),
        ("Identiy8", GEMM, {}, "Did you mean Identity8"),
        (None, GEMM, {}, "functor or its name"),
        ("Identity1", GEMM, {"splitk": 2}, "option 'splitk'. Did you mean split_k"),
        ("Identity1", GEMM, {"tile": (128, 0, 32)}, "tile.1 = 0"),
        ("Identity1", GEMM, {"tile": (128, 128)}, "tile = .* needs more numbers"),
        ("Identity1", GEMM, {"device": "H10"}, "Did you mean H100"),
        ("Identity1", GEMM, {"device": {"sm_count": 0}}, "sm_count = 0"),
        ("Identity1", GEMM, {"kernel": "sm99"}, "Did you mean sm90"),
        ("Identity1", GEMM | {"batch": 2}, {"split_k": 2}, "both need grid.z"),
        ("Identity1", GEMM | {"batch": 2}, {"kernel": "gemm"}, "gemm_universal"),
        ("Identity1", GEMM, {"persistent": True}, "no persistent form"),
        ("Sm90AlongM1", GEMM, {"split_k": 2}, "whole tiles"),
        ("Sm90AlongM1", GEMM, {"cluster": (3, 1)}, "1, 2, 4, 8 or 16"),
        ("StridedDgradIdentity1", GEMM, {}, "strided dgrad kernel only.*Identity1"),
        ("Identity1", STRIDED, {}, "Use StridedDgradIdentity1 or StridedDgradIdentity4"),
        ("StridedDgradIdentity1", STRIDED, {"split_k": 2}, "only at stride 1"),
        ("StridedDgradIdentity1", CONV, {}, "only 2D dgrad"),
        ("Identity1", STRIDED | {"dilation": 2}, {}, "No CUTLASS 2.x kernel"),
        ("Identity1", GEMM | {"m": 10**5000}, {}, "m = .*2147483647"),
        ("StreamK", CONV, {}, "only GemmUniversal"),
        ("Identity1", CONV | {"r": 9}, {}, "does not fit"),
        ("Identity1", CONV | {"stride": (1, 1, 1)}, {}, "needs 2 numbers"),
        ("Sm90AlongM1", MOE | {"n": [256, 256]}, {}, "m has 3, n has 2.*one number for all"),
        ("Sm90AlongM1", MOE | {"m": [5, -1]}, {}, "Group 1 has m = -1.*empty group m = 0"),
        ("Sm90AlongM1", MOE | {"m": [1] * 65_537}, {}, "limit is 65,536.*several launches"),
        ("Sm90AlongM1", MOE, {"cutlass": "3.9"}, "version '3.9'. Choose 4.2, 4.7 or 4.8"),
        ("Sm90AlongM1", MOE, {"decomposition": "stream_k"}, "give a GemmProblem"),
        ("Sm90AlongM1", GEMM, {"host_shapes": True}, "give a GroupedProblem"),
        ("Sm90AlongM1", GEMM, {"decomposition": "streamk"}, "Did you mean stream_k"),
        ("Sm90AlongM1", GEMM, PINGPONG_STREAM_K, "Use mainloop='cooperative'"),
        ("Sm90AlongM1", GEMM, {"decomposition": "stream_k", "split_k": 2}, "='split_k'"),
        ("Sm90AlongM1", GEMM, {"kernel": "sm100"}, "Hopper's.*Use Sm100Heuristic1"),
        ("Sm100AlongM1", MOE, {"kernel": "sm120"}, "not modelled for a GroupedProblem. Use"),
        ("SnakeM4", MOE, {"kernel": "sm100"}, "no scheduler but its own"),
        ("Sm90AlongM1", GEMM, FEW_SMS_IN_48, "not modelled on under 18 SMs"),
        ("Sm100AlongM1", GEMM, {"two_sm": True}, r"Use cluster=\(2, 1\)"),
        ("Sm100AlongM0", GEMM, {}, "Did you mean Sm100AlongM"),
        ("Identity1", MOE, {}, "ignore a 2.x functor"),
        ("Identity1", MOE, {"kernel": "gemm_grouped"}, "ignores its functor.*Use ProblemVisitor"),
        ("SnakeM8", MOE, {"cutlass": "4.2"}, "came in 4.6: use cutlass='4.7'"),
        ("SnakeM8", MOE | {"k": [64, 64, 128]}, {"kernel": "triton"}, "share one n and one k"),
        ("IdentityNoPadding8", GEMM, {"cutlass": "4.2"}, "needs CUTLASS 4.7"),
    ],
)
def test_bad_input_names_its_cause(functor, problem, options, cause):
    with pytest.raises(cs.SwizzleError, match=cause):
        cs.schedule(functor, problem, **options)


@pytest.mark.parametrize("index", [(2, 0, 0), (0, -1, 0), (0.5, 0, 0)])
def test_a_block_outside_the_grid_is_refused(index):
    with pytest.raises(cs.SwizzleError, match="Block"):
        cs.schedule("Identity1", GEMM).block(*index)


@pytest.mark.parametrize(
    ("name", "sms"),
    [
        *[("A100", 108), ("l4", 58), ("L40S", 142), ("rtx-4090", 128), ("B200", 148)],
        *[("H100", 132), ("H100 SXM", 132), ("h100_pcie", 114), ("NVIDIA H200", 132)],
    ],
)
def test_presets_cite_each_figure(name, sms):
    device = cs.get_device(name)
    assert device.sm_count == sms
    assert {"sm_count", "l2_bytes", "dram_bytes_per_second", "f16_flops"} <= device.sources.keys()
