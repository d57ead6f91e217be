// Numbers for people.

/** @import { Column } from "./report.js" */

const wholeNumbers = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} value */
function threeDigits(value) {
  const size = Math.abs(value);
  if (size >= 99.95) return wholeNumbers.format(value);
  return size >= 1 || size === 0
    ? value.toFixed(size >= 9.995 ? 1 : 2)
    : String(Number(value.toPrecision(3)));
}

/** @param {number} us */
export function formatTime(us) {
  const size = Math.abs(us);
  if (size < 0.0005) return "0";
  if (size >= 999.5e3) return `${threeDigits(us / 1e6)} s`;
  return size >= 999.5 ? `${threeDigits(us / 1e3)} ms` : `${threeDigits(us)} µs`;
}

/** To the nanosecond.
 * @param {number} us */
export function formatExactTime(us) {
  return `${us.toLocaleString("en-US", { minimumFractionDigits: 3, maximumFractionDigits: 3 })} µs`;
}

/** @param {number} us */
export function formatChange(us) {
  return `${us >= 0.0005 ? "+" : ""}${formatTime(us)}`;
}

/** @param {number} amount
 * @param {string} unit */
export function formatScaled(amount, unit) {
  const prefixes = ["", "k", "M", "G", "T", "P", "E"];
  let step = 0;
  while (Math.abs(amount) / 1000 ** step >= 999.5 && step + 1 < prefixes.length) step++;
  return `${step ? threeDigits(amount / 1000 ** step) : Math.round(amount)} ${prefixes[step]}${unit}`;
}

/** @param {number} percent */
export function formatPercent(percent) {
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/** @param {number} part
 * @param {number} whole */
export function formatShare(part, whole) {
  return whole > 0 ? formatPercent((100 * part) / whole) : "";
}

/** @param {number} count */
export function formatCount(count) {
  return wholeNumbers.format(count);
}

/** @type {Record<Column["type"], (value: any) => string>} */
const formatters = {
  text: String,
  integer: formatCount,
  time: formatTime,
  flag: (value) => (value ? "yes" : "no"),
  real: threeDigits,
  percent: formatPercent,
  bytes: (value) => formatScaled(value, "B"),
  flop: (value) => formatScaled(value, "FLOP"),
};

/** "" for unknown.
 * @param {Column} column
 * @param {any} value */
export function formatCell(column, value) {
  if (value === null) return "";
  if (column.type === "integer" && column.identifies) return String(value);
  const text = formatters[column.type](value);
  return column.signed && value > 0 && !text.startsWith("<") ? `+${text}` : text;
}
