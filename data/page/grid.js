// Any table: sorted, filtered and a page at a time. A tree is sorted within each parent, and folds.
import {
  applySettings,
  numberSetting,
  pushSettings,
  replaceSettings,
  setting,
  toggledRows,
} from "./address.js";
import { gridCell, textContent } from "./cells.js";
import { button, chooser, depthChooser, filterChooser, searchBox, toolbar } from "./controls.js";
import { html, refill } from "./dom.js";
import { asTsv, exportButtons } from "./export.js";
import { formatCount } from "./format.js";
import { rowLinks } from "./links.js";
import { narrowed } from "./narrowing.js";
import { columnOf, distinct, largestOf, report, rowNumber } from "./report.js";
import { nameColumns, rowFilter } from "./row_filter.js";
import { withTip } from "./tooltip.js";
import { branchesOf, firstDepth, levelCount } from "./tree.js";
import { card, cutNote } from "./widgets.js";

/** @import { Column, Row, Table } from "./report.js" */
/** @import { Branch } from "./tree.js" */

/**
 * @typedef {object} GridOptions
 * @property {string[]} [keys] the main columns, in place of the table's own
 * @property {number} [limit] the rows shown at first
 * @property {boolean} [plain] leaves the filters out
 * @property {string} [scope] what the keys of its settings begin with; a view's main table has none
 */

const PAGE_ROWS = 100;
const naturalOrder = new Intl.Collator("en", { numeric: true });

class Grid {
  /** @param {Table} table
   * @param {GridOptions} options */
  constructor(table, { keys, limit = PAGE_ROWS, scope = "" }) {
    this.table = table;
    this.scope = scope;
    this.firstLimit = limit;
    this.roots = branchesOf(table);
    this.filter = rowFilter(table, scope);
    this.toggled = toggledRows(`${scope}open`);
    this.depth = depthChooser(`${scope}depth`, levelCount(table), firstDepth(this.roots), [`${scope}open`]);

    this.section = table.columns.find((column) => column.section);
    this.facetKey = this.section?.key ?? "phase";
    // In the page of one run, the phase is part of the selection.
    const hasFacets = this.section || (table.name !== "phases" && report.command !== "analyze");
    const facets = !hasFacets ? [] : distinct(table.rows, this.facetKey).map(String);
    this.facet = this.section
      ? chooser(this.section.heading, `${scope}section`, facets)
      : filterChooser("Phase", `${scope}phase`, facets);

    const shown = table.columns.filter((column) => !column.link);
    const all = [...shown.filter((column) => !column.long), ...shown.filter((column) => column.long)];
    const brief = keys?.flatMap((key) => columnOf(table, key) ?? []) ?? table.columns.filter((c) => c.brief);
    const main = brief.length > 1 ? brief.filter((column) => !column.section) : all;
    this.width = chooser("Columns", `${scope}columns`, main.length < all.length ? ["main", "all"] : ["main"]);
    this.columns = this.width.value === "all" ? all : main;
    const names = nameColumns(table).filter((column) => this.columns.includes(column));
    /** The column that stays in sight while the others scroll. */
    this.pinned = this.columns.findIndex((column) => !names.length || names.includes(column));
    const measure = this.columns.findIndex((column) => column.measure);
    /** What a phone leaves out of the main columns, so that the measure stands beside the name. */
    this.isMinor = this.columns.map(
      ({ identifies, key }, index) =>
        this.width.value === "main" &&
        index > this.pinned &&
        index < measure &&
        !identifies &&
        !key.endsWith("short_name"),
    );

    /** @type {Map<Element, Row>} */
    this.shownRows = new Map();
    const oncopy = (/** @type {ClipboardEvent} */ event) => this.copySelection(event);
    this.element = html("div", { class: table.prose ? "grid prose" : "grid", oncopy });
    this.count = html("span", { class: "row-count", "aria-live": "polite" });
  }

  /** The setting `sort` is a column's key, after a minus sign for largest first. */
  order() {
    const sort = setting(`${this.scope}sort`);
    return { column: columnOf(this.table, sort.replace(/^-/, "")), descending: sort.startsWith("-") };
  }

