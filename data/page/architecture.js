// The model as nested blocks in running order, with repeated layers folded.
import { html, refill } from "./dom.js";
import { formatCount, formatShare, formatTime } from "./format.js";
import { branchesOf, distinct, largestOf, sumOf, tableWith } from "./report.js";
import { factsOf, withTip } from "./tooltip.js";
import { card, categoryLegend, chooser, cutNote, mixParts, stackedBar, toolbar } from "./widgets.js";

/** @import { Branch, Table } from "./report.js" */

const BLOCK_FACTS = [
  "type",
  "phase",
  "calls",
  "instances",
  "time_us",
  "self_time_us",
  "backward_time_us",
  "mean_us",
  "stddev_us",
  "parent_pct",
  "inferred",
  "category_mix",
  "top_kernel",
];
const FIRST_LEVELS = 4;

const GPU_TIMES = { name: "GPU", total: "time_us", mean: "mean_us", deviation: "stddev_us" };
const HOST_TIMES = { name: "host", total: "cpu_time_us", mean: "mean_cpu_us", deviation: "stddev_cpu_us" };

/** @typedef {{table: Table, times: typeof GPU_TIMES, whole: number, levels: number}} Diagram */

/** "×36". Instances are counted over the whole model, so they are shared out among the parent's.
 * @param {Branch} branch
 * @param {Branch} [parent] */
function repeats({ row }, parent) {
  const each = (row.instances ?? 1) / (parent?.row.instances ?? 1);
  if (!Number.isInteger(each)) return `${formatCount(row.instances)} in all`;
  return each > 1 ? `×${formatCount(each)}` : "";
}

/** @param {Diagram} diagram
 * @param {Branch} branch
 * @param {Branch} [parent]
 * @returns {HTMLElement} */
function block(diagram, branch, parent) {
  const { row, children, depth } = branch;
  const count = repeats(branch, parent);
  const { total, mean, deviation } = diagram.times;
  const time = row[total] ?? 0;
  const spread = row[deviation] ? ` ± ${formatTime(row[deviation])}` : "";
  const mix = row.category_mix
    ? mixParts(row.category_mix)
    : [{ name: "time", value: time && 100, color: "var(--busy)" }];
  const head = html(
    children.length ? "summary" : "div",
    { class: "block-head", tabindex: 0 },
    html("b", {}, row.label),
    count && html("span", { class: "badge" }, count),
    html(
      "span",
      { class: "muted each" },
      row.calls > 1 && row[mean] && `${formatTime(row[mean])}${spread} a call`,
    ),
    html("span", { class: "number" }, row[total] !== null && formatTime(time)),
    html("span", { class: "number share" }, row[total] !== null && formatShare(time, diagram.whole)),
    stackedBar(
      mix.map((part) => ({ ...part, value: (part.value * time) / 100 })),
      diagram.whole,
    ),
  );
  withTip(head, () => ({ title: row.path, facts: factsOf(diagram.table, row, BLOCK_FACTS) }));
  const kind = `block ${count ? "repeated" : ""} ${depth % 2 ? "odd" : ""}`;
  if (!children.length) return html("div", { class: kind }, head);
  const details = html("details", { class: kind, open: depth + 1 < diagram.levels }, head);
  const fill = () =>
    details.open && details.childElementCount === 1 && details.append(blockChain(diagram, children, branch));
  details.addEventListener("toggle", fill);
  fill();
  return details;
}

/** @param {Diagram} diagram
 * @param {Branch[]} branches
 * @param {Branch} [parent] */
function blockChain(diagram, branches, parent) {
  /** @param {Branch} branch */
  const position = ({ row }) => row.order ?? Number.MAX_SAFE_INTEGER;
  const ordered = [...branches].sort((a, b) => position(a) - position(b));
  return html(
    "div",
    { class: "chain" },
    ordered.map((branch) => block(diagram, branch, parent)),
  );
}

export function architectureView() {
  const times = tableWith("module_tree", "time_us") ? GPU_TIMES : HOST_TIMES;
  const table = tableWith("module_tree", "label", times.total);
  if (!table) return undefined;
  return () => {
    const roots = branchesOf(table);
    /** @param {Branch[]} branches */
    const timeOf = (branches) =>
      sumOf(
        branches.map(({ row }) => row),
        times.total,
      );
    const whole = timeOf(roots);
    const canvas = html("div", { class: "architecture" });
    /** @param {number} levels */
    const draw = (levels) => {
      const phases = [...new Set(roots.map(({ row }) => row.phase))];
      const sections = phases.flatMap((phase) => {
        const own = roots.filter(({ row }) => row.phase === phase);
        return [
          phases.length > 1 && html("h3", {}, `${phase ?? "(no phase)"} · ${formatTime(timeOf(own))}`),
          blockChain({ table, times, whole, levels }, own),
        ];
      });
      refill(canvas, sections);
    };
    const deepest = Math.min(32, largestOf(table.rows, "depth") - table.rows[0].depth + 1);
    const depths = Array.from({ length: deepest }, (_, index) => `${index + 1}`);
    const categories = distinct(table.rows, "category_mix").flatMap((mix) =>
      mixParts(mix).map(({ name }) => name),
    );
    draw(FIRST_LEVELS);
    return [
      card(
        "Architecture",
        `Modules in the order they first run. A bar is the module's share of ${times.name} time`,
        cutNote(table),
        toolbar(
          chooser("Depth", depths, (index) => draw(index + 1), Math.min(FIRST_LEVELS, deepest) - 1),
          categoryLegend(categories),
        ),
        canvas,
      ),
    ];
  };
}
