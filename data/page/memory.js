// Memory over time, by the line or the op that allocated it.
import { chooser, toolbar } from "./controls.js";
import { svg } from "./dom.js";
import { formatCount, formatScaled, formatTime } from "./format.js";
import { gridCard } from "./grid.js";
import { fitted, linearAxis, plot } from "./plot.js";
import { distinct, tableWith } from "./report.js";
import { withTip } from "./tooltip.js";
import { card, legend, wholeRunNote } from "./widgets.js";

/** @import { Row } from "./report.js" */

/** @typedef {{name: string, color: string, values: number[]}} Series */

const CHART_HEIGHT = 360;
const OWNER_COLORS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#ddcc77"];
const REST_COLOR = "#98a2b3";
const RESERVED_COLOR = "#a3316b";

/** @param {number} bytes */
const formatBytes = (bytes) => formatScaled(bytes, "B");

/** @param {Row | undefined} row */
const valuesOf = (row) => String(row?.values).split(",").map(Number);

/** A source without its folders, or an autograd node without its engine.
 * @param {string} name */
const shortName = (name) => name.replace(/^.*(\/|evaluate_function: )/, "");

/** From the bottom up: what no listed owner holds, and then the owners, the steadiest first.
 * @param {Row[]} rows of one device
 * @returns {Series[]} */
function layersOf(rows) {
  const owners = rows
    .filter(({ series }) => series === "owner")
    .map((row, index) => ({ name: row.name, color: OWNER_COLORS[index], values: valuesOf(row) }));
  const rest = valuesOf(rows.find(({ series }) => series === "allocated")).map((total, point) =>
    Math.max(0, total - owners.reduce((sum, { values }) => sum + values[point], 0)),
  );
  /** @param {Series} series */
  const steadiness = ({ values }) => values.reduce((sum, value) => sum + value) / Math.max(1, ...values);
  owners.sort((a, b) => steadiness(b) - steadiness(a));
  const others = { name: "the rest, and earlier blocks", color: REST_COLOR, values: rest };
  return rest.some(Boolean) ? [others, ...owners] : owners;
}

/** @param {Row} moments
 * @param {Series[]} layers
 * @param {number[]} reserved
 * @param {number} width */
function stackChart(moments, layers, reserved, width) {
  const times = valuesOf(moments).map((time, _, [first]) => time - first);
  const end = times[times.length - 1];
  const label = moments.series === "event" ? formatCount : formatTime;
  const { ticks } = linearAxis(end, label, width / 120);
  const across = { least: 0, most: end || 1, ticks: ticks.filter((tick) => tick <= end), label };
  const tops = layers.map((_, index) =>
    times.map((_, point) => layers.slice(0, index + 1).reduce((sum, { values }) => sum + values[point], 0)),
  );
  const up = linearAxis(Math.max(...tops.flat(), ...reserved), formatBytes);
  const { element, x, y } = plot("Memory over time", width, CHART_HEIGHT, across, up);
  /** A level holds until the next point.
   * @param {number[]} levels */
  const stairs = (levels) =>
    levels.flatMap((level, at) => [times[at], times[at + 1] ?? end].map((time) => `${x(time)},${y(level)}`));

  layers.forEach(({ name, color, values }, index) => {
    const outline = [...stairs(tops[index]), ...stairs(tops[index - 1] ?? times.map(() => 0)).reverse()];
    const band = svg("polygon", { points: outline.join(" "), fill: color });
    element.append(withTip(band, () => ({ title: name, hint: `Up to ${formatBytes(Math.max(...values))}` })));
  });
  if (reserved.some((bytes) => bytes > 0)) {
    const points = stairs(reserved).join(" ");
    element.append(svg("polyline", { points, fill: "none", stroke: RESERVED_COLOR, "stroke-width": 2 }));
  }
  return element;
}

/** @param {Row[]} all */
function chartCard(all) {
  const named = all.map((row) => ({ ...row, place: `${row.rank}/${row.device}` }));
  const places = distinct(named, "place").sort((a, b) => a.endsWith("cpu") - b.endsWith("cpu"));
  const names = places.map((place) => place.replace(/(\d+)\/(.*)/, "rank $1, device $2"));
  const { value: chosen, control } = chooser("Device", "memory", places, { names });
  /** @type {Row[]} */
  const rows = named.filter(({ place }) => place === chosen);
  const layers = layersOf(rows);
  const reserved = valuesOf(rows.find(({ series }) => series === "reserved"));
  const keys = layers.map(({ name, color }) => ({ name: shortName(name), color })).reverse();
  if (reserved.some((bytes) => bytes > 0)) keys.unshift({ name: "reserved (line)", color: RESERVED_COLOR });
  return card(
    "Memory over time",
    rows[0].series === "event" ? "Allocated memory by owner, event by event" : "Allocated memory by owner",
    control && toolbar(control),
    fitted(CHART_HEIGHT, (width) => stackChart(rows[0], layers, reserved, width)),
    legend(keys),
    wholeRunNote(),
  );
}

export function memoryView() {
  const chart = tableWith("memory_chart", "values");
  const tables = ["memory_leaks", "memory_owners", "memory_blocks"].map((name) => tableWith(name));
  return chart && (() => [chartCard(chart.rows), ...tables.map((table) => gridCard(table, {}))]);
}
