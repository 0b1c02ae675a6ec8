// Parts and the lines between them. The server gives each part a column and a row.
import { icon } from "./icons.js";
import { FONT, Widget, element } from "./widget.js";

const NARROWEST_COLUMN = 92;
const WIDEST_COLUMN = 190;
const LETTER_WIDTH = 6.2;

class PartGraph extends Widget {
  draw(colours) {
    const { nodes, edges } = this.spec;
    const { height, upright, labelWidth, position } = arrange(nodes, this.clientWidth);
    const focused = [...this.children].indexOf(document.activeElement);
    const canvas = element("div");
    canvas.style.height = `${height}px`;
    this.graph?.destroy();
    this.replaceChildren(canvas, ...nodes.map((node) => linkOver(node, position(node))));
    this.children[focused]?.focus({ preventScroll: true });
    // Numbers stand in for names, which may hold anything.
    const idOf = (name) => String(nodes.findIndex((node) => node.id === name));
    const twoRows = nodes.some((node) => node.row);
    const side = (node) => (upright ? (node.row ? "bottom" : "left") : twoRows && !node.row ? "top" : "bottom");
    this.graph = cytoscape({
      container: canvas,
      elements: {
        nodes: nodes.map((node) => ({ data: { ...node, id: idOf(node.id), label: node.role === "victims" ? node.label : shortened(node.label, labelWidth) }, position: position(node), classes: [node.role, side(node)] })),
        edges: edges.map((edge) => ({ data: { label: edge.label, source: idOf(edge.source), target: idOf(edge.target) }, classes: [edge.role] })),
      },
      layout: { name: "preset", fit: false },
      style: graphStyle(colours, upright),
      pixelRatio: Math.max(2, devicePixelRatio), // at 1, its labels are blurred
      userZoomingEnabled: false,
      userPanningEnabled: false,
      boxSelectionEnabled: false,
      autoungrabify: true,
      autounselectify: true,
    });
    canvas.style.pointerEvents = "none";
  }
}

/** Left to right where there is room, and else from top to bottom. */
function arrange(nodes, width) {
  const last = Math.max(...nodes.map((node) => node.column));
  const step = Math.min(width / (last + 1.2), WIDEST_COLUMN);
  if (step < NARROWEST_COLUMN && width < 720) {
    const position = (node) => ({ x: width * (node.row ? 0.8 : 0.45), y: 34 + node.column * 76 });
    return { height: last * 76 + (nodes.some((node) => node.row && node.column > last - 0.5) ? 110 : 74), upright: true, labelWidth: width * 0.34, position };
  }
  const twoRows = nodes.some((node) => node.row);
  const lines = Math.max(...nodes.filter((node) => !node.row).map((node) => node.label.split("\n").length));
  const top = twoRows ? 30 + lines * 14 : 32;
  const position = (node) => ({ x: (width - last * step) / 2 + node.column * step, y: top + node.row * 58 });
  return { height: top + (twoRows ? 58 : 0) + (twoRows && nodes[0].row ? 78 : 62), upright: false, labelWidth: step - 6, position };
}

/** Names differ at both ends, so a line that is too long loses its middle. */
function shortened(label, width) {
  const kept = Math.floor(width / LETTER_WIDTH / 2);
  return label.replace(new RegExp(`^(.{${kept}}).{2,}(.{${kept}})$`, "gmu"), "$1…$2");
}

function linkOver(node, { x, y }) {
  const title = node.label.replaceAll("\n", " ");
  const link = element("a", { title, ariaLabel: title, className: node.role, ...(node.href && { href: node.href }) });
  Object.assign(link.style, { left: `${x}px`, top: `${y}px` });
  return link;
}

function graphStyle(colours, upright) {
  const drawnIn = (colour) => ({ "background-image": (node) => icon(node.data("icon"), colour) });
  const outlined = (colour) => ({ ...drawnIn(colour), "border-color": colour, "border-width": 1.5 });
  const rules = {
    node: {
      ...drawnIn(colours.muted),
      shape: "round-rectangle",
      width: 34,
      height: 34,
      "background-color": colours.raised,
      "background-width": 20,
      "background-height": 20,
      "border-width": 1,
      "border-color": colours["strong-line"],
      label: "data(label)",
      color: colours.text,
      "font-family": FONT,
      "font-size": 11.5,
      "line-height": 1.2,
      "text-wrap": "wrap",
    },
    ".top": { "text-valign": "top", "text-margin-y": -6 },
    ".bottom": { "text-valign": "bottom", "text-margin-y": 6 },
    ".left": { "text-valign": "center", "text-halign": "left", "text-margin-x": -10 },
    ".harmed, .symptom": outlined(colours.warn),
    ".focus": outlined(colours.accent),
    ".victims": { "border-style": "dashed", color: colours.muted },
    ".root": {
      ...drawnIn(colours.card),
      width: 38,
      height: 38,
      "background-color": colours.bad,
      "border-width": 0,
      "underlay-color": colours.bad,
      "underlay-opacity": 0.18,
      "underlay-padding": 4,
      color: colours.bad,
      "font-weight": 600,
    },
    edge: {
      width: 1.25,
      "curve-style": "straight",
      "line-color": colours["strong-line"],
      "line-style": "dashed",
      label: "data(label)",
      color: colours.muted,
      "font-family": FONT,
      "font-size": 10.5,
      "text-margin-x": upright ? 32 : 0,
      "text-margin-y": upright ? 0 : -9,
    },
    ".branch": { "line-style": "solid", "curve-style": "round-taxi", "taxi-direction": upright ? "horizontal" : "vertical", "taxi-turn-min-distance": 2, "taxi-radius": 6 },
    ".path": { width: 1.75, "line-style": "solid", "line-color": colours.muted, "target-arrow-shape": "triangle", "target-arrow-color": colours.muted, "arrow-scale": 0.8 },
  };
  return Object.entries(rules).map(([selector, style]) => ({ selector, style }));
}

customElements.define("part-graph", PartGraph);
