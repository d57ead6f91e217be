// A table under the reader's selection: its rows filtered by their own columns, or summed anew.
import { columnOf, numberAs, sumOf } from "./report.js";
import { selected, selectedValue, takesStep, valuesOf } from "./selection.js";

/** @import { Row, Table } from "./report.js" */
/** @import { Selection } from "./selection.js" */

/** The tables whose rows are sums of GPU events: by column, the key of the selection that it is a value of.
 * @type {Record<string, Record<string, string>>} */
const SUMMED_TABLES = {
  categories: { category: "category" },
  kernels: { name: "kernel" },
  module_tree: { path: "module", phase: "phase" },
  module_types: { type: "type" },
  modules: { path: "instance", phase: "phase" },
  op_shapes: { name: "op", shapes: "shapes" },
  ops: { name: "inner_op" },
  parts: { part: "part", phase: "phase" },
  phases: { phase: "phase" },
};

/** What a row is, whichever of its events are selected. */
const DESCRIBING_KEYS =
  "short_name name kind category shapes dtype part phase label type path parent depth order is_layer".split(
    " ",
  );
/** What can be summed anew. The others, such as FLOPs and medians, are known only of all events. */
const USUAL_SUMMED_KEYS = ["count", "time_us", "share_pct", "parent_pct", "category_mix", "top_kernel"];
/** @type {Record<string, string[]>} */
const SUMMED_KEYS = {
  categories: [...USUAL_SUMMED_KEYS, "mean_us"],
  kernels: [...USUAL_SUMMED_KEYS, "mean_us"],
  module_types: [...USUAL_SUMMED_KEYS.filter((key) => key !== "time_us"), "self_time_us"],
};
const TREE_KEYS = ["part", "instance", "inner_op"];
/** In a tree of modules, this one row has the work of all phases. */
const NO_MODULE = "(no module)";
const MIXED_CATEGORIES = 4;

/** @param {Table} table */
function selectingColumns(table) {
  return Object.entries(SUMMED_TABLES[table.name] ?? {}).filter(([key]) => columnOf(table, key));
}

/** What selects the GPU events that a row sums; nothing for a row of another table.
 * @param {Table} table
 * @param {Row} row
 * @returns {Selection} */
export function selectionOfRow(table, row) {
  const values = selectingColumns(table).map(([column, key]) => [key, selectedValue(key, row[column])]);
  return Object.fromEntries(row.path === NO_MODULE ? values.slice(0, 1) : values);
}

/** The test by which a table's own columns keep to one key of the selection, if they can.
 * @param {Table} table
 * @param {string} key
 * @param {string} value
 * @returns {((row: Row) => boolean) | undefined} */
function columnTest(table, key, value) {
  if (key === "step") return columnOf(table, key) && ((row) => takesStep({ step: value }, row));
  if (key === "kernel")
    return columnOf(table, "short_name") && columnOf(table, "name") && ((row) => row.name === value);
  const isOwn =
    ["rank", "phase", "category"].includes(key) || (key === "part" && table.name !== "step_budget");
  /** @param {Row} row */
  const test = (row) => selectedValue(key, row[key]) === value;
  // Some tables know only the phases of serving.
  return isOwn && columnOf(table, key) && (key !== "phase" || table.rows.some(test)) ? test : undefined;
}

/** Each value of `key` with its time, the longest first.
 * @param {Row[]} places
 * @param {string} key */
function timesBy(places, key) {
  /** @type {Map<string, number>} */
  const times = new Map();
  for (const place of places) times.set(place[key], (times.get(place[key]) ?? 0) + place.time_us);
  return [...times].sort((a, b) => b[1] - a[1]);
}

/** To the nanosecond, which sums of fractions miss.
 * @param {Row[]} rows
 * @param {string} key */
export function exactSum(rows, key = "time_us") {
  return Number(sumOf(rows, key).toFixed(3));
}

/** @param {Row} row
 * @param {Row[]} places its own */
function summedRow(row, places) {
  const [count, time] = [sumOf(places, "count"), exactSum(places)];
  const mix = timesBy(places, "category")
    .slice(0, time ? MIXED_CATEGORIES : 0)
    .map(([name, own]) => `${name} ${Math.round((100 * own) / time)}%`);
  const top = timesBy(places, "short_name")[0][0];
  return numberAs(row, {
    ...row,
    count,
    time_us: time,
    self_time_us: time,
    mean_us: time / count,
    category_mix: mix.join(", "),
    top_kernel: top,
  });
}

