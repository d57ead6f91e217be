// The frames of the flame graph: GPU time summed along a path of names.
import { categoryColor, inkOn } from "./colors.js";
import { formatCount, formatShare, formatTime } from "./format.js";
import { sumOf } from "./report.js";

/** @import { Column, Row, Table } from "./report.js" */

/** @typedef {{kind: string, name: string, label?: string}} Level */

/** @type {Column[]} */
const KERNEL_COLUMNS = [
  {
    key: "short_name",
    heading: "Kernel",
    type: "text",
    help: "Click a name to copy it in full",
    brief: true,
  },
  { key: "name", heading: "Name", type: "text", help: "The full name", long: true },
  { key: "category", heading: "Category", type: "text", help: "Its category", brief: true },
  { key: "count", heading: "Count", type: "integer", help: "GPU events", brief: true },
  { key: "time_us", heading: "Time", type: "time", help: "GPU time", brief: true, measure: true },
  {
    key: "share_pct",
    heading: "Share",
    type: "percent",
    help: "Share of these kernels' time",
    brief: true,
    bar: true,
  },
];

export class Frame {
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
      /** @type {Frame} */
      const child = frame.children.get(level.name) ?? new Frame(level, frame);
      frame.children.set(level.name, child);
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

  /** By the name as it is shown, or in full.
   * @param {string} search */
  matches(search) {
    return this.label.toLowerCase().includes(search) || this.name.toLowerCase().includes(search);
  }

  /** Whether it matches, or calls something that does.
   * @param {string} search
   * @returns {boolean} */
  leadsTo(search) {
    return this.matches(search) || [...this.children.values()].some((child) => child.leadsTo(search));
  }

  /** The frame that these names lead to, or the last that they do.
   * @param {string[]} names
   * @returns {Frame} */
  descend([name, ...rest]) {
    return this.children.get(name)?.descend(rest) ?? this;
  }

  /** The time in frames that match, each counted once.
   * @param {string} search
   * @returns {number} */
  matchingTime(search) {
    if (this.matches(search)) return this.time;
    return [...this.children.values()].reduce((sum, child) => sum + child.matchingTime(search), 0);
  }
}

/** The places' kernels, by their total time. Its rows have no links, as no selection gives just these events.
 * @param {Row[]} places
 * @returns {Table} */
export function kernelTable(places) {
  /** @type {Map<string, Row>} */
  const kernels = new Map();
  for (const { kernel: name, short_name: shortName, category, count, time_us: time } of places) {
    const row = kernels.get(name) ?? { short_name: shortName, name, category, count: 0, time_us: 0 };
    row.count += count;
    row.time_us += time;
    kernels.set(name, row);
  }
  const [rows, whole] = [
    [...kernels.values()].sort((a, b) => b.time_us - a.time_us),
    sumOf(places, "time_us"),
  ];
  for (const row of rows) {
    row.time_us = Number(row.time_us.toFixed(3));
    row.share_pct = whole ? Number(((100 * row.time_us) / whole).toFixed(6)) : null;
  }
  return {
    name: "these_kernels",
    title: "Kernels",
    help: "",
    total: rows.length,
    columns: KERNEL_COLUMNS,
    rows,
    ignores: [],
  };
}

/** The kernels inside a frame, wherever they stand in it.
 * @param {Frame} top */
export function kernelsWithin(top) {
  const frames = [top];
  for (const frame of frames) for (const child of frame.children.values()) frames.push(child);
  const places = frames
    .filter(({ kind }) => kind === "kernel")
    .map((frame) => ({
      kernel: frame.name,
      short_name: frame.label,
      category: frame.categories()[0][0],
      count: frame.count,
      time_us: frame.time,
    }));
  return kernelTable(places);
}
