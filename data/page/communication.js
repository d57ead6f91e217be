// What the ranks send each other, and how much of it holds them up.
import { categoryColor } from "./colors.js";
import { gridCard } from "./grid.js";
import { narrowed } from "./narrowing.js";
import { report, sumOf, tableWith } from "./report.js";
import { barList, card, cutNote, legend } from "./widgets.js";

/** @import { Column, Table } from "./report.js" */

const SHOWN_BARS = 12;
const SHOWN_ROWS = 15;

const EXPOSED = { name: "exposed: no compute beside it", color: categoryColor("communication") };
const WAITING = { name: "exposed, waiting for the last rank", color: "#f0b48c" };
const HIDDEN = { name: "hidden behind compute, or copies", color: "var(--idle)" };

/** @type {Column} */
const COST_COLUMN = {
  key: "cost_us",
  heading: "Total cost",
  help: "Latency plus the mean wait for the last rank: what the collective costs a rank",
  type: "time",
  brief: true,
  bar: true,
};

/** Latency alone would hide the collectives at which ranks wait for each other.
 * @param {Table} table
 * @returns {Table} */
function byTotalCost(table) {
  const rows = table.rows
    .map((row) => ({ ...row, cost_us: row.latency_us === null ? null : row.latency_us + (row.wait_us ?? 0) }))
    .sort((a, b) => b.cost_us - a.cost_us);
  const columns = table.columns.flatMap((column) =>
    column.key === "latency_us" ? [COST_COLUMN, { ...column, bar: false }] : column,
  );
  return { ...table, help: `${table.help}; the costliest first`, columns, rows };
}

export function costlyCollectiveCards() {
  return ["collective_summary", "collectives"]
    .flatMap((name) => tableWith(name, "latency_us") ?? [])
    .map((table) => gridCard(byTotalCost(table), { limit: SHOWN_ROWS }));
}

/** @param {Table} table */
function exposureCard(table) {
  const rows = [...table.rows].sort((a, b) => b.exposed_us - a.exposed_us).slice(0, SHOWN_BARS);
  const lines = rows.map((row) => ({
    label: [row.collective, row.group].filter(Boolean).join(" in "),
    note: [row.phase, row.annotation, row.module?.split("/").at(-1)].filter(Boolean).join(" · "),
    parts: [
      { ...EXPOSED, value: row.exposed_us - (row.exposed_wait_us ?? 0) },
      { ...WAITING, value: row.exposed_wait_us ?? 0 },
      { ...HIDDEN, value: Math.max(0, row.time_us - row.exposed_us) },
    ],
  }));
  const summed = report.summary.rank_count > 1 ? ", summed over ranks" : "";
  return card(
    "Exposed and hidden",
    `GPU time of collectives${summed}, the most exposed first. It includes waiting for other ranks`,
    cutNote(table),
    legend(sumOf(rows, "exposed_wait_us") ? [EXPOSED, WAITING, HIDDEN] : [EXPOSED, HIDDEN]),
    barList(lines, sumOf(table.rows, "time_us")),
  );
}

export function communicationView() {
  const table = tableWith("communication", "time_us", "exposed_us");
  if (!table && !tableWith("collective_summary", "latency_us")) return undefined;
  return () => [
    table && exposureCard(narrowed(table)),
    ...["what_if", "process_groups"].map((name) => gridCard(tableWith(name), { plain: true })),
    gridCard(table, { limit: SHOWN_ROWS }),
    ...costlyCollectiveCards(),
  ];
}
