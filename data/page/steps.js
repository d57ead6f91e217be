// Step by step: which are cold or slow, and what a steady one costs.
import { addressOf } from "./address.js";
import { budgetCard } from "./budget.js";
import { svg } from "./dom.js";
import { formatCount, formatTime } from "./format.js";
import { gridCard } from "./grid.js";
import { presentViews, stepOf } from "./links.js";
import { fitted, linearAxis, plot, stepWithArrows } from "./plot.js";
import { columnOf, distinct, largestOf, tableWith } from "./report.js";
import { hasRanks, selected, takesStep } from "./selection.js";
import { BUDGET_PARTS, STATUS_COLORS } from "./terms.js";
import { factsOf, withTip } from "./tooltip.js";
import { card, legend, wholeRunNote } from "./widgets.js";

/** @import { Row, Table } from "./report.js" */

const CHART_HEIGHT = 240;
const NARROWEST_BAR_PX = 2;
const WIDEST_BAR_PX = 48;
const MOST_POINTS = 1000;
/** As a share of the longest context. */
const SMALLEST_CONTEXT_SPREAD = 0.1;
const STEP_FACTS = [
  "phase",
  "batch",
  "tokens",
  "context",
  "status",
  "cause",
  "period_us",
  "elapsed_us",
  "time_us",
  "count",
];

/** The parts of a step's period. A report saved by tpa 0.1 has none, and the step is then one piece.
 * @param {Row} step
 * @param {string} key */
function piecesOf(step, key) {
  if (!step[key]) return [];
  const pieces = [...BUDGET_PARTS]
    .map(([name, { color }]) => ({ name: name.replaceAll("_", " "), color, value: step[`${name}_us`] }))
    .filter(({ value }) => value > 0);
  return pieces.length ? pieces : [{ name: "time", color: "var(--busy)", value: step[key] }];
}

/** Makes the shape show the step's figures, and lead to it on the timeline.
 * @param {SVGElement} shape
 * @param {Table} table
 * @param {Row} step */
function asStep(shape, table, step, title = `Step ${step.step}`) {
  shape.role = "button";
  shape.ariaLabel = title;
  shape.onclick = () => showOnTimeline(step);
  shape.onkeyup = ({ key }) => key === "Enter" && showOnTimeline(step);
  return withTip(shape, () => ({ title, facts: factsOf(table, step, STEP_FACTS) }));
}

/** @param {Row} step */
function showOnTimeline(step) {
  if (!presentViews.has("timeline")) return;
  const { rank, phase } = selected().selection;
  location.hash = addressOf("timeline", { rank, phase: step.phase && phase, ...stepOf(step) });
}

/** Where steps outnumber the pixels, a bar is the longest of several.
 * @param {Table} table
 * @param {Row[]} steps in time order
 * @param {string} key
 * @param {number} width */
function stepChart(table, steps, key, width) {
  const longest = largestOf(steps, key);
  const { ticks } = linearAxis(steps.length, String, Math.min(steps.length, width / 90));
  const across = {
    least: -0.5,
    most: steps.length - 0.5,
    ticks: ticks.filter((tick) => steps[tick]),
    label: (/** @type {number} */ tick) => `${steps[tick].step}`,
    title: "Step",
  };
  const { element, x, y } = plot("Steps", width, CHART_HEIGHT, across, linearAxis(longest, formatTime));
  const pitch = x(1) - x(0);
  const perBar = Math.ceil(NARROWEST_BAR_PX / pitch);
  const barWidth = Math.min(WIDEST_BAR_PX, 0.85 * pitch * perBar);
  const bars = [];
  for (let first = 0; first < steps.length; first += perBar) {
    const group = steps.slice(first, first + perBar);
    const step = group.reduce((kept, other) => (other[key] > kept[key] ? other : kept));
    const box = { x: x(first + (group.length - 1) / 2) - barWidth / 2, width: barWidth };
    let level = 0;
    for (const { value, color } of piecesOf(step, key)) {
      element.append(
        svg("rect", { ...box, y: y(level + value), height: y(0) - y(value), style: `fill:${color}` }),
      );
      level += value;
    }
    if (step.status && step.status !== "steady") {
      const style = `fill:${STATUS_COLORS.get(step.status)}`;
      element.append(svg("circle", { cx: box.x + barWidth / 2, cy: y(level) - 7, r: 4, style }));
    }
    const top = y(longest);
    const among = group.length > 1 ? `, the longest of ${formatCount(group.length)}` : "";
    const isMarked = selected().selection.step && group.some((one) => takesStep(selected().selection, one));
    const target = svg("rect", {
      class: isMarked ? "bin step marked" : "bin step",
      ...box,
      y: top,
      height: y(0) - top,
    });
    bars.push(asStep(target, table, step, `Step ${step.step}${among}`));
  }
  element.append(...stepWithArrows(bars));
  return element;
}

