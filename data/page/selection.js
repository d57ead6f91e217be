// What the reader has selected of the run's tree. It is part of the address, and every view keeps to it.
import { setting } from "./address.js";
import { drawingsOf, drawnRanks, lanesOf, stepsWithoutDetail } from "./drawing.js";
import { report, tableWith } from "./report.js";

/** @import { Drawing, Label, Spans } from "./drawing.js" */
/** @import { Row } from "./report.js" */

/** @typedef {Record<string, string>} Selection by the keys of SELECTION_TITLES; all must hold */

/** The keys are the settings', and but for the first three those of a place (see drawing.js). */
export const SELECTION_TITLES = new Map([
  ["rank", "rank"],
  ["step", "step"],
  ["type", "innermost module type"],
  ["phase", "phase"],
  ["layer", "layer"],
  ["part", "part"],
  ["module", "module"],
  ["instance", "module instance"],
  ["category", "category"],
  ["op", "op"],
  ["inner_op", "innermost op"],
  ["shapes", "shapes"],
  ["kernel", "kernel"],
]);

/** What the table `places` can tell, and so a saved report too. */
const STORED_KEYS = ["type", "phase", "module", "category", "op", "shapes", "kernel"];

export const hasRanks = report.summary.rank_count > 1;

/** @returns {Selection} */
export function currentSelection() {
  if (report.command !== "analyze") return {};
  /** @param {string} key */
  const isGiven = (key) => (key === "rank" ? hasRanks && /^\d+$/.test(setting(key)) : setting(key) !== "");
  return Object.fromEntries([...SELECTION_TITLES.keys()].filter(isGiven).map((key) => [key, setting(key)]));
}

/** Whether the page has what it takes to make that selection.
 * @param {Selection} selection */
export function canSelect(selection) {
  const isStored = Object.keys(selection).every((key) => STORED_KEYS.includes(key));
  return drawnRanks.length > 0 || (isStored && storedPlaces().length > 0);
}

/** A value as a selection has it, and as tables name the lack of one.
 * @param {string} key
 * @param {any} value */
export function selectedValue(key, value) {
  return `${value ?? `(no ${key === "instance" ? "module" : key})`}`;
}

/** The values of `key` that select a place: for a module, also those around it.
 * @param {Row} place
 * @param {string} key
 * @returns {string[]} */
export function valuesOf(place, key) {
  // That is the innermost module's, without the letters of its variant.
  if (key === "type") return [selectedValue("module", place.module).replace(/^.*\/| ?\[[A-Z]+\]$/g, "")];
  const value = selectedValue(key, place[key]);
  if (key !== "module" && key !== "instance") return [value];
  return value.split("/").map((_, depth, names) => names.slice(0, depth + 1).join("/"));
}

/** @param {Selection} selection
 * @param {Row} place */
function takesPlace(selection, place) {
  for (const key in selection) {
    if (key !== "rank" && key !== "step" && !valuesOf(place, key).includes(selection[key])) return false;
  }
  return true;
}

/** @type {Map<string, number>} */
const stepCounts = new Map();
for (const { rank, step } of tableWith("steps", "step")?.rows ?? []) {
  stepCounts.set(`${rank} ${step}`, (stepCounts.get(`${rank} ${step}`) ?? 0) + 1);
}

/** A step's number. Those repeat where a program profiled more than once, and then its start follows.
 * @param {number} rank
 * @param {Row} step a row of `steps`, or a label */
export function stepValue(rank, { step, start_us: start }) {
  const isRepeated = (stepCounts.get(`${rank} ${step}`) ?? 0) > 1;
  return isRepeated ? `${step}@${start.toFixed(3)}` : selectedValue("step", step);
}

/** @param {Selection} selection
 * @param {Row | undefined} step a row of `steps`, or a label; undefined for work outside steps */
export function takesStep({ step: wanted }, step) {
  const number = selectedValue("step", step?.step);
  return wanted === undefined || wanted === number || wanted === `${number}@${step?.start_us?.toFixed(3)}`;
}

/** The test of a stream's spans. A joined span goes by its longest event.
 * @param {Selection} selection
 * @param {Drawing} drawing
 * @returns {(spans: Spans, index: number) => boolean} */
export function spanTest(selection, { labels }) {
  const places = Uint8Array.from(labels, (label) =>
    Number(label.kind === "stream" && takesPlace(selection, label)),
  );
  const steps = Uint8Array.from([undefined, ...labels], (label) => Number(takesStep(selection, label)));
  return (spans, index) => places[spans.labels[index]] === 1 && steps[spans.steps?.[index] ?? 0] === 1;
}

