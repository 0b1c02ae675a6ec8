// A cell for each rank, in the order of the ranks. It is one canvas, so 32,768 are no burden.
import { FONT, Widget, element, quantity } from "./widget.js";

// The scale is fixed: a healthy job must look calm, however little its ranks differ.
const FULL_COLOUR_AT = 0.3;
const SHADES = 12;
const GUTTER = 44;
const MARGIN = 10;

class RankMap extends Widget {
  pointed = null;

  draw(colours) {
    if (!this.canvas) this.build();
    const { map, odd, cleared } = this.spec;
    const grid = (this.grid = gridFor(map, this.clientWidth - 28 - GUTTER - MARGIN));
    const [width, height] = [GUTTER + grid.width + MARGIN, grid.height + 2 * MARGIN];
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(this.canvas.style, { width: `${width}px`, height: `${height}px` });
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const shades = shadesOf(colours);
    const side = grid.cell - (grid.cell > 3 ? 1 : 0);
    pen.strokeStyle = colours.unsure;
    map.ranks.forEach((rank, index) => {
      const [x, y] = grid.corner(index);
      const level = levelOf(map, index);
      if (level == null) return pen.strokeRect(x + 0.5, y + 0.5, side - 1, side - 1);
      // A score is no measurement, so one that a verdict has ruled out must not outshine the cause.
      const faded = !map.ratios && cleared.includes(rank) ? level / 4 : level;
      pen.fillStyle = shades[Math.round(faded * SHADES) + SHADES];
      pen.fillRect(x, y, side, side);
    });
    ring(pen, (grid.cell < 12 ? odd : this.spec.blamed).map((rank) => grid.corner(map.ranks.indexOf(rank))), side, colours.text);
    Object.assign(pen, { fillStyle: colours.muted, font: `11px ${FONT}`, textAlign: "right", textBaseline: "middle" });
    const labelled = grid.columns * 2 ** Math.max(0, Math.ceil(Math.log2(24 / grid.cell)));
    for (let index = 0; index < map.ranks.length; index += labelled) {
      pen.fillText(map.ranks[index], GUTTER - 8, grid.corner(index)[1] + side / 2);
    }
    this.scale.replaceChildren(...legend(map, colours));
    this.point(this.pointed);
  }

  build() {
    this.canvas = element("canvas", { tabIndex: 0, role: "application", ariaLabel: "Ranks. The arrow keys move, and Enter opens a rank." });
    this.pointer = element("div", { className: "pointer", hidden: true });
    this.readout = element("output");
    this.scale = element("div", { className: "scale" });
    const finder = element("input", { type: "search", placeholder: "Find a rank or host", ariaLabel: "Find a rank or host" });
    this.append(element("div", { className: "spread" }, this.readout, finder), this.canvas, this.pointer, this.scale);
    const under = (event) => this.grid.indexAt(event.offsetX, event.offsetY);
    this.canvas.onpointermove = (event) => this.point(under(event));
    this.canvas.onclick = (event) => this.open(under(event));
    this.canvas.onfocus = () => this.point(this.pointed ?? Math.max(0, this.spec.map.ranks.indexOf(this.spec.odd[0])));
    this.canvas.onkeydown = (event) => this.press(event);
    finder.oninput = () => this.find(finder.value.trim());
    finder.onkeydown = (event) => event.key === "Enter" && this.open(this.pointed);
  }

  press(event) {
    if (event.key === "Enter") return this.open(this.pointed);
    const { columns } = this.grid;
    const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (!move) return;
    event.preventDefault();
    const index = (this.pointed ?? 0) + move;
    if (index in this.spec.map.ranks) this.point(index);
    this.pointer.scrollIntoView({ block: "nearest" });
  }

  find(text) {
    const { ranks, hosts, host_indexes } = this.spec.map;
    const host = text ? hosts.findIndex((name) => name.includes(text)) : -1;
    const numbered = /^(0|[1-9]\d*)$/.test(text) ? ranks.indexOf(Number(text)) : -1;
    const index = numbered >= 0 || host < 0 ? numbered : host_indexes.indexOf(host);
    this.point(index);
    if (text && index < 0) this.readout.textContent = "This job has no such rank or host.";
  }

