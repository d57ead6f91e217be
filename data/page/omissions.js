// What the page lacks of a run's events, and how to get it.
import { drawnRanks, stepsWithoutDetail } from "./drawing.js";
import { formatCount, formatTime } from "./format.js";
import { report } from "./report.js";
import { pageCommand } from "./selection.js";

/** @import { Drawing } from "./drawing.js" */

const HOST_NAMES = { annotations: "annotations", ops: "ops", calls: "API calls", frames: "Python frames" };

/** Such as "0 to 4, 9".
 * @param {number[]} numbers */
function runsText(numbers) {
  const all = new Set(numbers);
  const firsts = [...all].filter((number) => !all.has(number - 1)).sort((a, b) => a - b);
  const runs = firsts.map((first) => {
    let last = first;
    while (all.has(last + 1)) last++;
    return last > first ? `${first} to ${last}` : `${first}`;
  });
  return runs.join(", ");
}

/** "" where every GPU event is drawn alone.
 * @param {Drawing[]} drawings */
export function joinedEventsText(drawings) {
  if (drawings.every(({ hasAllWork }) => hasAllWork)) return "";
  const joined = new Set(
    drawings.flatMap((drawing) => [...stepsWithoutDetail(drawing)].map(({ step }) => step)),
  );
  const steps = drawings.flatMap(({ labels }) =>
    labels.filter(({ kind }) => kind === "steps").map(({ step }) => step),
  );
  const whole = steps.filter((step) => !joined.has(step));
  const where = whole.length ? `steps ${runsText(whole)}` : "the stretches underlined in the top strip";
  const another = joined.size
    ? ` For another step: ${pageCommand(`--step ${[...joined].reduce((a, b) => Math.min(a, b))}`)}`
    : "";
  return `The page has every GPU event of ${where}. Elsewhere short ones are joined, and drawn paler.${another}`;
}

/** What else is left out, in a sentence or two.
 * @param {Drawing[]} drawings */
export function omissionsText(drawings) {
  const lanes = drawings.flatMap((drawing) => drawing.lanes);
  /** @param {"shortest" | "shortestElsewhere"} key */
  const cuts = (key) =>
    Object.entries(HOST_NAMES)
      .map(([kind, name]) => ({
        name,
        shortest: Math.max(0, ...lanes.map((lane) => (lane.kind === kind ? lane[key] : 0))),
      }))
      .filter(({ shortest }) => shortest)
      .map(({ name, shortest }) => `${name} under ${formatTime(shortest)}`)
      .join(", ");
  const [inDetail, elsewhere] = [cuts("shortest"), cuts("shortestElsewhere")];
  const hasDetails = drawings.some(({ details }) => details.some(({ name }) => name));
  const missing = (report.summary.rank_count ?? 1) - drawnRanks.length;
  return [
    elsewhere && `For size, the page leaves out ${elsewhere}.`,
    hasDetails &&
      inDetail !== elsewhere &&
      `Where the buttons above lead, it leaves out ${inDetail || "nothing"}.`,
    missing > 0 &&
      `It lacks ${formatCount(missing)} of the ranks. For one of those: ${pageCommand("--rank N")}`,
  ]
    .filter(Boolean)
    .join(" ");
}
