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
 * @property {boolean} [unranked] its rows stand by their keys, and no chart may order them
 * @property {boolean} [hidden]
 * @property {string[]} [ignores] once it is narrowed: the keys of the selection that it does not keep to
 * @property {number} total the rows there were before any cut
 * @property {Column[]} columns those that have a value
 * @property {Row[]} rows
 */

/**
 * @typedef {object} Report
 * @property {string} command
 * @property {string[]} inputs
 * @property {string} title
 * @property {string[]} subject
 * @property {boolean} [showsOneStep] charts give one warm step's times, as the terminal does
 * @property {string[]} [labels]
 * @property {string[]} headlines
 * @property {string[]} notes
 * @property {{message: string}[]} warnings
 * @property {Row} summary
 * @property {Column[]} summaryColumns
 * @property {Table[]} tables
 * @property {{rank: number, packed: string}[]} drawings what the timeline draws, for the ranks that have it
 */

/** Headings, by table and key, that would mislead as their keys spell them. */
const CLEARER_HEADINGS = new Map([
  ["idle.time_us", "Busy time"],
  ["op_shapes.above_roofline_us", "Time lost"],
  ["summary.baseline_us", "Baseline elapsed"],
  ["summary.projected_us", "Projected elapsed"],
  ["summary.speedup", "Speedup of elapsed"],
]);

/** A longer label would crowd the columns' help, which then keeps A and B. */
const LONGEST_SIDE_LABEL = 20;

/** @type {WeakMap<Row, number>} */
const rowNumbers = new WeakMap();

/** Gives the column the page's heading for it, and calls a diff's sides by their labels.
 * @param {string} tableName
 * @param {Column} column
 * @param {string[]} labels */
function reword(tableName, column, labels) {
  const heading = CLEARER_HEADINGS.get(`${tableName}.${column.key}`) ?? column.heading;
  if (labels.length !== 2 || labels.some(({ length }) => length > LONGEST_SIDE_LABEL)) {
    return { ...column, heading };
  }
  /** @param {string} side */
  const labelOf = (side) => labels["AB".indexOf(side)];
  return {
    ...column,
    heading,
    help: column.help.replace(/^[AB](?='s| minus)|(?<= )[AB]\b/g, labelOf),
  };
}

/** @returns {Report} */
function loadReport() {
  const data = JSON.parse(document.getElementById("report")?.textContent ?? "");
  for (const table of data.tables) {
    /** @type {Column[]} */
    const columns = table.columns;
    table.rows = table.rows.map((/** @type {any[]} */ cells, /** @type {number} */ number) => {
      /** @type {Row} */
      const row = {};
      columns.forEach(({ key, type }, index) => {
        const cell = cells[index];
        row[key] = cell !== null && type === "text" ? data.strings[cell] : cell;
      });
      rowNumbers.set(row, number);
      return row;
    });
    table.columns = columns
      .filter(({ key }) => table.rows.some((/** @type {Row} */ row) => row[key] !== null))
      .map((column) => reword(table.name, column, data.labels ?? []));
  }
  const [summary, ...tables] = data.tables;
  return { drawings: [], ...data, summaryColumns: summary.columns, tables };
}

export const report = loadReport();

/** The row's place in its table as the report has it, which no sorting or filter changes.
 * @param {Row} row */
export function rowNumber(row) {
  return rowNumbers.get(row);
}

/** Gives a row's copy the row's number.
 * @param {Row} row
 * @param {Row} copy */
export function numberAs(row, copy) {
  const number = rowNumbers.get(row);
  if (number !== undefined) rowNumbers.set(copy, number);
  return copy;
}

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
