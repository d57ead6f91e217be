// One recording's drawing, from the columns of numbers that src/drawing/drawing_lane.c writes.

/** @import { Label, Lane, MemoryCurve, Spans } from "./drawing.js" */

/** @typedef {{successors: Uint32Array, pauses: Float64Array, durations: Float64Array, launches: Float64Array}} History */

export const NS_PER_US = 1000;

/** A label's other members are positions among the drawing's texts. */
const PLAIN_KEYS = ["kind", "layer", "step", "start", "count"];

/** The JSON of a drawing, and the bytes of its columns.
 * @param {string} packed */
export async function inflate(packed) {
  const digits = atob(packed);
  const deflated = new Uint8Array(digits.length);
  for (let index = 0; index < digits.length; index++) deflated[index] = digits.charCodeAt(index);
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const all = new Uint8Array(await new Response(stream).arrayBuffer());
  const end = all.indexOf(0);
  return { json: JSON.parse(new TextDecoder().decode(all.subarray(0, end))), bytes: all.subarray(end + 1) };
}

class NumberColumn {
  /** @param {Uint8Array} bytes
   * @param {number[] | undefined} place its offset and count; a column of zeroes has none */
  constructor(bytes, place) {
    this.bytes = bytes;
    this.isBlank = !place;
    this.head = place?.[0] ?? 0;
    this.tail = this.head + (place?.[1] ?? 0);
  }

  next() {
    if (this.isBlank) return 0;
    let byte = this.bytes[this.head++];
    const isNegative = byte & 1;
    // Bitwise operators stop at 32 bits, and a pause may be longer.
    let size = (byte & 127) >> 1;
    for (let weight = 64; byte > 127; weight *= 128) {
      byte = this.bytes[this.tail++];
      size += (byte & 127) * weight;
    }
    return isNegative ? -size - 1 : size;
  }
}

/** @param {any} json
 * @returns {Label[]} */
function labelsOf({ labels: written, texts }) {
  /** @type {Label[]} */
  const labels = [];
  for (const entry of written) {
    if (!Array.isArray(entry)) {
      for (const key in entry) if (!PLAIN_KEYS.includes(key)) entry[key] = texts[entry[key]];
      labels.push(entry);
      continue;
    }
    const [site, layer, module, count, time] = entry;
    labels.push({
      ...labels[site],
      kind: "stream",
      name: labels[site].short_name,
      layer: layer < 0 ? undefined : layer,
      instance: labels[module].instance,
      count,
      time_us: time / NS_PER_US,
    });
  }
  return labels;
}

export class Recording {
  /** @param {{json: any, bytes: Uint8Array}} inflated
   * @param {number} delay nanoseconds from the rank's first event to this recording's
   * @param {number} firstLabel where its labels will stand among the rank's */
  constructor({ json, bytes }, delay, firstLabel) {
    this.json = json;
    this.bytes = bytes;
    this.delay = delay;
    this.firstLabel = firstLabel;
    this.labels = labelsOf(json);
    const { length } = this.labels;
    /** @type {History} */
    this.history = {
      successors: new Uint32Array(length + 1),
      pauses: new Float64Array(length),
      durations: new Float64Array(length),
      launches: new Float64Array(length),
    };
    const streams = json.lanes.filter((/** @type {any} */ { kind }) => kind === "stream");
    /** The starts and ends of the streams' spans, in nanoseconds. */
    this.edges = new Float64Array(
      streams.reduce((/** @type {number} */ sum, /** @type {any} */ { count }) => sum + 2 * count, 0),
    );
    this.edgeCount = 0;
    this.areEdgesSorted = false;
  }

  /** @param {number} ns from the recording's first event */
  timeOf(ns) {
    return (ns + this.delay) / NS_PER_US;
  }

  /** @param {any} lane */
  readLabels(lane) {
    const [column, { successors }] = [new NumberColumn(this.bytes, lane.labels), this.history];
    const labels = new Uint32Array(lane.count);
    for (let index = 0, last = 0; index < labels.length; index++) {
      successors[last] = column.next() || successors[last];
      last = successors[last];
      labels[index] = last - 1 + this.firstLabel;
    }
    return labels;
  }

