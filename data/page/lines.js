// Spans as columns, for a rank may have millions: joining them, and finding those of a stretch of time.

/** @import { Drawing, Span, Spans } from "./drawing.js" */

/** @typedef {{from: number, to: number}} Stretch */

/** The first index below `count` that passes a test which, once passed, all later ones pass.
 * @param {number} count
 * @param {(index: number) => boolean} passes */
export function firstPassing(count, passes) {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** @type {Spans} */
export const NO_SPANS = { starts: new Float64Array(), ends: new Float64Array(), labels: new Uint32Array() };

/** @param {Spans} spans
 * @param {ArrayLike<number>} indices
 * @returns {Spans} */
export function spansAt(spans, indices) {
  const columns = Object.entries(spans).map(([key, column]) => {
    const taken = column.slice(0, indices.length);
    for (let at = 0; at < indices.length; at++) taken[at] = column[indices[at]];
    return [key, taken];
  });
  return Object.fromEntries(columns);
}

/** All in start order, and of two that start together the longer first.
 * @param {Spans[]} parts
 * @returns {Spans} */
export function mergeSpans(parts) {
  const length = parts.reduce((sum, { starts }) => sum + starts.length, 0);
  /** @type {any} */
  const all = { ...NO_SPANS };
  let offset = 0;
  for (const part of parts) {
    for (const [key, column] of Object.entries(part)) {
      if (all[key]?.length !== length) all[key] = Reflect.construct(column.constructor, [length]);
      all[key].set(column, offset);
    }
    offset += part.starts.length;
  }
  const { starts, ends } = all;
  const order = Array.from({ length }, (_, index) => index);
  return spansAt(
    all,
    order.sort((a, b) => starts[a] - starts[b] || ends[b] - ends[a]),
  );
}

/** @type {WeakMap<Spans, Float64Array>} */
const reaches = new WeakMap();

/** The furthest end up to each span.
 * @param {Spans} spans */
export function reachOf(spans) {
  let reach = reaches.get(spans);
  if (reach) return reach;
  reach = spans.ends;
  for (let index = 1; index < reach.length; index++) {
    if (reach[index] >= reach[index - 1]) continue;
    if (reach === spans.ends) reach = reach.slice();
    reach[index] = reach[index - 1];
  }
  reaches.set(spans, reach);
  return reach;
}

/** The indices from which, and up to which, spans may touch a stretch of their rank's time.
 * @param {Spans} spans
 * @param {number} from
 * @param {number} to */
export function rangeWithin(spans, from, to) {
  const [reach, { starts }] = [reachOf(spans), spans];
  return [
    firstPassing(starts.length, (index) => reach[index] >= from),
    firstPassing(starts.length, (index) => starts[index] > to),
  ];
}

/** The indices of those that do touch it.
 * @param {Spans} spans
 * @param {number} from
 * @param {number} to */
export function indicesWithin(spans, from, to) {
  const [first, last] = rangeWithin(spans, from, to);
  const indices = [];
  for (let index = first; index < last; index++) if (spans.ends[index] >= from) indices.push(index);
  return indices;
}

/** How much of a span its events cover: all, unless it is joined.
 * @param {Spans} spans
 * @param {number} index */
export function coveredTime({ starts, ends, joined, times }, index) {
  return times && joined?.[index] ? times[index] : ends[index] - starts[index];
}

/** @param {Drawing} drawing
 * @param {Spans} spans
 * @param {number} index
 * @returns {Span} */
export function spanAt({ labels }, spans, index) {
  const label = labels[spans.labels[index]];
  return {
    kind: label.kind,
    start: spans.starts[index],
    end: spans.ends[index],
    label,
    count: (spans.joined?.[index] ?? 0) + 1,
    time: coveredTime(spans, index),
    step: labels[(spans.steps?.[index] ?? 0) - 1],
    thread: (spans.threads?.[index] ?? 0) - 1,
    launch: spans.launches?.[index] ?? 0,
    isCritical: Boolean(spans.critical?.[index]),
  };
}
