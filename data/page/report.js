// The report that tpa embedded in the page. Times are microseconds; null is unknown.

/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} heading
 * @property {string} help
 * @property {"text"|"integer"|"time"|"flag"|"real"|"percent"|"bytes"|"flop"} type
 * @property {boolean} [identifies] part of the row's key
 * @property {boolean} [measure] what the table measures
 * @property {boolean} [brief]
 * @property {boolean} [bar]
 * @property {boolean} [signed] a change, where more is worse
 * @property {boolean} [long] a full name, beside a short one
 * @property {boolean} [section] its values divide the table into parts
 * @property {boolean} [link] only records a tree's shape
 */

/** @typedef {Record<string, any>} Row */

/**
 * @typedef {object} Table
 * @property {string} name
 * @property {string} title
 * @property {string} help
 * @property {boolean} [tree]
 * @property {boolean} [prose]
 * @property {boolean} [hidden]
 * @property {number} total the rows there were before any cut
 * @property {Column[]} columns those that have a value
 * @property {Row[]} rows
 */

/**
 * @typedef {object} Report
 * @property {string} command
 * @property {string} title
 * @property {string[]} subject
 * @property {string[]} [labels]
 * @property {string[]} headlines
 * @property {string[]} notes
 * @property {{message: string}[]} warnings
 * @property {Row} summary
 * @property {Column[]} summaryColumns
 * @property {Table[]} tables
 */

/** @typedef {{row: Row, depth: number, children: Branch[]}} Branch */

/** @returns {Report} */
function loadReport() {
  const data = JSON.parse(document.getElementById("report")?.textContent ?? "");
  for (const table of data.tables) {
    /** @type {Column[]} */
    const columns = table.columns;
    table.rows = table.rows.map((/** @type {any[]} */ cells) => {
      /** @type {Row} */
      const row = {};
      columns.forEach(({ key, type }, index) => {
        const cell = cells[index];
        row[key] = cell !== null && type === "text" ? data.strings[cell] : cell;
      });
      return row;
    });
    table.columns = columns.filter(({ key }) =>
      table.rows.some((/** @type {Row} */ row) => row[key] !== null),
    );
  }
  const [summary, ...tables] = data.tables;
  return { ...data, summaryColumns: summary.columns, tables };
}

export const report = loadReport();

/** The table, if it has values in all these columns.
 * @param {string} name
 * @param {...string} keys */
export function tableWith(name, ...keys) {
  return report.tables.find(
    (table) => table.name === name && table.rows.length && keys.every((key) => columnOf(table, key)),
  );
}

/** @param {Table} table
 * @param {string} key */
export function columnOf(table, key) {
  return table.columns.find((column) => column.key === key);
}

/** @param {Row[]} rows
 * @param {string} key
 * @returns {any[]} */
export function distinct(rows, key) {
  return [...new Set(rows.map((row) => row[key] ?? null))].filter((value) => value !== null);
}

/** @param {Row[]} rows
 * @param {string} key
 * @returns {number} */
export function sumOf(rows, key) {
  return rows.reduce((sum, row) => sum + (row[key] ?? 0), 0);
}

/** In size, and 0 when there is none.
 * @param {Row[]} rows
 * @param {string} key
 * @returns {number} */
export function largestOf(rows, key) {
  return rows.reduce((largest, row) => Math.max(largest, Math.abs(row[key] ?? 0)), 0);
}

/** What to call a row.
 * @param {Table} table
 * @param {Row} row
 * @returns {string} */
export function nameOf(table, row) {
  const keys = table.columns.filter((column) => column.identifies && row[column.key] !== null);
  const parts = keys.map(({ key, type }) => (type === "text" ? row[key] : `${key} ${row[key]}`));
  if ("gone_short_name" in row) return [row.gone_short_name, row.new_short_name].filter(Boolean).join(" → ");
  return row.short_name ?? (table.name === "causes" ? row.cause : parts.join(", "));
}

/** The roots. In a table that is no tree, every row is one.
 * @param {Table} table */
export function branchesOf(table) {
  /** @type {Branch[]} */
  const roots = [];
  /** @type {Branch[]} */
  const ancestors = [];
  for (const row of table.rows) {
    while (ancestors.length && !(table.tree && ancestors[ancestors.length - 1].row.depth < row.depth)) {
      ancestors.pop();
    }
    const branch = { row, depth: ancestors.length, children: [] };
    (ancestors.at(-1)?.children ?? roots).push(branch);
    ancestors.push(branch);
  }
  return roots;
}
