// Moving through the timeline by wheel, pointer, fingers and keys.
import { formatScaled } from "./format.js";
import { indicesWithin, rangeWithin } from "./lines.js";
import { allocatedAt } from "./painter.js";
import { RULERS_HEIGHT, STRIP_HEIGHT } from "./rulers.js";
import { peakOf, peakText, spanTip } from "./spans.js";
import { withTip } from "./tooltip.js";
import { pickOf, stretchOfPick } from "./tracks.js";

/** @import { Stretch } from "./lines.js" */
/** @import { Pick } from "./tracks.js" */
/** @import { Viewport } from "./viewport.js" */

/** @typedef {{pick(pick: Pick | undefined, isSecond?: boolean): void, measure(mark: Stretch | undefined): void}} Marker */

/** The wheel turns this far to double or halve the time in view. */
const WHEEL_PX_PER_DOUBLING = 240;
const WHEEL_LINE_PX = 20;
const KEY_ZOOM = 1.3;
const KEY_PAN_PX = 80;
/** A pointer that moves less than this has clicked. */
const SHORTEST_DRAG_PX = 4;
/** A span that fills less of the view than this is zoomed to when it is found, with room for its neighbours. */
const LEAST_FOUND_SHARE = 0.1;
/** How near a span's edge a measuring drag takes that edge. */
const SNAP_PX = 5;

/** @param {Viewport} viewport
 * @param {Pick} pick */
export function fitSpan(viewport, pick) {
  viewport.fit(stretchOfPick(pick));
}

/** Zooms, unless the span is in sight and large enough to read.
 * @param {Viewport} viewport
 * @param {Pick} pick */
export function frameSpan(viewport, pick) {
  const [{ from, to }, { shown }] = [stretchOfPick(pick), viewport];
  const isSmall = to - from < (shown.to - shown.from) * LEAST_FOUND_SHARE;
  if (isSmall || from < shown.from || to > shown.to) viewport.fit({ from, to }, 1);
}

/** Pans, if need be, so that the span is in sight.
 * @param {Viewport} viewport
 * @param {Pick} pick */
function revealSpan(viewport, pick) {
  const [{ from, to }, { shown }] = [stretchOfPick(pick), viewport];
  const half = (shown.to - shown.from) / 2;
  if (from > shown.to || to < shown.from) viewport.move({ from: from - half, to: from + half });
}

/** The time at a point, to the nanosecond, or the edge of a span that is wide enough to aim at.
 * @param {Viewport} viewport
 * @param {number} x
 * @param {number} y */
function snappedTime(viewport, x, y) {
  const [time, pick] = [viewport.timeAt(x), viewport.pickAt(x, y)];
  const slack = viewport.timeAt(x + SNAP_PX) - time;
  const edges = pick && pick.span.time > 2 * slack ? Object.values(stretchOfPick(pick)) : [];
  return edges.find((edge) => Math.abs(edge - time) <= slack) ?? Number(time.toFixed(3));
}

/** @param {Viewport} viewport
 * @param {WheelEvent} event */
function turnWheel(viewport, event) {
  // Over the tracks' names, the wheel scrolls as it does elsewhere.
  if (event.offsetX < viewport.left) return;
  event.preventDefault();
  const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : WHEEL_LINE_PX;
  const [across, down] = [event.deltaX * scale, event.deltaY * scale];
  if (event.shiftKey || Math.abs(across) > Math.abs(down)) viewport.pan(across || down);
  else viewport.zoom(2 ** (down / WHEEL_PX_PER_DOUBLING), viewport.timeAt(event.offsetX));
}

/** One pointer drags, measures or clicks, and two pinch.
 * @param {Viewport} viewport
 * @param {Marker} marker */
