// The model as nested blocks in running order, with repeated layers folded.
import { toggledRows } from "./address.js";
import { depthChooser, toolbar } from "./controls.js";
import { html } from "./dom.js";
import { formatCount, formatShare, formatTime } from "./format.js";
import { rowLinks } from "./links.js";
import { narrowed } from "./narrowing.js";
import { columnOf, distinct, sumOf, tableWith } from "./report.js";
import { factsOf, withTip } from "./tooltip.js";
import { branchesOf, firstDepth, levelCount, repeatsOf } from "./tree.js";
import { card, categoryLegend, cutNote, mixParts, stackedBar } from "./widgets.js";

/** @import { Table } from "./report.js" */
/** @import { Branch } from "./tree.js" */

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

const GPU_TIMES = { name: "GPU", total: "time_us", mean: "mean_us", deviation: "stddev_us" };
const HOST_TIMES = { name: "host", total: "cpu_time_us", mean: "mean_cpu_us", deviation: "stddev_cpu_us" };

/**
 * @typedef {object} Diagram
 * @property {Table} table
 * @property {typeof GPU_TIMES} times
 * @property {number} whole
 * @property {number} levels those that are open, but for the blocks that are `toggled`
 * @property {ReturnType<typeof toggledRows>} toggled
 */

/** "×36", or "" for a module that stands once in its parent.
 * @param {Branch} branch */
function repeats(branch) {
  const each = repeatsOf(branch);
  if (!Number.isInteger(each)) return `${formatCount(branch.row.instances)} in all`;
  return each > 1 ? `×${formatCount(each)}` : "";
}

/** @param {Diagram} diagram
 * @param {Branch} branch
 * @returns {HTMLElement} */
function block(diagram, branch) {
  const { row, children, depth, position } = branch;
  // A selection may take only some of the instances.
  const count = columnOf(diagram.table, "instances") ? repeats(branch) : "";
  const { total, mean, deviation } = diagram.times;
  const time = row[total] ?? 0;
  const spread = row[deviation] ? ` ± ${formatTime(row[deviation])}` : "";
  const mix = row.category_mix
    ? mixParts(row.category_mix)
    : [{ name: "time", value: time && 100, color: "var(--busy)" }];
  const head = html(
    children.length ? "summary" : "div",
    { class: "block-head", tabindex: 0 },
    html(
      "span",
      { class: "block-name" },
      html("b", {}, row.label),
      count && html("span", { class: "badge" }, count),
    ),
    html(
      "span",
      { class: "muted each" },
      columnOf(diagram.table, "calls") &&
        row.calls > 1 &&
        row[mean] &&
        `${formatTime(row[mean])}${spread} a call`,
    ),
    html("span", { class: "number" }, row[total] !== null && formatTime(time)),
    html("span", { class: "number share" }, row[total] !== null && formatShare(time, diagram.whole)),
    stackedBar(
      mix.map((part) => ({ ...part, value: (part.value * time) / 100 })),
      diagram.whole,
    ),
    html("span", { class: "links" }, rowLinks(diagram.table, row)[0]),
  );
  withTip(head, () => ({ title: row.path, facts: factsOf(diagram.table, row, BLOCK_FACTS) }));
  const kind = `block ${count ? "repeated" : ""} ${depth % 2 ? "odd" : ""}`;
  if (!children.length) return html("div", { class: kind }, head);
  const open = depth + 1 < diagram.levels !== diagram.toggled.has(position);
  const details = html("details", { class: kind, open }, head);
  head.addEventListener(
    "click",
    ({ target }) => target instanceof HTMLAnchorElement || diagram.toggled.toggle(position),
  );
  const fill = () =>
    details.open && details.childElementCount === 1 && details.append(blockChain(diagram, children));
  details.addEventListener("toggle", fill);
  fill();
  return details;
}

/** @param {Diagram} diagram
 * @param {Branch[]} branches */
function blockChain(diagram, branches) {
  /** @param {Branch} branch */
  const position = ({ row }) => row.order ?? Number.MAX_SAFE_INTEGER;
  const ordered = [...branches].sort((a, b) => position(a) - position(b));
  return html(
    "div",
    { class: "chain" },
    ordered.map((branch) => block(diagram, branch)),
  );
}

export function architectureView() {
  const isOnGpu = Boolean(tableWith("module_tree", "time_us"));
  const times = isOnGpu ? GPU_TIMES : HOST_TIMES;
  const tree = tableWith("module_tree", "label", times.total);
  if (!tree) return undefined;
  return () => {
    const table = narrowed(tree);
    const roots = branchesOf(table);
    /** @param {Branch[]} branches */
    const timeOf = (branches) =>
      sumOf(
        branches.map(({ row }) => row),
        times.total,
      );
    const depth = depthChooser("depth", levelCount(table), firstDepth(roots), ["open"]);
    const diagram = { table, times, whole: timeOf(roots), levels: depth.value, toggled: toggledRows("open") };
    const phases = [...new Set(roots.map(({ row }) => row.phase))];
    const sections = phases.flatMap((phase) => {
      const own = roots.filter(({ row }) => row.phase === phase);
      return [
        phases.length > 1 && html("h3", {}, `${phase ?? "(no phase)"} · ${formatTime(timeOf(own))}`),
        blockChain(diagram, own),
      ];
    });
    const categories = distinct(table.rows, "category_mix").flatMap((mix) =>
      mixParts(mix).map(({ name }) => name),
    );
    return [
      card(
        "Architecture",
        `Modules in the order they first run. A bar is the module's share of ${times.name} time`,
        cutNote(table),
        toolbar(depth.control, categoryLegend(categories)),
        html("div", { class: "architecture" }, sections),
      ),
    ];
  };
}
