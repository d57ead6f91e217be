// The parts of the model in a step, each against the least time that its work could take.
import { formatCount, formatPercent, formatShare, formatTime } from "./format.js";
import { grid } from "./grid.js";
import { rowLinks } from "./links.js";
import { narrowed } from "./narrowing.js";
import { columnOf, numberAs, sumOf, tableWith } from "./report.js";
import { hasRanks, selected, takesStep } from "./selection.js";
import { budgetPartColor } from "./terms.js";
import { barList, card, cutNote, legend } from "./widgets.js";

/** @import { Column, Row, Table } from "./report.js" */

const FLOOR = { name: "floor: the datasheet's peaks", color: budgetPartColor("ideal") };
const UNAVOIDABLE = { name: "up to the attainable time", color: "#3d93c9" };
const LOST = { name: "above that", color: "#9ad0f0" };
const UNMODELLED = { name: "no estimate", color: "#98a2b3" };

const STEP_KEYS = ["time_us", "ideal_us", "attainable_us"];

/** The columns of the chart's figures, which stand in for the table's sums over all steps.
 * @type {(per: string) => Column[]} */
const stepColumns = (per) => [
  { key: "step_time_us", heading: `Time ${per}`, type: "time", help: "As in the chart", measure: true },
  { key: "share_pct", heading: "Share", type: "percent", help: "Share of that time in its phase", bar: true },
  {
    key: "step_attainable_us",
    heading: `Attainable ${per}`,
    type: "time",
    help: "What a well-tuned library takes, estimated",
  },
  { key: "step_ideal_us", heading: `Floor ${per}`, type: "time", help: "Its work at the datasheet's peaks" },
];

/** @param {Row} row */
function timeParts({ step_time_us: time, step_ideal_us: ideal, step_attainable_us: attainable }) {
  if (!ideal && !attainable) return [{ ...UNMODELLED, value: time }];
  const floor = Math.min(ideal ?? 0, time);
  const reachable = Math.max(floor, Math.min(attainable ?? 0, time));
  return [
    { ...FLOOR, value: floor },
    { ...UNAVOIDABLE, value: reachable - floor },
    { ...LOST, value: time - reachable },
  ];
}

/** @param {Row} row
 * @param {Table} table */
function efficiency(row, table) {
  if (!row.step_ideal_us && !row.step_attainable_us) return undefined;
  const hasRates = columnOf(table, "compute_pct") ?? columnOf(table, "bandwidth_pct");
  const facts = [
    hasRates && row.compute_pct && `${formatPercent(row.compute_pct)} of peak FLOP/s`,
    hasRates && row.bandwidth_pct && `${formatPercent(row.bandwidth_pct)} of bandwidth`,
    row.step_attainable_us && `attainable: ${formatTime(row.step_attainable_us)}`,
  ];
  return (
    facts.filter(Boolean).join(", ") ||
    `the floor is ${formatShare(row.step_ideal_us, row.step_time_us)} of it`
  );
}

/** The number of selected steps that a phase's rows are sums of, on the rank that has most.
 * @param {string | null} phase */
function stepCountOf(phase) {
  const { selection } = selected();
  /** @type {Map<number, number>} */
  const counts = new Map();
  for (const row of tableWith("steps")?.rows ?? []) {
    const isOwn = row.step !== null && row.count && (row.phase ?? null) === phase && !row.is_draft;
    if (isOwn && (selection.rank ?? `${row.rank}`) === `${row.rank}` && takesStep(selection, row)) {
      counts.set(row.rank, (counts.get(row.rank) ?? 0) + 1);
    }
  }
  return Math.max(0, ...counts.values());
}

/** A phase's rows, with their times in one step. The report has those for the main kind of step.
 * @param {Table} table
 * @param {string | null} phase */
