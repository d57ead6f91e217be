// Where a row, a finding or a table's name leads.
import { addressOf } from "./address.js";
import { html } from "./dom.js";
import { drawnRanks } from "./drawing.js";
import { selectionOfRow } from "./narrowing.js";
import { report, rowNumber, tableWith } from "./report.js";
import { canSelect, hasRanks, SELECTION_TITLES, selected, stepValue } from "./selection.js";

/** @import { Settings } from "./address.js" */
/** @import { Child } from "./dom.js" */
/** @import { Row, Table } from "./report.js" */

/** The views that have data; a link to any other is left out.
 * @type {Set<string>} */
export const presentViews = new Set();

/** The share of its own length that is shown on each side of a stretch of the timeline. */
const TIMELINE_MARGIN = 0.15;

/** The settings that drop the reader's selection, for a link from what speaks of the whole run. */
export const UNSELECTED = Object.fromEntries([...SELECTION_TITLES.keys()].map((key) => [key, null]));

/** It keeps the reader's selection, but for what its settings say.
 * @param {string} text
 * @param {string} view
 * @param {Settings} [settings] */
export function link(text, view, settings) {
  return (
    presentViews.has(view) &&
    html("a", { href: addressOf(view, { ...selected().selection, ...settings }) }, text)
  );
}

/** @param {string} name
 * @param {Settings} [settings] */
export function tableLink(name, settings) {
  const table = tableWith(name);
  return table && link(table.title, `table/${name}`, settings);
}

/** The settings that show a stretch of a rank's time on the timeline, and mark it.
 * @param {number | null | undefined} rank
 * @param {number} start
 * @param {number} length */
export function stretchOf(rank, start, length) {
  const margin = length * TIMELINE_MARGIN;
  const [from, to, end] = [start - margin, start + length + margin, start + length].map((us) =>
    us.toFixed(3),
  );
  return { rank: hasRanks ? rank : null, from, to, mark: `${start}_${end}` };
}

/** The settings that show a row of `gaps` on the timeline, with what the host did.
 * @param {Row} gap */
export function gapOf({ rank, start_us: start, idle_us: length }) {
  return { ...stretchOf(rank, start, length), host: report.summary.python_frame_count ? "python" : null };
}

/** The settings that select a row of `steps`. A saved report's timeline can only mark it.
 * @param {Row} row
 * @returns {Settings} */
export function stepOf(row) {
  if (!drawnRanks.length) return stretchOf(row.rank, row.start_us, Math.max(row.elapsed_us, row.cpu_time_us));
  return { rank: hasRanks ? row.rank : null, step: stepValue(row.rank, row) };
}

/** @typedef {[text: string, view: string, settings?: Settings] | false | 0 | undefined} Target */

/** @type {(row: Row, length: number | null) => Target} */
const stretchTarget = (row, length) =>
  typeof row.start_us === "number" &&
  Boolean(length) && ["Timeline", "timeline", stretchOf(row.rank, row.start_us, length ?? 0)];

/** @type {Target} */
const TO_TIMELINE = drawnRanks.length && ["Timeline", "timeline"];
/** @type {Target} */
const TO_KERNELS = ["Kernels", "table/kernels"];
/** @type {Target[]} */
const TO_MODULE = [["Kernels", "flame"], TO_TIMELINE];

/** For a row that holds only some of a kernel's events, or none.
 * @param {Row} row
 * @returns {Target[]} */
function kernelTargets({ name: kernel }) {
  return [
    kernel && ["All its callers", "flame", { kernel }],
    kernel && drawnRanks.length && ["All on the timeline", "timeline", { kernel }],
  ];
}

/** @type {(row: Row) => Target[]} */
const rankTargets = ({ rank }) => [["Timeline", "timeline", { rank }]];

/** By the name of a table of tpa analyze. Where a row is a sum of GPU events, each link also selects those.
 * @type {Record<string, (row: Row) => Target[]>} */
