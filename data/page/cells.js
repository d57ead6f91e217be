// One cell of a table.
import { categoryColor } from "./colors.js";
import { html } from "./dom.js";
import { formatCell } from "./format.js";
import { withTip } from "./tooltip.js";
import { copyableName, mixParts, stackedBar, swatch } from "./widgets.js";

/** @import { Column, Row } from "./report.js" */

const LONGEST_PLAIN_TEXT = 24;

/** @param {Column} column
 * @param {Row} row */
export function textContent(column, row) {
  const text = row[column.key];
  if (text === null) return "";
  if (column.key === "category") return [swatch(categoryColor(text)), text];
  if (column.key === "category_mix") {
    return withTip(stackedBar(mixParts(text), 100), () => ({ title: text }));
  }
  const isShort = column.key === "short_name" || column.key.endsWith("_short_name");
  const fullKey = column.key === "short_name" ? "name" : column.key.replace("_short_name", "");
  const full = isShort ? (row.kernel ?? row[fullKey] ?? text) : text;
  return isShort || text.length > LONGEST_PLAIN_TEXT ? copyableName(text, full) : text;
}

/** @param {Column} column
 * @param {Row} row
 * @param {number} largest the value whose bar fills the cell; 0 for no bar */
export function gridCell(column, row, largest) {
  if (column.type === "text") return html("td", {}, textContent(column, row));
  const value = row[column.key];
  const sign = !column.signed || !value ? "" : value > 0 ? "worse" : "better";
  const bar = largest && value ? `--bar:${Math.min(100, (100 * Math.abs(value)) / largest)}%` : undefined;
  const title = column.type === "time" && value !== null ? `${value} µs` : undefined;
  return html(
    "td",
    { class: `number ${sign} ${bar ? "barred" : ""}`, style: bar, title },
    formatCell(column, value),
  );
}
