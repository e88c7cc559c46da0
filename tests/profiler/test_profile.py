"""Everything in `profile` but the GPU itself, which a stand-in replaces here."""

import csv
import json
from pathlib import Path

import pytest
from seeing_orders import RESIDENT
from support import TESTS, unshortened

import cutlass_swizzle as cs
from cutlass_swizzle._build import nvcc
from cutlass_swizzle._profiler import events, ncu, recorder, runner
from cutlass_swizzle._profiler.health import is_slowed

PROBLEMS = [{"m": m, "n": 512, "k": 512} for m in (128, 256, 384)]
PAIR = ["Identity1", "Identity2"]


def test_orders_are_checked_then_timed_in_turn(card, cli):
    among = "Identity1,Identity2,Horizontal"
    code, out, _ = cli("profile", 128, 512, 512, "--among", among, "--csv", "out.csv", "--json")
    first, second, wrong = json.loads(out)
    assert code == 1
    assert (wrong["failure"], wrong["median_seconds"]) == ("wrong product", None)
    assert first["tflops"] == pytest.approx(2 * 128 * 512 * 512 / 1e-5 / 1e12)
    assert second["median_seconds"] == 2e-5
    rounds = [set(card.timed[at : at + 2]) for at in range(0, len(card.timed), 2)]
    assert rounds == [set(PAIR)] * 101
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [(row["functor"], row["throttle_reasons"]) for row in rows][1] == (
        "Identity2",
        "power_cap",
    )
    assert "20.0" in cli("profile", "--read", "profile.jsonl")[1]


def test_an_interrupted_run_resumes(card):
    card.interrupt_at = 384
    with pytest.raises(KeyboardInterrupt):
        cs.profile(PROBLEMS, PAIR, output="out.jsonl")
    card.interrupt_at = None
    records = cs.profile(PROBLEMS, PAIR, output="out.jsonl")
    assert card.benched == [128, 256, 384]
    assert cs.read_profile("out.jsonl") == records
    cs.profile(PROBLEMS[:1], PAIR, output="out.jsonl", sustained=True)
    assert [record.mode for record in cs.read_profile("out.jsonl")] == ["graph"] * 3 + ["sustained"]


@pytest.mark.parametrize("fault", [{"flops": 1.9e14}, {"reasons": ["hardware_slowdown"]}])
def test_a_slowed_card_is_flagged_and_its_results_are_not_reused(card, fault):
    healthy = {name: getattr(card, name) for name in fault}
    vars(card).update(fault)
    with pytest.warns(RuntimeWarning, match="slowed"):
        records = cs.profile(PROBLEMS[0], PAIR, output="out.jsonl")
    with pytest.raises(cs.SwizzleError, match="full speed"):
        cs.calibrate(records)
    vars(card).update(healthy)
    cs.profile(PROBLEMS[0], PAIR, output="out.jsonl")
    assert [record.slowed for record in cs.read_profile("out.jsonl")] == [True, False]


def test_dram_counts_go_to_their_orders(card, monkeypatch):
    def count(ncu, cases):
        return [problem.m + int(order.functor[-1]) for problem, orders in cases for order in orders]

    monkeypatch.setattr(runner, "find_tool", lambda name: name)
    monkeypatch.setattr(recorder, "count_reads", count)
    records = cs.profile(PROBLEMS[:2], ["Identity1", "Horizontal", "Identity2"])
    counts = [[result.dram_read_bytes for result in record.results] for record in records[2:]]
    assert counts == [[129, 130], [257, 258]]


def test_nsight_computes_table_is_read():
    lines = [
        "==PROF== Connected to process 1",
        '"ID","Kernel Name","Metric Name","Metric Unit","Metric Value"',
        '"0","Kernel2<a, b>","dram__bytes_read.sum","byte","6,797,568"',
    ]
    assert ncu.parse_counts(lines) == [6_797_568]


def test_each_missing_tool_is_named(monkeypatch, tmp_path, cli):
    def no_library(name):
        raise OSError(name)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(events.ctypes, "CDLL", no_library)
    words = ["profile", 64, 64, 64, "--among", "Identity1"]
    code, _, error = cli(*words)
    assert (code, "No NVIDIA GPU" in error) == (3, True)
    monkeypatch.setattr(nvcc, "find_tool", lambda name: None)
    assert "nvcc is missing" in cli(*words, "--build-only")[2]
    monkeypatch.setattr(nvcc, "find_tool", lambda name: name)
    monkeypatch.setenv("CUTLASS_PATH", str(tmp_path))
    assert "pip install nvidia-cutlass" in cli(*words, "--build-only")[2]


