// One cell of a table.
import { categoryColor } from "./colors.js";
import { html } from "./dom.js";
import { formatCell } from "./format.js";
import { withTableLinks } from "./links.js";
import { fullText } from "./names.js";
import { tableWith } from "./report.js";
import { explainTerm } from "./terms.js";
import { withTip } from "./tooltip.js";
import { copyableName, mixParts, stackedBar, swatch } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Column, Row, Table } from "./report.js" */

const LONGEST_PLAIN_TEXT = 24;

/** The two names of "A -> B". A copy's name has an arrow of its own, in parentheses.
 * @param {string} text */
function splitPair(text) {
  /** @param {string} piece */
  const isBalanced = (piece) => piece.split("(").length === piece.split(")").length;
  const arrows = [...text.matchAll(/ -> /g)].map(({ index }) => index);
  const at = arrows.find((index) => isBalanced(text.slice(0, index))) ?? arrows[0];
  return [text.slice(0, at), text.slice(at + " -> ".length)];
}

/** @param {Table} table
 * @param {Column} column
 * @param {Row} row
 * @returns {Child | Child[]} */
export function textContent(table, { key }, row) {
  const text = row[key];
  if (text === null) return "";
  if (table.prose) return withTableLinks(text);
  if (key === "category") return [swatch(categoryColor(text)), text];
  if (key === "category_mix") return withTip(stackedBar(mixParts(text), 100), () => ({ title: text }));
  const hint = explainTerm(key, text);
  if (hint) return withTip(html("span", { class: "term", tabindex: 0 }, text), () => ({ title: text, hint }));
  if (key === "cause" && row.change === "replaced") {
    const [before, after] = splitPair(text);
    return [copyableName(before, before), copyableName(`→ ${after}`, after)];
  }
  if (key === "cause" && table.name === "causes") {
    const kernel = tableWith("kernels")?.rows.find((other) => other.short_name === text);
    return kernel ? copyableName(text, kernel.name) : text;
  }
  const isName = /short_name$|kernel$/.test(key) || text.length > LONGEST_PLAIN_TEXT;
  return isName ? copyableName(text, fullText(table, row, key)) : text;
}

/** The class that colours a change, where more is worse.
 * @param {number | null} change */
export function changeClass(change) {
  if (!change) return "";
  return change > 0 ? "worse" : "better";
}

/** @param {Table} table
 * @param {Column} column
 * @param {Row} row
 * @param {number} largest the value whose bar fills the cell; 0 for no bar */
export function gridCell(table, column, row, largest) {
  if (column.type === "text") return html("td", {}, textContent(table, column, row));
  const value = row[column.key];
  const sign = column.signed ? changeClass(value) : "";
  const bar = largest && value ? `--bar:${Math.min(100, (100 * Math.abs(value)) / largest)}%` : undefined;
  const title = column.type === "time" && value !== null ? `${value} µs` : undefined;
  return html(
    "td",
    { class: `number ${sign} ${bar ? "barred" : ""}`, style: bar, title },
    formatCell(column, value),
  );
}
