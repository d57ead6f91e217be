// GPU use and memory over time.
import { html, refill, svg } from "./dom.js";
import { formatCell, formatScaled, formatTime } from "./format.js";
import { grid } from "./grid.js";
import { fitted, linearAxis, plot, stepWithArrows } from "./plot.js";
import { columnOf, largestOf, tableWith } from "./report.js";
import { withTip } from "./tooltip.js";
import { card, chooser, cutNote, toolbar } from "./widgets.js";

/** @import { Axis } from "./plot.js" */
/** @import { Column, Row, Table } from "./report.js" */

const TIMELINE_HEIGHT = 220;

/** The bins of each device or rank, in time order.
 * @param {Table} table */
function timelineSeries(table) {
  const keys = table.columns.filter(
    ({ key, identifies }) => identifies && key !== "bin" && key !== "start_us",
  );
  /** @type {Map<string, Row[]>} */
  const series = new Map();
  for (const row of table.rows) {
    const name = keys.map(({ key }) => `${key} ${row[key]}`).join(", ");
    if (!series.has(name)) series.set(name, []);
    series.get(name)?.push(row);
  }
  return [...series].map(([name, rows]) => ({ name, rows: rows.sort((a, b) => a.start_us - b.start_us) }));
}

/** @param {Row[]} bins
 * @param {Column} column
 * @param {Axis} up
 * @param {number} width */
function binChart(bins, column, up, width) {
  const end = bins[bins.length - 1].start_us + bins[bins.length - 1].span_us || 1;
  const { ticks } = linearAxis(end, formatTime, Math.max(2, width / 130));
  const across = { least: 0, most: end, ticks: ticks.filter((tick) => tick <= end), label: formatTime };
  const { element, x, y } = plot(column.heading, width, TIMELINE_HEIGHT, across, up);
  const known = bins.filter((bin) => bin[column.key] !== null);
  const d = known.map(
    (bin) => `M${x(bin.start_us)} ${y(0)}V${y(bin[column.key])}H${x(bin.start_us + bin.span_us)}V${y(0)}Z`,
  );
  const targets = known.map((bin) => {
    const [left, right] = [x(bin.start_us), x(bin.start_us + bin.span_us)];
    const target = svg("rect", {
      class: "bin",
      x: left,
      width: right - left,
      y: y(up.most),
      height: y(0) - y(up.most),
    });
    return withTip(target, () => ({
      title: `${formatTime(bin.span_us)} from ${formatTime(bin.start_us)}`,
      facts: [[column.heading, formatCell(column, bin[column.key])]],
    }));
  });
  element.append(svg("path", { class: `area ${column.type}`, d: d.join("") }), ...stepWithArrows(targets));
  return element;
}

/** @param {Table} table
 * @param {Row[]} bins */
function timelineCharts(table, bins) {
  const charts = [
    { title: "GPU use", key: "busy_pct", up: linearAxis(100, (value) => `${value}%`) },
    {
      title: "Memory",
      key: "allocated_bytes",
      up: linearAxis(largestOf(bins, "allocated_bytes"), (value) => formatScaled(value, "B")),
    },
  ];
  return charts.map(({ title, key, up }) => {
    const column = columnOf(table, key);
    return (
      column &&
      card(
        title,
        column.help,
        fitted(TIMELINE_HEIGHT, (width) => binChart(bins, column, up, width)),
      )
    );
  });
}

export function timelineView() {
  const table = tableWith("timeline", "start_us", "span_us");
  if (!table || !(columnOf(table, "busy_pct") || columnOf(table, "allocated_bytes"))) return undefined;
  return () => {
    const series = timelineSeries(table);
    const charts = html("div", { class: "cards" }, timelineCharts(table, series[0].rows));
    const choice = chooser(
      "Show",
      series.map(({ name }) => name),
      (index) => refill(charts, timelineCharts(table, series[index].rows)),
    );
    const related = ["steps", "idle", "gaps"].flatMap((name) => tableWith(name) ?? []);
    return [
      cutNote(table),
      choice && toolbar(choice),
      charts,
      ...related.map((other) => card(other.title, other.help, grid(other, { limit: 10, plain: true }))),
    ];
  };
}
