"""A plugin can declare all that a built-in can, and is then told the same."""

import dataclasses
import tracemalloc

import numpy as np
import pytest
from hypothesis import assume, given, settings
from random_schedules import schedules
from support import on_tiles

import cutlass_swizzle as cs
from cutlass_swizzle.testing import check_functor, isolated_registry

SQUARE = {"m": 2600, "n": 1700, "k": 4096}


class Model(cs.Functor):
    name, cpp_type, header = "Copy", "Copy", "copy.h"
    also_takes = ("groups", "decomposition")

    def __init__(self, launch, kernel="gemm_universal"):
        self.launch, self.kernels = launch, (kernel,)


def copy_of(plan):
    """A full model that declares what the built-in's own model says."""
    model = plan._model
    index = np.arange(model.sequence_length())
    in_step = np.broadcast_arrays(*model.sequence(index), index) if len(index) else []
    places = {tuple(run): place for *run, place in np.transpose(in_step).tolist()}

    def start(block, turn):
        runs = np.transpose(np.broadcast_arrays(*model.run(block, turn), block)[:5])
        return np.array([places.get(tuple(run), -1) for run in runs.tolist()])

    roles = np.array([model.role_without_runs(block) for block in range(model.blocks)])
    dispatch = "persistent" if model.persistent else "stealing" if model.steals else "one_each"
    launch = cs.Launch(
        plan.grid,
        model.run,
        model.turns,
        model.reach,
        computes_padding=model.computes_padding,
        dispatch="shares" if model.balances_load else dispatch,
        start=start,
        seat=model.seat,
        roles={"reduction": np.flatnonzero(roles == "reduction").tolist()},
        host_integers=model.host_integers(),
        known_fault=model.known_fault(),
    )
    return cs.Schedule(Model(lambda setup: launch, plan.setup.kernel), plan.setup)


def answers(plan):
    unnamed = (
        dataclasses.replace(each, functor="") for each in (plan.summary(), cs.estimate(plan))
    )
    last = plan.block(*(side - 1 for side in plan.grid))
    return *unnamed, cs.verify(plan).findings, list(last.runs), cs.draw_text(plan)


@settings(max_examples=120)
@given(schedules())
def test_a_copy_of_any_built_in_gets_the_same_answers(plan):
    assume(np.prod(plan.grid) <= 400 and plan.setup.kernel != "strided_dgrad")
    assert answers(copy_of(plan)) == answers(plan)


def along_n8(setup):
    """Sm90AlongN8 on 8 x 16 tiles in clusters of 2 x 1, with nothing declared but its padding."""

    def run(block, turn):
        place = block + 132 * turn
        cluster, row = divmod(place, 2)
        n, line = divmod(cluster, 8)
        return 2 * line + row, n % 16, 0, 0, setup.k * (place < 256)

    return cs.Launch((2, 66, 1), run, turns=2, reach=(16, 16))


def test_hoppers_defaults_need_no_declaring():
    problem = {"m": 1024, "n": 4096, "k": 14336}
    options = {"tile": (128, 256, 64), "cluster": (2, 1), "device": "H200"}
    copy = cs.schedule(Model(along_n8, "sm90"), problem, **options)
    assert answers(copy) == answers(cs.schedule("Sm90AlongN8", problem, **options))
    assert copy.summary().padding_runs == 128


