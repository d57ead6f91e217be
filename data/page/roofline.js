// Each op and shape against the device's ceilings.
import { categoryColor } from "./colors.js";
import { html, refill, svg } from "./dom.js";
import { formatCount, formatShare } from "./format.js";
import { grid } from "./grid.js";
import { fitted, logAxis, plot, stepWithArrows } from "./plot.js";
import { distinct, largestOf, report, sumOf, tableWith } from "./report.js";
import { factsOf, withTip } from "./tooltip.js";
import { card, filterChooser, legend, toolbar } from "./widgets.js";

/** @import { Row, Table } from "./report.js" */

const ROOFLINE_HEIGHT = 500;
const MOST_POINTS = 1500;
const POINT_FACTS = [
  "shapes",
  "dtype",
  "count",
  "time_us",
  "flop_per_byte",
  "tflop_per_s",
  "gb_per_s",
  "compute_pct",
  "bandwidth_pct",
  "bound",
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
  const circles = points.map((row) => {
    const circle = svg("circle", {
      class: "point",
      cx: x(row.flop_per_byte),
      cy: y(row.tflop_per_s),
      r: 3 + 17 * Math.sqrt((row.time_us ?? 0) / largest),
      style: `fill:${pointKind(row).color}`,
      "aria-label": row.name,
    });
    return withTip(circle, () => ({ title: row.name, facts: factsOf(table, row, POINT_FACTS) }));
  });
  element.append(...stepWithArrows(circles));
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
  const points = rated.sort((a, b) => b.time_us - a.time_us).slice(0, MOST_POINTS);
  const ceilings =
    tableWith("ceilings")?.rows.filter((row) => row.peak_tflop_per_s > 0 && row.peak_gb_per_s > 0) ?? [];
  return () => {
    const figure = html("div");
    /** @param {string | null} dtype */
    const draw = (dtype) => {
      const shown = points.filter((row) => !dtype || row.dtype === dtype);
      const used = ceilings.filter((ceiling) => shown.some((row) => row.dtype === ceiling.dtype));
      const roofs = mergeRoofs(used.length ? used : ceilings);
      const share = formatShare(sumOf(shown, "time_us"), report.summary.gpu_time_us);
      const devices = new Set(
        roofs.map((roof) => `${roof.model} at ${formatCount(roof.peak_gb_per_s)} GB/s`),
      );
      const limits = devices.size
        ? `The ceilings are the datasheet's for ${[...devices].join(" and ")}.`
        : "The datasheet has no ceilings for this device.";
      refill(
        figure,
        fitted(ROOFLINE_HEIGHT, (width) => rooflineChart(table, shown, roofs, width)),
        legend([...new Map(shown.map(pointKind).map((kind) => [kind.name, kind])).values()]),
        html(
          "p",
          { class: "muted" },
          `These ${formatCount(shown.length)} points hold ${share} of the GPU time. ${limits}`,
        ),
      );
    };
    draw(null);
    const choice = filterChooser("Dtype", distinct(points, "dtype"), draw);
    const caption =
      "A point is an op with one set of shapes, sized by its GPU time. FLOPs and bytes are estimated from the shapes";
    return [
      card("Roofline", caption, choice && toolbar(choice), figure),
      card("Ops by shape", table.help, grid(table, { limit: 20 })),
    ];
  };
}
