// A device's gaps, which its idle lane has in parts by cause, and what the host did during them.
import { lanesOf } from "./drawing.js";
import { firstPassing, indicesWithin, spanAt } from "./lines.js";
import { threadLines } from "./tracks.js";

/** @import { Drawing, Span, Spans } from "./drawing.js" */
/** @import { Stretch } from "./lines.js" */

/** The causes of a gap in which the host had not launched the next event yet. */
export const HOST_CAUSES = ["host", "data_loading", "profiler", "start_up"];

/** The first and the last part of the gap that this is a part of.
 * @param {Spans} idle
 * @param {number} index */
export function partsOfGap({ starts, ends }, index) {
  let [first, last] = [index, index];
  while (first > 0 && ends[first - 1] === starts[first]) first--;
  while (last + 1 < starts.length && starts[last + 1] === ends[last]) last++;
  return [first, last];
}

/** The GPU event that starts next.
 * @param {Drawing} drawing
 * @param {number | undefined} device undefined for any
 * @param {number} time
 * @returns {Span | undefined} */
export function eventAfter(drawing, device, time) {
  const nexts = lanesOf(drawing, "stream").flatMap(({ spans, device: own }) => {
    const index = firstPassing(spans.starts.length, (at) => spans.starts[at] >= time);
    return (device ?? own) === own && index < spans.starts.length ? spanAt(drawing, spans, index) : [];
  });
  return nexts.sort((a, b) => a.start - b.start)[0];
}

/** The indices of the spans that cover half of a stretch.
 * @param {Spans} spans
 * @param {Stretch} stretch */
export function coveringHalf(spans, { from, to }) {
  return indicesWithin(spans, (from + to) / 2, (from + to) / 2).filter(
    (index) => Math.min(spans.ends[index], to) - Math.max(spans.starts[index], from) >= (to - from) / 2,
  );
}

/** The spans that cover half of an idle stretch, outermost first, on the thread that launched what ended it.
 * @param {Drawing} drawing
 * @param {number | undefined} device
 * @param {Stretch} stretch
 * @param {boolean} withFrames */
export function hostDuring(drawing, device, stretch, withFrames) {
  const thread = eventAfter(drawing, device, stretch.to)?.thread ?? -1;
  return (thread < 0 ? [] : threadLines(drawing, thread, withFrames)).flatMap((spans) =>
    coveringHalf(spans, stretch).map((index) => spanAt(drawing, spans, index)),
  );
}
