// Each op and shape against the device's ceilings.
import { applySettings, numberSetting } from "./address.js";
import { categoryColor } from "./colors.js";
import { filterChooser, toolbar } from "./controls.js";
import { html, svg } from "./dom.js";
import { formatCount, formatShare } from "./format.js";
import { grid } from "./grid.js";
import { narrowed } from "./narrowing.js";
import { fitted, logAxis, plot, stepWithArrows } from "./plot.js";
import { distinct, largestOf, numberAs, report, rowNumber, sumOf, tableWith } from "./report.js";
import { factsOf, withTip } from "./tooltip.js";
import { card, cutNote, legend } from "./widgets.js";

/** @import { Row, Table } from "./report.js" */

const ROOFLINE_HEIGHT = 500;
const MOST_POINTS = 1500;
const POINT_FACTS = [
  "shapes",
  "dtype",
  "count",
  "time_us",
  "above_roofline_us",
  "flop_per_byte",
  "tflop_per_s",
  "gb_per_s",
  "compute_pct",
  "bandwidth_pct",
  "bound",
  "top_kernel",
];
const TABLE_KEYS = [
  "name",
  "shapes",
  "dtype",
  "count",
  "time_us",
  "above_roofline_us",
  "bound",
  "compute_pct",
  "bandwidth_pct",
  "top_kernel",
];
const BOUND_COLORS = new Map([
  ["compute", "var(--accent)"],
  ["memory", "var(--worse)"],
  ["latency", "var(--side-a)"],
]);

/** What a point's colour stands for.
 * @param {Row} row */
function pointKind(row) {
  if (row.category) return { name: row.category, color: categoryColor(row.category) };
  return {
    name: row.bound ? `${row.bound} bound` : "bound unknown",
    color: BOUND_COLORS.get(row.bound) ?? "var(--busy)",
  };
}

/** @param {Row} roof */
function ridgeOf(roof) {
  return (1000 * roof.peak_tflop_per_s) / roof.peak_gb_per_s;
}

/** Dtypes with the same peaks share a line.
 * @param {Row[]} ceilings
 * @returns {Row[]} */
function mergeRoofs(ceilings) {
  /** @type {Map<string, Row>} */
  const roofs = new Map();
  for (const ceiling of ceilings) {
    const key = `${ceiling.model} ${ceiling.peak_tflop_per_s}`;
    roofs.set(key, { ...ceiling, dtype: [roofs.get(key)?.dtype, ceiling.dtype].filter(Boolean).join(", ") });
  }
  return [...roofs.values()];
}

/** @typedef {{row: Row, x: number, y: number, radius: number}} Point */

/** Points overlap, so the pointer means the one whose middle it is nearest, measured in that point's radii.
 * @param {Point[]} points
 * @param {SVGElement} chart
 * @param {MouseEvent} event */
function pointAt(points, chart, { clientX, clientY }) {
  const { left, top } = chart.getBoundingClientRect();
  /** Half a pixel is as near as a pointer gets, and a tie goes to the larger point.
   * @param {Point} point */
  const distance = ({ x, y, radius }) => (0.5 + Math.hypot(clientX - left - x, clientY - top - y)) / radius;
  return points.reduce((nearest, point) => (distance(point) < distance(nearest) ? point : nearest));
}

/** Marks the point's row in the table below.
 * @param {Row} row */
function showRow(row) {
  applySettings({ row: rowNumber(row), q: null });
  document.querySelector("tr.marked")?.scrollIntoView({ block: "center" });
}

/** @param {Table} table
 * @param {Point[]} points
 * @param {SVGElement} chart */
function circlesOf(table, points, chart) {
  const marked = numberSetting("row");
  const circles = points.map((point) => {
    /** @param {Event} event */
    const meant = (event) => (event instanceof MouseEvent ? pointAt(points, chart, event) : point);
    const circle = svg("circle", {
      class: rowNumber(point.row) === marked ? "point marked" : "point",
      cx: point.x,
      cy: point.y,
      r: point.radius,
      style: `fill:${pointKind(point.row).color}`,
      role: "button",
      "aria-label": point.row.name,
      onclick: (event) => showRow(meant(event).row),
      onkeyup: (event) => event.key === "Enter" && showRow(point.row),
      onpointermove: (event) => light(meant(event)),
      onpointerleave: () => light(undefined),
    });
    return withTip(circle, (event) => {
      const { row } = meant(event);
      return { title: row.name, facts: factsOf(table, row, POINT_FACTS), hint: "Click for its row" };
    });
  });
  /** @param {Point | undefined} lit */
  function light(lit) {
    chart.querySelector(".lit")?.classList.remove("lit");
    if (lit) circles[points.indexOf(lit)].classList.add("lit");
  }
  return stepWithArrows(circles);
}

