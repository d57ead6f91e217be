// The ranks of a run as a heat map.
import { html } from "./dom.js";
import { formatCell } from "./format.js";
import { grid } from "./grid.js";
import { tableWith } from "./report.js";
import { withTip } from "./tooltip.js";
import { card, cutNote, legend } from "./widgets.js";

/** @import { Column, Row } from "./report.js" */

/** A value this far from the median, as a share of it, gets the full colour. */
const FULL_HEAT = 0.5;

/** @param {Row[]} rows
 * @param {string} key
 * @returns {number} */
function medianOf(rows, key) {
  const values = rows.flatMap((row) => row[key] ?? []).sort((a, b) => a - b);
  return (values[(values.length - 1) >> 1] + values[values.length >> 1]) / 2;
}

/** @param {Column} column
 * @param {Row} row
 * @param {number} median */
function heatCell(column, row, median) {
  const value = row[column.key];
  const apart = value === null ? 0 : value - median;
  const heat = apart && Math.min(1, Math.abs(apart / median) / FULL_HEAT);
  const style = `background:color-mix(in srgb,var(${apart > 0 ? "--hot" : "--cold"}) ${Math.round(70 * heat)}%,var(--raised))`;
  return withTip(html("td", { class: "number", style }, formatCell(column, value)), () => ({
    title: `Rank ${row.rank}: ${column.heading}`,
    facts: [
      ["This rank", formatCell(column, value)],
      ["Median rank", formatCell(column, median)],
    ],
    hint: column.help,
  }));
}

export function ranksView() {
  const table = tableWith("ranks", "rank");
  if (!table || table.rows.length < 2) return undefined;
  return () => {
    const columns = table.columns.filter(
      ({ key, type, brief, identifies }) =>
        brief && !identifies && type !== "text" && key !== "clock_offset_us",
    );
    const medians = columns.map(({ key }) => medianOf(table.rows, key));
    const head = html(
      "tr",
      {},
      html("th", { scope: "col" }, "Rank"),
      columns.map(({ heading }) => html("th", { scope: "col", class: "number" }, heading)),
    );
    const rows = [...table.rows]
      .sort((a, b) => a.rank - b.rank)
      .map((row) =>
        html(
          "tr",
          {},
          html("th", { scope: "row" }, String(row.rank)),
          columns.map((column, index) => heatCell(column, row, medians[index])),
        ),
      );
    const map = html(
      "div",
      { class: "grid heat", tabindex: 0 },
      html("table", {}, html("thead", {}, head), html("tbody", {}, rows)),
    );
    const key = legend([
      { name: "below the median rank", color: "var(--cold)" },
      { name: "above it", color: "var(--hot)" },
    ]);
    const related = ["collective_summary", "collectives"].flatMap((name) => tableWith(name) ?? []);
    return [
      card(
        "Ranks",
        "The deeper the colour, the further from the median rank; deepest at 50% and beyond",
        cutNote(table),
        map,
        key,
      ),
      ...related.map((other) => card(other.title, other.help, grid(other, { limit: 15 }))),
    ];
  };
}