/** The places of the selected events that are drawn alone, with the count and time of those.
 * @param {Selection} selection
 * @param {Drawing} drawing
 * @returns {Label[]} */
function sumEvents(selection, drawing) {
  const isTaken = spanTest(selection, drawing);
  const [counts, times] = [0, 0].map(() => new Float64Array(drawing.labels.length));
  for (const { spans } of lanesOf(drawing, "stream")) {
    for (let index = 0; index < spans.starts.length; index++) {
      if (!isTaken(spans, index) || spans.joined?.[index]) continue;
      counts[spans.labels[index]]++;
      times[spans.labels[index]] += spans.ends[index] - spans.starts[index];
    }
  }
  return drawing.labels.flatMap((label, at) =>
    counts[at] ? { ...label, count: counts[at], time_us: times[at] } : [],
  );
}

/** @type {Row[] | undefined} */
let stored;

/** The rows of `places`, each with its one phase. A report of tpa 0.1 tells only backward from the rest. */
export function storedPlaces() {
  stored ??= (tableWith("places", "time_us", "kernel")?.rows ?? []).map((row) => ({
    ...row,
    phase: row.phase ?? row.training_phase ?? row.pass,
  }));
  return stored;
}

/**
 * @typedef {object} Selected
 * @property {Selection} selection
 * @property {Row[] | undefined} places of the selected GPU events; undefined where the page cannot tell
 * @property {boolean} hasTree they have their part, layer and module instance
 * @property {string} lack what their totals leave out, as a sentence; "" for nothing
 */

/** @type {Selected} */
let latest = { selection: {}, places: undefined, hasTree: false, lack: "" };

/** The selection of the view that is being drawn. */
export function selected() {
  return latest;
}

/** The command that writes a page of less, and so with more of it.
 * @param {string} flags */
export function pageCommand(flags) {
  /** @param {string} word */
  const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  return `tpa analyze ${report.inputs.map(quoted).join(" ")} ${flags} -o detail.html`;
}

/** @param {Selection} selection
 * @param {Drawing[]} drawings */
function lackOf(selection, drawings) {
  const { rank, step } = selection;
  if (rank !== undefined && !drawings.length) {
    return `This page lacks the events of rank ${rank}. For those: ${pageCommand(`--rank ${rank}`)}`;
  }
  /** @param {Drawing} drawing */
  const isJoined = (drawing) =>
    step === undefined
      ? !drawing.hasTotals
      : [...stepsWithoutDetail(drawing)].some((label) => takesStep(selection, label));
  if (drawings.some(isJoined)) {
    const flags = `--step ${step ? Number.parseInt(step, 10) : "N"}${rank ? ` --rank ${rank}` : ""}`;
    return `Events that this page has only joined are not counted. For all of them: ${pageCommand(flags)}`;
  }
  const missing = rank === undefined ? report.summary.rank_count - drawings.length : 0;
  return missing > 0 ? `This counts only the ${drawings.length} ranks whose events the page has.` : "";
}

/** @param {Selection} selection
 * @returns {Promise<Selected>} */
async function select(selection) {
  const keys = Object.keys(selection);
  const ranks = drawnRanks.filter((rank) => (selection.rank ?? `${rank}`) === `${rank}`);
  const drawings = await drawingsOf(ranks);
  const lack = drawnRanks.length
    ? lackOf(selection, drawings)
    : "A saved report holds no events, so this selects nothing.";
  const table = tableWith("places");
  if (lack && table && table.rows.length === table.total && keys.every((key) => STORED_KEYS.includes(key))) {
    return {
      selection,
      places: storedPlaces().filter((row) => takesPlace(selection, row)),
      hasTree: false,
      lack: "",
    };
  }
  const places = drawings.flatMap((drawing) =>
    selection.step === undefined && drawing.hasTotals
      ? drawing.labels.filter((label) => label.kind === "stream" && takesPlace(selection, label))
      : sumEvents(selection, drawing),
  );
  return { selection, places: drawings.length ? places : undefined, hasTree: true, lack };
}

/** Brings `selected` up to the address. Returns a promise only if that takes time. */
export function updateSelected() {
  const selection = currentSelection();
  if (JSON.stringify(selection) === JSON.stringify(latest.selection)) return undefined;
  if (Object.keys(selection).length) {
    return select(selection).then((found) => {
      if (JSON.stringify(currentSelection()) === JSON.stringify(selection)) latest = found;
    });
  }
  latest = { selection, places: undefined, hasTree: false, lack: "" };
  return undefined;
}
