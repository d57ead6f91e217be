// The charts of tpa compare: latency against throughput, the runs in order, and their budgets.
import { categoryColor } from "./colors.js";
import { svg } from "./dom.js";
import { formatCount, formatTime } from "./format.js";
import { fitted, linearAxis, plot, stepWithArrows } from "./plot.js";
import { largestOf, report, tableWith } from "./report.js";
import { budgetPartColor } from "./terms.js";
import { factsOf, withTip } from "./tooltip.js";
import { barList, card, legend, sideBySide } from "./widgets.js";

/** @import { Row, Table } from "./report.js" */

const CHART_HEIGHT = 300;
/** With more runs, points have no labels, and bars are those of the latest. */
const MOST_LABELLED = 24;
const LONGEST_LABEL = 24;
/** Pixels that a label's letter and line take, about. */
const [LETTER_WIDTH, LINE_HEIGHT] = [7, 14];
const RUN_FACTS = ["status", "gpu", "gpu_count", "batch", "step_us", "tokens_per_s_per_gpu", "gpu_time_us"];

/** @param {string} label */
function shortened(label) {
  return label.length > LONGEST_LABEL ? `${label.slice(0, LONGEST_LABEL - 1)}…` : label;
}

/** @param {Table} runs
 * @param {{row: Row, x: number, y: number}[]} points */
function circlesOf(runs, points) {
  const circles = points.map(({ row, x, y }) => {
    const circle = svg("circle", {
      class: "point",
      cx: x,
      cy: y,
      r: points.length > MOST_LABELLED ? 3 : 5,
      style: `fill:var(${row.status ? "--muted" : "--accent"})`,
      role: "img",
      "aria-label": row.label,
    });
    return withTip(circle, () => ({ title: row.label, facts: factsOf(runs, row, RUN_FACTS) }));
  });
  return stepWithArrows(circles);
}

/** Each label stands above its point, else below. One that would cover another either way is left to the tip.
 * @param {{text: string, x: number, y: number, kind?: string}[]} labels
 * @param {number} width */
function placeLabels(labels, width) {
  /** @type {{left: number, right: number, top: number}[]} */
  const taken = [];
  return labels.flatMap(({ text, x, y, kind }) => {
    const length = shortened(text).length * LETTER_WIDTH;
    const left = Math.min(x + 4, width - length);
    const box = [Math.max(y - LINE_HEIGHT - 4, 0), y + 4]
      .map((top) => ({ left, right: left + length, top }))
      .find((own) =>
        taken.every(
          (other) =>
            other.left > own.right || own.left > other.right || Math.abs(other.top - own.top) >= LINE_HEIGHT,
        ),
      );
    if (!box) return [];
    taken.push(box);
    return svg("text", { class: kind, x: left, y: box.top + LINE_HEIGHT - 2 }, shortened(text));
  });
}

/** @param {Table} runs */
function tradeoffCard(runs) {
  const rows = runs.rows.filter((row) => row.tokens_per_s_per_gpu && row.step_us);
  const isLongHistory = rows.length > MOST_LABELLED && report.summary.noise_pct !== null;
  if (rows.length < 2 || isLongHistory) return undefined;
  const title = "Latency against throughput";
  const across = linearAxis(largestOf(rows, "tokens_per_s_per_gpu"), formatCount);
  const up = linearAxis(largestOf(rows, "step_us"), formatTime);
  const chart = fitted(CHART_HEIGHT, (width) => {
    const { element, x, y } = plot(
      title,
      width,
      CHART_HEIGHT,
      { ...across, title: "Tokens a second and GPU" },
      up,
    );
    const points = rows.map((row) => ({
      row,
      text: row.label,
      x: x(row.tokens_per_s_per_gpu),
      y: y(row.step_us),
    }));
    element.append(
      ...circlesOf(runs, points),
      ...placeLabels(rows.length > MOST_LABELLED ? [] : points, width),
    );
    return element;
  });
  return card(title, "Step time; down and to the right is better", chart);
}

/** Marked runs are left out, so that they do not set the scale.
 * @param {Table} runs */
function orderCard(runs) {
  const [key, name] = largestOf(runs.rows, "step_us")
    ? ["step_us", "Step time"]
    : ["gpu_time_us", "GPU time"];
  const rows = runs.rows.filter((row) => row[key] && !row.status);
  if (rows.length < 2) return undefined;
  const labels = new Map(runs.rows.map((row) => [row.order, shortened(row.label)]));
  const last = largestOf(runs.rows, "order");
  const labelWidth = Math.max(...[...labels.values()].map(({ length }) => length)) * LETTER_WIDTH + 16;
  const changes = tableWith("changes")?.rows ?? [];
  const chart = fitted(CHART_HEIGHT, (width) => {
    const stride = Math.ceil(((last + 1) * labelWidth) / Math.max(labelWidth, width - 100));
    const across = {
      least: -0.5,
      most: last + 0.5,
      ticks: [...labels.keys()].filter((order) => order % stride === 0),
      label: (/** @type {number} */ order) => labels.get(order) ?? "",
    };
    const up = linearAxis(largestOf(rows, key), formatTime);
    const { element, x, y } = plot(`${name} by run`, width, CHART_HEIGHT, across, up);
    const marks = changes.map(({ order, label }) => ({
      text: label,
      x: x(order - 0.5),
      y: y(0) - LINE_HEIGHT - 6,
      kind: "mark",
    }));
    element.append(
      ...marks.map((mark) =>
        svg("line", { class: "mark", x1: mark.x, x2: mark.x, y1: y(0), y2: y(up.most) }),
      ),
      ...placeLabels(marks, width),
      ...circlesOf(
        runs,
        rows.map((row) => ({ row, x: x(row.order), y: y(row[key]) })),
      ),
    );
    return element;
  });
  return card(
    `${name} by run`,
    changes.length ? "A line marks each change that stays" : "In the order given",
    chart,
  );
}

/** A bar for each run that has the table, with a piece for each of its rows.
 * @param {Table | undefined} matrix
 * @param {(name: string) => string} colorOf */
function stacksCard(matrix, colorOf) {
  const runs = matrix?.columns.filter(({ key, type }) => type === "time" && key !== "max_us") ?? [];
  if (!matrix || !runs.length) return undefined;
  const pieces = matrix.rows.map((row) => ({ row, name: row[matrix.columns[0].key] }));
  const lines = runs.slice(-MOST_LABELLED).map(({ key, heading }) => ({
    label: heading,
    parts: pieces.map(({ row, name }) => ({ name, value: row[key] ?? 0, color: colorOf(name) })),
  }));
  return card(
    matrix.title,
    runs.length > lines.length ? `The last ${lines.length} of ${runs.length} runs` : matrix.help,
    legend(pieces.map(({ name }) => ({ name: name.replaceAll("_", " "), color: colorOf(name) }))),
    barList(lines, 0),
  );
}

export function runCards() {
  if (report.command !== "compare") return [];
  const runs = tableWith("runs");
  return [
    runs && sideBySide([tradeoffCard(runs)], [orderCard(runs)]),
    sideBySide(
      [stacksCard(tableWith("step_budget"), budgetPartColor)],
      [stacksCard(tableWith("categories"), categoryColor)],
    ),
  ];
}