const ROW_TARGETS = {
  categories: () => [TO_KERNELS, TO_TIMELINE],
  critical_ops: kernelTargets,
  critical_path: (row) => [
    tableWith("critical_ops")?.rows.some((op) => op.class === row.class) && [
      "Ops",
      "table/critical_ops",
      { q: row.class, in: "class" },
    ],
  ],
  events: (row) => [stretchTarget(row, row.time_us)],
  gaps: (row) => [["Timeline", "timeline", gapOf(row)]],
  idle: (row) => [["Timeline", "timeline", { rank: hasRanks ? row.rank : null, show: "all" }]],
  kernels: () => [["Callers", "flame"], TO_TIMELINE],
  memory: (row) => [
    row.device !== "cpu" && ["Timeline", "timeline", { rank: hasRanks ? row.rank : null, show: "peak" }],
  ],
  module_tree: () => TO_MODULE,
  module_types: () => [["Own kernels", "flame"], TO_TIMELINE],
  modules: () => TO_MODULE,
  op_shapes: (row) => [
    TO_KERNELS,
    TO_TIMELINE,
    row.flop_per_byte > 0 && ["Roofline", "roofline", { op: null, shapes: null, row: rowNumber(row) }],
  ],
  ops: () => [TO_KERNELS, ["Shapes", "table/op_shapes"], TO_TIMELINE],
  parts: () => [drawnRanks.length && ["Timeline", "timeline", { color: "part" }], TO_KERNELS],
  phases: () => [TO_KERNELS, TO_TIMELINE],
  ranks: rankTargets,
  replays: (row) => [stretchTarget(row, row.wall_us)],
  short_kernels: kernelTargets,
  step_kinds: (row) => [["Steps", "table/steps", { phase: row.phase }]],
  steps: (row) => [
    row.count > 0 &&
      (drawnRanks.length > 0 || row.start_us !== null) && ["Timeline", "timeline", stepOf(row)],
  ],
  stragglers: rankTargets,
};

/** A cause of a diff leads to its row among the kernels, or among the replacements.
 * @param {Row} row */
function causeLinks({ cause, change }) {
  const pair = tableWith("replacements")?.rows.find(
    (row) => cause === `${row.gone_short_name} -> ${row.new_short_name}`,
  );
  const kernel = tableWith("kernels")?.rows.find((row) => row.short_name === cause);
  const [name, row] = change === "replaced" ? ["replacements", pair] : ["kernels", kernel];
  return [row && link("Its row", `table/${name}`, { row: rowNumber(row) })].flatMap((one) => one || []);
}

/** What the table does not keep to of the selection, its links drop: they lead to what the row counts.
 * @param {Table} table
 * @param {Row} row */
export function rowLinks(table, row) {
  if (table.name === "causes") return causeLinks(row);
  if (report.command !== "analyze" || !Object.hasOwn(ROW_TARGETS, table.name)) return [];
  const own = selectionOfRow(table, row);
  if (Object.keys(own).length && !(row.count && canSelect(own))) return [];
  const { selection } = selected();
  // A module around the selected one has only that one's events.
  const narrower = Object.entries(own).filter(([key, value]) => !selection[key]?.startsWith(`${value}/`));
  const settings = {
    ...Object.fromEntries(table.ignores?.map((key) => [key, null]) ?? []),
    ...Object.fromEntries(narrower),
  };
  return ROW_TARGETS[table.name](row).flatMap(
    (target) => (target && link(target[0], target[1], { ...settings, ...target[2] })) || [],
  );
}

/** Advice names tables as the command line does. Here they become links, under their titles.
 * @param {string} text
 * @returns {Child[]} */
export function withTableLinks(text) {
  return text.split(/(--table [a-z_]+(?:,[a-z_]+)*|\b[a-z]+(?:_[a-z]+)+\b)/).flatMap(
    /** @returns {Child | Child[]} */ (piece, index) => {
      if (index % 2 === 0) return piece;
      const names = piece.replace("--table ", "").split(",");
      const links = names.flatMap((name) => tableLink(name, UNSELECTED) || []);
      if (!links.length)
        return names.join(", ") === piece
          ? piece
          : `${names.join(" or ").replaceAll("_", " ")}, which this report lacks`;
      return links.flatMap((one, at) => [at > 0 && (at + 1 < links.length ? ", " : " or "), one]);
    },
  );
}
