// Around the timeline's tracks: the strip of the whole trace, the time axis and the tracks' names.
import { coveredTime } from "./lines.js";
import { clippedText, xOf } from "./painter.js";
import { linearAxis } from "./plot.js";

/** @import { Stretch } from "./lines.js" */
/** @import { Scene } from "./painter.js" */
/** @import { Track } from "./tracks.js" */

export const STRIP_HEIGHT = 30;
export const RULERS_HEIGHT = STRIP_HEIGHT + 24;
const STRIP_BINS = 600;
const TICK_SPACING_PX = 120;

/** The share of each bin of the whole trace in which a rank's GPU is busy, as a mean over the ranks.
 * @param {Track[]} tracks
 * @param {Stretch} whole */
export function busyShares(tracks, { from, to }) {
  const binTime = (to - from) / STRIP_BINS;
  const streams = tracks.filter(({ kind }) => kind === "stream");
  const shares = new Float64Array(STRIP_BINS);
  for (const { spans, shift } of streams) {
    const { starts, ends } = spans;
    for (let index = 0; index < starts.length; index++) {
      const first = (starts[index] + shift - from) / binTime;
      const last = (ends[index] + shift - from) / binTime;
      const density = coveredTime(spans, index) / (ends[index] - starts[index]) || 0;
      for (let bin = Math.floor(first); bin < last; bin++) {
        shares[bin] += (Math.min(last, bin + 1) - Math.max(first, bin)) * density;
      }
    }
  }
  const rankCount = new Set(streams.map(({ drawing }) => drawing)).size || 1;
  return shares.map((share) => Math.min(1, share / rankCount));
}

/** The whole trace, with a frame around what is in view, and a line under what is drawn event by event.
 * @param {Scene} scene
 * @param {Stretch} whole
 * @param {Float64Array} shares */
export function paintStrip(scene, whole, shares) {
  const { context, palette, left, right, tracks } = scene;
  const strip = { ...scene, ...whole };
  const height = STRIP_HEIGHT - 6;
  context.fillStyle = palette.raised;
  context.fillRect(left, 0, right - left, height);
  context.fillStyle = palette.busy;
  context.globalAlpha = 0.5;
  for (let x = left; x < right; x++) {
    const filled = Math.round(height * shares[Math.floor((shares.length * (x - left)) / (right - left))]);
    context.fillRect(x, height - filled, 1, filled);
  }
  context.globalAlpha = 1;

  const [{ drawing, shift }] = tracks;
  context.fillStyle = palette.worse;
  for (const { start, end } of drawing.hasAllWork ? [] : drawing.details) {
    const x = xOf(strip, start + shift);
    context.fillRect(x, height + 2, Math.max(3, xOf(strip, end + shift) - x), 3);
  }
  const [first, last] = [scene.from, scene.to].map((us) =>
    Math.max(left + 1, Math.min(right - 1, xOf(strip, us))),
  );
  context.strokeStyle = palette.accent;
  context.lineWidth = 2;
  context.strokeRect(first, 1, Math.max(1, last - first), height - 1);
  context.lineWidth = 1;
  context.fillStyle = palette.muted;
  clippedText(context, "Whole trace", [0, 0, left, height]);
}

/** With as many digits as tell it from the next tick.
 * @param {number} us
 * @param {number} step
 * @param {number} largest */
function tickText(us, step, largest) {
  const units = [
    { size: 1e6, name: "s" },
    { size: 1e3, name: "ms" },
    { size: 1, name: "µs" },
  ];
  const unit = units.find(({ size }) => largest >= size && step >= size / 100) ?? units[2];
  return `${(us / unit.size).toLocaleString("en-US", { maximumFractionDigits: 4 })} ${unit.name}`;
}

/** @param {Scene} scene
 * @param {number} height of the canvas */
export function paintAxis(scene, height) {
  const { context, palette, left, right, from, to } = scene;
  const step = linearAxis(to - from, String, Math.max(2, (right - left) / TICK_SPACING_PX)).ticks[1];
  for (let tick = Math.ceil(from / step); tick * step < to; tick++) {
    const x = Math.round(xOf(scene, tick * step));
    context.fillStyle = palette.rule;
    context.fillRect(x, STRIP_HEIGHT + 4, 1, height);
    context.fillStyle = palette.muted;
    context.fillText(tickText(tick * step || 0, step, to), x + 4, STRIP_HEIGHT + 12);
  }
}

/** @param {Scene} scene
 * @param {Track} track */
export function paintTitle({ context, palette, left, right }, { title, y: top, height, kind }) {
  const isHeading = kind === "heading";
  if (isHeading) {
    context.fillStyle = palette.raised;
    context.fillRect(0, top + 3, right, height - 4);
  }
  context.save();
  context.fillStyle = isHeading ? palette.ink : palette.muted;
  if (isHeading) context.font = `600 ${context.font}`;
  clippedText(context, title, [0, top + (isHeading ? 1 : 0), isHeading ? right : left, height]);
  context.restore();
}
