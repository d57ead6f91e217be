// Any table, sortable and filterable. A tree sorts within each parent, and folds.
import { gridCell, textContent } from "./cells.js";
import { html, refill } from "./dom.js";
import { formatCount } from "./format.js";
import { branchesOf, columnOf, distinct, largestOf } from "./report.js";
import { withTip } from "./tooltip.js";
import { chooser, cutNote, filterChooser, searchBox, toolbar } from "./widgets.js";

/** @import { Branch, Column, Table } from "./report.js" */

const PAGE_ROWS = 100;
const FIRST_DEPTH = 4;
const naturalOrder = new Intl.Collator("en", { numeric: true });

class Grid {
  /** @param {Table} table
   * @param {string[] | undefined} keys
   * @param {number} limit */
  constructor(table, keys, limit) {
    this.table = table;
    this.roots = branchesOf(table);
    this.limit = limit;
    const brief = keys?.flatMap((key) => columnOf(table, key) ?? []) ?? table.columns.filter((c) => c.brief);
    const all = table.columns.filter((column) => !column.link);
    this.allColumns = [...all.filter((column) => !column.long), ...all.filter((column) => column.long)];
    this.briefColumns = brief.length > 1 ? brief.filter((column) => !column.section) : this.allColumns;
    this.columns = this.briefColumns;
    this.search = "";
    this.section = table.columns.find((column) => column.section);
    this.facetKey = this.section?.key ?? "phase";
    /** @type {string | null} only rows with this value in the column `facetKey` are shown */
    this.facet = this.section ? table.rows[0][this.section.key] : null;
    this.depth = FIRST_DEPTH;
    /** @type {Map<Branch, boolean>} branches that the reader opened or closed */
    this.opened = new Map();
    /** @type {Column | null} */
    this.sorted = null;
    this.descending = false;
    this.element = html("div", { class: table.prose ? "grid prose" : "grid" });
    this.footer = html("div", { class: "grid-footer" });
  }

  /** @param {Partial<Grid>} change */
  update(change) {
    Object.assign(this, change);
    const lines = this.visibleLines();
    const shown = lines.slice(0, this.limit);
    const scaled = this.section ? lines.map(({ row }) => row) : this.table.rows;
    const scales = this.columns.map((column) => (column.bar ? largestOf(scaled, column.key) : 0));
    const rows = shown.map((branch) =>
      html(
        "tr",
        {},
        this.columns.map((column, index) =>
          this.table.tree && column.key === "label"
            ? this.treeCell(column, branch)
            : gridCell(column, branch.row, scales[index]),
        ),
      ),
    );
    const head = html(
      "tr",
      {},
      this.columns.map((column) => this.headerCell(column)),
    );
    refill(
      this.element,
      html("table", { "aria-label": this.table.title }, html("thead", {}, head), html("tbody", {}, rows)),
    );
    const more = () => this.update({ limit: this.limit + Math.max(PAGE_ROWS, this.limit) });
    refill(
      this.footer,
      shown.length < this.table.rows.length &&
        `${formatCount(shown.length)} of ${formatCount(this.table.rows.length)} rows`,
      shown.length < lines.length && html("button", { type: "button", onclick: more }, "Show more"),
    );
  }

  /** Redraws, and gives the focus back to the button that had it.
   * @param {Partial<Grid>} change */
  updateFromButton(change) {
    const buttons = () => [...this.element.querySelectorAll("button")];
    const position = buttons().findIndex((button) => button.matches(":focus"));
    this.update(change);
    buttons()[position]?.focus({ preventScroll: true });
  }

  /** @param {Branch} branch */
  isOpen(branch) {
    return this.opened.get(branch) ?? (this.search !== "" || branch.depth + 1 < this.depth);
  }

  /** @param {Branch} branch
   * @returns {boolean} */
  matches(branch) {
    const { row, children } = branch;
    /** @param {Column} column */
    const holdsText = ({ key, type, identifies }) =>
      (type === "text" || identifies) &&
      String(row[key] ?? "")
        .toLowerCase()
        .includes(this.search);
    const itself =
      (!this.facet || row[this.facetKey] === this.facet) &&
      (!this.search || this.table.columns.some(holdsText));
    return itself || children.some((child) => this.matches(child));
  }

  /** Unknown values come last in either direction.
   * @param {Branch} left
   * @param {Branch} right */
  compare(left, right) {
    if (!this.sorted) return 0;
    const [a, b] = [left.row[this.sorted.key], right.row[this.sorted.key]];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return (this.sorted.type === "text" ? naturalOrder.compare(a, b) : a - b) * (this.descending ? -1 : 1);
  }

  /** @param {Branch[]} branches
   * @returns {Branch[]} */
  visibleLines(branches = this.roots) {
    return branches
      .filter((branch) => this.matches(branch))
      .sort((a, b) => this.compare(a, b))
      .flatMap((branch) => [branch, ...(this.isOpen(branch) ? this.visibleLines(branch.children) : [])]);
  }

  /** @param {Column} column */
  headerCell(column) {
    const isSorted = column === this.sorted;
    const descending = isSorted ? !this.descending : column.type !== "text";
    const onclick = () => this.updateFromButton({ sorted: column, descending });
    const button = html("button", { type: "button", onclick }, column.heading);
    return html(
      "th",
      {
        scope: "col",
        class: column.type === "text" ? undefined : "number",
        "aria-sort": isSorted && (this.descending ? "descending" : "ascending"),
      },
      withTip(button, () => ({ title: column.key, hint: column.help })),
    );
  }

  /** @param {Column} column
   * @param {Branch} branch */
  treeCell(column, branch) {
    const open = this.isOpen(branch);
    const onclick = () => this.updateFromButton({ opened: this.opened.set(branch, !open) });
    const twisty = branch.children.length
      ? html("button", {
          class: "twisty",
          type: "button",
          "aria-expanded": `${open}`,
          "aria-label": `Inside ${branch.row.label}`,
          onclick,
        })
      : html("span", { class: "twisty" });
    const style = `padding-left:${4 + 16 * branch.depth}px`;
    return html("td", { class: "branch", style }, twisty, textContent(column, branch.row));
  }

  controls() {
    const { table } = this;
    const levels = table.tree ? largestOf(table.rows, "depth") - table.rows[0].depth + 1 : 0;
    const depths = Array.from({ length: Math.min(levels, 32) }, (_, index) => `${index + 1}`);
    const facets = distinct(table.rows, this.facetKey);
    const sets = [this.briefColumns, this.allColumns];
    return toolbar(
      searchBox("Filter rows", (search) => this.update({ search, opened: new Map() })),
      this.section
        ? chooser(this.section.heading, facets, (index) => this.update({ facet: facets[index] })) || facets[0]
        : table.name !== "phases" && filterChooser("Phase", facets, (facet) => this.update({ facet })),
      chooser(
        "Depth",
        depths,
        (index) => this.update({ depth: index + 1, opened: new Map() }),
        Math.min(FIRST_DEPTH, levels) - 1,
      ),
      sets[0].length < sets[1].length &&
        chooser("Columns", ["main", "all"], (index) => this.update({ columns: sets[index] })),
    );
  }
}

/** @param {Table} table
 * @param {{keys?: string[], limit?: number, plain?: boolean}} options `plain` leaves the controls out */
export function grid(table, { keys, limit = PAGE_ROWS, plain = false } = {}) {
  const view = new Grid(table, keys, limit);
  view.update({});
  return html("div", {}, cutNote(table), !plain && view.controls(), view.element, view.footer);
}