@pytest.mark.parametrize(
    ("problem", "options", "cause"),
    [
        ({"k": 100}, {"kernel": "sm90"}, "aligned to 8"),
        ({"dtype": "f64"}, {}, "f16 and bf16"),
        ({"layout_a": "interleaved"}, {}, "row- and column-major"),
        ({}, {"pingpong": True}, "use the kernel sm90"),
        ({}, {"cluster": 2}, "cluster"),
        ({}, {"cluster": (2, 1)}, "no cluster"),
        ({}, {"burst": True, "sustained": True}, "Give one of them"),
        ({}, {"seconds": 0}, "seconds = 0"),
        ({"m": 1100}, {"among": [unshortened]}, "out of range"),
    ],
)
def test_refusals(card, problem, options, cause):
    with pytest.raises(cs.SwizzleError, match=cause):
        cs.profile(PROBLEMS[0] | problem, **options)
    assert card.benched == []


def test_a_40_gb_a100_is_held_to_its_own_preset(card):
    card.name, card.arch = "NVIDIA A100-SXM4-40GB", 80
    device = cs.calibrate(cs.profile(PROBLEMS, PAIR, seconds=1e-6))
    assert device.dram_bytes_per_second == 1555e9


def test_a_slice_of_a_card_is_not_taken_for_a_slowed_one(card):
    whole = card.card().model_copy(update={"check_flops": 1.7e14})
    assert is_slowed(whole)
    assert not is_slowed(whole.model_copy(update={"sm_count": 32}))


def test_a_crash_names_its_kernel_and_keeps_earlier_results(card):
    def check(launch):
        if card.problem.m == 256 and launch().functor == "Identity2":
            raise RuntimeError("CUDA error: an illegal memory access was encountered")

    card.check = check
    with pytest.raises(cs.SwizzleError, match=r"Identity2.*crashed on \(256"):
        cs.profile(PROBLEMS, PAIR, output="out.jsonl")
    assert [record.problem.m for record in cs.read_profile("out.jsonl")] == [128]


@pytest.mark.parametrize(
    "words",
    [
        [64, 64, 64],
        ["--among", "Identity1"],
        ["--tile", "64x64x32"],
        ["--sustained"],
        ["--burst"],
        ["--no-dram"],
        ["--seconds", 1],
        ["-o", "other.jsonl"],
        ["--build-only"],
        ["--sweep"],
        ["--stages", 3],
        ["--dtype", "bf16"],
    ],
)
def test_read_refuses_what_it_does_not_use(card, cli, words):
    results = TESTS / "data/format_1/results.jsonl"
    code, out, error = cli("profile", "--read", results, *words)
    assert (code, out) == (2, "")
    assert "has no effect with --read" in error
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    "words",
    [
        ["--shapes", "in.json", "-o", "./in.json"],
        ["--shapes", "in.json", "--csv", "link"],
        [64, 64, 64, "--configs", "in.json", "--csv", "in.json"],
        [64, 64, 64, "-o", "in.json", "--csv", "link"],
        ["--read", "in.json", "--csv", "link"],
        [64, 64, 64, "--csv", "no/such/folder.csv"],
        [64, 64, 64, "-o", "no/such/folder.jsonl"],
    ],
)
def test_outputs_are_checked_before_any_work(card, cli, words):
    Path("in.json").write_text(text := '[{"m": 64, "n": 64, "k": 64}]')
    Path("link").symlink_to("in.json")
    code, _, error = cli("profile", *words)
    assert (code, "would overwrite" in error or "Cannot write" in error) == (2, True)
    assert (Path("in.json").read_text(), card.compiled) == (text, [])


def test_no_progress_bar_is_written_off_a_terminal(card, cli):
    assert cli("profile", 64, 64, 64, "--among", "Identity1")[::2] == (0, "")


def test_a_cache_that_cannot_be_made_is_named(tmp_path):
    (file := tmp_path / "file").touch()
    with pytest.raises(cs.SwizzleError, match="Cannot keep kernels"):
        cs.profile(PROBLEMS[0], ["GroupedM8"], kernel="triton", build_only=True, cache=file)


@cs.tile_order(name="AstrayInLargeL2")
def astray_in_large_l2(i, rows, cols, l2_bytes):
    return i // cols + cs.where(l2_bytes > 50 * 2**20, 1, 0), i % cols


@cs.tile_order(name="AstrayWhenCrowded")
def astray_when_crowded(i, rows, cols, wave):
    return i // cols + cs.where(wave > 4 * 132, 1, 0), i % cols


def test_an_order_is_checked_on_the_card_that_will_run_it(card):
    assert cs.verify(cs.schedule(astray_in_large_l2, PROBLEMS[0], device="H100")).findings == []
    with pytest.raises(cs.InputError, match="out of range"):
        cs.profile(PROBLEMS[0], [astray_in_large_l2])
    assert card.compiled == []


