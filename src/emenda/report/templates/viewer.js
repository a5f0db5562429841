// The 3D views. report/viewer.py describes what each is given.

const PALETTE = {{ palette|tojson }};
const ALONG_CHAIN = ["#440154", "#414487", "#2a788e", "#22a884", "#7ad151", "#fde725"];
const MAP_COLOUR = "#8fa8bd";
const MOST_LABELS = 8;
const REACH = 24; // pixels from the pointer to an atom

// The ways to colour. Each gives its legend, as pairs of a colour and its meaning, and the colour of an atom.
// Where that is undefined, the molecule's own colour serves.
const SCHEMES = {
  molecule: () => ({ legend: [], colourOf: () => undefined }),
  chain(_, subjects) {
    const chains = [...new Set(subjects.flatMap((molecule) => molecule.atoms.map((atom) => atom.chain)))];
    const colours = new Map(chains.map((chain, at) => [chain, PALETTE[at % PALETTE.length]]));
    const legend = PALETTE.slice(0, chains.length).map((colour) => [
      colour,
      `chain ${chains.filter((chain) => colours.get(chain) == colour).join(", ")}`,
    ]);
    return { legend, colourOf: (atom) => colours.get(atom.chain) };
  },
  sequence: () => ({
    legend: [[ALONG_CHAIN[0], "first residues"], [ALONG_CHAIN.at(-1), "last residues"]],
    colourOf: (atom) => ALONG_CHAIN[Math.floor(atom.progress * ALONG_CHAIN.length)],
  }),
  value: ({ label, edges, colours, bands }) => ({
    legend: bands.map((band, at) => [colours[at], band]).reverse(),
    colourOf(atom, molecule) {
      const value = molecule.values[label]?.[atom.place];
      return value == null ? undefined : colours[edges.filter((edge) => value >= edge).length];
    },
  }),
};

class StructureView {
  constructor(figure) {
    Object.assign(this, JSON.parse(figure.querySelector("script").textContent));
    this.stage = figure.querySelector(".stage");
    this.form = figure.querySelector("form");
    // Fog would pale the colours, which must be those of the legend.
    this.gl = $3Dmol.createViewer(this.stage, { backgroundColor: "white", disableFog: true });
    this.molecules.forEach((molecule, at) => this.load(molecule, at));
    this.home = this.gl.getView();
    this.showAll();
    this.listen();
    this.draw();
  }

  load(molecule, at) {
    molecule.colour ??= PALETTE[at % PALETTE.length];
    molecule.box = this.form.querySelectorAll(".molecule")[at];
    const texts = molecule.pdb.split(/^ENDMDL/m).filter((text) => /^(ATOM|HETATM)/m.test(text));
    molecule.models = texts.map((text) => this.gl.addModel(text, "pdb"));
    molecule.atoms = molecule.models.flatMap((model) => {
      const atoms = model.selectedAtoms({});
      atoms.forEach((atom, index) => {
        atom.progress = index / atoms.length;
        atom.place = this.residues.length ? Math.round(100 * atom.b) : -1;
      });
      return atoms;
    });
  }

  // As it was first turned, and as large as fits.
  showAll() {
    this.gl.setView(this.home);
    this.gl.zoomTo({ model: this.shown().flatMap((molecule) => molecule.models) });
    const frame = this.stage.getBoundingClientRect();
    const [x, y] = [scrollX + frame.left + frame.width / 2, scrollY + frame.top + frame.height / 2];
    const spots = this.gl.modelToScreen(this.shown().flatMap((molecule) => molecule.atoms));
    const reachOf = (spot) => Math.max(Math.abs(spot.x - x) / frame.width, Math.abs(spot.y - y) / frame.height);
    // A page that is not yet laid out, as in a notebook, has no size to go by.
    if (frame.width) this.gl.zoom(0.45 / spots.reduce((most, spot) => Math.max(most, reachOf(spot)), 0.2));
  }

