// The timeline's tracks: lines of spans, one under the other.
import { lanesOf } from "./drawing.js";
import { indicesWithin, mergeSpans, NO_SPANS, reachOf, spanAt, spansAt } from "./lines.js";
import { stageOf } from "./ranks.js";
import { tableWith } from "./report.js";

/** @import { Drawing, Kind, Lane, MemoryCurve, Span, Spans } from "./drawing.js" */
/** @import { Stretch } from "./lines.js" */

/**
 * @typedef {object} Track
 * @property {Kind | "heading" | "memory" | "host"} kind
 * @property {Spans} spans
 * @property {string} title "" for a further line of the track above
 * @property {Drawing} drawing
 * @property {number} shift what its rank's times gain on the shared axis
 * @property {number} top
 * @property {number} height
 * @property {number} y its top on the canvas, as that is now scrolled
 * @property {number} [device]
 * @property {number} [thread]
 * @property {MemoryCurve} [memory]
 * @property {Uint8Array} [lit] by span: whether it is selected and found. Without it, none are dimmed
 */

/** @typedef {{track: Track, index: number, span: Span}} Pick */
/** @typedef {Omit<Track, "drawing" | "shift" | "top" | "y">} Unplaced */

const HEIGHTS = { heading: 22, steps: 18, path: 16, layers: 18, stream: 30, idle: 18, memory: 64, host: 17 };
/** A rank's streams share this height, so that the host's threads have room under them. */
const STREAMS_HEIGHT = 90;
const LOWEST_STREAM = 13;
/** Between tracks, but not between the lines of one thread. */
const SPACING_PX = 3;

/** @param {Track} track
 * @param {number} index
 * @returns {Pick} */
export function pickOf(track, index) {
  return { track, index, span: spanAt(track.drawing, track.spans, index) };
}

/** On the shared axis.
 * @param {Pick} pick
 * @returns {Stretch} */
export function stretchOfPick({ track: { shift }, span: { start, end } }) {
  return { from: start + shift, to: end + shift };
}

/** @type {WeakMap<Drawing, Map<string, Spans[]>>} */
const nestings = new WeakMap();

/** A thread's spans, each one line below the span around it.
 * @param {Drawing} drawing
 * @param {number} thread
 * @param {boolean} withFrames */
export function threadLines(drawing, thread, withFrames) {
  const known = nestings.get(drawing) ?? new Map();
  nestings.set(drawing, known);
  const key = `${thread} ${withFrames}`;
  if (!known.has(key)) {
    const lanes = drawing.lanes.filter(
      (lane) => lane.thread === thread && (withFrames || lane.kind !== "frames"),
    );
    const all = mergeSpans(lanes.map(({ spans }) => spans));
    /** @type {number[][]} */
    const levels = [];
    /** @type {number[]} */
    const openEnds = [];
    all.starts.forEach((start, index) => {
      while (openEnds.length && openEnds[openEnds.length - 1] <= start) openEnds.pop();
      levels[openEnds.length] ??= [];
      levels[openEnds.length].push(index);
      openEnds.push(all.ends[index]);
    });
    known.set(
      key,
      levels.map((indices) => spansAt(all, indices)),
    );
  }
  return /** @type {Spans[]} */ (known.get(key));
}

/** From the first to the last of the rank's GPU work and critical path; without any, of all that it has.
 * @param {Drawing} drawing
 * @returns {Stretch} */
export function extentOf({ lanes }) {
  const onGpu = lanes.filter(({ thread }) => thread === undefined);
  const all = (onGpu.length ? onGpu : lanes).map(({ spans }) => spans);
  return {
    from: Math.min(...all.map(({ starts }) => starts[0])),
    to: Math.max(...all.map((spans) => reachOf(spans).at(-1) ?? 0)),
  };
}

/** By drawing: when its first event came, after the first of all. The estimated lead of each clock is
 * taken out. Ranks that were not recorded at one time all start at 0.
 * @param {Drawing[]} drawings */
function shiftsOf(drawings) {
  const starts = drawings.map(({ rank, origin }) => {
    const lead = tableWith("ranks")?.rows.find((row) => row.rank === rank)?.clock_offset_us ?? 0;
    return Number(origin - drawings[0].origin) / 1000 - lead;
  });
  const first = Math.min(...starts);
  const firstEnd = first + extentOf(drawings[starts.indexOf(first)]).to;
  return starts.map((start) => (start > firstEnd ? 0 : start - first));
}

/** @param {string} title
 * @returns {Unplaced} */
