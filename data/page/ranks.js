// The ranks of a run as a heat map.
import { costlyCollectiveCards } from "./communication.js";
import { html } from "./dom.js";
import { exportButtons } from "./export.js";
import { formatCell, formatTime } from "./format.js";
import { gridCard } from "./grid.js";
import { link, UNSELECTED } from "./links.js";
import { stepWithArrows } from "./plot.js";
import { columnOf, largestOf, tableWith } from "./report.js";
import { selected } from "./selection.js";
import { withTip } from "./tooltip.js";
import { barList, card, cutNote, legend } from "./widgets.js";

/** @import { Column, Row } from "./report.js" */

/** What can make a rank late, and what the others then suffer. Waiting counts as busy time, so the
 * remaining columns would colour the wrong ranks, and stay plain. */
const CAUSE_KEYS = ["caused_wait_us", "last_count", "compute_us", "idle_us"];
const WAITING_KEYS = ["wait_us", "exposed_comm_us"];

const STAGE_PARTS = [
  { key: "working_us", name: "working", color: "var(--busy)" },
  { key: "bubble_us", name: "bubble: the pipeline fills or drains", color: "#77aadd" },
  { key: "imbalance_us", name: "waiting for a busier stage", color: "#f0b48c" },
];

/** Above the median by this share of the column's largest value, a cell has the full colour. */
const FULL_HEAT = 0.75;

/** A rank's value, as far as it says that the rank is slow. One that was never last has caused no wait. What
 * a late start caused, it caused once.
 * @param {Row} row
 * @param {string} key
 * @returns {number | null} */
function heatValue(row, key) {
  if (row.late_start_us && CAUSE_KEYS.includes(key) && key !== "compute_us") {
    const rest = Math.max(0, row.caused_wait_us - row.late_start_us);
    if (key === "caused_wait_us") return rest;
    if (!rest) return null;
  }
  return key === "caused_wait_us" && row.last_count === 0 ? 0 : row[key];
}

/** The rank's stage of a pipeline. A stage lists its ranks like "0-3, 8".
 * @param {number} rank
 * @returns {number | undefined} */
export function stageOf(rank) {
  /** @param {Row} stage */
  const hasRank = ({ ranks }) =>
    [...ranks.matchAll(/(\d+)(?:-(\d+))?/g)].some(
      ([, first, last = first]) => rank >= Number(first) && rank <= Number(last),
    );
  return tableWith("pipeline_stages", "ranks")?.rows.find(hasRank)?.stage;
}

/** @param {Row[]} rows
 * @param {string} key
 * @returns {number} */
function medianOf(rows, key) {
  const values = rows.flatMap((row) => heatValue(row, key) ?? []).sort((a, b) => a - b);
  return (values[(values.length - 1) >> 1] + values[values.length >> 1]) / 2;
}

/** @param {Column} column
 * @param {Row} row
 * @param {{median: number, largest: number}} spread */
function heatCell(column, row, { median, largest }) {
  const value = row[column.key];
  const isCause = CAUSE_KEYS.includes(column.key);
  const excess = (heatValue(row, column.key) ?? median) - median;
  const isColored = excess > 0 && (isCause || WAITING_KEYS.includes(column.key));
  const heat = isColored ? Math.min(1, excess / (largest * FULL_HEAT)) : 0;
  const style = `background:color-mix(in srgb,var(${isCause ? "--hot" : "--cold"}) ${Math.round(100 * heat)}%,var(--raised))`;
  return withTip(html("td", { class: "number", style }, formatCell(column, value)), () => ({
    title: `Rank ${row.rank}: ${column.heading}`,
    facts: [
      ["This rank", formatCell(column, value)],
      ["Median rank", formatCell(column, median)],
    ],
    hint: isCause && row.late_start_us ? "What its late start explains is not coloured" : column.help,
  }));
}

function pipelineCard() {
  const table = tableWith("pipeline_stages", "stage", "working_us");
  if (!table) return undefined;
  const lines = table.rows.map((row) => ({
    label: `Stage ${row.stage}`,
    parts: STAGE_PARTS.map((part) => ({ ...part, value: row[part.key] ?? 0 })),
  }));
  return card(table.title, table.help, legend(STAGE_PARTS), barList(lines, 0));
}

export function ranksView() {
  const table = tableWith("ranks", "rank", "time_us");
  if (!table || table.rows.length < 2) return undefined;
  return () => {
    const { rank: selectedRank, ...others } = selected().selection;
    const colored = [...CAUSE_KEYS, ...WAITING_KEYS].flatMap((key) => columnOf(table, key) ?? []);
    const plain = table.columns.filter(
      ({ key, type, brief, identifies }) =>
        brief && !identifies && type !== "text" && key !== "clock_offset_us",
    );
    const columns = [...new Set([...colored, ...plain])];
    const spreads = columns.map(({ key }) => ({
      median: medianOf(table.rows, key),
      largest: largestOf(table.rows, key),
    }));
    const rows = [...table.rows].sort((a, b) => a.rank - b.rank);
    const cells = rows.map((row) => columns.map((column, index) => heatCell(column, row, spreads[index])));
    stepWithArrows(cells.flat(), columns.length);
    const pipeline = pipelineCard();
    // The stages of a pipeline wait for each other by design.
    const mostCaused = pipeline ? 0 : Math.max(...rows.map((row) => heatValue(row, "caused_wait_us") ?? 0));
    const hasLateStart = rows.some((row) => row.late_start_us);
    const lines = rows.map((row, index) => {
      const name = link(`${row.rank}`, "timeline", { ...UNSELECTED, rank: row.rank }) || `${row.rank}`;
      // Beside a late start that is most of the waiting, the rest singles out no rank.
      const isLatest =
        heatValue(row, "caused_wait_us") === mostCaused &&
        mostCaused > (hasLateStart ? largestOf(rows, "caused_wait_us") / 2 : 0);
      const stage = stageOf(row.rank);
      const badges = [
        stage !== undefined && html("span", { class: "badge" }, `stage ${stage}`),
        row.late_start_us &&
          html("span", { class: "badge" }, `started ${formatTime(row.late_start_us)} late`),
        isLatest && html("span", { class: "badge late" }, "most waited for"),
      ];
      const isSelected = `${row.rank}` === selectedRank;
      return html(
        "tr",
        { class: isSelected && "marked" },
        html("th", { scope: "row", class: "pinned" }, name, badges),
        cells[index],
      );
    });
    const head = html(
      "tr",
      {},
      html("th", { scope: "col", class: "pinned" }, "Rank"),
      columns.map(({ heading }) => html("th", { scope: "col", class: "number" }, heading)),
    );
    const key = legend([
      { name: "a cause of waiting", color: "var(--hot)" },
      { name: "waiting for others", color: "var(--cold)" },
    ]);
    const taken = [...table.columns.filter(({ identifies }) => identifies), ...columns];
    return [
      pipeline,
      card(
        "Ranks",
        "The deeper the colour, the further above the median rank",
        cutNote({ ...table, ignores: Object.keys(others) }),
        html(
          "div",
          { class: "grid heat" },
          html("table", {}, html("thead", {}, head), html("tbody", {}, lines)),
        ),
        html(
          "div",
          { class: "grid-status" },
          key,
          exportButtons(() => ({ table, columns: taken, rows })),
        ),
      ),
      gridCard(tableWith("stragglers"), { plain: true }),
      ...costlyCollectiveCards(),
    ];
  };
}
