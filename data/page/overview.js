// The first view: the answer, what to do about it, and where the time goes.
import { budgetCard } from "./budget.js";
import { changeClass } from "./cells.js";
import { categoryColor } from "./colors.js";
import { html } from "./dom.js";
import { proseCard } from "./findings.js";
import { formatCell, formatTime } from "./format.js";
import { gridCard } from "./grid.js";
import { rowLinks, withTableLinks } from "./links.js";
import { narrowed } from "./narrowing.js";
import { report, sumOf, tableWith } from "./report.js";
import { runCards } from "./runs.js";
import { scenariosCard } from "./scenarios.js";
import { hasRanks } from "./selection.js";
import { explainTerm, pathClassColor } from "./terms.js";
import { withTip } from "./tooltip.js";
import { waterfallCards } from "./waterfall.js";
import { barList, card, cutNote, sideBySide, timeSplit, wholeRunNote } from "./widgets.js";

/** @import { Row, Table } from "./report.js" */

const SHOWN_DEVICES = 8;
const SHOWN_BARS = 12;
const TOP_ROWS = 8;
/** Above this, the two figures for the host tell one story without a word more. */
const MOSTLY_IDLE_SHARE = 0.9;

function figureTiles() {
  const lacksGpu = report.summary.gpu_event_count === 0;
  const brief = report.summaryColumns.filter(({ key, brief }) =>
    lacksGpu ? report.summary[key] && (brief || key.startsWith("cpu_op_")) : brief,
  );
  const tiles = (brief.length ? brief : report.summaryColumns).slice(0, 8).map((column) => {
    const value = report.summary[column.key];
    const tile = html(
      "div",
      { tabindex: 0 },
      html("dt", {}, column.heading),
      html("dd", { class: column.signed && changeClass(value) }, formatCell(column, value)),
    );
    return withTip(tile, () => ({ title: column.key, hint: column.help }));
  });
  return tiles.length && html("dl", { class: "tiles" }, tiles);
}

/** @param {Row} row */
function deviceSplit(row) {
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
  const whole = tableWith("devices", "busy_us", "idle_us");
  if (!whole) return undefined;
  const table = narrowed(whole);
  const part = table.total > SHOWN_DEVICES ? `; the first ${SHOWN_DEVICES} of ${table.total} devices` : "";
  const splits = table.rows.slice(0, SHOWN_DEVICES).flatMap(deviceSplit);
  return card(
    "Busy and idle",
    `From a device's first event to its last${part}`,
    wholeRunNote(table.ignores ?? []),
    splits,
  );
}

/** Without steps, this is the nearest thing to a budget. */
function deviceTimeCard() {
  const [causes, busy] = [tableWith("idle_causes", "cause", "idle_us"), report.summary.busy_us];
  if (!causes || !busy) return undefined;
  const lines = [
    {
      label: "busy",
      note: "Kernels and copies ran",
      parts: [{ name: "busy", value: busy, color: "var(--busy)" }],
    },
    ...causes.rows.map(({ cause, idle_us: value }) => ({
      label: `idle: ${cause.replaceAll("_", " ")}`,
      note: explainTerm("cause", cause),
      parts: [{ name: cause, value, color: pathClassColor(cause) }],
    })),
  ];
  const idle = sumOf(causes.rows, "idle_us");
  const isSummed = (tableWith("devices")?.total ?? 1) > 1;
  return card(
    `The GPU${isSummed ? "s are" : " is"} busy for ${formatTime(busy)}, and idle for ${formatTime(idle)}`,
    `From the host's first launch or op to the last GPU event${isSummed ? ", summed over devices" : ""}`,
    wholeRunNote(),
    barList(lines, busy + idle),
  );
}

/** The path runs along the host wherever the next kernel waited for its launch, even while earlier ones still
 * ran. So it may have far more host time than the GPU has idle time.
 * @param {Row} row of `critical_path` */
function pathNote(row) {
  const meaning = explainTerm("class", row.class);
  const causes = tableWith("idle_causes");
  const idle = causes?.rows.find(({ cause }) => cause === row.class)?.idle_us ?? 0;
  const isOneDevice = tableWith("devices")?.total === 1;
  if (row.class !== "host" || !causes || !isOneDevice || idle > row.time_us * MOSTLY_IDLE_SHARE)
    return meaning;
  return `${meaning}. It leaves the GPU idle for only ${formatTime(idle)}: the rest passes beside earlier kernels`;
}

