// GPU time as a flame graph that hangs from its root.
import { categoryColor, inkOn } from "./colors.js";
import { html, refill } from "./dom.js";
import { formatCount, formatShare, formatTime } from "./format.js";
import { grid } from "./grid.js";
import { stepWithArrows } from "./plot.js";
import { distinct, tableWith } from "./report.js";
import { hideTip, withTip } from "./tooltip.js";
import {
  card,
  categoryLegend,
  chooser,
  copyableName,
  cutNote,
  filterChooser,
  searchBox,
  toolbar,
} from "./widgets.js";

/** @import { Column, Row, Table } from "./report.js" */

/** @typedef {{kind: string, name: string, label?: string}} Level */

const FRAME_HEIGHT = 30;
const NARROWEST_SHARE = 0.0015;

/** @type {(kind: string, name: string | null) => Level[]} */
const levelOf = (kind, name) => (name ? [{ kind, name }] : []);

/** @type {{name: string, needs: string, levels: (row: Row) => Level[]}[]} */
const FLAME_GROUPINGS = [
  {
    name: "module, op, kernel",
    needs: "module",
    levels: (row) => [
      ...(row.module ?? "(no module)")
        .split("/")
        .flatMap((/** @type {string} */ name) => levelOf("module", name)),
      ...levelOf("op", row.op),
    ],
  },
  {
    name: "op, shapes, kernel",
    needs: "op",
    levels: (row) => [...levelOf("op", row.op), ...levelOf("shapes", row.shapes)],
  },
  {
    name: "category, op, kernel",
    needs: "category",
    levels: (row) => [...levelOf("category", row.category), ...levelOf("op", row.op)],
  },
];

/** @type {Column[]} */
const FRAME_COLUMNS = [
  { key: "short_name", heading: "Kernel", type: "text", help: "Click a name to copy it in full" },
  { key: "category", heading: "Category", type: "text", help: "Its category" },
  { key: "count", heading: "Count", type: "integer", help: "GPU events in this frame" },
  { key: "time_us", heading: "Time", type: "time", help: "GPU time in this frame" },
  { key: "share_pct", heading: "Share", type: "percent", help: "Share of the frame's time", bar: true },
];

class Frame {
  /** @param {Level} level
   * @param {Frame} [parent] */
  constructor({ kind, name, label }, parent) {
    this.kind = kind;
    this.name = name;
    this.label = label ?? name;
    this.parent = parent;
    this.time = 0;
    this.count = 0;
    /** @type {Map<string, number>} time by category */
    this.mix = new Map();
    /** @type {Map<string, Frame>} */
    this.children = new Map();
  }

  /** @param {Row} row
   * @param {Level[]} levels those below this frame */
  add(row, levels) {
    /** @type {Frame} */
    let frame = this;
    frame.include(row);
    for (const level of levels) {
      const key = `${level.kind} ${level.name}`;
      /** @type {Frame} */
      const child = frame.children.get(key) ?? new Frame(level, frame);
      frame.children.set(key, child);
      frame = child;
      frame.include(row);
    }
  }

  /** @param {Row} row */
  include({ time_us: time, count, category }) {
    this.time += time ?? 0;
    this.count += count ?? 0;
    this.mix.set(category ?? "other", (this.mix.get(category ?? "other") ?? 0) + (time ?? 0));
  }

  /** From the root down to this frame. */
  lineage() {
    /** @type {Frame[]} */
    const frames = [this];
    while (frames[0].parent) frames.unshift(frames[0].parent);
    return frames;
  }

  categories() {
    return [...this.mix].sort((a, b) => b[1] - a[1]);
  }

  /** Kernels have their category's colour; the frames above them, a tint of their main category's. */
  colors() {
    const color = categoryColor(this.categories()[0]?.[0]);
    if (this.kind === "kernel" || this.kind === "category")
      return `background:${color};color:${inkOn(color)}`;
    const strength = this.kind === "op" || this.kind === "shapes" ? 42 : 16;
    return `background:color-mix(in srgb,${color} ${strength}%,var(--raised))`;
  }

  /** @param {number} whole */
  tip(whole) {
    const mix = this.categories()
      .slice(0, 4)
      .map(([name, time]) => [name, formatShare(time, this.time)]);
    const facts = [
      ["GPU time", `${formatTime(this.time)} (${formatShare(this.time, whole)})`],
      ["GPU events", formatCount(this.count)],
    ];
    return { title: this.name, facts: [...facts, ...mix] };
  }

  /** The time in frames that match, each counted once.
   * @param {string} search
   * @returns {number} */
  matchingTime(search) {
    if (this.name.toLowerCase().includes(search)) return this.time;
    return [...this.children.values()].reduce((sum, child) => sum + child.matchingTime(search), 0);
  }
}

/** The kernels inside a frame, wherever they stand in it.
 * @param {Frame} top
 * @returns {Table} */
