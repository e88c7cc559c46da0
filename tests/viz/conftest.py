import importlib.util
import os
import shutil

import pytest

import cutlass_swizzle as cs


@pytest.fixture(scope="session")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if not (program and importlib.util.find_spec("playwright")):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("the explorer's tests need Chromium on PATH, and the extra 'browser'")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # By itself, Chromium would look up its maker's hosts.
        yield playwright.chromium.launch(
            executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture
def explore(browser, tmp_path):
    """Opens a page of the subject. No test passes if it fetches anything or logs an error."""
    requests, complaints, opened = [], [], []

    def open_page(subject, size=(1280, 900), wave=0, **options):
        file = tmp_path / f"{len(opened)}.html"
        if isinstance(subject, str):
            file.write_text(subject, encoding="utf-8")
        else:
            cs.draw(subject, file, wave=wave)
        viewport = dict(zip(("width", "height"), size, strict=True))
        page = browser.new_page(viewport=viewport, offline=True, **options)
        opened.append((page, file.as_uri()))
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", complaints.append)
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(file.as_uri())
        page.frames[-1].wait_for_selector(".reads:not(:empty)")
        return page

    yield open_page
    for page, _ in opened:
        page.close()
    assert complaints == []
    assert requests == [address for _, address in opened]
