"""Whole configurations in `profile`, the picks of `choose`, and the sweep, on a stand-in GPU."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from support import unshortened

import cutlass_swizzle as cs
from cutlass_swizzle._profiler.picks import measure_picks
from cutlass_swizzle._profiler.sweep import sweep_cases

PROBLEM = cs.GemmProblem(m=16, n=4096, k=4096, dtype="bf16")
WIDE = cs.Config(tile=(128, 256, 64), cluster=(2, 1), functor="Sm90AlongM2")
SWAPPED = cs.Config(tile=(64, 16, 256), mainloop="pingpong", swap_ab=True)
IN_TRITON = cs.Config(kernel="triton", tile=(16, 64, 128), stages=5, warps=4)
UNBUILDABLE = cs.Config(tile=(128, 48, 64))


@pytest.fixture
def card(card):
    """Each kernel takes as many microseconds as its tile is wide, and cuBLAS 20."""
    card.seconds = lambda problem, built: 1e-6 * (built.config.tile[1] if built.config else 20)
    return card


def test_configurations_of_several_families_meet_in_one_record(card):
    among = [WIDE, SWAPPED.model_dump(), IN_TRITON, "cublas"]
    (record,) = cs.profile(PROBLEM, among, output="out.jsonl")
    found = {timing.config: timing.seconds for timing in record.timings()}
    assert found == {WIDE: 256e-6, SWAPPED: 16e-6, IN_TRITON: 64e-6}
    assert (record.peer_seconds, record.kernel, record.format_version) == (20e-6, None, 3)
    assert cs.read_profile("out.jsonl") == [record]


def test_bare_functors_still_name_their_kernel(card):
    (record,) = cs.profile(PROBLEM, ["Sm90AlongM1", "cuBLAS"], kernel="sm90", pingpong=True)
    assert (record.kernel.family, record.kernel.tile, record.occupancy) == (
        "sm90",
        (128, 128, 64),
        1,
    )
    assert [timing.config.mainloop for timing in record.timings()] == ["pingpong"]


def test_run_time_arguments_share_a_binary_but_not_a_result(card):
    split = [cs.Config(tile=(128, 64, 64), split_k=splits) for splits in (2, 4)]
    orders = [WIDE, WIDE.model_copy(update={"functor": "Sm90AlongN8"})]
    for config in split:
        cs.profile(PROBLEM, [config, *orders], output="out.jsonl")
    assert len(set(card.compiled)) == 2
    assert [r.results[0].config for r in cs.read_profile("out.jsonl")] == split


def test_a_kernel_that_does_not_build_stops_no_other(card):
    (record,) = cs.profile(PROBLEM, [UNBUILDABLE, WIDE])
    assert "no such instruction" in record.results[0].failure
    assert [timing.config for timing in record.timings()] == [WIDE]
    with pytest.raises(cs.SwizzleError, match="no such instruction"):
        cs.profile(PROBLEM, [WIDE, UNBUILDABLE], build_only=True)


def test_picks_come_back_fastest_first(card):
    results = measure_picks(PROBLEM, [UNBUILDABLE, WIDE, SWAPPED]).results
    assert [result.config for result in results] == [SWAPPED, None, WIDE, UNBUILDABLE]


def test_picks_are_measured_alone_where_cublas_cannot_run(card):
    problem = cs.GemmProblem(m=16, n=4096, k=4096, batch=2, dtype="e4m3", dtype_c="bf16")
    assert [result.config for result in measure_picks(problem, [SWAPPED]).results] == [SWAPPED]


def test_the_command_takes_a_file_of_configurations(card, cli):
    Path("mine.json").write_text(json.dumps([SWAPPED.model_dump(), {"tile": [128, 256, 64]}]))
    words = ["profile", "5,0,200", 512, 256, "--dtype", "bf16", "--configs", "mine.json"]
    code, out, _ = cli(*words, "--among", "cuBLAS", "--csv", "out.csv")
    assert code == 0
    assert out.splitlines()[3].startswith("sm90 pingpong 64x16x256, cluster 1x1, swap_ab")
    swapped, _, baseline = csv.DictReader(Path("out.csv").read_text().splitlines())
    assert (swapped["m"], swapped["n"], swapped["swap_ab"]) == ("5 0 200", "512", "True")
    assert float(swapped["tflops"]) == pytest.approx(2 * 205 * 512 * 256 / 16e-6 / 1e12)
    assert baseline["functor"] == "torch._grouped_mm"


def test_the_command_takes_what_choose_printed(card, cli):
    chosen = cli("choose", 16, 4096, 4096, "--json")[1]
    Path("picks.json").write_text(chosen)
    cli("profile", 16, 4096, 4096, "--configs", "picks.json", "--seconds", 1e-6)
    (record,) = cs.read_profile("profile.jsonl")
    ran = [result.config.model_dump(mode="json") for result in record.results]
    assert ran == [
        cs.Config(**pick["config"]).model_dump(mode="json") for pick in json.loads(chosen)["picks"]
    ]


def test_the_command_builds_configurations_from_flags(card, cli):
    flags = ["--kernel", "sm90", "--tile", "128x16x128", "--swap-ab", "--split-k", 2, "--stages", 4]
    assert cli("profile", 16, 4096, 4096, *flags, "--among", "Sm90AlongN1")[0] == 0
    (timing,) = cs.read_profile("profile.jsonl")[0].timings()
    assert timing.config == cs.Config(
        tile=(128, 16, 128), swap_ab=True, split_k=2, stages=4, functor="Sm90AlongN1"
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [("[]", "no configuration"), ("{", "not one JSON"), ('[{"tiles": 1}]', "configuration 1")],
)
def test_a_bad_file_of_configurations_is_named(card, cli, content, cause):
    Path("mine.json").write_text(content)
    code, _, error = cli("profile", 64, 64, 64, "--configs", "mine.json")
    assert (code, cause in error) == (2, True)


@pytest.mark.parametrize(
    ("problem", "among", "options", "cause"),
    [
        (PROBLEM, [WIDE], {"tile": (64, 64, 64)}, "tile would do nothing"),
        (PROBLEM, WIDE, {}, "takes a list"),
        (PROBLEM, [], {}, "empty"),
        (None, [WIDE], {}, "no problem"),
        (PROBLEM, None, {"sweep": True}, "leave problems out"),
        (PROBLEM, [cs.Config(kernel="sm100", tile=(128, 128, 64))], {}, "H200 is sm_90"),
        (PROBLEM, [cs.Config(tile=(256, 256, 256))], {}, "shared memory"),
        (PROBLEM, [cs.Config(tile=(64, 64, 64), split_k=2)], {}, "128 rows"),
        (dict(m=8, n=8, k=8, dtype_c="f32"), ["Identity1", "cuBLAS"], {}, "cuBLAS cannot run"),
        (dict(n=1, h=8, w=8, c=8, k=8, r=1, s=1), None, {}, "GEMMs only"),
    ],
)
def test_refusals_come_before_any_build(card, problem, among, options, cause):
    with pytest.raises(cs.SwizzleError, match=cause):
        cs.profile(problem, among, **options)
    assert card.compiled == []


def test_a_plugin_is_verified_on_the_grid_that_a_swapped_kernel_sees(card, monkeypatch):
    from cutlass_swizzle._functors import registry

    monkeypatch.setattr(registry, "current", registry.Registry([]))
    cs.register(unshortened)
    problem = {"m": 1024, "n": 1152, "k": 64}
    config = cs.Config(tile=(128, 128, 64), functor="Unshortened")
    assert cs.profile(problem, [config])[0].timings()
    with pytest.raises(cs.SwizzleError, match="out of range"):
        cs.profile(problem, [config.model_copy(update={"swap_ab": True})])


def test_the_sweep_spends_its_launches_on_the_contenders(card, cli):
    card.name, card.arch = "NVIDIA L40S", 89
    code, out, _ = cli("profile", "--sweep")
    assert (code, "calibrate profile.jsonl" in out) == (0, True)
    first = cs.read_profile("profile.jsonl")[0]
    assert {(r.median, len(r.seconds)) for r in first.results if r.median < 65e-6} == {
        (20e-6, 5),
        (32e-6, 1),
        (64e-6, 1),
    }
    measured = len(card.benched)
    assert cli("profile", "--sweep")[0] == 0
    assert len(card.benched) == measured


@pytest.mark.parametrize("name", ["A100", "A10", "L4", "H100", "B200", "RTX 5090"])
def test_every_kernel_of_the_sweep_can_run_on_its_card(name):
    device = cs.get_device(name)
    timed, counted = sweep_cases(device.compute_capability)
    for problem, candidates in (timed[0], timed[-1], counted[0]):
        configs = [each.config for each in candidates if each.config]
        assert len(cs.choose(problem, device=device, among=configs)) == len(configs)


def test_options_may_be_lists_or_arrays_beside_configurations(card):
    assert cs.profile(PROBLEM, [WIDE], cluster=[1, 1])[0].timings()
    with pytest.raises(cs.InputError, match="tile would do nothing"):
        cs.profile(PROBLEM, [WIDE], tile=np.array([64, 64, 64]))