function followPointers(viewport, marker) {
  const { canvas, box } = viewport;
  /** @type {Map<number, {x: number, y: number}>} */
  const pointers = new Map();
  let travel = 0;
  let isOnStrip = false;
  /** @type {number | undefined} where a drag that measures began */
  let measuredFrom;
  /** @param {number} x */
  const centerOn = (x) => {
    const [middle, half] = [
      viewport.timeAt(x, viewport.whole),
      (viewport.shown.to - viewport.shown.from) / 2,
    ];
    viewport.move({ from: middle - half, to: middle + half });
  };
  canvas.onpointerdown = ({ pointerId, button, shiftKey, offsetX: x, offsetY: y }) => {
    if (button) return;
    canvas.setPointerCapture(pointerId);
    pointers.set(pointerId, { x, y });
    travel = 0;
    isOnStrip = y < STRIP_HEIGHT && x >= viewport.left;
    if (isOnStrip) centerOn(x);
    const measures = !isOnStrip && x >= viewport.left && (shiftKey || y < RULERS_HEIGHT);
    measuredFrom = measures ? snappedTime(viewport, x, y) : undefined;
  };
  canvas.onpointermove = ({ pointerId, offsetX: x, offsetY: y }) => {
    const before = pointers.get(pointerId);
    const pick = before ? undefined : viewport.pickAt(x, y);
    if (pick?.track !== viewport.hovered?.track || pick?.index !== viewport.hovered?.index)
      viewport.repaint();
    canvas.style.cursor = y >= STRIP_HEIGHT && y < RULERS_HEIGHT ? "col-resize" : "";
    viewport.hovered = pick;
    if (!before) return;
    pointers.set(pointerId, { x, y });
    travel += Math.hypot(x - before.x, y - before.y);
    const other = [...pointers].find(([id]) => id !== pointerId)?.[1];
    if (other) {
      viewport.zoom(
        (Math.abs(before.x - other.x) + 1) / (Math.abs(x - other.x) + 1),
        viewport.timeAt(other.x),
      );
    } else if (isOnStrip) {
      centerOn(x);
    } else if (measuredFrom !== undefined) {
      const time = snappedTime(viewport, x, y);
      if (travel >= SHORTEST_DRAG_PX)
        viewport.mark = { from: Math.min(measuredFrom, time), to: Math.max(measuredFrom, time) };
      viewport.repaint();
    } else {
      viewport.pan(before.x - x);
      box.scrollTop += before.y - y;
    }
  };
  canvas.onpointerup = ({ pointerId, shiftKey, offsetX, offsetY }) => {
    if (!pointers.delete(pointerId) || isOnStrip) return;
    const { mark } = viewport;
    if (travel < SHORTEST_DRAG_PX) marker.pick(viewport.pickAt(offsetX, offsetY), shiftKey);
    else if (measuredFrom !== undefined) marker.measure(mark && mark.to > mark.from ? mark : undefined);
  };
  canvas.onpointercancel = ({ pointerId }) => pointers.delete(pointerId);
  canvas.onpointerleave = () => {
    viewport.hovered = undefined;
    viewport.repaint();
  };
  canvas.ondblclick = () => viewport.selected && fitSpan(viewport, viewport.selected);
}

/** The time at which Up and Down look for a span, by the span that they led to. It lasts through a run of
 * them, so that Up returns to where Down left.
 * @type {WeakMap<Pick, number>} */
const plumbLines = new WeakMap();

/** The nearest span above or below the middle of the picked one; itself where there is none.
 * @param {Viewport} viewport
 * @param {Pick} pick
 * @param {number} down 1 or -1 */
function spanBelow({ tracks, shown }, pick, down) {
  const { from, to } = stretchOfPick(pick);
  const isInView = from < shown.to && to > shown.from;
  const middle = isInView ? (Math.max(from, shown.from) + Math.min(to, shown.to)) / 2 : (from + to) / 2;
  const time = plumbLines.get(pick) ?? middle;
  for (let number = tracks.indexOf(pick.track) + down; tracks[number]; number += down) {
    const { spans, shift } = tracks[number];
    const index = indicesWithin(spans, time - shift, time - shift).at(-1);
    if (index === undefined) continue;
    const found = pickOf(tracks[number], index);
    plumbLines.set(found, time);
    return found;
  }
  return pick;
}

