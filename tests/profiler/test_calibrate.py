import json

import pytest
from support import TESTS

import cutlass_swizzle as cs

pytest.importorskip("scipy")


@pytest.fixture(scope="module")
def tuning():
    return cs.read_profile(TESTS / "data/h200_tuning.jsonl.gz")


def as_predicted(records, device):
    """What a card would give that follows the model with these constants."""
    for record in records:
        configs = [record.config_of(result) for result in record.results]
        picks = {p.config: p for p in cs.choose(record.problem, device=device, among=configs)}
        results = [
            result.model_copy(
                update={"dram_read_bytes": picks[config].dram_read_bytes}
                if record.mode == "dram"
                else {"seconds": (picks[config].seconds,)}
            )
            for result, config in zip(record.results, configs, strict=True)
        ]
        yield record.model_copy(update={"results": results})


@pytest.mark.slow
def test_calibrate_finds_a_smaller_cache_and_slower_tensor_cores(tuning):
    truth = cs.get_device("H200").model_dump()
    truth["calibration"]["traffic"]["l2_share"] = 0.4
    truth["calibration"]["pipelines"]["tma"]["constants"]["mma_efficiency"] = 0.6
    truth["calibration"]["pipelines"]["tma"]["kernel_correction"] = False  # it is the presets' own
    hopper = [record for record in tuning if record.kernel.family == "sm90"]
    device = cs.calibrate(as_predicted(hopper[::6], truth))
    assert device.calibration.traffic.l2_share == pytest.approx(0.4, rel=0.1)
    unseen = {"m": 5000, "n": 7168, "k": 3072}
    ours, true, before = (cs.choose(unseen, device=d)[0].seconds for d in (device, truth, "H200"))
    assert ours == pytest.approx(true, rel=0.05)
    assert before < 0.75 * true


@pytest.mark.slow
def test_a_new_card_gets_constants_an_error_band_and_a_file(cli, tmp_path):
    results, file = TESTS / "data/h100_fp8.jsonl.gz", tmp_path / "mine.json"
    assert cli("calibrate", results, "-o", file)[0] == 0
    assert json.loads(file.read_text())["format_version"] == 3
    problem = {"m": 4096, "n": 4096, "k": 4096, "dtype": "e4m3", "fast_accum": True}
    picks = cs.choose(problem, device=file, among=[{"tile": (128, 128, 128)}])
    assert picks.error_band[0] < picks[0].seconds < picks.error_band[1] < 1.25 * picks[0].seconds
    assert "triton kernels" in cs.choose(problem, device=file, kernel="triton").caveats[0]


def test_version_1_results_still_calibrate():
    with pytest.warns(cs.InputWarning, match="ByHand"):
        device = cs.calibrate(cs.read_profile(TESTS / "data/format_1/results.jsonl"))
    assert device.calibration.pipelines


def test_another_cards_results_are_questioned(tuning):
    with pytest.warns(cs.InputWarning, match="from NVIDIA H200, but the device is A100.*108"):
        cs.calibrate(tuning[:2], "A100")
    with pytest.warns(cs.InputWarning, match="but the device is GH200"):
        cs.calibrate(tuning[:2], "GH200")


def test_an_unknown_functor_is_left_out_with_a_warning(tuning):
    first, *rest = tuning[0].results
    renamed = first.model_copy(
        update={"config": first.config.model_copy(update={"functor": "Uninstalled"})}
    )
    with pytest.warns(cs.InputWarning, match="Uninstalled"):
        device = cs.calibrate([tuning[0].model_copy(update={"results": [renamed, *rest]})])
    assert f"to {len(rest)} timings" in device.sources["calibration"]


@pytest.mark.parametrize(
    ("old", "new"), [('"sm_count":132', '"sm_count":0'), ('"seconds":[', '"seconds":[NaN,')]
)
def test_impossible_results_are_refused(cli, tmp_path, old, new):
    text = (TESTS / "data/format_1/results.jsonl").read_text()
    (file := tmp_path / "results.jsonl").write_text(text.replace(old, new))
    code, _, error = cli("calibrate", file, "-o", tmp_path / "device.json")
    assert (code, old.split('"')[1] in error) == (2, True)
    assert not (tmp_path / "device.json").exists()


def test_results_of_two_cards_or_of_sustained_runs_alone_are_refused(tuning):
    other = tuning[0].card.model_copy(update={"name": "NVIDIA L4"})
    with pytest.raises(cs.InputError, match="mix NVIDIA H200 and NVIDIA L4"):
        cs.calibrate([tuning[0], tuning[0].model_copy(update={"card": other})])
    with pytest.raises(cs.InputError, match="no graph or burst run"):
        cs.calibrate([tuning[0].model_copy(update={"mode": "sustained"})])


def test_graph_and_burst_timings_are_never_fitted_together(card, cli):
    for flags in (["--among", "Identity1,Identity2"], ["--among", "Identity1", "--burst"]):
        cli("profile", 128, 512, 512, "--seconds", 1e-6, *flags)
    words = ["calibrate", "profile.jsonl", "-o", "card.json"]
    assert "mix burst and graph" in cli(*words)[2]
    assert "2 timings (graph)" in cli(*words, "--mode", "graph")[1]
    assert "1 timings (burst)" in cli(*words, "--mode", "burst")[1]


def test_a_grouped_swizzle_is_not_fitted_since_it_depends_on_the_version(card):
    problem, among = {"m": [512, 256], "n": 512, "k": 512}, ["Sm90AlongM1", "Sm90AlongM2"]
    device = cs.calibrate(cs.profile(problem, among, kernel="sm90", seconds=1e-6))
    assert "to 1 timings" in device.sources["calibration"]