  /** @param {Row} row */
  isInFacet(row) {
    return !this.facet.value || String(row[this.facetKey]) === this.facet.value;
  }

  /** The rows that match, with their ancestors, outside closed branches and in the order shown. */
  lines() {
    const { isActive, matches } = this.filter.current();
    const { column, descending } = this.order();
    /** @type {(branch: Branch) => boolean} */
    const isKept = ({ row, children }) => (this.isInFacet(row) && matches(row)) || children.some(isKept);
    /** Unknown values come last in either direction.
     * @type {(left: Branch, right: Branch) => number} */
    const compare = (left, right) => {
      if (!column) return 0;
      const [a, b] = [left.row[column.key], right.row[column.key]];
      if (a === null || b === null) return Number(a === null) - Number(b === null);
      const rising = column.type === "text" ? naturalOrder.compare(a, b) : a - b;
      return descending ? -rising : rising;
    };
    /** A search opens the way to its matches, and a match can be opened to show all that is in it.
     * @type {(branches: Branch[], isInMatch: boolean) => (Branch & {open: boolean})[]} */
    const walk = (branches, isInMatch) =>
      branches
        .filter((branch) => isInMatch || isKept(branch))
        .sort(compare)
        .flatMap((branch) => {
          const isOpenAtFirst = isActive ? branch.children.some(isKept) : branch.depth + 1 < this.depth.value;
          const open = isOpenAtFirst !== this.toggled.has(branch.position);
          const showsAll = isInMatch || (isActive && matches(branch.row));
          return [{ ...branch, open }, ...(open ? walk(branch.children, showsAll) : [])];
        });
    return walk(this.roots, false);
  }

  draw() {
    const { table, columns, scope } = this;
    const lines = this.lines();
    const marked = numberSetting(`${scope}row`);
    const markedLine = marked === undefined ? -1 : lines.findIndex(({ row }) => rowNumber(row) === marked);
    const shown = lines.slice(
      0,
      Math.max(numberSetting(`${scope}rows`) ?? 0, this.firstLimit, markedLine + 1),
    );
    const scaled = this.section ? lines.map(({ row }) => row) : table.rows;
    const scales = columns.map((column) => (column.bar ? largestOf(scaled, column.key) : 0));
    const links = shown.map(({ row }) => rowLinks(table, row));
    const hasLinks = links.some((found) => found.length);
    /** @type {(cells: HTMLElement[], linkCell: HTMLElement) => HTMLElement} */
    const tableRow = (cells, linkCell) => {
      cells[this.pinned]?.classList.add("pinned");
      for (const [index, cell] of cells.entries()) cell.classList.toggle("minor", this.isMinor[index]);
      return html("tr", {}, cells, hasLinks && linkCell);
    };
    const rows = shown.map((line, number) => {
      const cells = columns.map((column, index) =>
        table.tree && column.key === "label"
          ? this.treeCell(column, line)
          : gridCell(table, column, line.row, scales[index]),
      );
      return tableRow(cells, html("td", { class: "links" }, links[number]));
    });
    rows[markedLine]?.classList.add("marked");
    this.shownRows = new Map(rows.map((element, index) => [element, shown[index].row]));
    const head = tableRow(
      columns.map((column) => this.headerCell(column)),
      html("th", { scope: "col", class: "links" }, "See"),
    );
    refill(
      this.element,
      html("table", { "aria-label": table.title }, html("thead", {}, head), html("tbody", {}, rows)),
    );
    this.drawCount(shown.length, lines.length);
  }

  /** @param {number} shown
   * @param {number} available */
  drawCount(shown, available) {
    const { isActive, matches, matchesAnywhere } = this.filter.current();
    const rows = this.table.rows.filter((row) => this.isInFacet(row));
    const matching = rows.filter(matches).length;
    const elsewhere = rows.filter(matchesAnywhere).length - matching;
    const showMore = () => {
      replaceSettings({ [`${this.scope}rows`]: shown + Math.max(PAGE_ROWS, shown) });
      this.draw();
      // The button is drawn anew or gone, so the reader goes on from the first new row.
      const first = [...this.shownRows.keys()][shown];
      if (first instanceof HTMLElement) Object.assign(first, { tabIndex: -1 }).focus();
    };
    const widen = () => applySettings({ [`${this.scope}in`]: "any" });
    const counted = `${formatCount(isActive ? matching : shown)} of ${formatCount(rows.length)} rows`;
    refill(
      this.count,
      isActive ? `${counted} match` : shown < rows.length && counted,
      shown < available && button("Show more", showMore),
      isActive && elsewhere > 0 && button(`${formatCount(elsewhere)} more in other columns`, widen),
    );
  }

