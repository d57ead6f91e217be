// The module tree as a table.
import { chooser, toolbar } from "./controls.js";
import { grid } from "./grid.js";
import { narrowed } from "./narrowing.js";
import { columnOf, tableWith } from "./report.js";
import { card, categoryLegend, mixParts } from "./widgets.js";

/** @import { Table } from "./report.js" */

const MODULE_KEYS = [
  "label",
  "phase",
  "calls",
  "time_us",
  "parent_pct",
  "self_time_us",
  "backward_time_us",
  "category_mix",
  "top_kernel",
];

const HOST_MODULE_KEYS = [
  "label",
  "phase",
  "calls",
  "cpu_time_us",
  "parent_pct",
  "self_cpu_time_us",
  "op_cpu_time_us",
  "top_kernel",
];

/** @param {Table} table */
function moduleGrid(table) {
  const categories = table.rows.flatMap((row) => mixParts(row.category_mix).map(({ name }) => name));
  const keys = columnOf(table, "time_us") ? MODULE_KEYS : columnOf(table, "cpu_time_us") && HOST_MODULE_KEYS;
  return [categories.length && categoryLegend(categories), grid(table, { keys })];
}

export function modulesView() {
  const trees = ["module_tree", "modules"].flatMap((name) => tableWith(name, "label") ?? []);
  if (!trees.length) return undefined;
  return () => {
    const tree = chooser(
      "Show",
      "tree",
      trees.map(({ name }) => name),
      { names: trees.map(({ title }) => title), resets: ["open", "depth"] },
    );
    const caption = "A module's time includes the modules inside it";
    return [card("Modules", caption, toolbar(tree.control), moduleGrid(narrowed(trees[tree.index])))];
  };
}