  listen() {
    const { stage, form, gl } = this;
    const zoom = (factor) => gl.zoom(factor);
    form.onchange = ({ target }) => {
      if (target == form.ligand && target.value) this.focusOn(this.atomAt(Number(target.value)));
      else this.draw();
    };
    form.closer.onclick = () => zoom(1.3);
    form.further.onclick = () => zoom(1 / 1.3);
    form.restore.onclick = () => this.reset();
    form.save.onclick = () => this.savePicture();
    // Caught on its way down to 3Dmol, which would keep the page from scrolling.
    const onWheel = (event) => {
      event.stopPropagation();
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      zoom(Math.exp(-Math.max(-20, Math.min(20, event.deltaY)) / 100));
    };
    stage.addEventListener("wheel", onWheel, { capture: true, passive: false });
    stage.onmousemove = (event) => this.pointAt(event.buttons ? undefined : this.atomUnder(event), event);
    stage.onmouseleave = () => this.pointAt();
    let pressed;
    stage.onpointerdown = (event) => (pressed = event);
    stage.onpointerup = (event) => {
      const isClick = pressed && Math.hypot(event.x - pressed.x, event.y - pressed.y) < 3;
      if (isClick) this.focusOn(this.atomUnder(event));
    };
    this.plots = this.residues.length ? residuePlots() : [];
    for (const plot of this.plots) {
      plot.svg.onmousemove = (event) => this.pointAt(this.atomAt(plot.placeUnder(event)), event);
      plot.svg.onmouseleave = () => this.pointAt();
      plot.svg.onclick = (event) => this.focusOn(this.atomAt(plot.placeUnder(event)));
    }
    this.ring = stage.appendChild(Object.assign(document.createElement("div"), { className: "ring", hidden: true }));
  }

  shown() {
    return this.molecules.filter((molecule) => molecule.box.checked);
  }

  draw() {
    const colouring = this.colourings[this.form.colouring.selectedIndex];
    const subjects = this.molecules.filter((molecule) => molecule.role == "subject");
    const { legend, colourOf } = SCHEMES[colouring.by](colouring, subjects);
    this.key = [...legend];
    for (const molecule of this.molecules) {
      const colourBy = (atom) => (molecule.role == "subject" ? colourOf(atom, molecule) : undefined);
      const hasOwnColour = molecule.atoms.every((atom) => !colourBy(atom));
      molecule.box.nextElementSibling.style.background = hasOwnColour ? molecule.colour : "none";
      if (hasOwnColour && molecule.box.checked) this.key.push([molecule.colour, molecule.name]);
      this.paint(molecule, (atom) => colourBy(atom) ?? molecule.colour, colouring.by != "value");
    }
    this.form.querySelector(".legend").replaceChildren(...legend.map(legendEntry));
    this.labelLigands();
    this.gl.render();
    if (this.density) this.drawMap();
  }

  // A ligand is often buried, and painted as its surroundings are. An ion's label would hide that of its ligand.
  labelLigands() {
    this.gl.removeAllLabels();
    if (this.focus || this.ligands.length > MOST_LABELS) return;
    const style = { fontSize: 12, fontColor: "black", backgroundColor: "white", inFront: true };
    for (const place of this.ligands) {
      const { atom, molecule } = this.atomAt(place) ?? {};
      if (!atom || molecule.atoms.filter((each) => each.place == place).length == 1) continue;
      const position = { x: atom.x, y: atom.y, z: atom.z };
      this.gl.addLabel(this.residues[place], { ...style, position }, undefined, true);
    }
  }

