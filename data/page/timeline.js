// GPU use and memory over time.
import { svg } from "./dom.js";
import { formatCell, formatScaled, formatTime } from "./format.js";
import { grid } from "./grid.js";
import { fitted, linearAxis, plot, stepWithArrows } from "./plot.js";
import { columnOf, largestOf, tableWith } from "./report.js";
import { withTip } from "./tooltip.js";
import { card, cutNote } from "./widgets.js";

/** @import { Axis } from "./plot.js" */
/** @import { Column, Row } from "./report.js" */

const TIMELINE_HEIGHT = 220;

/** @param {Row[]} bins in time order
 * @param {number} origin the time at the left edge
 * @param {Column} column
 * @param {Axis} up
 * @param {number} width */
function binChart(bins, origin, column, up, width) {
  const last = bins[bins.length - 1];
  const edges = [...bins.map((bin) => bin.start_us), last.start_us + last.span_us].map((us) => us - origin);
  const end = edges[bins.length] || 1;
  const ticks = linearAxis(end, formatTime, Math.max(2, width / 130)).ticks.filter((tick) => tick <= end);
  const { element, x, y } = plot(
    column.heading,
    width,
    TIMELINE_HEIGHT,
    { least: 0, most: end, ticks, label: formatTime },
    up,
  );
  let outline = "";
  const targets = bins.flatMap((bin, index) => {
    const value = bin[column.key];
    if (value === null) return [];
    const [left, right] = [x(edges[index]), x(edges[index + 1])];
    outline += `M${left} ${y(0)}V${y(value)}H${right}V${y(0)}Z`;
    const box = { x: left, width: Math.max(0, right - left), y: y(up.most), height: y(0) - y(up.most) };
    return withTip(svg("rect", { class: "bin", ...box }), () => ({
      title: `${formatTime(edges[index])} to ${formatTime(edges[index + 1])}`,
      facts: [[column.heading, formatCell(column, value)]],
    }));
  });
  element.append(svg("path", { class: `area ${column.type}`, d: outline }), ...stepWithArrows(targets));
  return element;
}

export function timelineView() {
  const table = tableWith("timeline", "start_us", "span_us");
  if (!table || !(columnOf(table, "busy_pct") || columnOf(table, "allocated_bytes"))) return undefined;
  const bins = [...table.rows].sort((a, b) => a.start_us - b.start_us);
  const isLate = bins[0].start_us > bins[bins.length - 1].start_us / 4;
  const origin = isLate ? bins[0].start_us : 0;
  const since = isLate ? `; 0 is ${formatTime(origin)} into the trace` : "";
  const charts = [
    { title: "GPU use", key: "busy_pct", up: linearAxis(100, (value) => `${value}%`) },
    {
      title: "Memory",
      key: "allocated_bytes",
      up: linearAxis(largestOf(bins, "allocated_bytes"), (value) => formatScaled(value, "B")),
    },
  ];
  const related = ["steps", "idle", "gaps"].flatMap((name) => tableWith(name) ?? []);
  return () => [
    cutNote(table),
    ...charts.map(({ title, key, up }) => {
      const column = columnOf(table, key);
      return (
        column &&
        card(
          title,
          `${column.help}${since}`,
          fitted(TIMELINE_HEIGHT, (width) => binChart(bins, origin, column, up, width)),
        )
      );
    }),
    ...related.map((other) => card(other.title, other.help, grid(other, { limit: 10, plain: true }))),
  ];
}
