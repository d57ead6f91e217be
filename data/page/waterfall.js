// From A's GPU time to B's, one change at a time.
import { categoryColor } from "./colors.js";
import { html, refill } from "./dom.js";
import { formatChange, formatTime } from "./format.js";
import { nameOf, report, sumOf, tableWith } from "./report.js";
import { card, chooser, copyableName, swatch, toolbar } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Table } from "./report.js" */

const WATERFALL_STEPS = 12;

/** @param {Table} table
 * @param {number} change from A to B in all
 * @returns {{label: Child[], delta: number}[]} */
function waterfallSteps(table, change) {
  const changed = table.rows.filter((row) => row.delta_us);
  const rows = changed.sort((a, b) => Math.abs(b.delta_us) - Math.abs(a.delta_us)).slice(0, WATERFALL_STEPS);
  const steps = rows.map((row) => {
    const name = nameOf(table, row);
    const label = [row.category && swatch(categoryColor(row.category)), copyableName(name, row.name ?? name)];
    return { label, delta: row.delta_us };
  });
  const rest = change - sumOf(rows, "delta_us");
  return Math.abs(rest) < 0.05 ? steps : [...steps, { label: ["everything else"], delta: rest }];
}

/** @param {Table} table
 * @param {number} start
 * @param {number} end */
function waterfall(table, start, end) {
  const steps = waterfallSteps(table, end - start);
  const levels = [start];
  for (const { delta } of steps) levels.push(levels[levels.length - 1] + delta);
  const [lowest, highest] = [Math.min(...levels), Math.max(...levels)];
  // Small changes would vanish beside whole totals, so the axis may start above zero.
  const origin = highest > lowest && highest - lowest < highest / 4 ? lowest - (highest - lowest) / 2 : 0;
  /** @param {number} us */
  const percent = (us) => (100 * us) / (highest - origin || 1);
  /** @type {(label: Child[], from: number, to: number, kind: string, figure: string) => HTMLElement[]} */
  const line = (label, from, to, kind, figure) => {
    const style = `margin-left:${percent(Math.min(from, to) - origin)}%;width:${percent(Math.abs(to - from))}%`;
    return [
      html("span", { class: `label ${kind}` }, label),
      html("div", { class: "track" }, html("div", { class: kind, style })),
      html("span", { class: `number ${kind}` }, figure),
    ];
  };
  const [a, b] = report.labels ?? [];
  const total = origin > 0 ? "total broken" : "total";
  return [
    html(
      "div",
      { class: "waterfall" },
      line([`A: ${a}`], origin, start, total, formatTime(start)),
      steps.flatMap(({ label, delta }, index) =>
        line(label, levels[index], levels[index + 1], delta > 0 ? "worse" : "better", formatChange(delta)),
      ),
      line([`B: ${b}`], origin, end, total, formatTime(end)),
    ),
    origin > 0 && html("p", { class: "muted" }, `The axis starts at ${formatTime(origin)}.`),
  ];
}

export function waterfallCard() {
  const { a_gpu_time_us: start, b_gpu_time_us: end } = report.summary;
  /** Only rows that add up to the whole change make a waterfall.
   * @param {Table} table */
  const addsUp = (table) =>
    table.rows.length < table.total || Math.abs(sumOf(table.rows, "delta_us") - (end - start)) < 1;
  const tables = ["categories", "kernels", "ops", "module_types", "phases", "causes"]
    .flatMap((name) => tableWith(name, "delta_us") ?? [])
    .filter(addsUp);
  if (typeof start !== "number" || typeof end !== "number" || !tables.length) return undefined;
  const chart = html("div", {}, waterfall(tables[0], start, end));
  const choice = chooser(
    "By",
    tables.map((table) => table.title),
    (index) => refill(chart, waterfall(tables[index], start, end)),
  );
  return card("From A to B", "GPU time, with the largest changes first", toolbar(choice), chart);
}
