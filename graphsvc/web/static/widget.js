// What the charts, the graph and the heat map share.

const COLOURS = ["card", "raised", "line", "strong-line", "text", "muted", "accent", "bad", "warn", "unsure", "band", "usual"];

const CLOCK_EVENTS = [[0x1, "idle"], [0x4, "power cap"], [0x8, "hardware slowdown"], [0x60, "heat"], [0x80, "power brake"]];

export const FONT = "Inter, system-ui, sans-serif";

/** Draws the JSON in `data-spec`, and again when that, its width or the theme changes. */
export class Widget extends HTMLElement {
  static observedAttributes = ["data-spec"];
  #width = 0;
  #frame = 0;
  #sizes = new ResizeObserver(() => this.clientWidth !== this.#width && this.redraw());

  connectedCallback() {
    this.#sizes.observe(this);
    this.watching = new AbortController();
    const { signal } = this.watching;
    addEventListener("themechange", this.redraw, { signal });
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", this.redraw, { signal });
  }

  disconnectedCallback() {
    this.#sizes.disconnect();
    this.watching.abort();
  }

  attributeChangedCallback(_name, before, text) {
    this.spec = JSON.parse(text);
    if (before !== null && before !== text) this.redraw();
  }

  redraw = async () => {
    // A canvas does not repaint its text when a font arrives.
    await document.fonts.load(`12px ${FONT}`).catch(() => {});
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => {
      this.#width = this.clientWidth;
      if (!this.#width) return;
      this.draw(palette());
      this.dataset.drawn = "";
    });
  };
}

/** The theme's colours, resolved, since a canvas does not understand `light-dark()`. */
function palette() {
  const probe = document.body.appendChild(element("i", { hidden: true }));
  const colours = {};
  for (const name of COLOURS) {
    probe.style.color = `var(--${name})`;
    colours[name] = getComputedStyle(probe).color;
  }
  probe.remove();
  return colours;
}

/** Strings among the children become text, never markup. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function figure(value, digits = 3) {
  if (value == null) return "no data";
  const size = Math.abs(value);
  if (size && (size < 1e-5 || size >= 1e15)) {
    const [lead, power] = value.toExponential(1).split("e");
    return `${+lead}×10${`${+power}`.replace(/./g, (sign) => "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"["-0123456789".indexOf(sign)])}`;
  }
  const thousands = size < 1e4 ? 0 : Math.floor(Math.log10(size) / 3);
  const scaled = value / 1000 ** thousands;
  const prefix = ["", "k", "M", "G", "T"][thousands];
  return (Math.abs(scaled) >= 1000 ? Math.round(scaled) : +scaled.toPrecision(digits)) + prefix;
}

export function quantity(value, unit) {
  if (value == null) return figure(value);
  if (unit === "share") return `${figure(value * 100)}%`;
  if (unit === "s/s") return `${figure(value * 1000)} ms/s`;
  if (unit === "mask") return CLOCK_EVENTS.filter(([bits]) => value & bits).map(([, reason]) => reason).join(", ") || (value ? "other" : "none");
  if (["flag", "code", "ratio"].includes(unit)) return figure(value);
  if (unit === "MiB") return `${figure(value / 1024)} GiB`;
  if (unit.startsWith("B")) return figure(value).replace(/[kMGT]?$/, " $&") + unit;
  return figure(value) + (!unit || unit.startsWith("/") || unit === "×" ? unit : ` ${unit}`);
}