  /** @param {any} lane of a stream or a thread
   * @param {Spans} spans */
  readTimes(lane, { labels, starts, ends }) {
    const [pauseColumn, durationColumn] = [lane.pauses, lane.durations].map(
      (at) => new NumberColumn(this.bytes, at),
    );
    const { pauses, durations } = this.history;
    const isStream = lane.kind === "stream";
    for (let index = 0, last = 0; index < labels.length; index++) {
      const label = labels[index] - this.firstLabel;
      pauses[label] += pauseColumn.next();
      durations[label] += durationColumn.next();
      const start = last + pauses[label];
      const end = start + durations[label];
      starts[index] = this.timeOf(start);
      ends[index] = this.timeOf(end);
      last = isStream ? end : start;
      if (!isStream) continue;
      this.edges[this.edgeCount++] = start;
      this.edges[this.edgeCount++] = end;
    }
  }

  /** @param {any} lane whose times are written as moves along the edges
   * @param {Spans} spans */
  readMoves(lane, { starts, ends }) {
    const { edges } = this;
    if (!this.areEdgesSorted) edges.sort();
    this.areEdgesSorted = true;
    const [moves, offsets] = [lane.moves, lane.offsets].map((at) => new NumberColumn(this.bytes, at));
    for (let index = 0, passed = 0, time = 0; index < 2 * starts.length; index++) {
      const move = moves.next();
      passed += move >> 1;
      if (move > 1) time = edges[passed - 1];
      if (move & 1) time += offsets.next();
      (index & 1 ? ends : starts)[index >> 1] = this.timeOf(time);
    }
  }

  /** @param {any} lane */
  readJoined(lane) {
    const [more, covered] = [lane.joined, lane.times].map((at) => new NumberColumn(this.bytes, at));
    const [joined, times] = [new Uint32Array(lane.count), new Float64Array(lane.count)];
    for (let index = 0; index < lane.count; index++) {
      joined[index] = more.next();
      if (joined[index]) times[index] = covered.next() / NS_PER_US;
    }
    return { joined, times };
  }

  /** @param {any} lane of a stream
   * @param {Spans} spans
   * @param {Map<number, number>} threadNumbers */
  readWork(lane, { labels }, threadNumbers) {
    const [stepColumn, threadColumn, launchColumn, criticalColumn] = [
      lane.steps,
      lane.threads,
      lane.launches,
      lane.critical,
    ].map((at) => new NumberColumn(this.bytes, at));
    const [steps, threads] = [new Uint32Array(lane.count), new Uint32Array(lane.count)];
    const [launches, critical] = [new Float64Array(lane.count), new Uint8Array(lane.count)];
    for (let index = 0, step = 0, launch = 0; index < lane.count; index++) {
      step += stepColumn.next();
      steps[index] = step && step + this.firstLabel;
      critical[index] = criticalColumn.next();
      const thread = threadColumn.next();
      if (!thread) continue;
      const label = labels[index] - this.firstLabel;
      this.history.launches[label] += launchColumn.next();
      launch += this.history.launches[label];
      launches[index] = this.timeOf(launch);
      threads[index] = (threadNumbers.get(thread - 1) ?? -1) + 1;
    }
    return { steps, threads, launches, critical };
  }

  /** Each lane builds on those before it, so they are read once, and together.
   * @param {Map<number, number>} threadNumbers the rank's, by the recording's
   * @returns {Lane[]} */
  readLanes(threadNumbers) {
    return this.json.lanes.map((/** @type {any} */ lane) => {
      const { kind, device, stream, count } = lane;
      /** @type {Spans} */
      const spans = {
        labels: this.readLabels(lane),
        starts: new Float64Array(count),
        ends: new Float64Array(count),
      };
      if (kind === "stream" || lane.thread !== undefined) this.readTimes(lane, spans);
      else this.readMoves(lane, spans);
      if (lane.joined) Object.assign(spans, this.readJoined(lane));
      if (kind === "stream") Object.assign(spans, this.readWork(lane, spans, threadNumbers));
      return {
        kind,
        device,
        stream,
        thread: threadNumbers.get(lane.thread),
        tid: this.json.texts[lane.tid],
        isAutograd: Boolean(lane.is_autograd),
        shortest: (lane.shortest ?? 0) / NS_PER_US,
        shortestElsewhere: (lane.shortest_elsewhere ?? 0) / NS_PER_US,
        spans,
      };
    });
  }

  /** @returns {MemoryCurve[]} */
  readMemory() {
    return this.json.memory.map((/** @type {any} */ { device, before, count, times, bytes }) => {
      /** @param {number[] | undefined} place */
      const sums = (place, sum = 0) => {
        const column = new NumberColumn(this.bytes, place);
        return Array.from({ length: count }, () => {
          sum += column.next();
          return sum;
        });
      };
      return { device, before, times: sums(times).map((ns) => this.timeOf(ns)), bytes: sums(bytes) };
    });
  }
}
