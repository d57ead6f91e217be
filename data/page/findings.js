// Findings and other advice, each with links to its evidence.
import { toggledRows } from "./address.js";
import { html } from "./dom.js";
import { formatCell, formatPercent, formatTime } from "./format.js";
import { gapOf, link, tableLink, UNSELECTED, withTableLinks } from "./links.js";
import { report, tableWith } from "./report.js";
import { withTip } from "./tooltip.js";
import { card, cutNote, wholeRunNote } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Row, Table } from "./report.js" */

/** Columns that say where the evidence is, and are not prose. */
const POINTER_KEYS = ["table", "subject"];

/** A finding speaks of the whole run, so its links drop the reader's selection.
 * @type {typeof link} */
const runLink = (text, view, settings) => link(text, view, { ...UNSELECTED, ...settings });
/** @type {typeof tableLink} */
const runTableLink = (name, settings) => tableLink(name, { ...UNSELECTED, ...settings });

/** @param {string} cause */
function longestGapLink(cause) {
  const gaps = tableWith("gaps", "idle_us")?.rows ?? [];
  const gap = gaps.find((row) => row.cause === cause) ?? gaps[0];
  return gap && runLink("Timeline", "timeline", gapOf(gap));
}

/** The op that a finding's place begins with, as a filter.
 * @param {Row} finding */
function opFilter({ place }) {
  return { q: place?.split(/ (?:in|at) /)[0] };
}

/** @type {Record<string, (finding: Row) => Child[]>} by kind */
const EVIDENCE = {
  allocator_calls: () => [runTableLink("runtime_calls")],
  below_roofline: (finding) => [runLink("Roofline", "roofline", opFilter(finding))],
  blocking_sync: () => [runTableLink("syncs", { sort: "-stall_us" })],
  data_loading: () => [longestGapLink("data_loading"), runTableLink("gaps")],
  exposed_communication: () => [runLink("Communication", "communication") || runTableLink("devices")],
  fusable_kernels: () => [runTableLink("fusable_runs")],
  host_between_steps: () => [runLink("Timeline", "timeline"), runTableLink("gaps")],
  host_bound: () => [longestGapLink("host"), runTableLink("critical_ops", { q: "host", in: "class" })],
  late_ranks: () => [runLink("Ranks", "ranks"), runLink("Timeline", "timeline")],
  launch_bound: () => [
    runLink("Timeline", "timeline"),
    runTableLink("critical_ops", { q: "host", in: "class" }),
  ],
  layout_conversions: () => [runTableLink("kernels")],
  out_of_memory: () => [runLink("Timeline", "timeline", { show: "peak" }), runTableLink("memory_owners")],
  pageable_copy: () => [runTableLink("copies", { q: "Pageable" })],
  pipeline_bubble: () => [runLink("Timeline", "timeline"), runLink("Ranks", "ranks")],
  small_collectives: () => [runLink("Communication", "communication")],
  straggler: () => [runLink("Ranks", "ranks"), runLink("Timeline", "timeline")],
  unaligned_gemm: (finding) => [runTableLink("op_shapes", { ...opFilter(finding), columns: "all" })],
};

/** The table that the finding names comes first, in place of the one that its kind suggests.
 * @param {Row} finding */
function evidenceLinks(finding) {
  if (report.command !== "analyze") return [];
  const named =
    finding.table && runTableLink(finding.table, { q: finding.subject, in: finding.subject && "any" });
  const usual = Object.hasOwn(EVIDENCE, finding.kind) ? EVIDENCE[finding.kind](finding) : [];
  const others = usual.filter((other) => other instanceof Node && other.textContent !== named?.textContent);
  return [named, ...others].filter(Boolean);
}

/** A share of the step's time, or else of the elapsed time, as the terminal gives it.
 * @param {number} percent */
function savingText(percent) {
  const { step_us: step } = report.summary;
  const [first] =
    tableWith("findings", "warm_pct", "elapsed_pct")?.rows.filter((row) => row.elapsed_pct) ?? [];
  if (first?.warm_pct > first?.elapsed_pct) {
    return `${formatPercent((percent * first.warm_pct) / first.elapsed_pct)} of the time after start-up`;
  }
  return step
    ? `${formatTime((step * percent) / 100)} a step, ${formatPercent(percent)}`
    : `${formatPercent(percent)} of the time`;
}

/** @param {Table} table
 * @param {Row} row */
function sizeBadge(table, row) {
  const measure = table.columns.find((column) => column.measure && row[column.key] !== null);
  if (!measure) return undefined;
  const inAll = `${measure.heading} ${formatCell(measure, row[measure.key])}`;
  const text = row.elapsed_pct ? `up to ${savingText(row.elapsed_pct)}` : inAll;
  return withTip(html("span", { class: "badge" }, text), () => ({ title: inAll, hint: measure.help }));
}

/** Only the first starts unfolded, so that all their titles fit on the first screen.
 * @param {Table} table */
export function proseCard(table) {
  const texts = table.columns.filter(({ type, key }) => type === "text" && !POINTER_KEYS.includes(key));
  const title = texts.find((column) => column.key === "title") ?? texts[0];
  const toggled = toggledRows(`${table.name}.open`);
  const items = table.rows.map((row, index) => {
    const body = texts.slice(texts.indexOf(title) + 1).filter(({ key }) => row[key] !== null);
    const evidence = evidenceLinks(row);
    const facts = html(
      "dl",
      {},
      body.flatMap(({ key, heading }) => [html("dt", {}, heading), html("dd", {}, withTableLinks(row[key]))]),
      evidence.length && [html("dt", {}, "See"), html("dd", { class: "links" }, evidence)],
    );
    const head = html(
      "summary",
      { onclick: () => toggled.toggle(index) },
      html("h3", {}, row[title.key], sizeBadge(table, row)),
    );
    return html("li", {}, html("details", { open: (index === 0) !== toggled.has(index) }, head, facts));
  });
  const together = table.name === "findings" && table.rows.length > 1 && report.summary.recoverable_pct;
  const caption = together ? `All together could save up to ${savingText(together)}` : "";
  return card(table.title, caption, cutNote(table), wholeRunNote(), html("ol", { class: "findings" }, items));
}