  paint(molecule, colorfunc, showsElements) {
    const isThin = molecule.role == "background";
    const elements = showsElements && molecule.role == "subject" ? $3Dmol.elementColors.Jmol : {};
    const byElement = (atom) => (atom.elem != "C" && elements[atom.elem]) || colorfunc(atom);
    const bonds = (radius) => ({ colorfunc: byElement, radius: isThin ? 0.07 : radius });
    const cartoon = isThin ? { colorfunc, style: "trace", thickness: 0.16 } : { colorfunc, arrows: true };
    for (const model of molecule.models) {
      model.setStyle({}, {});
      if (!molecule.box.checked) continue;
      model.setStyle({}, this.form.sticks.checked ? { stick: bonds(0.15) } : { cartoon });
      // A cartoon leaves out ligands, ions and the side chains of the residues in focus.
      model.setStyle({ predicate: (atom) => this.isInFocus(atom) }, { stick: bonds(0.15) }, true);
      model.setStyle({ hetflag: true }, { stick: bonds(0.28) }, true);
      model.setStyle({ hetflag: true, bonds: 0 }, { sphere: { ...bonds(), radius: isThin ? 0.4 : 1 } }, true);
    }
  }

  async drawMap() {
    const { levels, shape, origin, spacing } = this.density;
    const data = await (this.voxels ??= inflate(levels));
    const contour = this.form.map.checked ? Number(this.form.contour.value) : undefined;
    if (contour) this.key.push([MAP_COLOUR, "map"]);
    if (contour == this.contour) return;
    this.contour = contour;
    this.gl.removeAllShapes();
    const vector = ([x, y, z]) => ({ x, y, z });
    const volume = { data, size: vector(shape), origin: vector(origin), unit: vector([spacing, spacing, spacing]) };
    if (contour) this.gl.addIsosurface(volume, { isoval: contour, color: MAP_COLOUR, opacity: 0.6, smoothness: 1 });
    this.gl.render();
  }

  // An atom that stands for the residue in that place, and its molecule.
  atomAt(place) {
    const subjectsFirst = this.shown().sort((a, b) => (b.role == "subject") - (a.role == "subject"));
    for (const molecule of subjectsFirst) {
      const atoms = molecule.atoms.filter((atom) => atom.place == place);
      if (atoms.length) return { molecule, atom: atoms.find(isOnTrace) ?? atoms[atoms.length >> 1] };
    }
  }

  // The drawn atom that the pointer is on, and its molecule.
  atomUnder({ pageX, pageY }) {
    const [left, down, back, , ...turn] = this.gl.getView();
    const rotation = new $3Dmol.Quaternion(...turn);
    const { near, far } = this.gl.getSlab();
    let best;
    for (const molecule of this.shown()) {
      const atoms = molecule.atoms.filter((atom) => atom.style.stick || isOnTrace(atom));
      this.gl.modelToScreen(atoms).forEach((spot, at) => {
        const gap = Math.hypot(spot.x - pageX, spot.y - pageY);
        if (gap > REACH) return;
        const atom = atoms[at];
        const depth = -new $3Dmol.Vector3(atom.x + left, atom.y + down, atom.z + back).applyQuaternion(rotation).z;
        // Of two that overlap, the reader means the one in front, and a subject before any other.
        const cost = gap + 0.4 * depth + (molecule.role == "subject" ? 0 : 6);
        if (depth > near && depth < far && !(best?.cost < cost)) best = { molecule, atom, cost };
      });
    }
    return best;
  }

  describe({ molecule, atom }) {
    const chain = atom.chain.trim() && `${atom.chain}:`;
    const lines = [`${this.residues[atom.place] ?? `${atom.resn} ${chain}${atom.resi}`} · ${molecule.name}`];
    for (const { label, digits, unit } of this.colourings) {
      const value = molecule.values[label]?.[atom.place];
      if (value != null) lines.push(`${label} ${value.toFixed(digits)}${unit}`);
    }
    return lines.join("\n");
  }

