// Small pieces that several views share.
import { copyText } from "./clipboard.js";
import { categoryColor } from "./colors.js";
import { html } from "./dom.js";
import { formatCount, formatShare, formatTime } from "./format.js";
import { SELECTION_TITLES, selected } from "./selection.js";
import { withTip } from "./tooltip.js";

/** @import { Child } from "./dom.js" */
/** @import { Table } from "./report.js" */

/** @typedef {{name: string, value: number, color: string}} Part */

/** Of the longest bar. A shorter one shows its note only on hover, to keep the list short. */
const SMALLEST_NOTED_SHARE = 0.03;

/** @param {string} title
 * @param {string} caption
 * @param {...(Child | Child[])} content */
export function card(title, caption, ...content) {
  const head = html("header", {}, html("h2", {}, title), caption && html("p", {}, caption));
  return html("section", { class: "card" }, head, ...content);
}

/** Stacks of cards that stand side by side where there is room.
 * @param {...Child[]} stacks */
export function sideBySide(...stacks) {
  const columns = stacks
    .filter((cards) => cards.some(Boolean))
    .map((cards) => html("div", { class: "cards" }, cards));
  return columns.length && html("div", { class: "columns" }, columns);
}

/** @param {string} color */
export function swatch(color) {
  return html("span", { class: "swatch", style: `background:${color}` });
}

/** @param {{name: string, color: string}[]} entries */
export function legend(entries) {
  const items = entries.map(({ name, color }) => html("li", {}, swatch(color), name));
  return html("ul", { class: "legend" }, items);
}

/** @param {Iterable<string>} categories */
export function categoryLegend(categories) {
  return legend([...new Set(categories)].map((name) => ({ name, color: categoryColor(name) })));
}

/** Parts side by side. What they leave of `whole` stays empty.
 * @param {Part[]} parts
 * @param {number} whole */
export function stackedBar(parts, whole) {
  const label = parts.map(({ name, value }) => `${name} ${formatShare(value, whole)}`).join(", ");
  const pieces = parts
    .filter(({ value }) => value > 0)
    .map(({ value, color }) =>
      html("span", { style: `width:${whole > 0 ? (100 * value) / whole : 0}%;background:${color}` }),
    );
  return html("div", { class: "stack", role: "img", "aria-label": label }, pieces);
}

/** Times that make up a whole: a bar, and its legend with the figures.
 * @param {Part[]} parts */
export function timeSplit(parts) {
  const shown = parts.filter(({ value }) => value > 0);
  const whole = shown.reduce((sum, { value }) => sum + value, 0);
  const entries = shown.map(({ name, value, color }) => ({
    name: `${name} ${formatTime(value)} (${formatShare(value, whole)})`,
    color,
  }));
  return html("div", { class: "split" }, stackedBar(shown, whole), legend(entries));
}

/** A labelled bar on each line, all to one scale, with its time and its share of `whole` (0 for none).
 * @param {{label: Child | Child[], note?: string, parts: Part[]}[]} lines
 * @param {number} whole */
export function barList(lines, whole) {
  const times = lines.map(({ parts }) => parts.reduce((sum, { value }) => sum + value, 0));
  const longest = Math.max(0, ...times);
  const cells = lines.flatMap(({ label, note, parts }, index) => [
    html("span", { class: "label", title: note }, label),
    stackedBar(parts, longest),
    html("span", { class: "number" }, formatTime(times[index])),
    html("span", { class: "number muted" }, formatShare(times[index], whole)),
    note && times[index] >= longest * SMALLEST_NOTED_SHARE && html("small", { class: "note" }, note),
  ]);
  return html("div", { class: "bars" }, cells);
}

/** The parts of text such as "gemm 62%, attention 30%".
 * @param {string | null | undefined} mix
 * @returns {Part[]} */
export function mixParts(mix) {
  return [...(mix ?? "").matchAll(/(?:^|, )(.+?) ([\d.]+)%/g)].map(([, name, share]) => ({
    name,
    value: Number(share),
    color: categoryColor(name),
  }));
}

/** A name that shows in full on hover, and is copied by a click.
 * @param {string} shown
 * @param {string} full */
export function copyableName(shown, full) {
  const button = html("button", { class: "name", type: "button", onclick: () => copyText(full) }, shown);
  return withTip(button, () => ({ title: full, hint: "Click to copy" }));
}

/** Says which of the selection's keys a card cannot keep to.
 * @param {string[]} keys */
export function wholeRunNote(keys = Object.keys(selected().selection)) {
  const titles = keys.map((key) => SELECTION_TITLES.get(key));
  return (
    keys.length > 0 &&
    html("p", { class: "unselected" }, `Not narrowed to the selected ${titles.join(" or ")}.`)
  );
}

/** What a table leaves out, and what it should have left out.
 * @param {Table} table */
export function cutNote(table) {
  const [kept, total] = [table.rows.length, table.total].map(formatCount);
  const text = `This page holds only ${kept} of the ${total} rows. JSON and CSV output, without --top, has all.`;
  const notes = [
    table.rows.length < table.total && html("p", { class: "notice" }, text),
    wholeRunNote(table.ignores ?? []),
  ];
  return notes.some(Boolean) && html("div", {}, notes);
}
