const PALETTE = {{ palette|tojson }};
const VIRIDIS = ["#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"];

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

function painter({ by, limits }, colour, atoms) {
  const scale = new $3Dmol.Gradient.CustomLinear(0, 1, VIRIDIS);
  const shade = (value, low, high) => scale.valueToHex(Math.min(1, Math.max(0, (value - low) / (high - low))));
  const chains = [...new Set(atoms.map((atom) => atom.chain))];
  return {
    molecule: () => colour,
    chain: (atom) => PALETTE[chains.indexOf(atom.chain) % PALETTE.length],
    sequence: (atom) => shade(atom.index, 0, atoms.length),
    bfactor: (atom) => shade(atom.b, ...limits),
    occupancy: (atom) => shade(parseFloat(atom.pdbline.slice(54, 60)), ...limits),
  }[by];
}

function showStructures(figure) {
  const viewer = $3Dmol.createViewer(figure.querySelector(".stage"), { backgroundColor: "white" });
  const molecules = [...figure.querySelectorAll(".molecule")].map((box) => ({
    box,
    models: box.dataset.pdb.split(/^ENDMDL/m).filter((text) => text.includes("ATOM")).map((text) => viewer.addModel(text, "pdb")),
  }));

  function draw() {
    const colouring = JSON.parse(figure.querySelector("select").value);
    const sticks = figure.querySelector(".sticks").checked;
    for (const { box, models } of molecules) {
      for (const model of models) {
        const colorfunc = painter(colouring, box.dataset.colour, model.selectedAtoms({}));
        const style = sticks ? { stick: { colorfunc, radius: 0.14 } } : { cartoon: { colorfunc, arrows: true } };
        model.setStyle({}, box.checked ? style : {});
        // A cartoon leaves ligands and ions out.
        const balls = { stick: { colorfunc, radius: 0.25 }, sphere: { colorfunc, radius: 0.4 } };
        if (box.checked) model.setStyle({ hetflag: true }, balls, true);
      }
    }
    const scale = figure.querySelector(".scale");
    scale.hidden = !["bfactor", "occupancy"].includes(colouring.by);
    [scale.firstChild.textContent, scale.lastChild.textContent] = colouring.limits;
    scale.querySelector("i").style.background = `linear-gradient(to right, ${VIRIDIS})`;
    viewer.render();
  }

  figure.addEventListener("change", draw);
  viewer.zoomTo();
  draw();
}

for (const figure of document.querySelectorAll(".viewer")) {
  if (document.createElement("canvas").getContext("webgl")) showStructures(figure);
  else figure.querySelector(".stage").textContent = "This browser has no WebGL, which the 3D view needs.";
}