function heading(title) {
  return { kind: "heading", spans: NO_SPANS, title, height: HEIGHTS.heading };
}

/** @param {Drawing} drawing
 * @param {boolean} isBrief leaves out what only fills the screen when ranks are stacked
 * @returns {Unplaced[]} */
function gpuTracks(drawing, isBrief) {
  const streamHeight = Math.floor(STREAMS_HEIGHT / lanesOf(drawing, "stream").length);
  const heights = {
    ...HEIGHTS,
    stream: Math.max(LOWEST_STREAM, Math.min(isBrief ? HEIGHTS.path : HEIGHTS.stream, streamHeight)),
  };
  /** @type {(kind: "steps"|"path"|"layers"|"stream"|"idle", title: string, device?: number) => Unplaced[]} */
  const tracksOf = (kind, title, device) =>
    lanesOf(drawing, kind)
      .filter((lane) => lane.device === device)
      .map(({ spans, stream }) => ({
        kind,
        spans,
        device,
        title: stream === undefined ? title : `${title} ${stream}`,
        height: heights[kind],
      }));
  const devices = [...new Set(drawing.lanes.flatMap(({ device }) => device ?? []))];
  const byDevice = devices.flatMap((device) => [
    ...(devices.length === 1 ? [] : [heading(`GPU ${device}`)]),
    ...(isBrief ? [] : tracksOf("layers", "Layers", device)),
    ...tracksOf("stream", "Stream", device),
    ...(isBrief ? [] : tracksOf("idle", "Idle", device)),
  ]);
  /** @type {Unplaced[]} */
  const curves = (isBrief ? [] : drawing.memory).map((memory) => ({
    kind: "memory",
    spans: NO_SPANS,
    title: drawing.memory.length > 1 ? `Memory ${memory.device}` : "Memory",
    height: HEIGHTS.memory,
    memory,
  }));
  return [
    ...tracksOf("steps", "Steps"),
    ...(isBrief ? [] : tracksOf("path", "Critical path")),
    ...byDevice,
    ...curves,
  ];
}

/** The threads with most API calls come first.
 * @param {Drawing} drawing
 * @param {boolean} withFrames
 * @returns {Unplaced[]} */
function hostTracks(drawing, withFrames) {
  /** @param {Lane} lane */
  const callCount = ({ kind, spans }) => (kind === "calls" ? spans.starts.length : 0);
  const lanes = drawing.lanes
    .filter(({ thread }) => thread !== undefined)
    .sort((a, b) => callCount(b) - callCount(a));
  const threads = new Map(lanes.map((lane) => [lane.thread ?? 0, lane]));
  return [...threads].flatMap(([thread, { tid, isAutograd }]) =>
    threadLines(drawing, thread, withFrames).map((spans, depth) => ({
      kind: "host",
      spans,
      title: depth ? "" : `${isAutograd ? "Autograd" : "Thread"} ${tid ?? ""}`,
      height: HEIGHTS.host,
      thread,
    })),
  );
}

/** @param {Drawing[]} drawings
 * @param {string} host "none", "ops" or "python"
 * @returns {Track[]} */
export function layOutTracks(drawings, host) {
  const isStacked = drawings.length > 1;
  const shifts = shiftsOf(drawings);
  let bottom = 0;
  return drawings.flatMap((drawing, index) => {
    const threads = host === "none" ? [] : hostTracks(drawing, host === "python");
    const stage = stageOf(drawing.rank);
    const tracks = [
      ...(isStacked
        ? [heading(`Rank ${drawing.rank}${stage === undefined ? "" : ` · stage ${stage}`}`)]
        : []),
      ...gpuTracks(drawing, isStacked),
      ...(threads.length && !isStacked ? [heading("Host")] : []),
      ...threads,
    ];
    return tracks.map((track) => {
      const top = bottom + (track.title ? SPACING_PX : 0);
      bottom = top + track.height;
      return { ...track, drawing, shift: shifts[index], top, y: top };
    });
  });
}

/** The call that launched a GPU event, where the page has it.
 * @param {Track[]} tracks
 * @param {Pick} pick
 * @returns {Pick | undefined} */
export function launchOf(tracks, { track: { drawing }, span: { thread, launch } }) {
  return tracks
    .filter((track) => track.drawing === drawing && track.thread === thread)
    .flatMap((track) => indicesWithin(track.spans, launch, launch).map((index) => pickOf(track, index)))
    .find(({ span }) => span.kind === "calls" && span.start === launch);
}