/** How a step of the main kind grows with its requests' context; nothing where that hardly varies.
 * @param {Table} table
 * @param {Row[]} steps */
function contextCard(table, steps) {
  const marked = steps.filter((step) => step.is_main && step.context && step.period_us);
  const longest = largestOf(marked, "context");
  if (!marked.some(({ context }) => context < longest * (1 - SMALLEST_CONTEXT_SPREAD))) return undefined;
  const stride = Math.ceil(marked.length / MOST_POINTS);
  const shown = marked.filter((_, index) => index % stride === 0);
  /** @param {number} width */
  const chart = (width) => {
    const across = { ...linearAxis(longest, formatCount), title: "Context (tokens)" };
    const up = linearAxis(largestOf(shown, "period_us"), formatTime);
    const { element, x, y } = plot("Period against context", width, CHART_HEIGHT, across, up);
    const points = shown.map((step) => {
      const style = `fill:${STATUS_COLORS.get(step.status)}`;
      return asStep(
        svg("circle", { class: "point", cx: x(step.context), cy: y(step.period_us), r: 4, style }),
        table,
        step,
      );
    });
    element.append(...stepWithArrows(points));
    return element;
  };
  const sample = stride > 1 ? `; one in ${formatCount(stride)} is shown` : "";
  return card(
    "Period against context",
    `The warm steps of the main kind${sample}`,
    fitted(CHART_HEIGHT, chart),
  );
}

/** @param {Row[]} steps
 * @param {string} key */
function stepLegend(steps, key) {
  const pieces = new Map(steps.flatMap((step) => piecesOf(step, key)).map((piece) => [piece.name, piece]));
  const marks = [...STATUS_COLORS]
    .filter(([status]) => status !== "steady" && steps.some((step) => step.status === status))
    .map(([status, color]) => ({ name: `dot: a ${status} step`, color }));
  return legend([...pieces.values(), ...marks]);
}

export function stepsView() {
  const table = tableWith("steps", "step", "start_us", "elapsed_us");
  if (!table) return undefined;
  return () => {
    const numbered = table.rows.filter((row) => row.step !== null && row.start_us !== null);
    const {
      rank = `${Math.min(...distinct(numbered, "rank"))}`,
      phase,
      step: _,
      ...others
    } = selected().selection;
    const hasPhase = numbered.some((row) => row.phase === phase);
    const ofRank = numbered.filter(
      (row) => `${row.rank}` === rank && (!hasPhase || !phase || row.phase === phase),
    );
    const steps = ofRank.sort((a, b) => a.start_us - b.start_us);
    const measure = columnOf(table, "period_us") ?? columnOf(table, "elapsed_us");
    return [
      measure &&
        steps.length &&
        card(
          `${measure.heading} of each step${hasRanks ? ` of rank ${rank}` : ""}`,
          `${measure.help}. Click a step to see it on the timeline`,
          wholeRunNote([...Object.keys(others), ...(phase && !hasPhase ? ["phase"] : [])]),
          fitted(CHART_HEIGHT, (width) => stepChart(table, steps, measure.key, width)),
          stepLegend(steps, measure.key),
        ),
      gridCard(tableWith("step_kinds"), { limit: 10, plain: true }),
      contextCard(table, steps),
      budgetCard(),
      gridCard(tableWith("between_steps"), { limit: 10, plain: true }),
      gridCard(table, { limit: 20 }),
    ];
  };
}
