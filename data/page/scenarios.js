// The scenarios of tpa project: what a step's latency buys in throughput.
import { seriesColor } from "./colors.js";
import { svg } from "./dom.js";
import { formatCount, formatTime } from "./format.js";
import { fitted, linearAxis, plot, stepWithArrows } from "./plot.js";
import { largestOf, tableWith } from "./report.js";
import { factsOf, withTip } from "./tooltip.js";
import { card, legend } from "./widgets.js";

/** @import { Row, Table } from "./report.js" */

const SCENARIOS_HEIGHT = 360;
/** What a scenario may vary. The first that does runs along a line, and the others tell the lines apart. */
const VARIED_KEYS = ["batch", "batch_factor", "context", "tp", "dtype", "cache_dtype", "gpu"];

/** @type {(key: string, row: Row) => string} */
const choiceText = (key, row) =>
  typeof row[key] === "number" ? `${key} ${row[key]}` : (row[key] ?? "as recorded");

/** @param {Table} table
 * @param {{color: string, rows: Row[]}[]} series
 * @param {string} along
 * @param {number} width */
function scenarioChart(table, series, along, width) {
  const rows = series.flatMap((one) => one.rows);
  // A little more, for the points' labels.
  const across = linearAxis(1.1 * largestOf(rows, "step_us"), formatTime, Math.min(6, width / 130));
  const up = linearAxis(1.1 * largestOf(rows, "tokens_per_s_per_gpu"), formatCount);
  const { element, x, y } = plot(
    "Scenarios",
    width,
    SCENARIOS_HEIGHT,
    { ...across, title: "Step time" },
    { ...up, title: "Tokens/s per GPU" },
  );
  const keys = table.columns.map(({ key }) => key);
  const points = series.flatMap(({ color, rows: own }) => {
    const places = own.map((row) => [x(row.step_us), y(row.tokens_per_s_per_gpu)]);
    if (typeof own[0][along] === "number")
      element.append(svg("polyline", { points: places.join(" "), style: `fill:none;stroke:${color}` }));
    return own.map((row, index) => {
      const [cx, cy] = places[index];
      element.append(svg("text", { x: cx + 8, y: cy + 14 }, `${row[along] ?? ""}`));
      const style =
        row.fits === false ? `fill:var(--surface);stroke:${color};stroke-width:2` : `fill:${color}`;
      const title = choiceText(along, row);
      const point = svg("circle", { class: "point", cx, cy, r: 5, style, role: "img", "aria-label": title });
      return withTip(point, () => ({ title, facts: factsOf(table, row, keys) }));
    });
  });
  element.append(...stepWithArrows(points));
  return element;
}

export function scenariosCard() {
  const table = tableWith("scenarios", "step_us", "tokens_per_s_per_gpu");
  const rows = table?.rows.filter((row) => row.step_us && row.tokens_per_s_per_gpu) ?? [];
  const [along, ...varied] = VARIED_KEYS.filter((key) => rows.some((row) => row[key] !== rows[0][key]));
  // A factor only repeats the batch, where that is known.
  const others = varied.filter((key) => key !== "batch_factor");
  if (!table || !along) return undefined;
  /** @param {Row} row */
  const nameOfLine = (row) => others.map((key) => choiceText(key, row)).join(", ");
  const series = [...new Set(rows.map(nameOfLine))].map((name, index) => ({
    name,
    color: seriesColor(index),
    rows: rows.filter((row) => nameOfLine(row) === name).sort((a, b) => a[along] - b[along] || 0),
  }));
  const hollow = rows.some(({ fits }) => fits === false) ? ". A hollow one does not fit in memory" : "";
  return card(
    "Latency against throughput",
    `Estimated. Each point is labelled with its ${along}${hollow}`,
    fitted(SCENARIOS_HEIGHT, (width) => scenarioChart(table, series, along, width)),
    series.length > 1 && legend(series),
  );
}
