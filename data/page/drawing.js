// One rank's events, as src/drawing/ draws them. Times are microseconds from its first event.
import { mergeSpans } from "./lines.js";
import { report, tableWith } from "./report.js";
import { inflate, Recording } from "./unpack.js";

/** @import { Row } from "./report.js" */

/** @typedef {"steps"|"path"|"layers"|"stream"|"idle"|"annotations"|"ops"|"calls"|"frames"} Kind */

/** What a span stands for. On a stream that is a place: a row like those of the table `places`, which also has
 * its `part`, `layer`, module `instance`, `inner_op` and `source`. A step has its `step`, its `count` of GPU
 * events and its `row` of the table `steps`. The others have a `name`.
 * @typedef {{kind: Kind, name?: string, row?: Row} & Row} Label */

/**
 * In start order. The columns from `steps` on are a stream's.
 * @typedef {object} Spans
 * @property {Float64Array} starts
 * @property {Float64Array} ends
 * @property {Uint32Array} labels positions among the drawing's
 * @property {Uint32Array} [joined] the spans that are joined in it, beyond one
 * @property {Float64Array} [times] how much of it they cover
 * @property {Uint32Array} [steps] the step's label, plus one
 * @property {Uint32Array} [threads] the thread that launched it, plus one
 * @property {Float64Array} [launches] when that thread did
 * @property {Uint8Array} [critical]
 */

/**
 * One of those.
 * @typedef {object} Span
 * @property {Kind} kind
 * @property {number} start
 * @property {number} end
 * @property {Label} label of several that are joined, the longest's
 * @property {number} count
 * @property {number} time
 * @property {Label | undefined} step
 * @property {number} thread -1 for none
 * @property {number} launch
 * @property {boolean} isCritical
 */

/**
 * @typedef {object} Lane
 * @property {Kind} kind
 * @property {Spans} spans
 * @property {number} [device]
 * @property {number} [stream]
 * @property {number} [thread]
 * @property {string} [tid]
 * @property {boolean} isAutograd
 * @property {number} shortest host spans under this length are left out, even where there is detail
 * @property {number} shortestElsewhere
 */

/** Allocated bytes from each time on, and `before` the first.
 * @typedef {{device: number, before: number, times: number[], bytes: number[]}} MemoryCurve */

/** A stretch that is drawn event by event.
 * @typedef {{start: number, end: number, name?: string, step?: Label}} Detail */

/**
 * @typedef {object} Drawing
 * @property {number} rank
 * @property {bigint} origin nanoseconds on the rank's clock
 * @property {boolean} hasAllWork no GPU events are joined
 * @property {boolean} hasTotals every place has its label, with the count and time of all its events
 * @property {Detail[]} details
 * @property {Label[]} labels
 * @property {Lane[]} lanes
 * @property {MemoryCurve[]} memory
 */

/** @type {(rank: number, start: number, phase: string | null | undefined) => string} */
const stepKey = (rank, start, phase) => `${rank} ${start.toFixed(3)} ${phase ?? ""}`;
const stepRows = new Map(
  tableWith("steps", "start_us")?.rows.map((row) => [stepKey(row.rank, row.start_us ?? -1, row.phase), row]),
);

/** Lanes of the same stream or thread carry on from the recordings before.
 * @param {Drawing} drawing
 * @param {Recording} recording */
function addLanes(drawing, recording) {
  // Each recording numbers its own threads.
  /** @type {Map<number, number>} */
  const threads = new Map();
  const firstFree = drawing.lanes.reduce((free, { thread = -1 }) => Math.max(free, thread + 1), 0);
  for (const { thread, tid } of recording.json.lanes) {
    const known = drawing.lanes.find(
      (lane) => lane.thread !== undefined && lane.tid === recording.json.texts[tid],
    );
    if (thread !== undefined) threads.set(thread, known?.thread ?? firstFree + thread);
  }
  const earlier = [...drawing.lanes];
  for (const lane of recording.readLanes(threads)) {
    const same = earlier.find(
      ({ kind, device, stream, thread }) =>
        kind === lane.kind && device === lane.device && stream === lane.stream && thread === lane.thread,
    );
    if (!same) {
      drawing.lanes.push(lane);
      continue;
    }
    same.spans = mergeSpans([same.spans, lane.spans]);
    same.shortest = Math.max(same.shortest, lane.shortest);
    same.shortestElsewhere = Math.max(same.shortestElsewhere, lane.shortestElsewhere);
  }
}