def test_an_order_is_checked_at_the_occupancy_that_it_is_told_of(card):
    options = {"kernel": "triton", "tile": (64, 64, 32)}
    assert cs.verify(cs.schedule(astray_when_crowded, PROBLEMS[0], **options)).findings == []
    with pytest.raises(cs.InputError, match="out of range"):
        cs.profile(PROBLEMS[0], [astray_when_crowded], **options)


def test_an_empty_cutlass_path_counts_as_unset(monkeypatch, cutlass_42):
    monkeypatch.setenv("CUTLASS_PATH", "")
    assert nvcc.cutlass_headers() == cutlass_42 / "include"


def test_an_order_is_told_of_the_card_that_will_run_it(card):
    cs.profile(PROBLEMS[0], [RESIDENT])
    (source,) = card.compiled
    assert f"ResidentSwizzleFor<8192, {card.card().l2_bytes}>" in source


def test_a_launch_too_large_to_verify_is_still_held_to_cudas_limits(card):
    huge = {"m": 128 * 2**16, "n": 128 * 2**16, "k": 64}
    with pytest.raises(cs.InputError, match=r"RowByRow fails on .*grid\.y = 65,536"):
        cs.profile(huge, [cs.tile_order(lambda i, rows, cols: divmod(i, cols), name="RowByRow")])


def test_a_card_before_ampere_is_refused(card):
    card.arch = 75
    with pytest.raises(cs.InputError, match=r"Ampere and later, and .* is sm_75"):
        cs.profile(PROBLEMS[0], PAIR)


def test_results_of_another_card_or_another_build_are_not_reused(card, monkeypatch):
    def times_measured():
        cs.profile(PROBLEMS[0], PAIR, output="out.jsonl")
        return len(card.benched)

    assert (times_measured(), times_measured()) == (1, 1)
    card.name = "NVIDIA H100 80GB HBM3"
    assert times_measured() == 2
    card.compiler = "2"
    assert times_measured() == 3


def test_rounds_take_the_kernels_in_changing_orders(card):
    cs.profile(PROBLEMS[0], PAIR)
    assert set(card.timed[1::2]) == set(PAIR)


def test_a_sustained_run_reports_the_warm_time(card):
    card.time_warm = lambda built, launches, lead_in: 7e-6
    (record,) = cs.profile(PROBLEMS[0], PAIR, sustained=True)
    assert [result.median for result in record.results] == [7e-6, 7e-6]


def test_results_of_one_mode_are_not_reused_for_another(card, cli):
    for flags in ([], ["--burst"], [], ["--burst"]):
        cli("profile", 128, 512, 512, "--among", "Identity1", *flags)
    assert [record.mode for record in cs.read_profile("profile.jsonl")] == ["graph", "burst"]


def test_a_grouped_baseline_that_no_graph_can_hold_fails_alone(card):
    card.name, card.arch = "NVIDIA L40S", 89
    problem = {"m": [64, 32], "n": 128, "k": 128, "dtype": "bf16"}
    among = [{"kernel": "triton", "tile": (64, 64, 64)}, "cuBLAS"]
    (record,) = cs.profile(problem, among)
    assert record.timings() and "--burst" in record.results[1].failure
    assert cs.profile(problem, among, burst=True)[0].peer_seconds


def test_a_card_with_no_preset_is_judged_by_its_sms(card):
    card.name = "NVIDIA Next"
    assert not is_slowed(card.card().model_copy(update={"check_flops": 1e14}))
    assert is_slowed(card.card().model_copy(update={"check_flops": 5e13}))


def test_a_card_that_recovers_after_a_rest_is_not_flagged(card):
    healthy = card.card()
    card.card = iter([healthy.model_copy(update={"check_flops": 1e14}), healthy]).__next__
    assert cs.profile(PROBLEMS[0], PAIR)[0].card == healthy


def test_the_times_are_kept_when_nsight_compute_counts_nothing(card, monkeypatch):
    monkeypatch.setattr(runner, "find_tool", lambda name: "false")  # a program that only fails
    with pytest.warns(RuntimeWarning, match="counted 0 of 2 launches"):
        records = cs.profile(PROBLEMS[0], PAIR)
    assert [record.mode for record in records] == ["graph"]


def test_a_workloads_layer_with_no_kernel_is_left_out_by_name(cli, tmp_path):
    (shapes := tmp_path / "shapes.csv").write_text(
        "name,m,n,k,dtype,dtype_b\nplain,64,64,64,bf16,bf16\npacked,64,64,64,bf16,u4\n"
    )
    kernel = "--kernel", "native", "--tile", "64x64x64", "--among", "GroupedM8"
    code, printed, error = cli(
        "profile", "--shapes", shapes, *kernel, "--build-only", "--cache", tmp_path
    )
    assert (code, printed) == (0, "The kernels are built.\n")
    assert "Left out: packed." in error and len([*tmp_path.glob("*/*.cubin")]) == 1
