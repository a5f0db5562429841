"""Open a report in headless Chromium: `seen = open_page(path, tmp_path)`. Skips where Chromium is absent."""

import html
import json
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest

# Runs after the page's own scripts, and leaves what it saw in the document.
PROBE = """<script>
const painted = [...document.querySelectorAll(".stage canvas")].map((canvas) => {
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const pixels = copy.getImageData(0, 0, canvas.width, canvas.height).data;
  return pixels.filter((value, at) => at % 4 == 0 && value < 240 && pixels[at + 3] > 0).length;
});
const requests = performance.getEntriesByType("resource").map((entry) => entry.name);
const tags = [...new Set([...document.querySelectorAll("body *")].map((element) => element.localName))];
document.body.dataset.seen = JSON.stringify({ painted, requests, tags, text: document.body.innerText });
</script>"""

FLAGS = [
    "--headless",
    "--no-sandbox",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--enable-unsafe-swiftshader",
    "--use-angle=swiftshader",
    "--enable-logging=stderr",
    "--hide-scrollbars",
    "--dump-dom",
]


def open_page(path, scratch, screenshot=None, height=900):
    """What the browser saw: `errors`, `requests`, `painted` (coloured pixels in each viewer), `tags` and `text`."""
    chromium = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    probed = scratch / "probed.html"
    probed.write_text(path.read_text("utf-8") + PROBE, "utf-8")
    flags = [*FLAGS, f"--user-data-dir={scratch / 'profile'}", f"--window-size=1280,{height}"]
    flags += [f"--screenshot={screenshot}"] if screenshot else []
    run = subprocess.run([chromium, *flags, probed.as_uri()], capture_output=True, text=True, timeout=180, check=True)
    # The software renderer remarks on its own speed; any other message is the page's.
    errors = [line for line in run.stderr.splitlines() if ":CONSOLE" in line and "GL Driver Message" not in line]
    seen = re.search(r'<body data-seen="([^"]*)"', run.stdout)
    assert seen, errors
    return SimpleNamespace(errors=errors, **json.loads(html.unescape(seen[1])))
