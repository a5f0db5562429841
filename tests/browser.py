"""Use a report in headless Chromium, as a reader would. Tests skip where Chromium or Playwright is absent.

    with visit(path, 700) as tab:
        tab.get_by_text("Settings").click()
        assert tab.faults() == []

With EMENDA_SCREENSHOTS set to a folder, `check` and `Tab.picture` leave their pictures there.
"""

import asyncio
import atexit
import base64
import io
import os
import shutil
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

WIDTHS = (1280, 700)

_FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--enable-unsafe-swiftshader",
    "--use-angle=swiftshader",
    "--disable-gpu-compositing",
]

_LAYOUT_FAULTS = """() => {
  const faults = [];
  const root = document.documentElement;
  if (root.scrollWidth > root.clientWidth) faults.push(`the page is wider than the window: ${root.scrollWidth} px`);
  for (const box of document.querySelectorAll("body :not(svg, svg *, select)")) {
    const clips = getComputedStyle(box).overflowX != "visible";
    if (clips && box.scrollWidth > box.clientWidth + 1) faults.push(`cut off: ${box.innerText.slice(0, 60)}`);
  }
  for (const text of document.querySelectorAll("svg text")) {
    const [box, frame] = [text, text.ownerSVGElement].map((each) => each.getBoundingClientRect());
    if (!box.width) continue;
    const words = text.textContent.replace(/\\s+/g, " ").trim();
    // The largest of its parts, since an exponent may be small.
    const parts = text.children.length ? [...text.children] : [text];
    const { a, b } = text.getScreenCTM();
    const size = Math.hypot(a, b) * Math.max(...parts.map((part) => parseFloat(getComputedStyle(part).fontSize)));
    if (size < 9) faults.push(`figure text of ${size.toFixed(1)} px: ${words}`);
    const beyond = [frame.left - box.left, box.right - frame.right, frame.top - box.top, box.bottom - frame.bottom];
    if (Math.max(...beyond) > 3) faults.push(`figure text cut off: ${words}`);
  }
  return faults;
}"""


class Tab:
    """Playwright's `Page`, with its `locator`, `mouse`, `evaluate` and so on, and checks for reports."""

    def __init__(self, page, path):
        self._page, self._path, self._complaints = page, path, []
        page.on("pageerror", lambda error: self._complaints.append(f"error: {error}"))
        page.on("console", self._note_message)
        page.on("request", self._note_request)
        page.goto(path.as_uri())

    def __getattr__(self, name):
        return getattr(self._page, name)

    def _note_message(self, message):
        # The software renderer remarks on its own speed; any other message is the page's.
        if "GL Driver Message" not in message.text:
            self._complaints.append(f"console: {message.text}")

    def _note_request(self, request):
        if not request.url.startswith((self._path.as_uri(), "blob:", "data:")):
            self._complaints.append(f"request: {request.url}")

    def faults(self):
        """Errors and requests so far, and whatever is cut off or too small to read once every table is unfolded."""
        self.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
        layout = self.evaluate(_LAYOUT_FAULTS)
        self.evaluate("document.querySelectorAll('details').forEach((each) => each.open = false)")
        return self._complaints + layout

    def text(self, selector="body"):
        return self.locator(selector).inner_text()

    def pixels(self, element):
        """What `element`, a locator, looks like: (rows, columns, 3), from 0 to 255."""
        drawn = element.evaluate("(element) => element.toDataURL?.()")  # a canvas needs no screenshot, which is slow
        png = base64.b64decode(drawn.partition(",")[2]) if drawn else element.screenshot()
        return np.rint(255 * imread(io.BytesIO(png))[..., :3]).astype(int)

    def painted(self):
        """How many pixels are coloured in each 3D view."""
        return [int((self.pixels(each).min(axis=-1) < 200).sum()) for each in self.locator(".stage canvas").all()]

    def leave_and_come_back(self):
        self.goto("about:blank")
        self.go_back()

    def picture(self, name):
        if folder := os.environ.get("EMENDA_SCREENSHOTS"):
            self.screenshot(path=Path(folder) / f"{name}-{self.viewport_size['width']}.png", full_page=True)


@cache
def _browser():
    """One Chromium for all the tests of a process, and the event loop that drives it."""
    chromium = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    playwright = pytest.importorskip("playwright.sync_api").sync_playwright().start()
    atexit.register(playwright.stop)
    return playwright.chromium.launch(executable_path=chromium, args=_FLAGS), asyncio.get_running_loop()


@contextmanager
def visit(path, width=WIDTHS[0]):
    """The local file `path`, open in a `Tab` that is `width` pixels wide."""
    browser, loop = _browser()
    asyncio._set_running_loop(loop)
    try:
        with browser.new_context(viewport={"width": width, "height": 900}, offline=True) as context:
            yield Tab(context.new_page(), Path(path).resolve())
    finally:
        # Playwright leaves its loop marked as running, which would stop later tests from starting Dask's.
        asyncio._set_running_loop(None)


def check(path, name):
    """Assert that the page has no faults at either width, and return its text. `name` is for its pictures."""
    with visit(path) as tab:
        for width in WIDTHS:
            tab.set_viewport_size({"width": width, "height": 900})
            tab.picture(name)
            faults = tab.faults()
            assert not faults, f"at {width} px: {faults}"
        return tab.text()
