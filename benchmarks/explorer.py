"""The explorer's file size and frame time."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import cutlass_swizzle as cs

from ._common import print_table

FRAMES = """async (count) => {
  for (let frame = 0; frame < count; frame++) await new Promise(requestAnimationFrame);
}"""


class Shuffled(cs.Functor):
    """The worst case for the file's size, since nothing in it repeats."""

    name, cpp_type, header = "Shuffled", "Shuffled", "shuffled.h"

    def launch(self, setup):
        m, n = np.divmod(np.random.default_rng(0).permutation(setup.space.tiles), setup.cols)
        return cs.Launch((len(m), 1, 1), lambda block, turn: (m[block], n[block], 0, 0, setup.k))


def cpu_seconds(session):
    """Of the page's main thread, which other programs on the machine do not add to."""
    metrics = session.send("Performance.getMetrics")["metrics"]
    return next(each["value"] for each in metrics if each["name"] == "TaskDuration")


def frame_cost(page, session, key, count=180):
    page.keyboard.press(key)
    before = cpu_seconds(session)
    page.evaluate(FRAMES, count)
    return f"{1e3 * (cpu_seconds(session) - before) / count:.1f} ms"


def measure(browser, file, functors, side):
    problem = {"m": 128 * side, "n": 128 * side, "k": 4096}
    cs.draw([cs.schedule(functor, problem, tile=(128, 128, 32)) for functor in functors], file)
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    page.goto(file.as_uri())
    page.wait_for_selector(".reads:not(:empty)")
    names = " and ".join(page.locator("article h2").all_inner_texts())
    frames = [frame_cost(page, session, key) for key in ("Space", "f")]  # play, then zoom in
    page.close()
    return f"{names}, {side} x {side} tiles", f"{file.stat().st_size / 1e6:.2f} MB", *frames


def report():
    """Measures and prints the table. Needs Chromium and the extra `browser`, and no GPU."""
    usual = ["Identity8", "SnakeM16"]
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )
        file = Path(folder) / "page.html"
        pages = [(usual, 512), ([Shuffled(), Shuffled()], 512), (usual, 1024)]
        headings = ["Two schedules", "File", "A frame, whole grid", "A frame, close up"]
        print_table(headings, (measure(browser, file, *page) for page in pages))


ACTIONS = [report]
