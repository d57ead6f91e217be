// The stretches of the timeline that are worth going to.
import { coveredTime } from "./lines.js";
import { selected } from "./selection.js";
import { peakOf } from "./spans.js";
import { extentOf } from "./tracks.js";

/** @import { Label } from "./drawing.js" */
/** @import { Stretch } from "./lines.js" */
/** @import { Track } from "./tracks.js" */

/** Of a step's length, on each side of it. */
const STEP_MARGIN = 0.04;
/** The share of the whole trace that is shown on each side of the memory's peak. */
const PEAK_MARGIN = 0.1;

/** @param {Stretch[]} stretches
 * @returns {Stretch} */
function around(stretches, share = 0) {
  const [from, to] = [
    Math.min(...stretches.map((one) => one.from)),
    Math.max(...stretches.map((one) => one.to)),
  ];
  return { from: from - (to - from) * share, to: to + (to - from) * share };
}

/** @param {Track[]} tracks
 * @returns {Stretch} */
export function wholeOf(tracks) {
  const extents = [...new Map(tracks.map(({ drawing, shift }) => [drawing, shift]))].map(
    ([drawing, shift]) => {
      const { from, to } = extentOf(drawing);
      return { from: from + shift, to: to + shift };
    },
  );
  const { from, to } = around(extents);
  return { from, to: Math.max(from + 1, to) };
}

/** The periods, on all ranks, of the step that has this number at about this time. Numbers repeat where a
 * program profiled more than once.
 * @param {Track[]} tracks
 * @param {Label | undefined} step
 * @param {Stretch} near */
function periodsOf(tracks, step, near) {
  return tracks
    .filter(({ kind }) => kind === "steps")
    .flatMap(({ spans: { starts, ends, labels }, drawing, shift }) =>
      [...labels.keys()]
        .filter((index) => drawing.labels[labels[index]].step === step?.step)
        .map((index) => ({ from: starts[index] + shift, to: ends[index] + shift })),
    )
    .filter(({ from, to }) => from < near.to && to > near.from);
}

/** The selected events of one step: the typical one if it has any, or else the one that has most of their time.
 * @param {Track[]} tracks
 * @returns {Stretch | undefined} */
function selectedStretch(tracks) {
  /** @type {Map<number | undefined, Stretch & {time: number, step: Label | undefined}>} */
  const steps = new Map();
  const streams = tracks.filter(({ kind, lit }) => kind === "stream" && lit);
  for (const { lit = [], spans, drawing, shift } of streams) {
    for (let index = 0; index < lit.length; index++) {
      if (!lit[index]) continue;
      const step = drawing.labels[(spans.steps?.[index] ?? 0) - 1];
      const own = steps.get(step?.step) ?? { from: Infinity, to: -Infinity, time: 0, step };
      if (!own.time) steps.set(step?.step, own);
      own.from = Math.min(own.from, spans.starts[index] + shift);
      own.to = Math.max(own.to, spans.ends[index] + shift);
      own.time += coveredTime(spans, index);
    }
  }
  const typical = tracks[0].drawing.details.find(({ name }) => name === "typical step")?.step;
  const best = (typical && steps.get(typical.step)) ?? [...steps.values()].sort((a, b) => b.time - a.time)[0];
  if (!best) return undefined;
  const isWholeStep = Object.keys(selected().selection).every((key) => key === "rank" || key === "step");
  return around([best, ...(isWholeStep ? periodsOf(tracks, best.step, best) : [])], STEP_MARGIN);
}

/** By their values of the setting `show`. The tracks have been lit up.
 * @param {Track[]} tracks
 * @param {Stretch} whole */
export function destinationsOf(tracks, whole) {
  const [{ drawing, shift }] = tracks;
  const destinations = new Map([["all", { ...whole, title: "Whole trace" }]]);
  const chosen = Object.keys(selected().selection).some((key) => key !== "rank") && selectedStretch(tracks);
  if (chosen) destinations.set("selection", { ...chosen, title: "Selection" });
  for (const { name, step, start, end } of drawing.details) {
    if (!name) continue;
    const own = { from: start + shift, to: end + shift };
    const title = `${name[0].toUpperCase()}${name.slice(1)}${step ? ` (${step.step})` : ""}`;
    // A later recording has steps of the same names.
    const [word] = name.split(" ");
    const stretch = around([own, ...(step ? periodsOf(tracks, step, own) : [])], STEP_MARGIN);
    destinations.set(destinations.has(word) ? `${word}-${step?.step}` : word, { ...stretch, title });
  }
  const peak = tracks.map(peakOf).find(Boolean)?.peak_at_us;
  const margin = (whole.to - whole.from) * PEAK_MARGIN;
  if (peak) destinations.set("peak", { from: peak - margin, to: peak + margin, title: "Memory peak" });
  return destinations;
}
