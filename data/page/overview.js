// The first view: the answer, what to do about it, and where the time goes.
import { categoryColor } from "./colors.js";
import { html } from "./dom.js";
import { formatCell, formatShare, formatTime } from "./format.js";
import { grid } from "./grid.js";
import { largestOf, report, sumOf, tableWith } from "./report.js";
import { withTip } from "./tooltip.js";
import { waterfallCard } from "./waterfall.js";
import { card, cutNote, stackedBar, timeSplit } from "./widgets.js";

/** @import { Row, Table } from "./report.js" */

const SHOWN_DEVICES = 8;
const SHOWN_BARS = 12;
const TOP_ROWS = 8;

function figureTiles() {
  const lacksGpu = report.summary.gpu_event_count === 0;
  const brief = report.summaryColumns.filter(({ key, brief }) =>
    lacksGpu ? report.summary[key] && (brief || key.startsWith("cpu_op_")) : brief,
  );
  const tiles = (brief.length ? brief : report.summaryColumns).slice(0, 8).map((column) => {
    const value = report.summary[column.key];
    const sign = !column.signed || !value ? undefined : value > 0 ? "worse" : "better";
    const tile = html(
      "div",
      { tabindex: 0 },
      html("dt", {}, column.heading),
      html("dd", { class: sign }, formatCell(column, value)),
    );
    return withTip(tile, () => ({ title: column.key, hint: column.help }));
  });
  return tiles.length && html("dl", { class: "tiles" }, tiles);
}

/** @param {Table} table
 * @param {Row} row */
function paragraph(table, row) {
  const texts = table.columns.filter((column) => column.type === "text");
  const title = texts.find((column) => column.key === "title") ?? texts[0];
  const measure = table.columns.find((column) => column.measure && row[column.key] !== null);
  const body = texts.slice(texts.indexOf(title) + 1).filter(({ key }) => row[key] !== null);
  return html(
    "li",
    {},
    html(
      "h3",
      {},
      row[title.key],
      measure &&
        html("span", { class: "badge" }, `${measure.heading} ${formatCell(measure, row[measure.key])}`),
    ),
    html(
      "dl",
      {},
      body.flatMap(({ key, heading }) => [html("dt", {}, heading), html("dd", {}, row[key])]),
    ),
  );
}

/** @param {Table} table */
function proseCard(table) {
  const items = table.rows.map((row) => paragraph(table, row));
  return card(table.title, "", cutNote(table), html("ol", { class: "findings" }, items));
}

/** @param {Row} row
 * @param {boolean} hasRanks */
function deviceSplit(row, hasRanks) {
  const exposed = row.exposed_comm_us ?? 0;
  const name = [
    hasRanks && `Rank ${row.rank}`,
    row.device !== null && `GPU ${row.device}`,
    row.name ?? row.model,
  ];
  return [
    html("h3", {}, name.filter(Boolean).join(" · ")),
    timeSplit([
      { name: exposed ? "work" : "busy", value: row.busy_us - exposed, color: "var(--busy)" },
      { name: "exposed comm.", value: exposed, color: categoryColor("communication") },
      { name: "idle", value: row.idle_us, color: "var(--idle)" },
    ]),
  ];
}

function devicesCard() {
  const table = tableWith("devices", "busy_us", "idle_us");
  if (!table) return undefined;
  const hasRanks = table.rows.some((row) => row.rank !== table.rows[0].rank);
  const part = table.total > SHOWN_DEVICES ? `; the first ${SHOWN_DEVICES} of ${table.total} devices` : "";
  const splits = table.rows.slice(0, SHOWN_DEVICES).flatMap((row) => deviceSplit(row, hasRanks));
  return card("Busy and idle", `From a device's first event to its last${part}`, splits);
}

/** A bar for each row of a table whose times make up a whole.
 * @param {string} name
 * @param {string} key
 * @param {(label: string) => string} colorOf */
function barsCard(name, key, colorOf) {
  const table = tableWith(name, key, "time_us");
  if (!table || (table.rows.length < 2 && name !== "categories")) return undefined;
  // Shares of a cut table would be too high.
  const whole = table.rows.length < table.total ? 0 : sumOf(table.rows, "time_us");
  const bars = table.rows
    .slice(0, SHOWN_BARS)
    .map((row) => ({ name: row[key], value: row.time_us ?? 0, color: colorOf(row[key]) }));
  const rest = table.rows.slice(SHOWN_BARS);
  if (rest.length)
    bars.push({ name: `${rest.length} more`, value: sumOf(rest, "time_us"), color: "var(--idle)" });
  const largest = largestOf(bars, "value");
  const lines = bars.flatMap((bar) => [
    html("span", {}, bar.name),
    stackedBar([bar], largest),
    html("span", { class: "number" }, formatTime(bar.value)),
    html("span", { class: "number muted" }, formatShare(bar.value, whole)),
  ]);
  return card(table.title, table.help, cutNote(table), html("div", { class: "bars" }, lines));
}

/** @param {Table | undefined} table */
function topCard(table) {
  return table && card(table.title, table.help, grid(table, { limit: TOP_ROWS, plain: true }));
}

function tableCards() {
  if (report.command === "diff")
    return ["causes", "categories", "replacements"].map((name) => topCard(tableWith(name)));
  if (report.command !== "analyze")
    return report.tables.filter((table) => !table.prose && !table.hidden).map(topCard);
  return (tableWith("kernels") ? ["kernels", "ops"] : ["cpu_ops", "annotations"]).map((name) =>
    topCard(tableWith(name)),
  );
}

/** @param {...(HTMLElement | undefined)[]} stacks */
function sideBySide(...stacks) {
  const columns = stacks
    .filter((cards) => cards.some(Boolean))
    .map((cards) => html("div", { class: "cards" }, cards));
  return columns.length && html("div", { class: "columns" }, columns);
}

export function overviewView() {
  /** @param {string[]} sentences */
  const items = (sentences) => sentences.map((sentence) => html("li", {}, sentence));
  return () => [
    ...report.warnings.map(({ message }) =>
      html("p", { class: "notice" }, html("b", {}, "Warning: "), message),
    ),
    report.headlines.length && html("ul", { class: "headlines" }, items(report.headlines)),
    figureTiles(),
    sideBySide(
      [barsCard("categories", "category", categoryColor)],
      [devicesCard(), barsCard("phases", "phase", () => "var(--busy)")],
    ),
    waterfallCard(),
    ...report.tables.filter((table) => table.prose && table.rows.length).map(proseCard),
    barsCard("critical_path", "class", () => "var(--busy)"),
    ...tableCards(),
    report.notes.length && card("Notes", "", html("ul", { class: "notes" }, items(report.notes))),
  ];
}