  // Names the residue, rings it in the view and marks it in the plots. With nothing `found`, it ends all that.
  pointAt(found, event) {
    for (const plot of this.plots) plot.mark((found ?? this.focus)?.atom.place);
    this.ring.hidden = true;
    if (!found) return hideTip();
    showTip(this.describe(found), event.x, event.y);
    const spot = this.gl.modelToScreen(found.atom);
    const frame = this.stage.getBoundingClientRect();
    const [left, top] = [spot.x - scrollX - frame.left, spot.y - scrollY - frame.top];
    Object.assign(this.ring.style, { left: `${left}px`, top: `${top}px` });
    this.ring.hidden = false;
  }

  focusOn(found) {
    if (!found) return;
    this.focus = found;
    if (this.form.ligand && this.form.ligand.value != String(found.atom.place)) this.form.ligand.value = "";
    const { model, chain, resi } = found.atom;
    this.gl.zoomTo({ model, chain, resi });
    this.gl.zoom(0.55);
    this.gl.setSlab(-9, 12);
    this.pointAt();
    this.draw();
    this.stage.scrollIntoView({ block: "nearest" });
  }

  isInFocus(atom) {
    const chosen = this.focus?.atom;
    if (!chosen) return false;
    return chosen.place >= 0 ? atom.place == chosen.place : atom.chain == chosen.chain && atom.resi == chosen.resi;
  }

  reset() {
    this.form.reset();
    this.focus = undefined;
    this.showAll();
    this.pointAt();
    this.draw();
  }

  // As a PNG file, with the meaning of its colours.
  savePicture() {
    const view = this.gl.getCanvas();
    const picture = Object.assign(document.createElement("canvas"), { width: view.width, height: view.height });
    const pen = picture.getContext("2d");
    pen.drawImage(view, 0, 0);
    pen.scale(view.width / view.clientWidth, view.width / view.clientWidth);
    pen.font = "13px system-ui, sans-serif";
    [["transparent", `Coloured by ${this.form.colouring.value}`], ...this.key].forEach(([colour, meaning], row) => {
      pen.fillStyle = colour;
      pen.fillRect(10, 10 + 18 * row, 12, 12);
      pen.fillStyle = "black";
      pen.fillText(meaning, row ? 28 : 10, 21 + 18 * row);
    });
    Object.assign(document.createElement("a"), { download: "structure.png", href: picture.toDataURL() }).click();
  }
}

function isOnTrace(atom) {
  return !atom.hetflag && (atom.atom == "CA" || atom.atom == "C3'");
}

function legendEntry([colour, meaning]) {
  const [entry, swatch] = ["li", "i"].map((tag) => document.createElement(tag));
  swatch.className = "swatch";
  swatch.style.background = colour;
  entry.append(swatch, meaning);
  return entry;
}

async function inflate(base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

// The drawings that have axes along the chain. The name of each such axis ends in its number of residues.
function residuePlots() {
  const selector = '[id^="residue-axis"]';
  return [...document.querySelectorAll(`svg:has(${selector})`)].map((svg) => {
    const panels = [...svg.querySelectorAll(selector)];
    const count = Number(panels[0].id.split("-").at(-1));
    const lines = panels.map(() => svg.appendChild(document.createElementNS(svg.namespaceURI, "path")));
    lines.forEach((line) => line.classList.add("cursor"));
    return {
      svg,
      placeUnder({ x }) {
        const { left, width } = panels[0].getBoundingClientRect();
        return x >= left && x < left + width ? Math.floor((count * (x - left)) / width) : undefined;
      },
      mark(place) {
        panels.forEach((panel, at) => {
          const { x, y, width, height } = panel.getBBox();
          const isPlotted = place >= 0 && place < count;
          lines[at].setAttribute("d", isPlotted ? `M ${x + (width * (place + 0.5)) / count} ${y} v ${height}` : "");
        });
      },
    };
  });
}

for (const figure of document.querySelectorAll(".viewer")) {
  if (document.createElement("canvas").getContext("webgl")) figure.view = new StructureView(figure);
  else figure.querySelector(".stage").textContent = "This browser has no WebGL, which the 3D view needs.";
}