  /** Redraws, and gives the focus back to the button that had it. */
  redrawFromButton() {
    const buttons = () => [...this.element.querySelectorAll("button")];
    const position = buttons().findIndex((candidate) => candidate.matches(":focus"));
    this.draw();
    buttons()[position]?.focus({ preventScroll: true });
  }

  /** A selection that reaches beyond one cell is copied as its whole rows.
   * @param {ClipboardEvent} event */
  copySelection(event) {
    const selection = getSelection();
    const cells = [...this.element.querySelectorAll("td")];
    const selected = cells.filter((cell) => selection?.containsNode(cell, true));
    if (selected.length < 2) return;
    const lines = new Set(selected.map((cell) => cell.parentElement));
    const rows = [...lines].flatMap((line) => (line && this.shownRows.get(line)) ?? []);
    event.clipboardData?.setData("text/plain", asTsv({ table: this.table, columns: this.columns, rows }));
    event.preventDefault();
  }

  /** @param {Column} column */
  headerCell(column) {
    const order = this.order();
    const isSorted = column === order.column;
    const onclick = () => {
      const descending = isSorted ? !order.descending : column.type !== "text";
      pushSettings({ [`${this.scope}sort`]: `${descending ? "-" : ""}${column.key}` });
      this.redrawFromButton();
    };
    const sorter = html("button", { type: "button", onclick }, column.heading);
    return html(
      "th",
      {
        scope: "col",
        class: column.type === "text" ? undefined : "number",
        "aria-sort": isSorted && (order.descending ? "descending" : "ascending"),
      },
      withTip(sorter, () => ({ title: column.key, hint: column.help })),
    );
  }

  /** @param {Column} column
   * @param {Branch & {open: boolean}} line */
  treeCell(column, { row, children, depth, position, open }) {
    const onclick = () => {
      this.toggled.toggle(position);
      this.redrawFromButton();
    };
    const attributes = { type: "button", "aria-expanded": `${open}`, "aria-label": `Inside ${row.label}` };
    const twisty = children.length
      ? html("button", { class: "twisty", ...attributes, onclick })
      : html("span", { class: "twisty" });
    const style = `--depth:${depth}`;
    return html("td", { class: "branch", style }, twisty, textContent(this.table, column, row));
  }

  controls() {
    const search = () => {
      replaceSettings({ [`${this.scope}open`]: null });
      this.toggled = toggledRows(`${this.scope}open`);
      this.draw();
    };
    return [
      searchBox("Filter rows", `${this.scope}q`, search),
      this.filter.control,
      this.facet.control || this.facet.value,
      this.depth.control,
      this.width.control,
    ];
  }
}

/** @param {Table} whole
 * @param {GridOptions} options */
export function grid(whole, options = {}) {
  const table = narrowed(whole);
  if (!table.rows.length) return html("p", { class: "muted" }, "No row is in the selection.");
  const view = new Grid(table, options);
  view.draw();
  const taking = exportButtons(() => ({
    table,
    columns: view.columns,
    rows: view.lines().map(({ row }) => row),
  }));
  const status = html("div", { class: "grid-status" }, view.count, taking);
  const parts = options.plain ? [view.element, status] : [toolbar(view.controls()), status, view.element];
  return html("div", {}, cutNote(table), parts);
}

/** A card for a table that stands beside a view's main content.
 * @param {Table | undefined} table
 * @param {GridOptions} options */
export function gridCard(table, options) {
  return table && card(table.title, table.help, grid(table, { scope: `${table.name}.`, ...options }));
}
