"""The explorer, as a user drives it in Chromium."""

import io
import itertools
import re

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from matplotlib.image import imread
from random_schedules import schedules
from support import on_tiles, unshortened

import cutlass_swizzle as cs

pytestmark = pytest.mark.slow
SMALL = {"device": {"name": "12 SMs", "sm_count": 12}, "occupancy": 1}


def settle(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    settle(page)


def picture(locator):
    return np.rint(255 * imread(io.BytesIO(locator.screenshot()))[..., :3])


def swatch(page, words):
    pixels = picture(page.locator("#legend li", has_text=words).locator("i"))
    return pixels[2, pixels.shape[1] // 2]


def painted(page, words, card=0):
    """The (x, y) of the pixels of that card's tiles that have the colour of that legend entry."""
    colour = swatch(page, words)
    return np.argwhere((picture(page.locator(".tiles").nth(card)) == colour).all(axis=2))[:, ::-1]


def point_at(page, at, card=0):
    page.locator(".tiles").nth(card).hover(position=dict(zip("xy", map(float, at), strict=True)))
    settle(page)
    return page.locator(".tip").nth(card).inner_text()


def tile_in(tip):
    return tuple(map(int, re.search(r"Tile \((\d+), (\d+)\)", tip).groups()))


def test_schedules_step_together_and_show_their_panels(explore):
    page = explore([on_tiles(name, 12, 12, **SMALL) for name in ("Identity1", "Identity4")])
    press(page, "ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft")
    assert page.inner_text("#wave") == "Wave 2 / 11"
    column, square = page.locator(".reads b").all_inner_texts()
    assert (column, square) == ("12 panels of A, 1 of B", "3 panels of A, 4 of B")

    for card, corners in enumerate([[(0, 2), (11, 2)], [(6, 0), (8, 3)]]):
        pixels = painted(page, "this wave", card)
        ends = pixels.min(axis=0) + 3, pixels.max(axis=0) - 3
        assert [tile_in(point_at(page, end, card)) for end in ends] == corners
    press(page, "Escape")
    tiles, kept, new = (painted(page, words) for words in ("this wave", "still in L2", "new, from"))
    assert kept[:, 0].max() < tiles[:, 0].min()  # all of A, which the last wave read too
    assert np.ptp(kept[:, 1]) == pytest.approx(np.ptp(tiles[:, 1]), abs=3)
    assert new[:, 1].max() < tiles[:, 1].min()  # and one new panel of B, above the tiles
    assert new[:, 0].mean() == pytest.approx(tiles[:, 0].mean(), abs=2)


def test_it_plays_to_the_end_and_seeks(explore):
    page = explore([on_tiles("Identity1", 6, 6, **SMALL), on_tiles("Identity1", 2, 2, **SMALL)])
    page.click("#forward")
    press(page, "Space")  # it must not press the button that was clicked
    assert page.inner_text("#play") == "Pause"
    page.locator("#play", has_text="Play").wait_for()
    assert page.inner_text("#wave") == "Wave 2 / 2"
    assert page.locator(".reads").last.inner_text() == "Done after 1 wave."
    page.locator(".traffic").first.click()
    settle(page)
    assert page.inner_text("#wave") == "Wave 1 / 2"
    page.locator(".tiles").first.click(position={"x": 190, "y": 60})
    settle(page)
    assert page.inner_text("#wave") == "Wave 0 / 2"
    page.fill("#slider", "2")
    settle(page)
    assert page.inner_text("#wave") == "Wave 2 / 2"


def test_the_keyboard_points_at_a_split_tile(explore):
    plan = cs.schedule("StreamK", dict(m=128, n=384, k=4096), device={"sm_count": 4}, occupancy=1)
    page = explore(plan)
    press(page, "Shift+ArrowRight", "Shift+ArrowRight")
    tip = page.inner_text(".tip")
    assert "Tile (0, 1): split along K" in tip
    assert "block 1, SM 1, wave 0, K 0..2048" in tip
    assert "block 2, SM 2, wave 0, K 2048..4096" in tip
    assert page.inner_text(".most-steps") == "4 of 4, up to 96 iterations"


def test_zoom_keeps_its_place_and_a_drag_pans(explore):
    page = explore([on_tiles(name, 512, 512) for name in ("Identity8", "SnakeM16")], wave=700)
    before = tile_in(point_at(page, (300, 200)))
    for _ in range(12):
        page.mouse.wheel(0, -100)
    assert tile_in(point_at(page, (300, 200))) == pytest.approx(before, abs=1)
    m, n = tile_in(point_at(page, (300, 200), card=1))
    assert (m, n) == pytest.approx(before, abs=1)
    assert tile_in(point_at(page, (400, 200), card=1))[1] - n < 8
    page.mouse.down()
    box = page.locator(".tiles").last.bounding_box()
    page.mouse.move(box["x"] + 300, box["y"] + 300, steps=3)
    page.mouse.up()
    dragged = tile_in(point_at(page, (300, 200), card=1))
    assert dragged[0] < m and dragged[1] > n
    assert page.inner_text("#wave").startswith("Wave 700")

    assert len(painted(page, "this wave")) == 0
    press(page, "f")
    assert min(len(painted(page, "this wave", card)) for card in (0, 1)) > 10_000
    press(page, "0")
    assert tile_in(point_at(page, (300, 200))) == before


def test_one_missed_tile_shows_among_thousands_and_its_finding_leads_there(explore):
    skips = cs.tile_order(lambda i, r, c: divmod(i + (i == 70_001), c), name="Skips")
    page = explore(on_tiles(skips, 512, 512))
    assert page.inner_text(".verdict").strip() == "Fails verification"
    assert tile_in(point_at(page, painted(page, "missed").mean(axis=0))) == pytest.approx(
        (136, 369), abs=2
    )
    page.locator(".findings button", has_text="never computed").click()
    settle(page)
    assert page.inner_text(".tip").startswith("Tile (136, 369): missed")


def test_groups_and_padding_are_named(explore):
    experts = {"m": [256, 0, 100], "n": 384, "k": 64}
    page = explore(cs.schedule("Sm90AlongM1", experts, cluster=(2, 1)))
    press(page, "Shift+ArrowDown", *["Shift+ArrowDown"] * 9)
    assert page.inner_text(".tip").startswith("Tile (1, 0) of group 2: padding, computed")
    assert "padding, computed" in page.inner_text("#legend")


def test_any_schedule_opens_and_names_the_block_of_a_tile(explore):
    @settings(max_examples=15, phases=[Phase.generate])
    @given(schedules())
    def check(plan):
        page = explore(plan)
        press(page, "End", "Home", "Shift+ArrowUp")
        tip = page.inner_text(".tip")
        layer = re.search(r" of (?:group|batch) (\d+)", tip)
        if block := re.search(r"block (\d+),.*wave", tip, re.S):
            index = np.unravel_index(int(block[1]), plan.grid[::-1])[::-1]
            tile = (*tile_in(tip), int(layer[1]) if layer else 0)
            assert tile in [run[:3] for run in plan.block(*index).runs]
        page.close()

    check()


def test_names_stay_text(explore):
    name = "</script><b id=x>$data &amp; <!--"
    odd = cs.tile_order(lambda i, rows, cols: divmod(i, cols), name=name)
    page = explore(
        [
            on_tiles(order, 4, 4, device={"name": name, "sm_count": 4})
            for order in (odd, unshortened)
        ]
    )
    assert page.locator("article h2").first.text_content() == name
    assert all(name in page.text_content(where) for where in ("h1", "#reason", "#caveats"))
    assert page.locator("#x").count() == 0


def test_a_notebook_shows_it(explore):
    page = explore(on_tiles("Identity2", 30, 30)._repr_html_())
    frame = page.frame_locator("iframe")
    frame.locator("#forward").click()
    frame.locator("#wave", has_text="Wave 1 / 3").wait_for()


def test_a_notebook_keeps_the_wheel_until_the_page_is_clicked(explore):
    page = explore(on_tiles("Identity2", 30, 30)._repr_html_())
    frame = page.frames[-1]

    def wheel_zooms():
        frame.hover(".tiles")
        page.mouse.wheel(0, -100)
        page.wait_for_timeout(300)
        settle(frame)
        return frame.locator("body.zoomed").count() == 1

    assert not wheel_zooms()
    frame.click("#fit")
    assert wheel_zooms()


def test_a_page_that_a_notebook_hides_comes_back(explore):
    page = explore(on_tiles("Identity2", 30, 30)._repr_html_())
    for width in ("1", "900"):
        page.locator("iframe").evaluate("(frame, width) => (frame.width = width)", width)
        settle(page.frames[-1])
    assert picture(page.frame_locator("iframe").locator(".tiles")).std() > 20


def test_picks_show_their_times_and_the_reason(explore):
    picks = cs.choose({"m": 200, "n": 7168, "k": 8192}, device="H100")
    page = explore(picks)
    assert page.inner_text("#reason") == picks.reason
    assert page.locator("article").count() == 4
    time = page.locator(".verdict b").first.inner_text()
    assert float(time.removesuffix(" us")) == pytest.approx(picks[0].seconds * 1e6, abs=0.06)
    assert page.locator(".limit td").first.inner_text() == picks[0].limit


def test_a_narrow_window_needs_no_scrolling_sideways(explore):
    page = explore([on_tiles(name, 9, 90) for name in (unshortened, "Identity8")], size=(320, 600))
    press(page, "Shift+ArrowDown")
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    first, second = (card.bounding_box() for card in page.locator("article").all())
    assert second["y"] >= first["y"] + first["height"]


def test_it_follows_the_systems_theme_and_a_key_turns_it(explore):
    page = explore(on_tiles("Identity1", 40, 40), color_scheme="dark")
    assert picture(page.locator(".tiles")).mean() < 100
    press(page, "t")
    assert picture(page.locator(".tiles")).mean() > 150


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_colour_blind_readers_can_tell_the_colours_apart(explore, theme):
    page = explore(on_tiles("Identity1", 4, 4), color_scheme=theme)
    session = page.context.new_cdp_session(page)
    for sight in ("protanopia", "deuteranopia", "tritanopia", "achromatopsia"):
        session.send("Emulation.setEmulatedVisionDeficiency", {"type": sight})
        for keys in (("this wave", "earlier", "later"), ("new, from", "again", "still in L2")):
            colours = [swatch(page, words) for words in keys]
            distances = [np.linalg.norm(a - b) for a, b in itertools.combinations(colours, 2)]
            assert min(distances) > 60, (sight, keys)


def test_the_page_of_picks_has_their_code_error_band_and_terms(explore):
    picks = cs.choose({"m": 512, "n": 4096, "k": 4096, "dtype": "bf16"})
    page = explore(picks)
    page.click("#paste summary")
    assert page.inner_text("#paste pre").strip() == picks.paste.strip()
    assert "bf16" in page.inner_text("#heading")
    assert f"Expect {picks.error_band[0] * 1e6:.1f} to" in page.inner_text("#expectation")
    parts = page.locator(".parts").first.locator("td:first-child").all_inner_texts()
    assert page.locator("#terms dt").all_inner_texts() == parts != []
    assert explore(on_tiles("Identity1", 4, 4)).locator("#paste").is_hidden()


def test_zooming_keeps_the_tile_that_is_pointed_at(explore):
    page = explore(on_tiles("Identity1", 60, 60, **SMALL), wave=76)
    at = painted(page, "this wave").mean(axis=0)
    tile = tile_in(point_at(page, at))
    press(page, "+", "+", "+")
    assert tile_in(page.inner_text(".tip")) == tile == tile_in(point_at(page, at + 1))


def test_a_phone_has_large_buttons_and_a_pinch(explore):
    page = explore(on_tiles("Identity4", 40, 40), size=(390, 844), has_touch=True, is_mobile=True)
    assert min(it.bounding_box()["height"] for it in page.locator("nav button").all()) >= 44
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    box, touch = page.locator(".tiles").bounding_box(), page.context.new_cdp_session(page)
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    for kind, apart in [("touchStart", 20), *(("touchMove", it) for it in range(30, 100, 10))]:
        fingers = [{"x": x + side * apart, "y": y, "id": side + 1} for side in (-1, 1)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    settle(page)
    assert page.locator("body.zoomed").count() == 1


def test_padding_has_its_legends_colour_in_the_current_wave_too(explore):
    page = explore(on_tiles("Sm90AlongM4", 3, 3))
    assert page.inner_text("#wave") == "One wave"
    assert len(painted(page, "padding")) > 1000
