// A table's rows as a tree.
import { largestOf } from "./report.js";

/** @import { Row, Table } from "./report.js" */

/** @typedef {{row: Row, position: number, depth: number, parent?: Branch, children: Branch[]}} Branch */

const USUAL_DEPTH = 4;
const MOST_LEVELS = 32;

/** The roots. In a table that is no tree, every row is one.
 * @param {Table} table */
export function branchesOf(table) {
  /** @type {Branch[]} */
  const roots = [];
  /** @type {Branch[]} */
  const ancestors = [];
  table.rows.forEach((row, position) => {
    while (ancestors.length && !(table.tree && ancestors[ancestors.length - 1].row.depth < row.depth)) {
      ancestors.pop();
    }
    const parent = ancestors.at(-1);
    const branch = { row, position, depth: ancestors.length, parent, children: [] };
    (parent?.children ?? roots).push(branch);
    ancestors.push(branch);
  });
  return roots;
}

/** 0 for a table that is no tree.
 * @param {Table} table */
export function levelCount(table) {
  return table.tree && table.rows.length
    ? Math.min(MOST_LEVELS, largestOf(table.rows, "depth") - table.rows[0].depth + 1)
    : 0;
}

/** How many of the module each of its parents has. Instances are counted over the whole model.
 * @param {Branch} branch */
export function repeatsOf({ row, parent }) {
  return (row.instances ?? 1) / (parent?.row.instances ?? 1);
}

/** The levels that are open at first: enough to see inside the model's repeated layers.
 * @param {Branch[]} roots */
export function firstDepth(roots) {
  const branches = [...roots];
  for (const { children } of branches) for (const child of children) branches.push(child);
  /** @param {Branch} branch */
  const timeOf = ({ row }) => row.time_us ?? row.cpu_time_us ?? 0;
  const [layers] = branches.filter((branch) => repeatsOf(branch) > 1).sort((a, b) => timeOf(b) - timeOf(a));
  return Math.max(USUAL_DEPTH, (layers?.depth ?? 0) + 2);
}
