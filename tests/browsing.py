"""A real `pockmark web`, and a real Chromium."""

import re
import shutil
import subprocess
from contextlib import contextmanager

from rig import end
from support import POCKMARK, missing, need

LAPTOP = {"viewport": {"width": 1366, "height": 768}}
PHONE = {"viewport": {"width": 390, "height": 780}, "is_mobile": True, "has_touch": True}


@contextmanager
def web(store, *options, **settings):
    """Gives its address."""
    need("fastapi")
    command = [*POCKMARK, "web", str(store), "--port", "0", *map(str, options)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **settings) as server:
        try:
            said = server.stderr.readline()
            assert "Ready" in said, said + server.stderr.read()
            yield "http://127.0.0.1:" + re.search(r":(\d+) ", said)[1]
        finally:
            end(server)
        assert "Traceback" not in server.stderr.read()


@contextmanager
def chromium():
    need("playwright")
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        missing("Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        yield browser
        browser.close()


@contextmanager
def visit(browser, address, size=LAPTOP):
    """A page that fails its test on a script error, a dialog or a request to anywhere else."""
    faults = []
    with browser.new_context(base_url=address, **size) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: error.name == "Refused" or faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.accept()))
        page.on(
            "request",
            lambda r: r.url.startswith((address, "data:", "blob:")) or faults.append(r.url),
        )
        yield page
    assert faults == []


def on_photo(page, x, y, size_wh):
    """Where a pixel of the photo is on the Review page, before any zooming."""
    box = page.locator("#viewer").bounding_box()
    zoom = min(box["width"] / size_wh[0], box["height"] / size_wh[1])
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    return middle[0] + (x - size_wh[0] / 2) * zoom, middle[1] + (y - size_wh[1] / 2) * zoom
