import io
import itertools
import types
from xml.etree import ElementTree

import pytest
from matplotlib.image import imread
from support import on_tiles, unshortened

import cutlass_swizzle as cs
from cutlass_swizzle._viz.plots.timeline import bars_of


def labels(figure):
    return {text.get_text() for text in figure.legends[0].get_texts()}


def test_the_terminal_marks_idle_padded_missed_and_doubled_tiles():
    twice = cs.tile_order(lambda i, rows, cols: (0, i // 2), name="Twice")
    assert cs.draw_text(on_tiles("Identity4", 1, 3)) == "0 1 2 ."
    assert cs.draw_text(on_tiles("Sm90AlongN2", 3, 2)).endswith("\n~ ~")
    assert cs.draw_text(on_tiles(twice, 1, 4)) == "#0 #1  !  !"


def test_one_missed_tile_shows_on_a_large_grid():
    order = cs.tile_order(lambda i, r, c: divmod(i + (i == 70_001), c), name="Skips")
    lines = cs.draw_text(on_tiles(order, 512, 512), width=80).splitlines()
    assert len(lines) <= 64
    assert max(map(len, lines)) <= 80
    assert "".join(lines).count("!") == 1


def test_a_column_major_c_is_drawn_in_the_problems_axes():
    problem = {"m": 256, "n": 384, "k": 8, "layout_c": "column"}
    assert cs.draw_text(cs.schedule("Identity1", problem)) == "0 1 2\n3 4 5"


@pytest.mark.parametrize(
    ("functor", "side", "panels", "label"),
    [
        ("Identity8", 9, 1, "idle block"),
        ("Sm90AlongN8", 20, 2, "padding, computed"),
        ("StreamK", 13, 2, "fix-up: adds the others' partial sums"),
        ("StreamK", 4, 2, "reduction block"),
        ("SnakeM16", 512, 2, "launch order"),
        (unshortened, 9, 1, "missed"),
    ],
)
def test_pictures_have_their_panels_and_legend(functor, side, panels, label):
    options = {"occupancy": 1} if side == 13 else {}
    figure = cs.draw(on_tiles(functor, side, side, k=8192, **options))
    assert len(figure.axes) == panels + 1  # and the colour bar
    assert figure.axes[0].get_xlabel() == "n (tiles)"
    assert label in labels(figure)


@pytest.mark.parametrize("functor", ["StreamK", "Sm90AlongM1"])
def test_a_timeline_holds_all_the_work_with_no_overlap(functor):
    bars, is_whole = bars_of(on_tiles(functor, 17, 19, k=3200))
    assert is_whole
    assert (
        sum(bar.end - bar.begin for bar in bars if bar.kind != "reduction block") == 17 * 19 * 100
    )
    bars.sort()
    assert all(a.end <= b.begin for a, b in itertools.pairwise(bars) if a.slot == b.slot)


def test_side_by_side_with_traffic_and_names_as_text(tmp_path):
    odd = cs.tile_order(lambda i, rows, cols: divmod(i, cols), name="<b>$\\x$")
    figure = cs.draw([on_tiles(name, 8, 8) for name in ("Identity1", odd)], tmp_path / "two.svg")
    assert "predicted DRAM reads: 1.0 MB" in figure.axes[1].get_title()
    assert ElementTree.parse(tmp_path / "two.svg").getroot().tag.endswith("svg")


def test_a_launch_with_no_main_loop_is_drawn():
    problem = dict(n=17, h=1, w=3, c=1, k=1, r=1, s=1, stride=9, padding=3, operator="dgrad")
    assert "no main loop" in labels(cs.draw(cs.schedule("StridedDgradIdentity4", problem)))


def test_notebooks_get_a_png_or_fall_back():
    assert imread(io.BytesIO(on_tiles("Identity2", 4, 4)._repr_png_())).std() > 0.1
    assert on_tiles("Identity2", 5000, 5000)._repr_png_() is None
    assert imread(io.BytesIO(cs.draw([on_tiles("Identity2", 4, 4)] * 2)._repr_png_())).std() > 0.1


def test_the_commands_write_pictures(cli, tmp_path):
    assert cli("show", "Identity1,StreamK", 512, 512, 512, "-o", tmp_path / "a.png")[0] == 0
    assert cli("layout", "Sw<3,3,3> o (8,64):(64,1)", "-o", tmp_path / "b.png")[0] == 0
    assert all(imread(tmp_path / name).std() > 0.1 for name in ("a.png", "b.png"))


@pytest.mark.parametrize(
    ("functor", "rows", "cols", "k"),
    [
        ("Identity1", 200, 52, 64),
        ("Identity1", 2000, 510, 64),
        ("Horizontal", 1, 400_000, 64),
        ("StreamK", 40, 11, 90_000_000),
    ],
)
def test_tick_labels_stay_apart_and_text_stays_on_the_page(functor, rows, cols, k):
    figure = cs.draw(on_tiles(functor, rows, cols, k=k))
    figure.draw_without_rendering()
    for axes in figure.axes[:-1]:
        for texts in (axes.get_xticklabels(), axes.get_yticklabels()):
            boxes = [text.get_window_extent().padded(2) for text in texts]
            assert not any(a.overlaps(b) for a, b in itertools.pairwise(boxes))
        assert len(axes.get_xticks()) + len(axes.get_yticks()) >= 4
    assert figure.get_tightbbox().x1 <= figure.get_figwidth()


def test_an_open_file_gets_a_picture(tmp_path):
    plan = on_tiles("Identity2", 2, 2, device={"name": "odd\x1b[2J", "sm_count": 4})
    cs.draw(plan, picture := io.BytesIO())
    assert imread(io.BytesIO(picture.getvalue())).std() > 0.1
    cs.draw(plan, text := io.StringIO())
    with (tmp_path / "named.svg").open("wb") as file:
        cs.draw(plan, file)
    for svg in (text.getvalue(), (tmp_path / "named.svg").read_text(encoding="utf-8")):
        assert ElementTree.fromstring(svg).tag.endswith("svg")


@pytest.mark.parametrize(
    ("path", "cause"), [("a.gif", ".png or .svg"), ("no/a.png", "Cannot write"), (3, "open file")]
)
def test_a_bad_destination_is_refused_before_drawing(path, cause):
    too_large_to_draw = on_tiles("Identity1", 5000, 5000)
    with pytest.raises(cs.InputError, match=cause):
        cs.draw(too_large_to_draw, path)


def test_no_width_means_the_terminals(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    plan = on_tiles("Identity1", 2, 40)
    assert cs.draw_text(plan, width=None) == cs.draw_text(plan, width=20) != cs.draw_text(plan)
    with pytest.raises(cs.InputError, match="width = 'wide' must be a whole number"):
        cs.draw_text(plan, width="wide")


def test_a_layout_has_no_wave():
    with pytest.raises(cs.InputError, match="wave = 2 has no effect"):
        cs.draw(cs.layout("(2,2)"), wave=2)


def test_groups_are_stacked_and_named():
    experts = {"m": [256, 0, 100], "n": [256, 256, 384], "k": 64}
    plan = cs.schedule("Sm90AlongN1", experts)
    assert cs.draw_text(plan).splitlines() == ["0 1    group 0", "2 3", "4 5 6  group 2"]
    assert cs.draw_text(plan, legend=True).endswith("3 of A, 5 of B.")
    figure = cs.draw(plan)
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["0", "2"]
    assert figure.get_suptitle().startswith("3 groups of up to 256 x 384 x 64")


def test_dropped_tiles_are_marked_in_their_group():
    plan = cs.schedule("Sm90AlongM2", {"m": [136, 160], "n": 384, "k": 64}, cluster=(2, 1))
    first, second = cs.draw_text(plan).split("group 0")[1].split("\n !", 1)
    assert (first.count("!"), second.count("!")) == (0, 5)


def test_a_timeline_does_not_claim_to_know_what_is_stolen():
    assert "stealing" in cs.draw(on_tiles("Sm100AlongN3", 20, 20)).axes[1].get_ylabel()


def test_a_picture_gives_the_times_the_reason_and_the_caveats():
    problem, among = {"m": 8192, "n": 8192, "k": 8192}, ["Identity1", "Identity8"]
    ranking = cs.recommend(problem, among=among, device="A10")
    figure = cs.draw([cs.schedule(each.functor, problem, device="A10") for each in ranking])
    assert f"{ranking[0].seconds * 1e6:,.1f} us" in figure.axes[0].get_title()
    notes = figure.texts[-1].get_text().replace("\n", " ")
    assert ranking.reason.partition("since")[2] in notes
    assert ranking.caveats[0] in notes


def test_a_notebook_shows_answers_as_they_print():
    problem, shown = {"m": 512, "n": 512, "k": 512}, []
    answers = [cs.choose(problem), cs.recommend(problem), cs.dispatch_table([problem], budget=1)]
    answers.append(cs.verify(cs.schedule("Identity1", problem)))
    for answer in answers:
        answer._repr_pretty_(types.SimpleNamespace(text=shown.append), False)
    assert shown == list(map(str, answers))
