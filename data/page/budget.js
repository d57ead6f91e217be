// What one step's time is spent on, and how short it could be.
import { html } from "./dom.js";
import { formatShare, formatTime } from "./format.js";
import { link } from "./links.js";
import { report, sumOf, tableWith } from "./report.js";
import { selected, takesStep } from "./selection.js";
import { BUDGET_PARTS, budgetPartColor, explainTerm } from "./terms.js";
import { barList, card, stackedBar, wholeRunNote } from "./widgets.js";

/** @import { Child } from "./dom.js" */

/** A bracket under the step's bar, as long as a time that the step could take.
 * @param {string} name
 * @param {number | null | undefined} time
 * @param {number} step
 * @param {...Child} meaning */
function boundLine(name, time, step, ...meaning) {
  if (!time) return undefined;
  return html(
    "div",
    { class: "floor" },
    html("div", { class: "floor-mark", style: `width:${Math.min(100, (100 * time) / step)}%` }),
    html(
      "p",
      {},
      html("b", {}, `${name} ${formatTime(time)}, ${formatShare(time, step)} of the step`),
      ": ",
      ...meaning,
    ),
  );
}

/** @param {number} step */
function boundLines(step) {
  const { step_floor_us: floor, step_attainable_us: attainable } = report.summary;
  const advice = "With --model-config, this shows the least time that a step could take.";
  return [
    boundLine("Attainable", attainable, step, "well-tuned kernels and no wait for the host, estimated."),
    boundLine(
      "Floor",
      floor,
      step,
      "the model's work at the datasheet's peaks, estimated. ",
      link("By part", "parts"),
    ),
    !floor && !attainable && tableWith("parts") && html("p", { class: "floor muted" }, advice),
  ];
}

/** @param {string} title
 * @param {string} caption
 * @param {{name: string, value: number}[]} times
 * @param {Child[]} bounds
 * @param {string[]} ignores keys of the selection */
function splitCard(title, caption, times, bounds, ignores) {
  const parts = times
    .filter(({ value }) => value > 0)
    .map((part) => ({ ...part, color: budgetPartColor(part.name) }));
  const lines = parts.map((part) => ({
    label: part.name.replaceAll("_", " "),
    note: explainTerm("part", part.name),
    parts: [part],
  }));
  const step = sumOf(parts, "value");
  return card(
    title,
    caption,
    wholeRunNote(ignores),
    html("div", { class: "split budget" }, stackedBar(parts, step), bounds),
    barList(lines, step),
  );
}

/** The mean of the steps that a step, a rank or a phase of serving selects, from their own rows. */
function selectedStepsCard() {
  const { selection } = selected();
  const { rank, step, phase } = selection;
  const timed = tableWith("steps", "period_us")?.rows.filter((row) => row.period_us) ?? [];
  const hasPhase = timed.some((row) => row.phase === phase) && phase !== undefined;
  const own = timed.filter(
    (row) =>
      (rank ?? `${row.rank}`) === `${row.rank}` &&
      takesStep(selection, row) &&
      (!hasPhase || row.phase === phase),
  );
  const usual = own.filter((row) => row.is_main && row.status !== "cold");
  const steps = usual.length ? usual : own;
  const isUsual =
    rank === undefined && step === undefined && (!hasPhase || phase === report.summary.step_phase);
  if (isUsual || !steps.length) return undefined;
  const times = [...BUDGET_PARTS.keys()].map((name) => ({
    name,
    value: sumOf(steps, `${name}_us`) / steps.length,
  }));
  const name =
    step === undefined ? `A ${steps[0].phase ? `${steps[0].phase} ` : ""}step` : `Step ${steps[0].step}`;
  return splitCard(
    `${name}${rank === undefined ? "" : ` of rank ${rank}`} takes ${formatTime(sumOf(steps, "period_us") / steps.length)}`,
    steps.length > 1
      ? `The mean of ${steps.length} rows of the table of steps`
      : "What its period is spent on",
    times,
    [],
    Object.keys(selection).filter(
      (key) => key !== "rank" && key !== "step" && !(hasPhase && key === "phase"),
    ),
  );
}

export function budgetCard() {
  const table = tableWith("step_budget", "part", "time_us");
  const { step_us: step, step_phase: phase, step_batch: batch } = report.summary;
  if (!table || !step) return undefined;
  const { selection } = selected();
  return (
    selectedStepsCard() ??
    splitCard(
      `A ${phase ? `${phase} ` : ""}step${batch ? ` of batch ${batch}` : ""} takes ${formatTime(step)}`,
      table.help,
      table.rows.map((row) => ({ name: row.part, value: row.time_us })),
      boundLines(step),
      Object.keys(selection).filter((key) => key !== "phase" || selection.phase !== phase),
    )
  );
}
