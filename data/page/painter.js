// Painting the timeline's tracks on its canvas.
import { inkOn } from "./colors.js";
import { formatScaled } from "./format.js";
import { coveredTime, firstPassing, rangeWithin } from "./lines.js";
import { peakOf, peakText, spanColor, spanTexts } from "./spans.js";
import { pickOf } from "./tracks.js";

/** @import { MemoryCurve } from "./drawing.js" */
/** @import { Pick, Track } from "./tracks.js" */

/** The theme's colours, which a canvas cannot take from the style sheet.
 * @typedef {Record<"surface"|"raised"|"rule"|"ink"|"muted"|"accent"|"busy"|"worse", string>} Palette */

/**
 * @typedef {object} Scene
 * @property {CanvasRenderingContext2D} context
 * @property {Palette} palette
 * @property {Track[]} tracks
 * @property {number} from the time at `left`
 * @property {number} to the time at `right`
 * @property {number} left
 * @property {number} right
 * @property {string} coloring
 * @property {number} pinnedHeight of the tracks at the top that do not scroll
 */

export const CANVAS_FONT = '11px system-ui, "Segoe UI", "Liberation Sans", sans-serif';
/** A narrower span only adds to its pixel's column. */
const NARROWEST_BOX_PX = 3;
const NARROWEST_TEXT_PX = 14;
const TEXT_INSET_PX = 4;
/** In less, a name that is cut short says nothing. */
const NARROWEST_CUT_TEXT_PX = 28;
/** No character of the font is narrower, so a name is cut to this many before it is clipped. */
const NARROWEST_CHARACTER_PX = 3;
/** So that joined spans do not pass for one long one. */
const JOINED_OPACITY = 0.6;
const DIMMED_OPACITY = 0.18;

/** @param {Scene} scene
 * @param {number} time on the shared axis */
export function xOf({ from, to, left, right }, time) {
  return left + ((right - left) * (time - from)) / (to - from);
}

/** @param {Scene} scene
 * @param {Pick} pick
 * @returns {[number, number, number, number]} */
export function boxOf(scene, { track, span }) {
  // A canvas loses precision far outside itself.
  const left = Math.max(scene.left - 2, xOf(scene, span.start + track.shift));
  const right = Math.min(scene.right + 2, xOf(scene, span.end + track.shift));
  return [left, track.y, right - left, track.height - 1];
}

/** @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {[number, number, number, number]} box */
export function clippedText(context, text, [left, top, width, height]) {
  context.save();
  context.beginPath();
  context.rect(left, top, width - 2, height);
  context.clip();
  context.fillText(
    text.slice(0, width / NARROWEST_CHARACTER_PX),
    left + TEXT_INSET_PX,
    top + height / 2 + 0.5,
  );
  context.restore();
}

/** @typedef {{wide: number[], covered: Float64Array, longest: Int32Array}} Columns */

/** Sorts the spans in view into those that get a box, and the columns of pixels that the rest share. A
 * column knows how much of it is covered, and its longest narrow span, or one that is lit; -1 for none.
 * @param {Scene} scene
 * @param {Track} track
 * @returns {Columns} */
function gatherColumns({ from, to, left: edge, right: width }, { spans, shift, lit }) {
  const pixelsPerUs = (width - edge) / (to - from);
  const covered = new Float64Array(width);
  const weights = new Float64Array(width).fill(-1);
  const longest = new Int32Array(width).fill(-1);
  /** @type {number[]} */
  const wide = [];
  const { starts, ends, joined } = spans;
  const [firstIndex, lastIndex] = rangeWithin(spans, from - shift, to - shift);
  for (let index = firstIndex; index < lastIndex; index++) {
    const length = ends[index] - starts[index];
    const left = edge + (starts[index] + shift - from) * pixelsPerUs;
    const right = left + length * pixelsPerUs;
    if (right < edge) continue;
    const isWide = right - left >= NARROWEST_BOX_PX;
    if (isWide) wide.push(index);
    const density = joined && length ? coveredTime(spans, index) / length : 1;
    const weight = (right - left) * density + (lit?.[index] ? NARROWEST_BOX_PX : 0);
    // A wide span counts only in the columns at its two ends, which it shares with its neighbours.
    const last = Math.floor(right);
    const stride = isWide ? last - Math.floor(left) : 1;
    for (let column = Math.floor(left); column <= last; column += stride) {
      if (column < 0 || column >= width) continue;
      covered[column] += (Math.min(right, column + 1) - Math.max(left, column)) * density;
      if (isWide || weight <= weights[column]) continue;
      weights[column] = weight;
      longest[column] = index;
    }
  }
  return { wide, covered, longest };
}

/** Millions of spans may be in view, and most paintings only follow the pointer.
 * @type {WeakMap<Track, {basis: unknown[], columns: Columns}>} */
const gathered = new WeakMap();

/** @param {Scene} scene
 * @param {Track} track */
