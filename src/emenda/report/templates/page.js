// What every page does: saving figures, and explaining terms.

for (const plot of document.querySelectorAll(".plot")) {
  const svg = new XMLSerializer().serializeToString(plot.querySelector("svg"));
  plot.querySelector("a[download]").href = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
}

const tip = document.querySelector(".tip");

// Shows `text` beside a point of the window, on whichever side has room.
function showTip(text, x, y) {
  tip.textContent = text;
  tip.hidden = false;
  tip.style.left = "0";
  tip.style.left = `${Math.max(4, Math.min(x + 12, document.documentElement.clientWidth - tip.offsetWidth - 4))}px`;
  tip.style.top = `${y + 16 + tip.offsetHeight < innerHeight ? y + 16 : y - 24 - tip.offsetHeight}px`;
}

function hideTip() {
  tip.hidden = true;
}

for (const term of document.querySelectorAll(".term")) {
  term.onmouseenter = term.onfocus = () => {
    const { left, bottom } = term.getBoundingClientRect();
    showTip(document.querySelector(`${term.hash} dd`).textContent, left - 12, bottom - 10);
  };
  term.onmouseleave = term.onblur = term.onclick = hideTip;
}