/** @param {Drawing} drawing
 * @param {Recording} recording */
function addRecording(drawing, recording) {
  const { json, labels } = recording;
  for (const label of labels) {
    if (label.kind === "steps") {
      label.start_us = recording.timeOf(label.start);
      label.row = stepRows.get(stepKey(drawing.rank, label.start_us, label.phase));
      label.step = label.row?.step ?? label.step;
    }
    drawing.labels.push(label);
  }
  drawing.hasAllWork &&= json.has_all_work;
  drawing.hasTotals &&= json.has_totals;
  for (const { start, end, name, label } of json.details) {
    const [from, to] = [recording.timeOf(start), recording.timeOf(end)];
    drawing.details.push({ start: from, end: to, name: json.texts[name], step: labels[label] });
  }
  addLanes(drawing, recording);
  for (const curve of recording.readMemory()) {
    const same = drawing.memory.find(({ device }) => device === curve.device);
    if (!same) drawing.memory.push(curve);
    else
      Object.assign(same, { times: same.times.concat(curve.times), bytes: same.bytes.concat(curve.bytes) });
  }
}

/** A rank may have several recordings, one after the other.
 * @param {number} rank */
async function unpack(rank) {
  const entries = report.drawings.filter((entry) => entry.rank === rank);
  const inflated = await Promise.all(entries.map(({ packed }) => inflate(packed)));
  inflated.sort((a, b) => Number(BigInt(a.json.origin) - BigInt(b.json.origin)));
  /** @type {Drawing} */
  const drawing = {
    rank,
    origin: BigInt(inflated[0].json.origin),
    hasAllWork: true,
    hasTotals: true,
    details: [],
    labels: [],
    lanes: [],
    memory: [],
  };
  for (const one of inflated) {
    const delay = Number(BigInt(one.json.origin) - drawing.origin);
    addRecording(drawing, new Recording(one, delay, drawing.labels.length));
  }
  return drawing;
}

/** @type {Map<number, Promise<Drawing>>} */
const unpacked = new Map();

export const drawnRanks = [...new Set(report.drawings.map(({ rank }) => rank))].sort((a, b) => a - b);

/** Each is unpacked once, when it is first needed.
 * @param {number[]} ranks */
export function drawingsOf(ranks) {
  for (const rank of ranks) if (!unpacked.has(rank)) unpacked.set(rank, unpack(rank));
  return Promise.all(ranks.flatMap((rank) => unpacked.get(rank) ?? []));
}

/** @param {Drawing} drawing
 * @param {Kind} kind */
export function lanesOf({ lanes }, kind) {
  return lanes.filter((lane) => lane.kind === kind);
}

/** @type {WeakMap<Drawing, Set<Label>>} */
const joinedSteps = new WeakMap();

/** The steps of which some GPU events are joined with others.
 * @param {Drawing} drawing */
export function stepsWithoutDetail(drawing) {
  let steps = joinedSteps.get(drawing);
  if (steps) return steps;
  const counts = new Uint32Array(drawing.labels.length + 1);
  for (const { spans } of drawing.hasAllWork ? [] : lanesOf(drawing, "stream")) {
    spans.steps?.forEach((step, index) => {
      if (!spans.joined?.[index]) counts[step]++;
    });
  }
  const isJoined = (/** @type {Label} */ { kind, count }, /** @type {number} */ index) =>
    !drawing.hasAllWork && kind === "steps" && counts[index + 1] < count;
  steps = new Set(drawing.labels.filter(isJoined));
  joinedSteps.set(drawing, steps);
  return steps;
}