/** @param {Table} table
 * @param {Row[]} places */
function summedRows(table, places) {
  const keys = selectingColumns(table).map(([, key]) => key);
  /** @type {Map<string, Row[]>} */
  const groups = new Map();
  for (const place of places) {
    const [firsts, ...others] = keys.map((key) => valuesOf(place, key));
    for (const first of firsts) {
      const id = table.tree && first === NO_MODULE ? first : [first, ...others].join("\n");
      const group = groups.get(id) ?? [];
      groups.set(id, group);
      group.push(place);
    }
  }
  const rows = table.rows.flatMap((row) => {
    const id = Object.values(selectionOfRow(table, row)).join("\n");
    const group = groups.get(id);
    // Rows may differ only in what places do not tell, such as a dtype.
    groups.delete(id);
    return group ? summedRow(row, group) : [];
  });
  return table.tree ? rows : rows.sort((a, b) => b.time_us - a.time_us);
}

/** Gives the rows their shares of the selection, or in a tree of their parents.
 * @param {Row[]} rows copies
 * @param {number} whole */
function withShares(rows, whole) {
  const times = new Map(rows.map((row) => [`${row.phase} ${row.path}`, row.time_us]));
  for (const row of rows) {
    const above = times.get(`${row.phase} ${row.parent}`) ?? whole;
    row.share_pct = whole && row.time_us !== null ? (100 * row.time_us) / whole : null;
    row.parent_pct = above && row.time_us !== null ? (100 * row.time_us) / above : null;
  }
  return rows;
}

/** @param {Table} table
 * @param {Row[]} places
 * @returns {Table} */
function summedTable(table, places) {
  const rows = withShares(summedRows(table, places), sumOf(places, "time_us"));
  const keys = [...DESCRIBING_KEYS, ...(SUMMED_KEYS[table.name] ?? USUAL_SUMMED_KEYS)];
  const columns = table.columns
    .filter(({ key }) => keys.includes(key))
    // The count of op_shapes is that of calls, which the events do not tell.
    .map((column) =>
      column.key === "count"
        ? { ...column, heading: "GPU events", help: "Those selected", brief: true }
        : column,
    );
  return { ...table, columns, rows, total: table.total - table.rows.length + rows.length, ignores: [] };
}

/** The table for the selected GPU events. Its `ignores` names the keys that it cannot keep to.
 * @param {Table} table
 * @returns {Table} */
export function narrowed(table) {
  const { selection, places, hasTree } = selected();
  if (table.ignores || !Object.keys(selection).length) return table;
  const tests = new Map(
    Object.entries(selection).map(([key, value]) => [key, columnTest(table, key, value)]),
  );
  const ignores = [...tests.keys()].filter((key) => !tests.get(key));
  const keys = selectingColumns(table).map(([, key]) => key);
  const isSummed = keys.length > 0 && columnOf(table, "time_us");
  if (ignores.length && isSummed && places && (hasTree || !keys.some((key) => TREE_KEYS.includes(key)))) {
    return summedTable(table, places);
  }
  const kept = table.rows.filter((row) => [...tests.values()].every((test) => test?.(row) ?? true));
  const outside = table.tree && places ? table.rows.find(({ path }) => path === NO_MODULE) : undefined;
  if (outside && places && !ignores.length) {
    const unknown = Object.fromEntries(
      Object.keys(outside)
        .filter((key) => !DESCRIBING_KEYS.includes(key))
        .map((key) => [key, null]),
    );
    const rows = [
      ...kept.filter((row) => row !== outside),
      ...summedRows({ ...table, rows: [{ ...outside, ...unknown }] }, places),
    ];
    return { ...table, rows, total: table.total - table.rows.length + rows.length, ignores };
  }
  const hasShares = isSummed && !table.tree && !ignores.length;
  const rows = hasShares
    ? withShares(
        kept.map((row) => numberAs(row, { ...row })),
        sumOf(places ?? kept, "time_us"),
      )
    : kept;
  return { ...table, rows, total: table.total - table.rows.length + rows.length, ignores };
}
