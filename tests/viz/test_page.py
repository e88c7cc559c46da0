"""What Python puts in the explorer's page."""

import base64
import io
import json
import re
import subprocess
import sys
import zlib

import numpy as np
import pytest
from hypothesis import example, given
from random_schedules import schedules
from support import Replay, on_tiles, unshortened

import cutlass_swizzle as cs
from cutlass_swizzle._viz.explorer.l2_reuse import FIRST_READ


def contents(subject, **options):
    def unpacked(value):
        if "packed" not in value:
            return value
        return np.frombuffer(zlib.decompress(base64.b64decode(value["packed"])), "<i4").cumsum()

    file = io.StringIO()
    file.name = "page.html"
    cs.draw(subject, file, **options)
    text = re.search(r'type="application/json">(.*?)</script>', file.getvalue())[1]
    return json.loads(text, object_hook=unpacked)


def work_of(plan):
    """The rows of `Schedule.work`, as a reader would find them on the page."""
    runs, layers = plan["work"], plan["layers"]
    runs = {name: column[runs["cell"] >= 0] for name, column in runs.items()}
    row, column = np.divmod(runs["cell"], plan["mosaic"]["cols"])
    layer = runs["layer"]
    m, n = row - layers["y"][layer], column - layers["x"][layer]
    table = np.stack([runs["block"], m, n, layer, runs["begin"], runs["end"]], axis=1)
    return sorted(table[(m < layers["rows"][layer]) & (n < layers["cols"][layer])].tolist())


@given(schedules())
@example(on_tiles("SnakeM4", 2, 2, k=8192, kernel="sm90", cluster=(2, 1), decomposition="stream_k"))
def test_the_page_holds_the_work_of_any_schedule(schedule):
    (plan,) = contents(schedule)["schedules"]
    assert work_of(plan) == sorted(schedule.work().tolist())
    assert (np.diff(plan["work"]["wave"]) >= 0).all()
    assert [each["text"] for each in plan["findings"]] == [*map(str, cs.verify(schedule).findings)]
    if plan["prediction"]:
        estimate = cs.estimate(schedule)
        assert plan["prediction"]["seconds"] == pytest.approx(estimate.seconds, rel=1e-3)
        first = plan["waves"]["first"]
        assert first.sum() <= estimate.dram_read_bytes / 1e3 * 1.001 + len(first)


