// The tables under the timeline, for the ranks in view and the selection, or for the stretch that is measured.
import { lanesOf } from "./drawing.js";
import { formatExactTime } from "./format.js";
import { kernelTable } from "./frames.js";
import { eventAfter, HOST_CAUSES, hostDuring, partsOfGap } from "./gaps.js";
import { gridCard } from "./grid.js";
import { coveredTime, rangeWithin } from "./lines.js";
import { exactSum } from "./narrowing.js";
import { sumOf, tableWith } from "./report.js";
import { selected, spanTest } from "./selection.js";
import { hostName } from "./spans.js";
import { sideBySide } from "./widgets.js";

/** @import { Drawing, Lane } from "./drawing.js" */
/** @import { Stretch } from "./lines.js" */
/** @import { Row, Table } from "./report.js" */
/** @import { Selection } from "./selection.js" */
/** @import { Track } from "./tracks.js" */

const BRIEF_GRID = { limit: 10, plain: true };
const MOST_GAPS = 20;
const JOINED_EVENTS = { kernel: "(joined events)", short_name: "(joined events)", category: null };

/** The labels of one kind of lane, each with the count of its spans in a stretch and the time that they have
 * in it. Of the streams, only what is selected counts.
 * @param {Track[]} tracks
 * @param {"stream" | "path" | "idle"} kind
 * @param {Stretch} stretch on the shared axis
 * @returns {Row[]} */
export function sumWithin(tracks, kind, stretch) {
  return [...new Map(tracks.map(({ drawing, shift }) => [drawing, shift]))].flatMap(([drawing, shift]) => {
    const [from, to] = [stretch.from - shift, stretch.to - shift];
    const labels = [...drawing.labels, JOINED_EVENTS];
    const [counts, times] = [0, 0].map(() => new Float64Array(labels.length));
    const isTaken = kind === "stream" ? spanTest(selected().selection, drawing) : undefined;
    for (const { spans } of lanesOf(drawing, kind)) {
      const [first, last] = rangeWithin(spans, from, to);
      for (let index = first; index < last; index++) {
        const length = spans.ends[index] - spans.starts[index];
        const inside = Math.min(to, spans.ends[index]) - Math.max(from, spans.starts[index]);
        // Less than half a nanosecond is a neighbour that only touches the stretch.
        if ((length > 0 && inside < 0.0005) || isTaken?.(spans, index) === false) continue;
        const joined = spans.joined?.[index] ?? 0;
        const label = joined && isTaken ? labels.length - 1 : spans.labels[index];
        counts[label] += 1 + joined;
        times[label] += joined && length ? (inside * coveredTime(spans, index)) / length : inside;
      }
    }
    return labels.flatMap((label, at) =>
      counts[at] ? { ...label, count: counts[at], time_us: times[at] } : [],
    );
  });
}

/** Times by their names, under the columns of one of the report's tables.
 * @param {string} name
 * @param {Row[]} times
 * @param {string} help
 * @returns {Table | undefined} */
function classTable(name, times, help) {
  const table = tableWith(name);
  if (!table || !times.length) return undefined;
  const columns = table.columns.slice(0, 3);
  const [nameKey, timeKey] = columns.map(({ key }) => key);
  const whole = sumOf(times, "time_us");
  const rows = [...new Set(times.map((row) => row.name))].map((own) => {
    const time = exactSum(times.filter((row) => row.name === own));
    return { [nameKey]: own, [timeKey]: time, share_pct: whole ? (100 * time) / whole : null };
  });
  rows.sort((a, b) => b[timeKey] - a[timeKey]);
  return { ...table, help, columns, rows, total: rows.length, ignores: [] };
}

/** @param {Track[]} tracks
 * @param {Stretch} stretch */
export function measuredCards(tracks, stretch) {
  const within = `Within the measured ${formatExactTime(stretch.to - stretch.from)}`;
  const summed = tracks.some(({ drawing }) => drawing !== tracks[0].drawing) ? ", summed over ranks" : "";
  const help = `${within}${summed}. An event that crosses an end counts with the part inside`;
  const kernels = {
    ...kernelTable(sumWithin(tracks, "stream", stretch)),
    title: "Kernels in this range",
    help,
  };
  const classes = [
    classTable("critical_path", sumWithin(tracks, "path", stretch), within + summed),
    classTable("idle_causes", sumWithin(tracks, "idle", stretch), within + summed),
  ];
  return [
    gridCard(kernels, BRIEF_GRID),
    sideBySide(...classes.map((table) => [gridCard(table, BRIEF_GRID)])),
  ];
}