function kernelsWithin(top) {
  /** @type {Map<string, Row>} */
  const kernels = new Map();
  const frames = [top];
  for (const frame of frames) {
    for (const child of frame.children.values()) frames.push(child);
    if (frame.kind !== "kernel") continue;
    const row = kernels.get(frame.name) ?? {
      short_name: frame.label,
      name: frame.name,
      category: frame.categories()[0][0],
      count: 0,
      time_us: 0,
    };
    row.count += frame.count;
    row.time_us += frame.time;
    row.share_pct = top.time ? (100 * row.time_us) / top.time : null;
    kernels.set(frame.name, row);
  }
  const rows = [...kernels.values()].sort((a, b) => b.time_us - a.time_us);
  return { name: "frame", title: "Kernels", help: "", total: rows.length, columns: FRAME_COLUMNS, rows };
}

class Flame {
  /** @param {Row[]} rows */
  constructor(rows) {
    this.rows = rows;
    /** @param {string} key */
    const isKnown = (key) => rows.some((row) => row[key] && !row[key].startsWith("(no "));
    this.groupings = FLAME_GROUPINGS.filter(({ needs }) => needs === "category" || isKnown(needs));
    this.grouping = this.groupings[0];
    /** @type {string | null} */
    this.phase = null;
    this.search = "";
    this.root = this.build();
    this.focus = this.root;
    this.canvas = html("div", { class: "flame" });
    this.kernels = html("div");
    this.status = html("p", { class: "flame-status", "aria-live": "polite" });
    this.canvas.addEventListener(
      "keydown",
      (event) => event.key === "Escape" && this.zoom(this.focus.parent ?? this.root),
    );
  }

  build() {
    const root = new Frame({ kind: "all", name: this.phase ?? "all" });
    for (const row of this.rows.filter(({ phase }) => !this.phase || phase === this.phase)) {
      const kernel = { kind: "kernel", name: row.kernel ?? "(unnamed)", label: row.short_name };
      root.add(row, [...this.grouping.levels(row), kernel]);
    }
    return root;
  }

  /** @param {Partial<Flame>} change */
  rebuild(change) {
    Object.assign(this, change);
    this.root = this.focus = this.build();
    this.draw();
  }

  /** @param {Frame} frame */
  zoom(frame) {
    this.focus = frame;
    this.draw()[frame.lineage().length - 1].focus({ preventScroll: true });
    hideTip();
  }

  /** `left` and `width` are shares of the canvas.
   * @param {{frame: Frame, depth: number, left: number, width: number}} place */
  button({ frame, depth, left, width }) {
    const dimmed = this.search && !frame.name.toLowerCase().includes(this.search);
    const style = `top:${depth * FRAME_HEIGHT}px;left:${100 * left}%;width:${100 * width}%;${frame.colors()}`;
    const attributes = {
      type: "button",
      class: dimmed ? "dimmed" : undefined,
      style,
      "aria-label": frame.label,
    };
    const button = html(
      "button",
      { ...attributes, onclick: () => this.zoom(frame) },
      width > 0.025 && frame.label,
      width > 0.15 && html("small", {}, formatTime(frame.time)),
    );
    return withTip(button, () => frame.tip(this.root.time));
  }

  draw() {
    const { focus, root, search } = this;
    const places = focus.lineage().map((frame, depth) => ({ frame, depth, left: 0, width: 1 }));
    for (let at = places.length - 1; at < places.length; at++) {
      let { left } = places[at];
      for (const frame of [...places[at].frame.children.values()].sort((a, b) => b.time - a.time)) {
        const width = frame.time / focus.time;
        if (width >= NARROWEST_SHARE) places.push({ frame, depth: places[at].depth + 1, left, width });
        left += width;
      }
    }
    const buttons = stepWithArrows(places.map((place) => this.button(place)));
    this.canvas.style.height = `${(places[places.length - 1].depth + 1) * FRAME_HEIGHT}px`;
    refill(this.canvas, buttons);
    refill(this.kernels, grid(kernelsWithin(focus), { limit: 10, plain: true }));
    /** @param {number} time */
    const amount = (time) => `${formatTime(time)} (${formatShare(time, root.time)})`;
    refill(
      this.status,
      copyableName(focus.name, focus.name),
      html("b", {}, amount(focus.time)),
      search && html("span", {}, `Matches in the whole graph: ${amount(root.matchingTime(search))}`),
    );
    return buttons;
  }
}

export function flameView() {
  const table = tableWith("places", "time_us", "kernel");
  if (!table) return undefined;
  return () => {
    const flame = new Flame(table.rows);
    flame.draw();
    const controls = toolbar(
      searchBox("Highlight", (search) => Object.assign(flame, { search }).draw()),
      chooser(
        "Group by",
        flame.groupings.map(({ name }) => name),
        (index) => flame.rebuild({ grouping: flame.groupings[index] }),
      ),
      filterChooser("Phase", distinct(table.rows, "phase"), (phase) => flame.rebuild({ phase })),
    );
    const key = categoryLegend(flame.root.categories().map(([name]) => name));
    const caption =
      "Width is GPU time. Click a frame to zoom in; click one above it, or press Escape, to zoom out";
    return [
      card("Flame graph", caption, cutNote(table), controls, flame.status, flame.canvas, key),
      card("Kernels in this frame", "", flame.kernels),
    ];
  };
}
