// Which rows of a table a search picks.
import { chooser, searchText } from "./controls.js";

/** @import { Column, Row, Table } from "./report.js" */

/** The columns that say what a row is called; none where it has no name.
 * @param {Table} table */
export function nameColumns(table) {
  if (table.tree) return table.columns.filter(({ key }) => key === "label");
  const texts = table.columns.filter(({ type }) => type === "text");
  const named = texts.filter(({ key, long }) => long || /name$|^collective$/.test(key));
  const identifying = texts.filter((column) => column.identifies && !column.section && column.key !== "kind");
  return [...new Set([...named, ...identifying])];
}

/** The search of the settings `q` and `in`: by name, in any column, or in one.
 * @param {Table} table
 * @param {string} scope what those settings' keys begin with */
export function rowFilter(table, scope) {
  const searchable = table.columns.filter(({ type, identifies }) => type === "text" || identifies);
  const names = nameColumns(table);
  const ranges = [
    ...(names.length ? [{ value: "names", name: "names", columns: names }] : []),
    { value: "any", name: "any column", columns: searchable },
    ...searchable.map((column) => ({ value: column.key, name: column.heading, columns: [column] })),
  ];
  const range = chooser(
    "in",
    `${scope}in`,
    ranges.map(({ value }) => value),
    { names: ranges.map(({ name }) => name) },
  );
  /** @type {(columns: Column[], search: string) => (row: Row) => boolean} */
  const holds = (columns, search) => (row) =>
    columns.some(({ key, type }) => {
      const text = String(row[key] ?? "").toLowerCase();
      return type === "text" ? text.includes(search) : text === search;
    });
  return {
    control: searchable.length > 1 && range.control,
    /** The tests for the text that the search box now holds. */
    current() {
      const search = searchText(`${scope}q`);
      return {
        isActive: search !== "",
        matches: search ? holds(ranges[range.index].columns, search) : () => true,
        matchesAnywhere: holds(searchable, search),
      };
    },
  };
}