/** The span beside the selected one, or above or below it; without one, the first on a stream in view.
 * @param {Viewport} viewport
 * @param {number} across
 * @param {number} down
 * @returns {Pick | undefined} */
function neighbour(viewport, across, down) {
  const { selected, tracks, shown } = viewport;
  if (selected && down) return spanBelow(viewport, selected, down);
  const track =
    selected?.track ??
    tracks.find(({ kind }) => kind === "stream") ??
    tracks.find(({ kind }) => kind === "host");
  if (!track) return undefined;
  const [first] = rangeWithin(track.spans, shown.from - track.shift, shown.to - track.shift);
  return pickOf(
    track,
    Math.max(0, Math.min(track.spans.starts.length - 1, selected ? selected.index + across : first)),
  );
}

/** @param {Viewport} viewport
 * @param {Marker} marker
 * @param {KeyboardEvent} event */
function pressKey(viewport, marker, event) {
  /** @type {(across: number, down: number) => void} */
  const step = (across, down) => {
    const pick = neighbour(viewport, across, down);
    marker.pick(pick, event.shiftKey);
    if (pick) revealSpan(viewport, pick);
  };
  const { selected } = viewport;
  const start = selected && selected.span.start + selected.track.shift;
  const pivot = start && start > viewport.shown.from && start < viewport.shown.to ? start : undefined;
  /** @type {[string[], () => void][]} */
  const actions = [
    [["w", "+", "="], () => viewport.zoom(1 / KEY_ZOOM, pivot)],
    [["s", "-"], () => viewport.zoom(KEY_ZOOM, pivot)],
    [["a"], () => viewport.pan(-KEY_PAN_PX)],
    [["d"], () => viewport.pan(KEY_PAN_PX)],
    [["arrowleft"], () => (selected ? step(-1, 0) : viewport.pan(-KEY_PAN_PX))],
    [["arrowright"], () => (selected ? step(1, 0) : viewport.pan(KEY_PAN_PX))],
    [["arrowup"], () => step(0, -1)],
    [["arrowdown"], () => step(0, 1)],
    [["f", "enter"], () => (selected ? fitSpan(viewport, selected) : step(0, 0))],
    [["0", "home"], () => viewport.move(viewport.whole)],
    [["m"], () => marker.measure(selected ? stretchOfPick(selected) : viewport.shown)],
    [["escape"], () => (selected ? marker.pick(undefined) : marker.measure(undefined))],
  ];
  const action = actions.find(([keys]) => keys.includes(event.key.toLowerCase()))?.[1];
  const isInField = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
  // Away from the canvas, keys that scroll the page or press a button go on doing that.
  const isForOthers = event.target !== viewport.canvas && /^(Arrow(Up|Down)|Enter|Home)$/.test(event.key);
  if (!action || isInField || isForOthers || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

/** @param {Viewport} viewport
 * @param {PointerEvent} event */
function tipAt(viewport, { offsetX: x, offsetY: y, buttons }) {
  if (buttons || x < viewport.left) return undefined;
  const track = viewport.trackAt(y);
  if (track?.memory) {
    const peak = peakOf(track);
    const allocated = allocatedAt(track.memory, viewport.timeAt(x) - track.shift);
    return { title: `${formatScaled(allocated, "B")} allocated`, hint: peak && peakText(peak) };
  }
  const pick = viewport.pickAt(x, y);
  return pick && spanTip(pick);
}

/** @param {Viewport} viewport
 * @param {Marker} marker */
export function installGestures(viewport, marker) {
  const { canvas, signal } = viewport;
  canvas.addEventListener("wheel", (event) => turnWheel(viewport, event), { passive: false });
  document.addEventListener("keydown", (event) => pressKey(viewport, marker, event), { signal });
  followPointers(viewport, marker);
  withTip(canvas, (event) => (event instanceof PointerEvent ? tipAt(viewport, event) : undefined));
}
