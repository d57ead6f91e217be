// A and B side by side.
import { html, refill } from "./dom.js";
import { formatChange, formatTime } from "./format.js";
import { grid } from "./grid.js";
import { largestOf, nameOf, report } from "./report.js";
import { card, chooser, copyableName, legend, stackedBar, toolbar } from "./widgets.js";

/** @import { Table } from "./report.js" */

const PAIRED_ROWS = 12;

/** The keys of the times that `delta_us` compares, which stand just before it; else none.
 * @param {Table} table */
function comparedKeys({ columns }) {
  const delta = columns.findIndex(({ key }) => key === "delta_us");
  const keys = delta < 2 ? [] : columns.slice(delta - 2, delta).map(({ key }) => key);
  return keys[0]?.startsWith("a_") && keys[1].startsWith("b_") ? keys : [];
}

/** @param {Table} table */
function pairedBars(table) {
  const [aKey, bKey] = comparedKeys(table);
  const rows = table.rows.slice(0, PAIRED_ROWS);
  const sides = [
    { key: aKey, name: `A: ${report.labels?.[0]}`, color: "var(--side-a)" },
    { key: bKey, name: `B: ${report.labels?.[1]}`, color: "var(--accent)" },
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
  const tables = report.tables.filter((table) => comparedKeys(table).length);
  if (!tables.length) return undefined;
  return () => {
    const [bars, details] = [html("div"), html("div")];
    /** @param {number} index */
    const show = (index) => {
      const table = tables[index];
      refill(bars, !table.tree && !table.columns.some(({ section }) => section) && pairedBars(table));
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
    return [card("Side by side", "The first rows of a table, as bars", toolbar(choice), bars), details];
  };
}
