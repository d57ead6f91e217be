// A and B side by side.
import { html, refill } from "./dom.js";
import { formatChange, formatTime } from "./format.js";
import { grid } from "./grid.js";
import { largestOf, nameOf, report, tableWith } from "./report.js";
import { card, chooser, copyableName, legend, stackedBar, toolbar } from "./widgets.js";

/** @import { Table } from "./report.js" */

const PAIRED_ROWS = 12;

/** @param {Table} table */
function pairedBars(table) {
  const rows = table.rows.slice(0, PAIRED_ROWS);
  const sides = [
    { key: "a_time_us", name: `A: ${report.labels?.[0]}`, color: "var(--side-a)" },
    { key: "b_time_us", name: `B: ${report.labels?.[1]}`, color: "var(--accent)" },
  ];
  const largest = Math.max(...sides.map(({ key }) => largestOf(rows, key)));
  const lines = rows.flatMap((row) => [
    copyableName(nameOf(table, row), row.name ?? nameOf(table, row)),
    html(
      "div",
      { class: "pair" },
      sides.map((side) => stackedBar([{ ...side, value: row[side.key] ?? 0 }], largest)),
    ),
    html(
      "span",
      { class: "number" },
      sides.map(({ key }) => (row[key] === null ? "none" : formatTime(row[key]))).join(" → "),
    ),
    html(
      "span",
      { class: `number ${row.delta_us > 0 ? "worse" : "better"}` },
      row.delta_us && formatChange(row.delta_us),
    ),
  ]);
  return [legend(sides), html("div", { class: "bars paired" }, lines)];
}

export function comparisonView() {
  const tables = report.tables.filter(({ name }) => tableWith(name, "a_time_us", "b_time_us"));
  if (!tables.length) return undefined;
  return () => {
    const [bars, details] = [html("div"), html("div")];
    /** @param {number} index */
    const show = (index) => {
      const table = tables[index];
      refill(bars, !table.tree && pairedBars(table));
      refill(details, card(table.title, table.help, grid(table)));
    };
    const first = Math.max(
      0,
      tables.findIndex(({ name }) => name === "kernels"),
    );
    show(first);
    const choice = chooser(
      "Compare",
      tables.map(({ title }) => title),
      show,
      first,
    );
    return [card("Side by side", "The rows that changed most", toolbar(choice), bars), details];
  };
}