@pytest.mark.parametrize(
    "functor",
    [
        unshortened,
        cs.tile_order(lambda i, rows, cols: (0, i // 2), name="Twice"),
        cs.tile_order(lambda i, rows, cols: (i - 3, 40 * i), name="Far"),
        Replay([[0, 0, 0, 0, 0, 256], [1, 0, 0, 0, 0, 256], [2, 1, 1, 7, 0, 256]]),
        Replay([[0, 0, 0, 0, 0, 0]]),
    ],
)
def test_a_faulty_launch_has_findings_and_no_time(functor):
    schedule = on_tiles(functor, 9, 9)
    data = contents([schedule, on_tiles("Identity1", 9, 9)])
    faulty, sound = data["schedules"]
    possible = [row for row in schedule.work().tolist() if min(row) >= 0 and row[3] == 0]
    assert work_of(faulty) == sorted(possible)
    assert faulty["findings"] and not faulty["prediction"] and sound["prediction"]
    assert data["reason"].startswith(f"{functor.name} fails verification.")
    assert "faster" not in data["reason"]


@pytest.mark.parametrize("layout_c", ["row", "column"])
def test_panels_are_those_of_the_problems_a_and_b(layout_c):
    problem = {"m": 256, "n": 512, "k": 1000, "dtype_a": "f32", "layout_c": layout_c}
    device = {"sm_count": 8, "l2_bytes": 50e6}
    (plan,) = contents(cs.schedule("Identity1", problem, device=device, occupancy=1))["schedules"]
    assert (plan["waves"]["panelsOfA"], plan["waves"]["panelsOfB"]) == ([2], [4])
    assert plan["waves"]["first"] == [256 * 4 + 512 * 2]


@pytest.mark.parametrize(("l2_bytes", "lost"), [(2e8, 0), (1e6, 100)])
def test_a_panel_comes_back_from_l2_only_if_it_fits(l2_bytes, lost):
    device = {"sm_count": 4, "l2_bytes": l2_bytes}
    (plan,) = contents(on_tiles("Identity1", 4, 3, k=8000, device=device, occupancy=1))["schedules"]
    assert plan["work"]["a"].tolist() == [FIRST_READ] * 4 + [lost] * 8
    assert plan["work"]["b"].tolist() == [FIRST_READ] * 12
    assert plan["waves"]["again" if lost else "kept"].tolist() == [0, 8192, 8192]


@pytest.mark.parametrize("functor", ["Sm90AlongN1", "Sm90AlongM4", "SnakeM8"])
@pytest.mark.parametrize("k", [512, 2048, 8192])
def test_the_waves_add_up_to_about_the_predicted_reads(functor, k):
    (plan,) = contents(cs.schedule(functor, dict(m=8192, n=8192, k=k), kernel="sm90"))["schedules"]
    total = 1e3 * (plan["waves"]["first"] + plan["waves"]["again"]).sum()
    assert 0.7 < total / plan["prediction"]["reads"] < 1.1


def test_times_on_different_problems_are_not_ranked():
    assert contents([on_tiles("Identity1", 4, 4), on_tiles("Identity1", 40, 4)])["reason"] == ""


def test_schedules_of_one_functor_are_named_by_what_differs():
    plans = contents([on_tiles("Identity1", 4, 4, split_k=k) for k in (1, 2)])["schedules"]
    assert [plan["name"] for plan in plans] == ["Identity1 (split_k=1)", "Identity1 (split_k=2)"]


def test_picks_keep_their_own_times_and_the_problems_axes():
    among = [cs.Config(tile=(128, 16, 64), swap_ab=True), cs.Config(tile=(128, 128, 64), stages=2)]
    picks = cs.choose({"m": 16, "n": 4096, "k": 4096}, among=among)
    plans = contents(picks)["schedules"]
    assert [plan["tile"] for plan in plans] == [[16, 128], [128, 128]]
    assert [(plan["mosaic"]["rows"], plan["mosaic"]["cols"]) for plan in plans] == [(1, 32)] * 2
    times = [plan["prediction"]["seconds"] for plan in plans]
    assert times == pytest.approx([pick.seconds for pick in picks], rel=1e-3)


def test_the_pick_that_the_reason_names_is_shown():
    among = [cs.Config(tile=(128, 256, 64))] * 5 + [cs.Config(tile=(128, 16, 64))]
    data = contents(cs.choose({"m": 4096, "n": 4096, "k": 4096}, among=among))
    assert "number 6" in data["reason"]
    assert [plan["name"][0] for plan in data["schedules"]] == ["1", "2", "3", "6"]


def test_choose_writes_its_page_beside_its_answer(cli, tmp_path):
    file, words = tmp_path / "page.html", ("choose", 512, 512, 512, "--kernel", "triton")
    assert cli(*words, "-o", file) == cli(*words)
    assert '"name": "1. ' in file.read_text(encoding="utf-8")
    assert "overwrite an input" in cli(*words, "--among", file, "-o", file)[2]
    assert "one shape" in cli("choose", "--shapes", "a.csv", "-o", file)[2]


def test_all_orders_lay_the_groups_out_alike():
    experts = {"m": [700, 0, 136, 400, 1500, 64, 900, 300, 0], "n": 4096, "k": 64}
    orders = [cs.schedule(f"Sm90AlongM{width}", experts, cluster=(2, 1)) for width in (1, 2)]
    plain, padded = (plan["layers"]["x"].tolist() for plan in contents(orders)["schedules"])
    assert plain == padded and len(set(plain)) > 1


def test_one_tall_group_does_not_stretch_the_mosaic_under_many_small_ones():
    problem = {"m": [128 * 20_000] + [1] * 2000, "n": 128, "k": 64}
    (plan,) = contents(cs.schedule("Sm90AlongM1", problem))["schedules"]
    assert len(plan["marks"]) < 4 * 22_000


def test_a_comparison_of_kernels_says_so():
    data = contents([on_tiles(name, 8, 8) for name in ("Sm90AlongN1", "SnakeM16")])
    assert "different kernels" in data["caveats"][0]


def test_two_large_schedules_make_a_small_file(cli, tmp_path):
    file = tmp_path / "page.html"
    assert cli("show", "Identity8,SnakeM16", 65536, 65536, 4096, "-o", file) == (0, "", "")
    assert file.stat().st_size < 5e6
    assert not re.search("https?:|src=", file.read_text(encoding="utf-8"))


def test_a_refused_page_leaves_the_old_file(cli, tmp_path):
    (file := tmp_path / "page.html").write_text("old")
    for words, cause in [
        (("show", "Identity8", 2**18, 2**18, 64), "A page holds at most 2,097,152"),
        (("show", "Identity8", 512, 512, 64, "--wave", 1), "There is no wave 1"),
        (("layout", "RowMajor"), "no page"),
    ]:
        code, _, complaint = cli(*words, "-o", file)
        assert (code, file.read_text()) == (2, "old")
        assert cause in complaint


def test_a_page_needs_no_matplotlib(tmp_path):
    code = (
        "import sys; sys.modules['matplotlib'] = None; import cutlass_swizzle as cs;"
        "plan = cs.schedule('Identity1', dict(m=9, n=9, k=9));"
        "assert cs.draw(plan, 'a.html')._repr_html_() == plan._repr_html_()"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_a_notebook_falls_back_where_a_page_is_too_large():
    assert on_tiles("Identity2", 5000, 5000)._repr_html_() is None
