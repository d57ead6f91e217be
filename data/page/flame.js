// GPU time as a flame graph that hangs from its root.
import { pushSettings, setting, viewSignal } from "./address.js";
import { chooser, searchBox, searchText, toolbar } from "./controls.js";
import { html, refill } from "./dom.js";
import { formatShare, formatTime } from "./format.js";
import { Frame, kernelsWithin } from "./frames.js";
import { grid } from "./grid.js";
import { stepWithArrows } from "./plot.js";
import { tableWith } from "./report.js";
import { selected, storedPlaces } from "./selection.js";
import { hideTip, withTip } from "./tooltip.js";
import { card, categoryLegend, copyableName, cutNote } from "./widgets.js";

/** @import { Level } from "./frames.js" */
/** @import { Row } from "./report.js" */

const FRAME_HEIGHT = 30;
const NARROWEST_SHARE = 0.0015;
/** Between the names in the setting `zoom`. A kernel's name may hold any other character. */
const ZOOM_SEPARATOR = "\n";

/** @type {(kind: string, name: string | null) => Level[]} */
const levelOf = (kind, name) => (name ? [{ kind, name }] : []);

/** @type {{name: string, needs: string, levels: (row: Row) => Level[]}[]} */
const FLAME_GROUPINGS = [
  {
    name: "module, op, kernel",
    needs: "module",
    levels: (row) => [
      ...(row.module ?? "(no module)")
        .split("/")
        .flatMap((/** @type {string} */ name) => levelOf("module", name)),
      ...levelOf("op", row.op),
    ],
  },
  {
    name: "op, shapes, kernel",
    needs: "op",
    levels: (row) => [...levelOf("op", row.op), ...levelOf("shapes", row.shapes)],
  },
  {
    name: "category, op, kernel",
    needs: "category",
    levels: (row) => [...levelOf("category", row.category), ...levelOf("op", row.op)],
  },
];

/** The names down to the selected module, at which the graph opens.
 * @param {Frame} root */
function selectedNames(root) {
  const { module, instance } = selected().selection;
  const names = [];
  let [frame] = root.children.values();
  for (const _ of (instance ?? module)?.split("/") ?? []) {
    if (frame?.kind !== "module" || frame.count !== root.count) break;
    names.push(frame.name);
    [frame] = frame.children.values();
  }
  return names;
}

class Flame {
  /** @param {Frame} root */
  constructor(root) {
    this.root = root;
    this.focus = root.descend(setting("zoom") ? setting("zoom").split(ZOOM_SEPARATOR) : selectedNames(root));
    this.search = "";
    this.canvas = html("div", { class: "flame" });
    this.kernels = html("div");
    this.status = html("p", { class: "flame-status", "aria-live": "polite" });
    // Wherever the focus is, as after copying a name. In a field, Escape is the field's own.
    document.addEventListener(
      "keydown",
      ({ key, target }) => {
        const isInField = target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
        if (key === "Escape" && !isInField && this.focus.parent) this.zoom(this.focus.parent);
      },
      { signal: viewSignal() },
    );
  }

  /** @param {Frame} frame */
  zoom(frame) {
    const names = frame
      .lineage()
      .slice(1)
      .map(({ name }) => name);
    pushSettings({ zoom: names.join(ZOOM_SEPARATOR) });
    this.focus = frame;
    this.draw()[names.length].focus({ preventScroll: true });
    hideTip();
  }

  /** `left` and `width` are shares of the canvas.
   * @param {{frame: Frame, depth: number, left: number, width: number}} place */
  button({ frame, depth, left, width }) {
    const dimmed = this.search && !frame.leadsTo(this.search);
    const style = `top:${depth * FRAME_HEIGHT}px;left:${100 * left}%;width:${100 * width}%;${frame.colors()}`;
    const attributes = {
      type: "button",
      class: dimmed ? "dimmed" : undefined,
      style,
      "aria-label": frame.label,
    };
    const button = html(
      "button",
      { ...attributes, onclick: () => this.zoom(frame) },
      width > 0.025 && frame.label,
      width > 0.15 && html("small", {}, formatTime(frame.time)),
    );
    return withTip(button, () => frame.tip(this.root.time));
  }

  draw() {
    this.search = searchText("q");
    const { focus, root, search } = this;
    const places = focus.lineage().map((frame, depth) => ({ frame, depth, left: 0, width: 1 }));
    for (let at = places.length - 1; at < places.length; at++) {
      let { left } = places[at];
      for (const frame of [...places[at].frame.children.values()].sort((a, b) => b.time - a.time)) {
        const width = frame.time / focus.time;
        if (width >= NARROWEST_SHARE) places.push({ frame, depth: places[at].depth + 1, left, width });
        left += width;
      }
    }
    const buttons = stepWithArrows(places.map((place) => this.button(place)));
    this.canvas.style.height = `${(places[places.length - 1].depth + 1) * FRAME_HEIGHT}px`;
    refill(this.canvas, buttons);
    refill(this.kernels, grid(kernelsWithin(focus), { limit: 10, plain: true, scope: "kernels." }));
    /** @param {number} time */
    const amount = (time) => `${formatTime(time)} (${formatShare(time, root.time)})`;
    refill(
      this.status,
      copyableName(focus.name, focus.name),
      html("b", {}, amount(focus.time)),
      search && html("span", {}, `Matches in the whole graph: ${amount(root.matchingTime(search))}`),
    );
    return buttons;
  }
}

export function flameView() {
  const table = tableWith("places", "time_us", "kernel");
  if (!table) return undefined;
  return () => {
    /** @param {string} key */
    const isKnown = (key) => table.rows.some((row) => row[key] && !row[key].startsWith("(no "));
    const groupings = FLAME_GROUPINGS.filter(({ needs }) => needs === "category" || isKnown(needs));
    const grouping = chooser(
      "Group by",
      "by",
      groupings.map(({ needs }) => needs),
      { names: groupings.map(({ name }) => name), resets: ["zoom"] },
    );
    const { selection, places } = selected();
    const root = new Frame({ kind: "all", name: places ? "the selection" : "all" });
    for (const row of places ?? storedPlaces()) {
      const kernel = { kind: "kernel", name: row.kernel ?? "(unnamed)", label: row.short_name };
      root.add(row, [...groupings[grouping.index].levels(row), kernel]);
    }
    const flame = new Flame(root);
    flame.draw();
    const controls = toolbar(
      searchBox("Highlight", "q", () => flame.draw()),
      grouping.control,
    );
    const key = categoryLegend(flame.root.categories().map(([name]) => name));
    const caption =
      "Width is GPU time. Click a frame to zoom in; click one above it, or press Escape, to zoom out";
    return [
      card(
        "Flame graph",
        caption,
        !places && cutNote({ ...table, ignores: Object.keys(selection) }),
        controls,
        flame.status,
        flame.canvas,
        key,
      ),
      card("Kernels in this frame", "", flame.kernels),
    ];
  };
}