/** @param {Table} table
 * @param {Row[]} points largest first
 * @param {Row[]} roofs
 * @param {number} width */
function rooflineChart(table, points, roofs, width) {
  const across = logAxis(
    [...points.map((row) => row.flop_per_byte), ...roofs.map(ridgeOf)],
    "Arithmetic intensity (FLOP per byte)",
  );
  const up = logAxis(
    [...points.map((row) => row.tflop_per_s), ...roofs.map((roof) => roof.peak_tflop_per_s)],
    "TFLOP/s",
  );
  const { element, x, y } = plot("Roofline", width, ROOFLINE_HEIGHT, across, up);
  for (const roof of roofs) {
    const [peak, ridge] = [roof.peak_tflop_per_s, ridgeOf(roof)];
    const start = Math.max(across.least, (ridge * up.least) / peak);
    const d = `M${x(start)} ${y((peak * start) / ridge)} L${x(ridge)} ${y(peak)} H${x(across.most)}`;
    const label = `${roof.dtype}: ${formatCount(peak)} TFLOP/s`;
    element.append(
      svg("path", { class: "roof", d }),
      svg(
        "text",
        { class: "roof-label", x: x(across.most) - 6, y: y(peak) - 6, "text-anchor": "end" },
        label,
      ),
    );
  }
  const largest = largestOf(points, "time_us") || 1;
  const placed = points.map((row) => ({
    row,
    x: x(row.flop_per_byte),
    y: y(row.tflop_per_s),
    radius: 3 + 17 * Math.sqrt((row.time_us ?? 0) / largest),
  }));
  element.append(...circlesOf(table, placed, element));
  return element;
}

export function rooflineView() {
  const table = tableWith("op_shapes", "flop_per_byte", "tflop_per_s");
  // Tiny ops would stretch the axes by decades.
  const negligible = report.summary.gpu_time_us / 20000;
  const rated =
    table?.rows.filter((row) => row.flop_per_byte > 0 && row.tflop_per_s > 0 && row.time_us >= negligible) ??
    [];
  if (!table || !rated.length) return undefined;
  const ceilings =
    tableWith("ceilings")?.rows.filter((row) => row.peak_tflop_per_s > 0 && row.peak_gb_per_s > 0) ?? [];
  return () => {
    const taken = narrowed(table);
    const own = new Map(taken.rows.map((row) => [rowNumber(row), row]));
    const points = rated
      .flatMap((row) => {
        const part = own.get(rowNumber(row));
        return part ? numberAs(row, { ...row, time_us: part.time_us }) : [];
      })
      .sort((a, b) => b.time_us - a.time_us)
      .slice(0, MOST_POINTS);
    if (!points.length) return [card("Roofline", "No op with known FLOPs is in the selection")];
    const rates =
      taken.columns === table.columns ? "" : " They are sized by the selection, and placed by the whole run.";
    const dtype = filterChooser("Dtype", "dtype", distinct(points, "dtype"), ["row"]);
    /** @param {Row} row */
    const isChosen = (row) => !dtype.value || row.dtype === dtype.value;
    const shown = points.filter(isChosen);
    const used = ceilings.filter((ceiling) => shown.some((row) => row.dtype === ceiling.dtype));
    const roofs = mergeRoofs(used.length ? used : ceilings);
    const share = formatShare(sumOf(shown, "time_us"), report.summary.gpu_time_us);
    const devices = new Set(roofs.map((roof) => `${roof.model} at ${formatCount(roof.peak_gb_per_s)} GB/s`));
    const limits = devices.size
      ? `The ceilings are the datasheet's for ${[...devices].join(" and ")}.`
      : "The datasheet has no ceilings for this device.";
    const rows = taken.rows.filter(isChosen);
    const chosen = { ...taken, rows, total: taken.total - taken.rows.length + rows.length };
    return [
      card(
        "Roofline",
        "A point is an op with one set of shapes, sized by its GPU time. FLOPs and bytes are estimated from the shapes",
        cutNote(taken),
        toolbar(dtype.control),
        fitted(ROOFLINE_HEIGHT, (width) => rooflineChart(table, shown, roofs, width)),
        legend([...new Map(shown.map(pointKind).map((kind) => [kind.name, kind])).values()]),
        html(
          "p",
          { class: "muted" },
          `These ${formatCount(shown.length)} points hold ${share} of the GPU time.${rates} ${limits}`,
        ),
      ),
      card("Ops by shape", table.help, grid(chosen, { keys: TABLE_KEYS, limit: 20 })),
    ];
  };
}
