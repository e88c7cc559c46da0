"""What the model makes of operands' layouts, and of cards that it was not fitted on."""

import pytest
from seeing_orders import TELLING
from support import TESTS, paste_config

import cutlass_swizzle as cs
from cutlass_swizzle._kernels.kernel import kernel_for
from cutlass_swizzle._perf.cases import Case, evaluate
from cutlass_swizzle._perf.model import CostModel

LAYER = dict(m=2048, n=8192, k=1280, dtype="bf16")


def seconds(problem, config, device="H100"):
    return cs.choose(problem, among=[config], device=device)[0].seconds


@pytest.mark.parametrize(("width", "least", "most"), [(176, 1.5, 2.2), (192, 1, 1)])
@pytest.mark.parametrize(
    ("layout", "swap_ab"), [({"layout_b": "row"}, False), ({"layout_a": "column"}, True)]
)
def test_a_tile_that_cuts_lines_into_pieces_is_slow(width, least, most, layout, swap_ab):
    config = cs.Config(
        tile=(128, width, 64), mainloop="pingpong", extended_mma=True, swap_ab=swap_ab
    )
    assert least <= seconds(LAYER | layout, config) / seconds(LAYER, config) <= most


def test_no_measured_tile_that_loads_in_pieces_is_picked_far_behind():
    """Two constants were set from these timings, so this guards the ranking and scores nothing."""
    for record in cs.read_profile(TESTS / "data/narrow_loads.jsonl.gz"):
        times = {timing.config: timing.seconds for timing in record.timings()}
        first = cs.choose(record.problem, among=list(times), device="H200")[0].config
        assert times[first] < 1.15 * min(times.values())


def test_alignment_is_that_of_each_operands_own_rows():
    config, across = cs.Config(tile=(128, 128, 64)), dict(layout_a="column", layout_b="row")

    def cost(layout, **sizes):
        aligned = dict(m=4352, n=4352, k=4352, dtype="bf16") | layout
        return seconds(aligned | sizes, config) / seconds(aligned, config)

    assert cost({}, k=4304) > 1.05 > cost(across, k=4304)
    assert cost(across, m=4304, n=4304) > 1.05 > cost({}, m=4304, n=4304)


@pytest.mark.parametrize(("share", "m"), [("mma_share", 8192), ("dram_share", 8)])
def test_a_card_that_sustains_less_of_a_rate_is_slower_where_that_limits(share, m):
    card, problem = cs.get_device("L40S").model_dump(), dict(m=m, n=8192, k=8192, dtype="bf16")
    usual, halved = (
        cs.choose(problem, device=card | {share: card[share] * part})[0].seconds
        for part in (1, 0.5)
    )
    assert 1.5 < halved / usual < 2.1


def test_slow_dram_does_not_multiply_what_a_store_costs_the_sm():
    problem, card = cs.GemmProblem(m=8192, n=51200, k=128), cs.get_device("L40S")
    moving = sum(problem.operand_bytes) / (card.dram_bytes_per_second * card.dram_share)
    assert cs.choose(problem, device=card)[0].seconds < 1.3 * moving


@pytest.mark.parametrize("dtype", ["bf16", "e4m3", "nvfp4"])
def test_blackwell_splits_a_long_k_where_tiles_are_few(dtype):
    problem = dict(m=112, n=256, k=51200, dtype=dtype)
    pick = cs.choose(problem, device="B200")[0]
    whole = pick.config.model_copy(update={"decomposition": None, "split_k": 1})
    assert pick.seconds < 0.7 * seconds(problem, whole, "B200")
    assert "StreamKScheduler" in paste_config(pick.config, cs.GemmProblem(**problem))


@pytest.mark.parametrize("functor", ["Sm90AlongM1", TELLING], ids=["closed form", "schedule"])
def test_a_parallel_split_beats_cutlasss_where_tiles_are_few(functor):
    problem = cs.GemmProblem(m=200, n=1536, k=17920, dtype="bf16")
    model = CostModel(cs.get_device("H200"))
    configs = (
        cs.Config(tile=(128, 128, 64), split_k=5, parallel_split_k=it) for it in (False, True)
    )
    kernels = (kernel_for(it, problem._signature, model.device) for it in configs)
    serial, parallel = evaluate(
        [Case(problem, it, cs.get_functor(functor)) for it in kernels], model
    )
    assert 0.7 < parallel.seconds / serial.seconds < 0.92
    assert cs.choose(problem, device="H200")[0].config.parallel_split_k


def test_a_split_that_k_is_too_short_for_costs_the_same_beside_any_rival():
    problem = dict(m=326, n=1280, k=64)
    clipped = cs.Config(tile=(128, 128, 64), split_k=4, parallel_split_k=True)
    picks = cs.choose(
        problem, device="H100", among=[clipped, cs.Config(tile=(128, 128, 32), split_k=2)]
    )
    (beside,) = (pick.seconds for pick in picks if pick.config == clipped)
    assert beside == pytest.approx(seconds(problem, clipped, "H100"))


def test_clusters_of_four_leave_some_of_blackwells_sms_idle():
    problem = dict(m=128 * 12, n=128 * 12, k=4096)  # 144 tiles on 148 SMs
    plans = [cs.schedule("Sm100AlongM1", problem, cluster=it) for it in ((2, 1), (2, 2))]
    assert [plan.summary().waves for plan in plans] == [1, 2]


@pytest.mark.parametrize("side", [2048, 4096])
@pytest.mark.parametrize("stages", [3, 4])
def test_tritons_wide_tiles_win_where_sums_lie_in_tensor_memory(side, stages):
    square, wide = (
        seconds(
            dict(m=side, n=side, k=side, dtype="bf16"),
            cs.Config(kernel="triton", tile=(128, width, 64), warps=8, stages=stages),
            "B200",
        )
        for width in (128, 256)
    )
    assert 1.1 < square / wide < 1.4


def test_with_a_row_major_b_a_tall_problem_is_swapped_into_an_odd_width():
    first = cs.choose(dict(m=1882, n=1152, k=4304, layout_b="row"), device="H200")[0].config
    assert first.swap_ab
    assert first.tile[1] % 64