/** The times that leave start-up and cold steps out, as the terminal's do. A selection has only whole sums.
 * @param {Table} table
 * @returns {{key: string, divisor: number, words: string}} */
function timesToShow(table) {
  const { stepping_rank_count: ranks, rank_count: allRanks } = report.summary;
  /** @param {string} key */
  const has = (key) => !table.ignores && report.showsOneStep && sumOf(table.rows, key) > 0;
  if (has("step_time_us")) return { key: "step_time_us", divisor: ranks, words: ", in one step" };
  if (has("warm_time_us") && allRanks === 1)
    return { key: "warm_time_us", divisor: 1, words: ", in the warm steps" };
  return { key: "time_us", divisor: 1, words: "" };
}

/** A bar for each row of a table whose times make up a whole.
 * @param {string} name
 * @param {string} key
 * @param {(label: string) => string} colorOf */
function barsCard(name, key, colorOf) {
  const found = tableWith(name, key, "time_us");
  const table = found && narrowed(found);
  if (!table || table.rows.length < (name === "categories" ? 1 : 2)) return undefined;
  const times = timesToShow(table);
  /** @param {Row[]} some */
  const timeOf = (some) => sumOf(some, times.key) / times.divisor;
  const rows = table.rows.filter((row) => timeOf([row])).sort((a, b) => timeOf([b]) - timeOf([a]));
  // Shares of a cut table would be too high.
  const whole = table.rows.length < table.total ? 0 : timeOf(rows);
  /** @type {Parameters<typeof barList>[0]} */
  const lines = rows.slice(0, SHOWN_BARS).map((row) => {
    const [link] = rowLinks(table, row);
    if (link) link.textContent = row[key];
    const parts = [{ name: row[key], value: timeOf([row]), color: colorOf(row[key]) }];
    return { label: link ?? row[key], note: key === "class" ? pathNote(row) : undefined, parts };
  });
  const rest = rows.slice(SHOWN_BARS);
  if (rest.length) {
    const label = `${rest.length} more`;
    const parts = [{ name: label, value: timeOf(rest), color: "var(--idle)" }];
    lines.push({ label, note: undefined, parts });
  }
  return card(table.title + times.words, table.help, cutNote(table), barList(lines, whole));
}

/** @param {Table | undefined} table */
function topCard(table) {
  const isPairs = table?.name === "replacements";
  const keys = isPairs
    ? ["gone_short_name", "new_short_name", "place", "a_time_us", "b_time_us", "delta_us"]
    : undefined;
  return gridCard(table, { keys, limit: TOP_ROWS, plain: true });
}

function tableCards() {
  if (report.command === "diff")
    return ["causes", "categories", "replacements"].map((name) => topCard(tableWith(name)));
  // Nor does a memory snapshot or a dump of collectives have kernels or ops.
  if (report.command !== "analyze" || !["kernels", "cpu_ops", "annotations"].some((name) => tableWith(name)))
    return report.tables.filter((table) => !table.prose && !table.hidden && table.rows.length).map(topCard);
  return (tableWith("kernels") ? ["kernels", "ops"] : ["cpu_ops", "annotations"]).map((name) =>
    topCard(tableWith(name)),
  );
}

export function overviewView() {
  /** @param {string[]} sentences */
  const items = (sentences) => sentences.map((sentence) => html("li", {}, withTableLinks(sentence)));
  return () => {
    const headlines = report.headlines.length && html("ul", { class: "headlines" }, items(report.headlines));
    const advice = report.tables.filter((table) => table.prose && table.rows.length).map(proseCard);
    const path = barsCard("critical_path", "class", pathClassColor);
    const budget = budgetCard() ?? deviceTimeCard();
    const opening =
      report.command === "analyze"
        ? [sideBySide([budget ?? path], advice), wholeRunNote(), headlines, figureTiles()]
        : [headlines, scenariosCard(), ...waterfallCards(), ...runCards(), figureTiles(), ...advice];
    return [
      ...report.warnings.map(({ message }) =>
        html("p", { class: "notice" }, html("b", {}, "Warning: "), message),
      ),
      ...opening,
      sideBySide(
        [barsCard("categories", "category", categoryColor), barsCard("phases", "phase", () => "var(--busy)")],
        [budget && path],
      ),
      devicesCard(),
      ...tableCards(),
      report.notes.length && card("Notes", "", html("ul", { class: "notes" }, items(report.notes))),
    ];
  };
}
