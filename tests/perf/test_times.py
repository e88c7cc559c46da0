"""Predictions against measurements that the constants were not fitted to, and against physics."""

import json

import numpy as np
import pytest
from support import TESTS

import cutlass_swizzle as cs

LARGE = {"m": 8192, "n": 8192, "k": 8192}


def seconds(functor, problem, **options):
    return cs.estimate(cs.schedule(functor, problem, **options)).seconds


def errors(card, wanted):
    for record in cs.read_profile(TESTS / f"data/{card}_held_out.jsonl.gz"):
        timings = [each for each in record.timings() if each.seconds and wanted(each)]
        if timings and record.mode == "burst":
            picks = cs.choose(record.problem, device=card, among=[each.config for each in timings])
            measured = {each.config: each.seconds for each in timings}
            yield from (pick.seconds / measured[pick.config] - 1 for pick in picks)


@pytest.mark.parametrize("card", ["h100", "h200"])
def test_times_of_shapes_that_were_not_fitted(card):
    found = np.abs(list(errors(card, lambda each: each.config.functor.endswith(("N1", "y8")))))
    assert len(found) > 150
    assert np.median(found) <= 0.08
    assert np.percentile(found, 90) <= 0.25


def test_the_error_band_holds_for_picks_that_were_built_and_run():
    inside = []
    for record in cs.read_profile(TESTS / "data/cublas.jsonl.gz"):
        for timing in record.timings():
            low, high = cs.choose(record.problem, among=[timing.config]).error_band
            inside.append(low <= timing.seconds <= high)
    assert len(inside) > 100
    assert np.mean(inside) >= 0.9


def test_times_that_are_mostly_fix_up():
    def is_short_stream_k(timing):
        return timing.config.functor == "StreamK" and timing.seconds < 35e-6

    found = list(errors("h200", is_short_stream_k))
    assert len(found) >= 10
    assert abs(np.mean(found)) < 0.1


def test_the_gain_between_orders_on_a_huge_problem_is_not_overstated():
    """An H100 gained 13%."""
    huge, options = (
        {"m": 16384, "n": 16384, "k": 16384},
        {"tile": (128, 256, 64), "cluster": (2, 1)},
    )
    plain, banded = (seconds(f"Sm90AlongM{width}", huge, **options) for width in (1, 8))
    assert 1.05 < plain / banded < 1.3


def test_each_further_split_adds_a_handover():
    """An H200 took 17.8, 23.4 and 36.7 us, though the main loops get shorter."""
    options = {"tile": (128, 256, 64), "decomposition": "split_k", "device": "H200"}
    two, four, eight = (
        seconds("Sm90AlongN1", {"m": 16, "n": 3072, "k": 768}, split_k=splits, **options)
        for splits in (2, 4, 8)
    )
    assert two < four < eight
    assert eight > 1.6 * two


@pytest.mark.parametrize(("dtype", "flops"), [("f32", 67e12), ("f64", 67e12), ("tf32", 495e12)])
def test_other_types_run_near_their_published_rate(dtype, flops):
    rate = 2 * 8192**3 / seconds("Identity8", LARGE | {"dtype": dtype}, tile=(128, 128, 16))
    assert 0.4 * flops < rate < flops


def test_a_card_that_nobody_measured_goes_by_its_published_figures():
    for name in ("A100", "L4", "H20", "B200", "RTX 5090"):
        device = cs.get_device(name)
        large, small = (cs.choose(LARGE | {"m": m}, device=name) for m in (8192, 1))
        assert 0.55 < 2 * 8192**3 / large[0].seconds / device.f16_flops < 1.02
        assert 0.55 < 2 * 8192**2 / small[0].seconds / device.dram_bytes_per_second < 1
        assert large.error_band is None
        assert f"never checked against measurements on {name}" in " ".join(large.caveats)


def test_empty_groups_take_no_time():
    rows = [512, 96, 300]
    times = [
        seconds("Sm90AlongM1", {"m": m, "n": 4096, "k": 7168}, host_shapes=False)
        for m in (rows, [0, *rows, 0, 0])
    ]
    assert times[0] == times[1]


def test_a_version_1_device_file_opens_whole_and_its_constants_count():
    stored = json.loads((TESTS / "data/format_1/device.json").read_text())
    device = cs.get_device(TESTS / "data/format_1/device.json")
    figures = stored.keys() - {"calibration", "format_version"}
    assert {name: getattr(device, name) for name in figures} == {
        name: stored[name] for name in figures
    }
    assert stored["calibration"]["traffic"].items() <= vars(device.calibration.traffic).items()
    small = {"m": 128, "n": 128, "k": 64}
    before = seconds("Identity1", small, device=stored), seconds("Identity8", LARGE, device=stored)
    stored["calibration"]["time"]["launch_seconds"] += 1e-4
    stored["calibration"]["time"]["efficiency_2x"] /= 2
    assert seconds("Identity1", small, device=stored) == pytest.approx(before[0] + 1e-4, rel=0.2)
    assert seconds("Identity8", LARGE, device=stored) == pytest.approx(2 * before[1], rel=0.2)


@pytest.mark.parametrize(
    ("version", "released"),
    [(1, (8.687e-05, 1.297e-04, 7.796e-05)), (2, (9.724e-05, 1.247e-04, 8.136e-05))],
)
def test_an_old_device_file_predicts_what_it_did_when_it_was_written(
    monkeypatch, version, released
):
    # Version 1 scales the package's own fit, so it is given the fit that these times were of.
    fit = cs.get_device(TESTS / "data/format_3/device.json").calibration
    monkeypatch.setattr("cutlass_swizzle._hardware.devices.stand_in_calibration", lambda: fit)
    file, problem = TESTS / f"data/format_{version}/device.json", dict(m=3000, n=4096, k=2048)
    kernels = {"Sm90AlongN1": "sm90", "StreamK": "gemm_universal", "GroupedM8": "triton"}
    for device in (file, json.loads(cs.get_device(file).model_dump_json())):
        found = [seconds(name, problem, kernel=it, device=device) for name, it in kernels.items()]
        assert found == pytest.approx(released, rel=1e-3)


def test_stream_k_shares_the_long_operand_best_along_the_short_side():
    """Its teams are neighbours in the order, and B is four times the size of L2."""
    problem, options = dict(m=256, n=4608, k=25984), dict(kernel="sm90", decomposition="stream_k")

    @cs.tile_order
    def Rotated(i, rows, cols):
        return i % rows, (i // rows + 1) % cols

    short, rotated, long = (
        cs.estimate(cs.schedule(order, problem, tile=(128, 128, 64), **options)).dram_read_bytes
        for order in ("Sm90AlongM1", Rotated, "Sm90AlongN1")
    )
    assert rotated == pytest.approx(short, rel=0.02)
    once = 2 * (256 + 4608) * 25984
    assert once <= short < 1.1 * once
    assert long > 1.7 * once