function columnsOf(scene, track) {
  const [known, basis] = [gathered.get(track), [scene.from, scene.to, scene.right, track.lit]];
  if (known?.basis.every((value, index) => value === basis[index])) return known.columns;
  const columns = gatherColumns(scene, track);
  gathered.set(track, { basis, columns });
  return columns;
}

/** The first of a span's texts that fits, or else the last.
 * @param {CanvasRenderingContext2D} context
 * @param {string[]} texts
 * @param {number} width */
function fittingText(context, texts, width) {
  const whole = texts
    .slice(0, -1)
    .find((text) => context.measureText(text).width <= width - TEXT_INSET_PX - 2);
  return whole ?? (width < NARROWEST_CUT_TEXT_PX ? "" : texts[texts.length - 1]);
}

/** Boxes and columns are filled from below by the share of them that is covered. Solid columns would show
 * a GPU that is mostly idle as busy.
 * @param {Scene} scene
 * @param {Track} track */
function paintSpans(scene, track) {
  const { context, coloring, palette } = scene;
  const { spans, lit, drawing } = track;
  const { wide, covered, longest } = columnsOf(scene, track);
  const [bottom, height] = [track.y + track.height - 1, track.height - 1];
  /** Setting the context's style is slow, so it is left alone for as long as it holds. */
  let brush = { color: "", opacity: 1 };
  /** @type {(color: string, opacity: number) => void} */
  const useBrush = (color, opacity) => {
    if (color !== brush.color) context.fillStyle = color;
    if (opacity !== brush.opacity) context.globalAlpha = opacity;
    brush = { color, opacity };
  };
  /** @type {(index: number, left: number, width: number, share: number) => void} */
  const fill = (index, left, width, share) => {
    const usual = spans.joined?.[index] ? JOINED_OPACITY : 1;
    useBrush(
      spanColor(drawing.labels[spans.labels[index]], coloring),
      lit?.[index] === 0 ? DIMMED_OPACITY : usual,
    );
    // The shortest kernel stays in sight, but not each gap between two of them.
    const filled = Math.max(track.kind === "idle" && !lit ? 0 : 2, Math.round(height * Math.min(1, share)));
    context.fillRect(left, bottom - filled, width, filled);
  };
  longest.forEach((index, column) => {
    if (index >= 0) fill(index, column, 1, covered[column]);
  });
  for (const index of wide) {
    const pick = pickOf(track, index);
    const { time, start, end, count } = pick.span;
    const box = boxOf(scene, pick);
    const [left, , width] = box;
    fill(index, left, width > 4 ? width - 0.75 : width, time / (end - start));
    if (count > 1 || width < (track.kind === "idle" ? NARROWEST_CUT_TEXT_PX : NARROWEST_TEXT_PX)) continue;
    useBrush(lit?.[index] === 0 ? palette.muted : inkOn(brush.color), 1);
    clippedText(context, fittingText(context, spanTexts(pick), width), box);
  }
  context.globalAlpha = 1;
}

/** @param {MemoryCurve} curve
 * @param {number} time */
export function allocatedAt({ before, times, bytes }, time) {
  return bytes[firstPassing(times.length, (index) => times[index] > time) - 1] ?? before;
}

/** @param {Scene} scene
 * @param {Track} track
 * @param {MemoryCurve} curve */
function paintMemory(scene, track, curve) {
  const { context, palette, left, right, from, to } = scene;
  const { times, bytes } = curve;
  const highest = bytes.reduce((a, b) => Math.max(a, b), Math.max(1, curve.before));
  const [base, textHeight] = [track.y + track.height, 16];
  /** @param {number} level */
  const heightOf = (level) => ((track.height - textHeight) * level) / highest;
  context.fillStyle = palette.busy;
  context.globalAlpha = 0.55;
  let next = firstPassing(times.length, (index) => times[index] + track.shift > from);
  for (let column = left; column < right; column++) {
    const until = from + ((to - from) * (column + 1 - left)) / (right - left) - track.shift;
    if (until < 0) continue;
    let level = bytes[next - 1] ?? curve.before;
    for (; times[next] < until; next++) level = Math.max(level, bytes[next]);
    context.fillRect(column, base - heightOf(level), 1, heightOf(level));
  }
  context.globalAlpha = 1;

  const peak = peakOf(track);
  const x = peak ? xOf(scene, peak.peak_at_us + track.shift) : left;
  const text = peak ? peakText(peak) : `Up to ${formatScaled(highest, "B")}`;
  const note = x < left ? `← ${text}` : `${text}${x > right ? " →" : ""}`;
  const textLeft = Math.max(
    left + TEXT_INSET_PX,
    Math.min(x + 6, right - context.measureText(note).width - 6),
  );
  context.fillStyle = palette.worse;
  if (peak) context.fillRect(x - 1, track.y + textHeight - 4, 2, track.height - textHeight + 4);
  context.fillText(note, textLeft, track.y + 6);
}

/** @param {Scene} scene
 * @param {Track} track */
export function paintTrack(scene, track) {
  if (track.memory) paintMemory(scene, track, track.memory);
  else paintSpans(scene, track);
}
