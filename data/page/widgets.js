// Small pieces that several views share.
import { categoryColor } from "./colors.js";
import { html } from "./dom.js";
import { formatCount, formatShare, formatTime } from "./format.js";
import { copyText, withTip } from "./tooltip.js";

/** @import { Child } from "./dom.js" */
/** @import { Table } from "./report.js" */

/** @typedef {{name: string, value: number, color: string}} Part */

/** @param {string} title
 * @param {string} caption
 * @param {...(Child | Child[])} content */
export function card(title, caption, ...content) {
  const head = html("header", {}, html("h2", {}, title), caption && html("p", {}, caption));
  return html("section", { class: "card" }, head, ...content);
}

/** @param {...(Child | Child[])} controls */
export function toolbar(...controls) {
  return html("div", { class: "toolbar" }, ...controls);
}

/** Nothing when there is no choice to make.
 * @param {string} label
 * @param {string[]} options
 * @param {(index: number) => void} choose */
export function chooser(label, options, choose, chosen = 0) {
  const select = html(
    "select",
    { "aria-label": label, onchange: () => choose(select.selectedIndex) },
    options.map((option, index) => html("option", { selected: index === chosen }, option)),
  );
  return options.length > 1 && html("label", {}, label, select);
}

/** A choice among values, or all of them: null.
 * @param {string} label
 * @param {string[]} values
 * @param {(value: string | null) => void} choose */
export function filterChooser(label, values, choose) {
  return (
    values.length > 1 && chooser(label, ["all", ...values], (index) => choose(values[index - 1] ?? null))
  );
}

/** @param {string} label
 * @param {(lowerCaseText: string) => void} search */
export function searchBox(label, search) {
  const input = html("input", { type: "search", placeholder: label, "aria-label": label });
  input.addEventListener("input", () => search(input.value.trim().toLowerCase()));
  return input;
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

/** @param {Table} table */
export function cutNote(table) {
  const [kept, total] = [table.rows.length, table.total].map(formatCount);
  const text = `This page holds only ${kept} of the ${total} rows. JSON and CSV output, without --top, has all.`;
  return table.rows.length < table.total && html("p", { class: "notice" }, text);
}
