"""Looking at a page and its figures, in a wide window and in a narrow one."""

from types import SimpleNamespace

from browser import WIDTHS, visit

_VIEWERS_FIT = "() => [...document.querySelectorAll('.stage')].every((e) => e.scrollWidth <= e.clientWidth + 1)"
_FAULTS = """() => {
  const faults = [];
  const boxes = (svg, selector) => [...svg.querySelectorAll(selector)].map((e) => [e, e.getBoundingClientRect()]);
  const overlap = (a, b) =>
    Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2 &&
    Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;
  for (const svg of [...document.querySelectorAll(".plot svg")].filter((each) => each.clientWidth)) {
    // Matplotlib draws each panel's background first.
    for (const [legend, box] of boxes(svg, "[id^=legend_]"))
      if (boxes(svg, "[id^=axes_] > [id^=patch_]:first-child").some(([, panel]) => overlap(box, panel)))
        faults.push(`a legend lies on a panel: ${legend.textContent.replace(/\\s+/g, " ")}`);
    const texts = boxes(svg, "text");
    texts.forEach(([first, a], at) => texts.slice(at + 1).forEach(([second, b]) => {
      if (overlap(a, b)) faults.push(`"${first.textContent.trim()}" lies on "${second.textContent.trim()}"`);
    }));
  }
  return faults;
}"""


def figure_faults(tab):
    """Legends that lie on a panel, and text that lies on other text."""
    return tab.evaluate(_FAULTS)


def look(path, name):
    """Assert that the page is sound at each width, and give what is seen at each. `name` is for its pictures."""
    views = []
    with visit(path) as tab:
        for width in WIDTHS:
            tab.set_viewport_size({"width": width, "height": 900})
            tab.wait_for_function(_VIEWERS_FIT)
            tab.picture(name)
            assert (faults := tab.faults() + figure_faults(tab)) == [], f"at {width} px: {faults}"
            view = SimpleNamespace(
                verdict=tab.locator(".verdict :is(h2, dt, dd, li)").all_inner_texts(),
                key_figures=tab.locator(".verdict dt").all_inner_texts(),
                figures=tab.locator(".plot svg:visible text").all_text_contents(),
                terms=tab.locator(".glossary dt").all_inner_texts(),
                text=tab.text(),
            )
            views.append(view)
    return views
