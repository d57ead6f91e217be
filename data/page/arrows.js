// Arrows on the timeline, from launch calls to the GPU work that they launched.
import { firstPassing, rangeWithin } from "./lines.js";
import { xOf } from "./painter.js";
import { launchOf, pickOf } from "./tracks.js";

/** @import { Scene } from "./painter.js" */
/** @import { Pick, Track } from "./tracks.js" */

/** More arrows than this hide what they point at. */
const MOST_ARROWS = 40;

/** @param {Scene} scene
 * @param {Pick} work */
function paintArrow(scene, work) {
  const call = launchOf(scene.tracks, work);
  if (!call) return;
  const { context } = scene;
  const [callX, workX] = [call, work].map(({ span, track }) => xOf(scene, span.start + track.shift));
  const [callY, workY] = [Math.max(call.track.y, scene.pinnedHeight), work.track.y + work.track.height];
  const middle = (callY + workY) / 2;
  context.beginPath();
  context.moveTo(callX, callY);
  context.bezierCurveTo(callX, middle, workX, middle, workX, workY);
  context.moveTo(workX - 3, workY + 6);
  context.lineTo(workX, workY);
  context.lineTo(workX + 3, workY + 6);
  context.stroke();
}

/** One for each launch, so for a graph only to its first event.
 * @param {Pick[]} work */
function firstOfEachLaunch(work) {
  const launches = new Map(work.toReversed().map((pick) => [pick.span.launch + pick.track.shift, pick]));
  return [...launches.values()];
}

/** The first event of each launch within a host span; it stops at more than are drawn.
 * @param {Track} stream
 * @param {Pick} host */
function launchedBy(stream, { track: { thread = -1 }, span: { start, end } }) {
  const { starts, threads = [], launches = [] } = stream.spans;
  /** @type {Pick[]} */
  const work = [];
  let index = firstPassing(starts.length, (at) => starts[at] >= start);
  for (; index < starts.length && work.length <= MOST_ARROWS; index++) {
    const launch = launches[index];
    if (threads[index] !== thread + 1 || launch < start || launch === work.at(-1)?.span.launch) continue;
    // A stream runs a thread's launches in their order.
    if (launch >= end) break;
    work.push(pickOf(stream, index));
  }
  return work;
}

/** Arrows from launches to their work: all when they are few, and always those of the picked spans.
 * @param {Scene} scene
 * @param {Pick[]} picks */
export function paintArrows(scene, picks) {
  const { context, palette, tracks } = scene;
  const streams = tracks.filter(({ kind }) => kind === "stream");
  const ranges = streams.map(({ spans, shift }) => rangeWithin(spans, scene.from - shift, scene.to - shift));
  if (ranges.reduce((count, [first, last]) => count + last - first, 0) <= MOST_ARROWS) {
    context.strokeStyle = palette.muted;
    context.globalAlpha = 0.5;
    const work = ranges.flatMap(([first, last], number) =>
      Array.from({ length: last - first }, (_, index) => pickOf(streams[number], first + index)),
    );
    for (const pick of firstOfEachLaunch(work)) paintArrow(scene, pick);
    context.globalAlpha = 1;
  }
  context.strokeStyle = palette.ink;
  for (const pick of picks) {
    if (pick.track.kind === "stream") paintArrow(scene, pick);
    if (pick.track.kind !== "host") continue;
    const own = streams.filter(({ drawing }) => drawing === pick.track.drawing);
    const work = firstOfEachLaunch(own.flatMap((stream) => launchedBy(stream, pick)));
    if (work.length <= MOST_ARROWS) for (const launched of work) paintArrow(scene, launched);
  }
}