@pytest.mark.parametrize(
    ("functor", "problem", "options"),
    [
        ("Identity8", SQUARE, {"split_k": 2}),
        ("StreamK", SQUARE, {}),
        ("StreamK", SQUARE | {"m": 1280}, {"occupancy": 1}),
        ("Sm90AlongM4", SQUARE, {"cluster": (1, 2)}),
        ("Sm90AlongN1", SQUARE, {"decomposition": "stream_k", "cluster": (2, 1)}),
        ("Sm90AlongN1", SQUARE | {"m": 5000}, {"decomposition": "stream_k"}),
        ("Sm90AlongN1", SQUARE | {"m": 128, "n": 1408}, {"decomposition": "heuristic"}),
        ("Sm90AlongN1", SQUARE | {"m": [700, 0, 96, 2000]}, {"cluster": (2, 1)}),
        ("Sm100AlongN3", SQUARE, {"cluster": (2, 2)}),
    ],
)
def test_a_copy_that_declares_nothing_but_its_runs_is_told_nearly_the_same(
    functor, problem, options
):
    plan = cs.schedule(functor, problem, **options)
    launch = cs.Launch(plan.grid, plan._model.run, plan._model.turns, plan._model.reach)
    copy = cs.schedule(Model(lambda setup: launch, plan.setup.kernel), problem, **options)
    assert dataclasses.replace(copy.summary(), functor=functor) == plan.summary()
    assert cs.estimate(copy).seconds == pytest.approx(cs.estimate(plan).seconds, rel=0.02)


def two_rows(setup):
    grid = (-(-setup.rows // 2), setup.cols, setup.batch)

    def run(block, turn):
        batch, n, pair = np.unravel_index(block, grid[::-1])
        return 2 * pair + turn, n, batch, 0, setup.k

    return cs.Launch(grid, run, turns=2, reach=(2 * grid[0], setup.cols))


def test_ranking_a_full_model_takes_a_few_bytes_a_tile():
    problem = {"m": 128 * 1600, "n": 128 * 1600, "k": 4096}
    cs.recommend(problem | {"m": 1}, among=[Model(two_rows)])  # loads the modules
    tracemalloc.start()
    assert len(cs.recommend(problem, among=[Model(two_rows), "Identity8"])) == 2
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * 1600 * 1600


def test_a_model_that_ignores_split_k_still_passes_check_functor_with_a_warning():
    with pytest.warns(cs.InputWarning, match="splits no tile"):
        check_functor(Model(two_rows))


def test_a_model_is_refused_a_decomposition_that_it_may_ignore():
    model = Model(lambda setup: cs.Launch((1, 1, 1), lambda block, turn: (0, 0, 0, 0, 1)), "sm90")
    problem = {"m": 64, "n": 64, "k": 64}
    assert cs.schedule(model, problem, decomposition="data_parallel").grid == (1, 1, 1)
    model.also_takes = ()
    with pytest.raises(cs.InputError, match="does not say that it follows a decomposition"):
        cs.schedule(model, problem, decomposition="data_parallel")


def test_only_a_model_that_asks_for_groups_is_a_candidate_for_them():
    def one_block_a_group(setup):
        def run(block, turn):
            m, n = divmod(turn, setup.space.cols_of(block))
            return m, n, block, 0, setup.space.depth_of(block) * (m < setup.space.rows_of(block))

        return cs.Launch((setup.space.groups, 1, 1), run, turns=setup.rows * setup.cols)

    model, problem = Model(one_block_a_group, "sm90"), {"m": [300, 0, 5], "n": 200, "k": [8, 9, 10]}
    assert cs.execute(cs.schedule(model, problem)).ok
    model.also_takes = ()
    assert cs.verify(cs.schedule(model, problem)).ok
    with isolated_registry():
        cs.register(model)
        assert "Copy" not in [each.functor for each in cs.recommend(problem)]


@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        ({"dispatch": "eager"}, "dispatch is one of"),
        ({"roles": {"helper": [0]}}, "roles are among"),
        ({"reach": ([1, 2], 1)}, "2 entries for 1 groups"),
        ({"start": lambda block, turn: 1 / 0}, r"start\(\) failed"),
        ({"seat": lambda block: block / 2}, r"seat\(\) failed"),
    ],
)
def test_a_faulty_declaration_is_blamed_on_the_plugin(declared, cause):
    model = Model(lambda setup: dataclasses.replace(two_rows(setup), **declared))
    with pytest.raises(cs.PluginError, match=f"Copy's.*{cause}"):
        cs.draw_text(on_tiles(model, 4, 4))
