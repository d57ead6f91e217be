// From A's time to B's, one change at a time.
import { changeClass } from "./cells.js";
import { categoryColor } from "./colors.js";
import { chooser, toolbar } from "./controls.js";
import { html } from "./dom.js";
import { formatChange, formatTime } from "./format.js";
import { labelA, labelB, nameOf } from "./names.js";
import { largestOf, report, sumOf, tableWith } from "./report.js";
import { explainTerm } from "./terms.js";
import { card, copyableName, swatch } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Row, Table } from "./report.js" */

const WATERFALL_STEPS = 12;
/** Of the largest change. Smaller ones go into "everything else". */
const SMALLEST_STEP_SHARE = 0.005;

/** Rows count as adding up to a change when they miss it by less than this; means are rounded. */
const ROUNDING_US = 1;

/** The totals that the summary has as a_KEY and b_KEY, and the tables that may add up to their change. */
const TOTALS = [
  { key: "step_us", title: "Time of a step", tables: ["step_budget"] },
  {
    key: "gpu_time_us",
    title: "Summed GPU time",
    tables: ["categories", "parts", "replacements", "kernels", "ops", "module_types", "phases"],
  },
  { key: "elapsed_us", title: "Elapsed time", tables: ["critical_path"] },
];

/** @param {Row} row of replacements */
function pairLabel(row) {
  const [before, after] = [row.gone_short_name, row.new_short_name];
  return [
    before && copyableName(before, row.gone ?? before),
    after && copyableName(`→ ${after}`, row.new ?? after),
    // The end of a module's path says most.
    row.place && html("small", {}, row.place.replace(/^\S*\/(?=[^/\s]+\/)/, "")),
  ];
}

/** What a row of a diff is called, with a note where the name says too little.
 * @param {Table} table
 * @param {Row} row
 * @returns {Child[]} */
export function changeLabel(table, row) {
  if ("gone_short_name" in row) return pairLabel(row);
  const name = nameOf(table, row);
  const side = { gone: `only in ${labelA}`, new: `only in ${labelB}` }[
    /** @type {"gone" | "new"} */ (row.status)
  ];
  const note = explainTerm("class", row.class) ?? explainTerm("part", row.part) ?? side;
  const named = copyableName(name, row.name ?? name);
  if (row.category) named.prepend(swatch(categoryColor(row.category)));
  return [named, note && html("small", {}, note)];
}

/** @param {Table | undefined} table
 * @param {number} change from A to B in all
 * @returns {{label: Child[], delta: number}[]} */
function waterfallSteps(table, change) {
  if (!table) return [{ label: ["change"], delta: change }];
  const smallest = largestOf(table.rows, "delta_us") * SMALLEST_STEP_SHARE;
  const changed = table.rows.filter((row) => Math.abs(row.delta_us) > smallest);
  const rows = changed.sort((a, b) => Math.abs(b.delta_us) - Math.abs(a.delta_us)).slice(0, WATERFALL_STEPS);
  const steps = rows.map((row) => ({ label: changeLabel(table, row), delta: row.delta_us }));
  const rest = change - sumOf(rows, "delta_us");
  return Math.abs(rest) < 0.05 ? steps : [...steps, { label: ["everything else"], delta: rest }];
}

/** The axis starts at zero, so that the two totals compare by their lengths.
 * @param {Table | undefined} table
 * @param {number} start
 * @param {number} end */
function waterfall(table, start, end) {
  const steps = waterfallSteps(table, end - start);
  const levels = [start];
  for (const { delta } of steps) levels.push(levels[levels.length - 1] + delta);
  const highest = Math.max(...levels) || 1;
  /** @type {(label: Child[], from: number, to: number, kind: string, figure: string) => HTMLElement[]} */
  const line = (label, from, to, kind, figure) => {
    const [left, width] = [Math.min(from, to), Math.abs(to - from)].map((us) => (100 * us) / highest);
    return [
      html("span", { class: `label ${kind}` }, label),
      html(
        "div",
        { class: "track" },
        html("div", { class: kind, style: `margin-left:${left}%;width:${width}%` }),
      ),
      html("span", { class: `number ${kind}` }, figure),
    ];
  };
  return html(
    "div",
    { class: "waterfall" },
    line([labelA], 0, start, "total", formatTime(start)),
    steps.flatMap(({ label, delta }, index) =>
      line(label, levels[index], levels[index + 1], changeClass(delta), formatChange(delta)),
    ),
    line([labelB], 0, end, "total", formatTime(end)),
  );
}

export function waterfallCards() {
  return TOTALS.map(({ key, title, tables: names }) => {
    const [start, end] = [report.summary[`a_${key}`], report.summary[`b_${key}`]];
    if (typeof start !== "number" || typeof end !== "number" || !(start || end)) return undefined;
    /** @param {Table} table */
    const addsUp = (table) =>
      table.rows.length < table.total ||
      Math.abs(sumOf(table.rows, "delta_us") - (end - start)) < ROUNDING_US;
    const tables = names
      .flatMap((name) => tableWith(name, "delta_us") ?? [])
      .filter((table) => addsUp(table) && !table.unranked);
    const choice = chooser(
      "By",
      `${key}.by`,
      tables.map(({ name }) => name),
      { names: tables.map((table) => table.title) },
    );
    return card(
      `${title}: ${formatChange(end - start)}`,
      `From ${labelA} to ${labelB}, with the largest changes first`,
      toolbar(choice.control),
      waterfall(tables[choice.index], start, end),
    );
  });
}
