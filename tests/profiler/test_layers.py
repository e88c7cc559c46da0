"""A model's layers beside PyTorch's, on the stand-in for the GPU."""

import csv
import json
from pathlib import Path

import pytest
from manual.pages import example, write_readers_files

import cutlass_swizzle as cs
from cutlass_swizzle._profiler.layers import limit_seconds, time_layers
from cutlass_swizzle._profiler.runner import Runner
from cutlass_swizzle._profiler.timer import Method

CONFIG = cs.Config(kernel="triton", tile=(64, 64, 64))


def shape(name, weight, **fields):
    return cs.Shape(cs.GemmProblem(**dict(m=64, n=256, k=256) | fields), weight, name, name)


def config_for(problem):
    if problem.dtypes[1] == "u4":
        raise cs.InputError("No kernel takes it.")
    return CONFIG


def test_a_total_is_weighted_and_its_ratio_is_of_the_layers_that_pytorch_runs(card):
    card.seconds = lambda problem, built: 1e-6 * problem.m * (1 if built.config else 4)
    steps = {
        "plain": [shape("one", 3), shape("two", 1, m=128), shape("packed", 9, dtype_b="u4")],
        "fused": [shape("one", 3), shape("gated", 5, m=32, activation="swiglu")],
    }
    with pytest.warns(UserWarning, match="Left out: packed. No kernel"):
        plain, fused = time_layers(steps, config_for, Runner(None, None, False), Method())
    assert card.benched == [64, 128, 32]
    assert plain.total[:2] == pytest.approx((320e-6, 1280e-6))
    assert (fused.total.ours, fused.total.pytorch) == (pytest.approx(352e-6), None)
    assert fused.comparison == "0.25 of PyTorch's time, in layers that take 55% of ours"
    limits = [limit_seconds(it.problem, cs.get_device("H200")) for it in steps["plain"][:2]]
    assert plain.total.limit == pytest.approx(3 * limits[0] + limits[1])


def test_a_failure_is_never_summed_up_as_a_ratio(card):
    steps = {"it": [shape("right", 1), shape("wrong", 1, m=128)]}
    faulty = cs.Config(kernel="gemm_universal", tile=(128, 128, 32), functor="Horizontal")
    runner = Runner(None, None, False)
    (step,) = time_layers(steps, lambda it: faulty if it.m == 128 else CONFIG, runner, Method())
    assert (step.comparison, step.total.ours) == ("our kernel failed in 1 of 2 layers", None)


def test_the_limit_counts_only_the_experts_that_have_rows():
    idle, busy = (
        limit_seconds(cs.GroupedProblem(m=rows, n=4096, k=4096), cs.get_device("H200"))
        for rows in ([1, 0, 0, 0], [1, 1, 1, 1])
    )
    assert (idle, busy) == pytest.approx((2 * 4096**2 / 4.8e12, 4 * idle), rel=1e-3)


@pytest.mark.adapters
def test_a_models_table_and_picture(card, cli, monkeypatch):
    selection = pytest.importorskip("cutlass_swizzle._runtime.selection", exc_type=ImportError)
    monkeypatch.setattr(selection, "config_for", config_for)
    card.seconds = lambda problem, built: 1e-5 if built.config else 2e-5
    write_readers_files(".")
    command = example("docs/how-to/serving.md", "cutlass-swizzle profile").split()[1:]
    code, printed, _ = cli(*command, "--csv", "layers.csv")
    assert code == 0
    assert printed.startswith("matmul on the NVIDIA H200:\n  1 token: 0.50 of PyTorch's time\n")
    totals = [line.split() for line in printed.splitlines() if line.startswith("Total")]
    assert [line[1] for line in totals] == ["1", "48", "512", "8,192"]
    assert totals[0][3:5] == ["210.0", "420.0"]  # five GEMMs in each of four layers, and the head
    assert Path("profile.jsonl.png").read_bytes().startswith(b"\x89PNG")

    rows = list(csv.DictReader(Path("layers.csv").read_text().splitlines()))
    experts = [row["m"] for row in rows if row["name"] == "experts.down_proj"]
    assert experts == ["2", "96", "1024", "16384"]
    timed = len(card.benched)
    assert len(json.loads(cli(*command, "--json")[1])) == len(rows)
    assert len(card.benched) == timed


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--matmul", "--among", "Identity1"], "--among has no effect with --matmul"),
        (["--picture", "it.png"], "--picture has no effect without --matmul"),
        (["--matmul", "--picture", "it.pdf"], ".png or .svg"),
        (["--matmul", "--burst", "--sustained"], "two ways to time"),
    ],
)
def test_flags_that_do_not_fit_are_refused_before_any_timing(card, cli, flags, cause):
    code, _, error = cli("profile", 64, 64, 64, *flags)
    assert (code, card.benched) == (2, []) and cause in error