/** The last parts of the gaps that a selected event ends.
 * @param {Selection} selection
 * @param {Drawing} drawing
 * @param {Lane} idle */
function gapsBefore(selection, drawing, { device, spans: { ends, joined } }) {
  const isTaken = spanTest(selection, drawing);
  /** @type {Set<number>} */
  const lasts = new Set();
  for (const { spans } of lanesOf(drawing, "stream").filter((lane) => lane.device === device)) {
    for (let index = 0, part = 0; index < spans.starts.length; index++) {
      while (ends[part] < spans.starts[index]) part++;
      if (ends[part] === spans.starts[index] && !joined?.[part] && isTaken(spans, index)) lasts.add(part);
    }
  }
  return lasts;
}

/** @typedef {{drawing: Drawing, lane: Lane, first: number, last: number, length: number}} Gap */

/** @param {Gap} gap
 * @returns {Row} of the table `gaps` */
function gapRow({ drawing, lane: { device, spans }, first, last, length }) {
  const stretch = { from: spans.starts[first], to: spans.ends[last] };
  let main = first;
  for (let part = first; part <= last; part++)
    if (coveredTime(spans, part) > coveredTime(spans, main)) main = part;
  const cause = drawing.labels[spans.labels[main]].name ?? "";
  const stack = HOST_CAUSES.includes(cause) ? hostDuring(drawing, device, stretch, true) : [];
  const activity = stack.at(-1);
  return {
    rank: drawing.rank,
    start_us: stretch.from,
    idle_us: Number(length.toFixed(3)),
    host_activity: activity ? hostName(activity.label) : null,
    annotation: stack.findLast(({ kind }) => kind === "annotations")?.label.name ?? null,
    next_kernel: eventAfter(drawing, device, stretch.to)?.label.name ?? null,
    cause,
  };
}

/** The report's tables have only a rank's longest gaps, so these come from the drawings.
 * @param {Drawing[]} drawings */
function selectedGapCards(drawings) {
  /** @type {Gap[]} */
  let longest = [];
  /** @type {Row[]} */
  const causes = [];
  const shorten = () => longest.sort((a, b) => b.length - a.length).slice(0, MOST_GAPS);
  for (const drawing of drawings) {
    const times = new Float64Array(drawing.labels.length);
    for (const lane of lanesOf(drawing, "idle")) {
      const { spans } = lane;
      for (const last of gapsBefore(selected().selection, drawing, lane)) {
        const [first] = partsOfGap(spans, last);
        for (let part = first; part <= last; part++) times[spans.labels[part]] += coveredTime(spans, part);
        longest.push({ drawing, lane, first, last, length: spans.ends[last] - spans.starts[first] });
        if (longest.length > 10 * MOST_GAPS) longest = shorten();
      }
    }
    causes.push(...drawing.labels.flatMap(({ name }, at) => (times[at] ? { name, time_us: times[at] } : [])));
  }
  const [table, rows] = [tableWith("gaps"), shorten().map(gapRow)];
  const help = "With the device idle before a selected event";
  const columns = table?.columns.filter(({ key }) => rows.some((row) => (row[key] ?? null) !== null)) ?? [];
  return [
    table &&
      rows.length &&
      gridCard({ ...table, help, columns, rows, total: rows.length, ignores: [] }, BRIEF_GRID),
    gridCard(classTable("idle_causes", causes, help), BRIEF_GRID),
  ];
}

/** @param {Drawing[]} drawings those in view */
export function selectionCards(drawings) {
  const keys = Object.keys(selected().selection);
  const kernels = keys.length > 0 && gridCard(tableWith("kernels"), BRIEF_GRID);
  if (drawings.length && keys.some((key) => key !== "rank")) return [kernels, ...selectedGapCards(drawings)];
  return [kernels, ...["gaps", "idle"].map((name) => gridCard(tableWith(name), BRIEF_GRID))];
}