  point(index) {
    const { map } = this.spec;
    this.pointed = index in map.ranks ? index : null;
    this.pointer.hidden = this.pointed == null;
    this.readout.className = this.pointer.hidden ? "muted" : "";
    this.readout.textContent = this.pointer.hidden ? "Point at a rank to read it, and click to open it." : describe(map, index);
    if (this.pointer.hidden) return;
    const [x, y] = this.grid.corner(index);
    const side = `${this.grid.cell - 1}px`;
    Object.assign(this.pointer.style, { left: `${this.canvas.offsetLeft + x}px`, top: `${this.canvas.offsetTop + y}px`, width: side, height: side });
  }

  open(index) {
    if (index == null) return;
    const { map, cluster } = this.spec;
    const query = new URLSearchParams({ name: `rank/${map.job}/${map.ranks[index]}`, ...(cluster && { cluster }) });
    location.assign(`/part?${query}`);
  }
}

/** The largest cells that fit. A row holds whole hosts, a power of two of them. */
function gridFor(map, width) {
  const count = map.ranks.length;
  const perHost = map.hosts.length ? Math.round(count / map.hosts.length) : 8;
  const block = perHost > 1 && perHost <= 16 ? perHost : 8;
  const tallest = count > 8192 ? 660 : count > 512 ? 400 : 240;
  let best;
  for (let blocks = 1; blocks < 2 * Math.ceil(count / block); blocks *= 2) {
    const [columns, rows] = [blocks * block, Math.ceil(count / blocks / block)];
    const fitting = (gap) => Math.floor(Math.min((width - blocks * gap) / columns, Math.max(tallest / rows, 3), 40));
    const gap = fitting(4) >= 8 ? 4 : 0;
    if (!best || fitting(gap) >= best.cell) best = { columns, rows, blocks, gap, cell: fitting(gap) };
  }
  const { columns, rows, blocks, gap, cell } = best;
  const stride = block * cell + gap;
  return {
    columns,
    cell,
    width: blocks * stride,
    height: rows * cell,
    corner(index) {
      const column = index % columns;
      return [GUTTER + column * cell + Math.floor(column / block) * gap, MARGIN + Math.floor(index / columns) * cell];
    },
    indexAt(x, y) {
      const [across, row] = [x - GUTTER, Math.floor((y - MARGIN) / cell)];
      const column = Math.floor(across / stride) * block + Math.min(Math.floor((across % stride) / cell), block - 1);
      const index = row * columns + column;
      return across >= 0 && column < columns && index in map.ranks ? index : null;
    },
  };
}

/** From -1, far below its peers, to 1, far above them. */
function levelOf(map, index) {
  const value = map.values[index];
  if (value == null || !map.ratios) return value;
  // There is no ratio where the median is zero.
  const ratio = map.ratios[index] ?? (value ? Infinity : 1);
  return Math.max(-1, Math.min(1, (ratio - 1) / FULL_COLOUR_AT));
}

function shadesOf(colours) {
  return Array.from({ length: 2 * SHADES + 1 }, (_, index) => {
    const level = index / SHADES - 1;
    return `color-mix(in srgb, ${level < 0 ? colours.accent : colours.bad} ${Math.abs(level) * 100}%, ${colours.usual})`;
  });
}

/** One small cell among thousands is easily missed. */
function ring(pen, corners, side, colour) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: 1.5 });
  for (const [x, y] of corners) {
    pen.beginPath();
    pen.arc(x + side / 2, y + side / 2, side / 2 + 6, 0, 2 * Math.PI);
    pen.stroke();
  }
}

function legend(map, colours) {
  const ramp = element("i");
  const stops = [...(map.ratios ? [colours.accent] : []), colours.usual, colours.bad];
  ramp.style.background = `linear-gradient(90deg, ${stops})`;
  const reach = `${FULL_COLOUR_AT * 100}%`;
  const [low, high] = map.ratios ? [`−${reach}`, `+${reach}, against the median of its pipeline stage`] : ["0", "1"];
  return [low, ramp, high, element("span", { className: "missing" }, "no data")];
}

function describe(map, index) {
  const host = map.hosts[map.host_indexes[index]];
  const ratio = map.ratios?.[index];
  const against = ratio == null ? "" : `, ${Math.abs((ratio - 1) * 100).toFixed(1)}% ${ratio < 1 ? "below" : "above"} its peers`;
  return `Rank ${map.ranks[index]}${host ? ` on ${host}` : ""}: ${quantity(map.values[index], map.unit)}${against}`;
}

customElements.define("rank-map", RankMap);
