// Series one above another, on one time axis, each over the band of its peers.
import { FONT, Widget, element, figure, quantity } from "./widget.js";

const CHART_HEIGHT = 128;
const LONE_CHART_HEIGHT = 220;

class TimeCharts extends Widget {
  plots = [];
  zoom = null; // kept, so that an update does not undo the reader's zoom

  draw(colours) {
    // Holding the height keeps the page from jumping while the plots are replaced.
    this.style.minHeight = `${this.offsetHeight}px`;
    this.plots.forEach((plot) => plot.destroy());
    const figures = this.spec.series.map(caption);
    this.replaceChildren(...figures);
    this.plots = this.spec.series.map((series, index) => this.plot(series, figures[index], colours));
    this.style.minHeight = "";
  }

  plot(series, holder, colours) {
    const timed = series.axis === "time";
    const isPace = series.signal === "pace" || series.signal === "step_time_s";
    const expected = !isPace ? null : series.unit === "×" ? 1 : this.spec.expected;
    const flagged = !isPace && this.spec.flagged.some(([part, signal]) => part === series.part && signal === series.signal);
    const banded = Boolean(series.low);
    const axis = { stroke: colours.muted, font: `11px ${FONT}`, ticks: { show: false } };
    const edge = { stroke: colours["strong-line"], width: 0.6, points: { show: false } };
    const readout = holder.querySelector("output");
    const read = (plot) => (readout.textContent = reading(series, plot.cursor.idx));
    const options = {
      width: holder.clientWidth,
      height: this.spec.series.length > 1 ? CHART_HEIGHT : LONE_CHART_HEIGHT,
      padding: [14, 28, 0, 0],
      legend: { show: false },
      cursor: { y: false, sync: { key: `${this.id} ${series.axis}` }, points: { show: false }, drag: { setScale: false } },
      scales: {
        x: { time: timed, range: () => this.span(series.axis) },
        y: { range: (_plot, low, high) => levels(low, high, expected) },
      },
      tzDate: (time) => uPlot.tzDate(new Date(time * 1000), "Etc/UTC"),
      axes: [
        { ...axis, size: 22, gap: 4, space: 64, grid: { show: false }, values: (_plot, ticks) => ticks.map((x) => place(series.axis, x, ticks[1] - ticks[0])) },
        { ...axis, size: 52, space: 22, grid: { stroke: colours.line, width: 1 }, values: (_plot, ticks) => ticks.map((y) => tick(y, series.unit)) },
      ],
      series: [{}, ...(banded ? [edge, edge] : []), { stroke: flagged ? colours.bad : colours.accent, width: 1.75, points: { show: series.times.length < 12 } }],
      bands: banded ? [{ series: [1, 2], fill: colours.band }] : [],
      hooks: {
        draw: [(plot) => markLines(plot, timed ? this.spec : {}, expected, colours)],
        setCursor: [read],
        setSelect: [(plot) => this.zoomTo(plot, series.axis)],
      },
    };
    const data = [series.times, ...(banded ? [series.high, series.low] : []), series.values];
    const plot = new uPlot(options, data, holder);
    plot.over.title = "Drag to zoom, and double-click to see it all";
    plot.over.addEventListener("dblclick", () => this.setZoom(null));
    read(plot);
    return plot;
  }

  span(axis) {
    if (this.zoom?.axis === axis) return this.zoom.span;
    const alike = this.spec.series.filter((each) => each.axis === axis);
    // A window that has not filled yet begins with nothing. Silence at its end is worth seeing.
    const from = Math.min(...alike.map((each) => each.times[Math.max(0, each.values.findIndex((value) => value != null))] ?? Infinity));
    let to = Math.max(...alike.map((each) => each.times.at(-1) ?? -Infinity));
    // The steps of a job that has stopped end just before the onset.
    const { onset } = this.spec;
    if (axis === "time" && onset > to && onset - to < to - from) to = onset + (to - from) / 20;
    return from < to ? [from, to] : [from - 5, to + 5];
  }

  zoomTo(plot, axis) {
    const { left, width } = plot.select;
    if (width > 4) this.setZoom({ axis, span: [left, left + width].map((x) => plot.posToVal(x, "x")) });
  }

  setZoom(zoom) {
    this.zoom = zoom;
    this.redraw();
  }
}

function caption(series) {
  const title = series.title[0].toUpperCase() + series.title.slice(1);
  const peers = series.part.startsWith("job/") ? "ranks" : "peers";
  const key = series.low ? element("span", { className: "key", title: `The middle 80% of its ${peers}` }, peers) : "";
  const part = element("span", { className: "muted name" }, series.part);
  return element("figure", {}, element("figcaption", {}, element("b", {}, title), part, key, element("output", { ariaLive: "off" })));
}

/** The value under the pointer or, without one, the newest. */
function reading(series, pointed) {
  const index = pointed ?? series.values.findLastIndex((value) => value != null);
  if (index < 0) return "no data";
  return `${quantity(series.values[index], series.unit)} at ${place(series.axis, series.times[index], 1)}`;
}

/** In the unit of the reading above the chart. */
function tick(y, unit) {
  if (unit === "share") return quantity(y, unit);
  return figure(unit === "s/s" ? y * 1000 : unit === "MiB" ? y / 1024 : y, 4);
}

function place(axis, x, spacing) {
  if (axis !== "time") return axis === "step" ? `step ${figure(x, 6)}` : `${figure(x, 6)} s`;
  const stamp = new Date(x * 1000).toISOString();
  return spacing >= 86400 ? stamp.slice(5, 10) : stamp.slice(11, spacing < 60 ? 19 : 16);
}

/** At least a tenth of the level is shown, so that noise does not look like a fault. */
function levels(low, high, expected) {
  if (low == null || (!low && !high)) return [0, 1];
  [low, high] = [Math.min(low, expected ?? low), Math.max(high, expected ?? high)];
  const margin = Math.max((high - low) * 0.12, Math.abs(high) * 0.05);
  return [low >= 0 ? Math.max(low - margin, -margin / 4) : low - margin, high + margin];
}

function markLines(plot, { onset, end }, expected, colours) {
  const { ctx, bbox } = plot;
  const scale = uPlot.pxRatio;
  const right = bbox.left + bbox.width;
  const line = (from, to, colour, text, at, align) => {
    Object.assign(ctx, { strokeStyle: colour, fillStyle: colour, textAlign: align });
    ctx.beginPath();
    ctx.moveTo(...from);
    ctx.lineTo(...to);
    ctx.stroke();
    ctx.fillText(text, ...at);
  };
  ctx.save();
  Object.assign(ctx, { lineWidth: scale, font: `${11 * scale}px ${FONT}`, textBaseline: "bottom" });
  ctx.setLineDash([4 * scale, 3 * scale]);
  if (expected != null) {
    const y = plot.valToPos(expected, "y", true);
    line([bbox.left, y], [right, y], colours.muted, "usual", [right, y - 2 * scale], "right");
  }
  for (const [text, time] of [["onset", onset], ["ended", end]]) {
    const x = time == null ? -1 : plot.valToPos(time, "x", true);
    if (x < bbox.left || x > right) continue;
    line([x, bbox.top], [x, bbox.top + bbox.height], colours.text, text, [x, bbox.top], "center");
  }
  ctx.restore();
}

customElements.define("time-charts", TimeCharts);