function phaseFigures(table, phase) {
  const own = table.rows.filter((row) => (row.phase ?? null) === phase);
  const isMain = Boolean(columnOf(table, "step_time_us")) && sumOf(own, "step_time_us") > 0;
  const stepCount = stepCountOf(phase);
  /** @type {(row: Row, key: string) => number | null} */
  const inStep = (row, key) => {
    if (!columnOf(table, key) || row[key] === null) return null;
    return isMain ? (row[`step_${key}`] ?? null) : row[key] / (stepCount || 1);
  };
  const rows = own.map((row) =>
    numberAs(row, {
      ...row,
      ...Object.fromEntries(STEP_KEYS.map((key) => [`step_${key}`, inStep(row, key)])),
    }),
  );
  rows.sort((a, b) => b.step_time_us - a.step_time_us);
  const whole = sumOf(rows, "step_time_us");
  for (const row of rows) row.share_pct = whole ? (100 * row.step_time_us) / whole : null;
  return { phase, rows, whole, stepCount, isMain };
}

/** @param {Table} table
 * @param {ReturnType<typeof phaseFigures>} figures */
function phaseCard(table, { phase, rows, whole, stepCount, isMain }) {
  const lines = rows.map((row) => {
    const [link] = rowLinks(table, row);
    if (link) link.textContent = row.part;
    return { label: link ?? row.part, note: efficiency(row, table), parts: timeParts(row) };
  });
  const kinds = [FLOOR, UNAVOIDABLE, LOST, UNMODELLED].filter(({ name }) =>
    lines.some(({ parts }) => parts.some((part) => part.name === name && part.value > 0)),
  );
  const mean = stepCount > 1 ? `, as a mean of ${formatCount(stepCount)} steps` : "";
  const basis = isMain ? ", in a mean warm step of the main kind" : mean;
  const ranks = hasRanks && selected().selection.rank === undefined ? ", summed over ranks" : "";
  const advice = tableWith("parts", "ideal_us")
    ? ". Estimates are of the whole run: select all to see them"
    : ". With --model-config, each is set against its floor";
  return card(
    stepCount || isMain
      ? `Parts of a ${phase ? `${phase} ` : ""}step: ${formatTime(whole)}`
      : `Parts${phase ? ` in ${phase}` : ""}: ${formatTime(whole)} in all`,
    `GPU time by part of the model${basis}${ranks}${columnOf(table, "ideal_us") ? "" : advice}`,
    cutNote(table),
    kinds.some((kind) => kind !== UNMODELLED) && legend(kinds),
    barList(lines, whole),
  );
}

/** The table with the charts' figures, and its own sums named as what they are.
 * @param {Table} table
 * @param {Row[]} rows
 * @param {boolean} hasSteps
 * @returns {Table} */
function stepTable(table, rows, hasSteps) {
  const added = stepColumns(hasSteps ? "a step" : "in all").filter(({ key }) =>
    rows.some((row) => row[key] !== null),
  );
  const own = table.columns
    .filter(({ key, identifies }) => !identifies && !stepColumns("").some((column) => column.key === key))
    .map((column) => ({
      ...column,
      heading:
        column.type === "time" && !/^(warm|step)_/.test(column.key)
          ? `${column.heading}, all steps`
          : column.heading,
      brief:
        (column.brief && column.type !== "time") ||
        (hasSteps && column.key === "time_us") ||
        column.key === "count",
      bar: false,
      measure: false,
    }));
  const names = table.columns.filter(({ identifies }) => identifies);
  const columns = [...names, ...added.map((column) => ({ ...column, brief: true })), ...own];
  return { ...table, columns, rows, ignores: table.ignores ?? [] };
}

export function partsView() {
  const whole = tableWith("parts", "part", "time_us");
  if (!whole) return undefined;
  return () => {
    const table = narrowed(whole);
    /** @param {{rows: Row[]}} figures */
    const timeOf = ({ rows }) => sumOf(rows, "time_us");
    const phases = [...new Set(table.rows.map((row) => row.phase ?? null))]
      .map((phase) => phaseFigures(table, phase))
      .sort((a, b) => timeOf(b) - timeOf(a));
    const [rows, hasSteps] = [
      phases.flatMap((one) => one.rows),
      phases.some(({ stepCount, isMain }) => stepCount || isMain),
    ];
    return [
      ...phases.map((figures) => phaseCard(table, figures)),
      card(table.title, table.help, grid(stepTable(table, rows, hasSteps), { scope: "parts." })),
    ];
  };
}
