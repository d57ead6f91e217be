// How a span of the timeline looks, and what it says.
import { categoryColor, paler, partColor } from "./colors.js";
import { formatCount, formatExactTime, formatScaled, formatShare, formatTime } from "./format.js";
import { HOST_CAUSES, hostDuring, partsOfGap } from "./gaps.js";
import { tableWith } from "./report.js";
import { pageCommand } from "./selection.js";
import { explainTerm, pathClassColor, STATUS_COLORS } from "./terms.js";

/** @import { Label } from "./drawing.js" */
/** @import { Row } from "./report.js" */
/** @import { Tip } from "./tooltip.js" */
/** @import { Pick, Track } from "./tracks.js" */

const LAYER_COLOR = "#c9c3e6";

/** Of the frames around a gap; those further out are the same in every gap. */
const SHOWN_FRAMES = 4;

const HOST_KINDS = new Map([
  ["annotations", { color: "#b9c2e8", title: "Annotation" }],
  ["ops", { color: "#a9cfc4", title: "Op" }],
  ["calls", { color: "#e3b9a0", title: "API call" }],
  ["frames", { color: "#cfd3da", title: "Python frame" }],
]);

/** @param {Label} label
 * @param {string} coloring of kernels: "category" or "part" */
export function spanColor({ kind, name = "", category, part, row }, coloring) {
  switch (kind) {
    case "stream":
      return coloring === "part" ? partColor(part) : categoryColor(category);
    case "steps":
      return STATUS_COLORS.get(row?.status) ?? "#77aadd";
    case "path":
      return pathClassColor(name);
    case "idle":
      return paler(pathClassColor(name));
    case "layers":
      return LAYER_COLOR;
    default:
      return HOST_KINDS.get(kind)?.color ?? "";
  }
}

/** A Python frame is recorded as "path/file.py(12): function". Here the function comes first.
 * @param {Label} label */
export function hostName({ kind, name = "(unnamed)" }) {
  return kind === "frames" ? name.replace(/^(?:.*\/)?([^/]+)\((\d+)\): (.+)$/, "$3 ($1:$2)") : name;
}

/** What the host did while the device waited for it, outermost first.
 * @param {Pick} pick of an idle lane
 * @param {boolean} withFrames */
function stackOf({ track: { drawing, device }, span: { label, start, end } }, withFrames) {
  return HOST_CAUSES.includes(label.name ?? "")
    ? hostDuring(drawing, device, { from: start, to: end }, withFrames)
    : [];
}

/** What a span is called, and then shorter forms of that. Only the last may be cut short, and not a number.
 * @param {Pick} pick */
export function spanTexts(pick) {
  const { kind, label } = pick.span;
  if (kind === "steps") {
    const { phase, status } = label.row ?? {};
    const step = `Step ${label.step}`;
    return [
      [step, phase, status !== "steady" && status].filter(Boolean).join(" · "),
      step,
      `${label.step}`,
      "",
    ];
  }
  if (kind === "layers" && label.layer !== undefined) {
    const layer = `Layer ${label.layer}`;
    return [label.name ? `${layer} · ${label.name}` : layer, layer, `${label.layer}`, ""];
  }
  const activity = kind === "idle" && (stackOf(pick, false).at(-1) ?? stackOf(pick, true).at(-1));
  return [activity ? `${label.name}: ${hostName(activity.label)}` : hostName(label)];
}

/** @param {Pick} pick
 * @returns {[string, string | number | false | undefined][]} */
function factsOfKind(pick) {
  const { track, index, span } = pick;
  const { label } = span;
  switch (span.kind) {
    case "stream":
      return [
        ["Category", label.category],
        ["Step", span.step && `${span.step.step}`],
        ["Layer", label.layer?.toString()],
        ["Part", label.part],
        ["Phase", label.phase],
        ["Op", label.inner_op],
        ["Shapes", label.shapes],
        ["Module", label.instance],
        ["Source", label.source],
        ["Since its launch", span.thread >= 0 && formatTime(span.start - span.launch)],
        ["Critical path", span.isCritical && "on it"],
      ];
    case "steps": {
      const { name, period_us: period, batch, tokens, cause } = span.label.row ?? {};
      return [
        ["Marker", name],
        ["Period", period && formatTime(period)],
        ["Batch", batch],
        ["Tokens", tokens],
        ["Cause", cause],
      ];
    }
    case "idle": {
      const stack = stackOf(pick, true);
      const [first, last] = partsOfGap(track.spans, index);
      const frames = stack.filter(({ kind }) => kind === "frames").slice(-SHOWN_FRAMES);
      return [
        [
          "The whole gap",
          last > first && formatExactTime(track.spans.ends[last] - track.spans.starts[first]),
        ],
        ["Cause", explainTerm("class", label.name ?? "")],
        ["Annotation", stack.findLast(({ kind }) => kind === "annotations")?.label.name],
        ["Host activity", stack.slice(-1).map((inner) => hostName(inner.label))[0]],
        ["Python", frames.map((frame) => hostName(frame.label)).join(" › ")],
      ];
    }
    case "path":
      return [["Meaning", explainTerm("class", label.name ?? "")]];
    case "layers":
      return [["Module", label.instance]];
    default:
      return [
        ["Kind", HOST_KINDS.get(span.kind)?.title],
        ["Recorded as", hostName(label) !== label.name && label.name],
      ];
  }
}

/** @param {Pick} pick
 * @returns {Tip} */
export function spanTip(pick) {
  const { track, span } = pick;
  const length = span.end - span.start;
  const [name] = spanTexts(pick);
  if (span.count > 1 && (span.kind === "path" || span.kind === "idle")) {
    return { title: `${span.label.name}, summed`, facts: [["Around here", formatTime(length)]] };
  }
  if (span.count > 1) {
    const facts = [
      ["Within", formatTime(length)],
      ["They cover", `${formatTime(span.time)} (${formatShare(span.time, length)})`],
      ["The longest", name],
    ];
    return {
      title: `${formatCount(span.count)} joined`,
      facts,
      hint: span.step && `For each on its own: ${pageCommand(`--step ${span.step.step}`)}`,
    };
  }
  const facts = [
    ["Duration", formatExactTime(length)],
    ["Start", formatExactTime(span.start + track.shift)],
    ...factsOfKind(pick),
  ];
  return {
    title: span.kind === "idle" ? `Idle, ${name}` : name,
    facts: facts.filter(([, value]) => value).map((fact) => fact.map(String)),
  };
}

/** "Peak 2.71 GB: aten::softmax in Attention", with as much of the owner as the row has.
 * @param {Row} row of the table `memory` */
export function peakText({ peak_allocated_bytes: bytes, op, module }) {
  const owner = [op, module?.split("/").at(-1)].filter(Boolean).join(" in ");
  return [`Peak ${formatScaled(bytes, "B")}`, owner].filter(Boolean).join(": ");
}

/** The row of the table `memory` for a track's curve.
 * @param {Track} track */
export function peakOf({ drawing, memory }) {
  const rows = tableWith("memory", "peak_at_us")?.rows;
  return memory && rows?.find((row) => row.rank === drawing.rank && row.device === `${memory.device}`);
}
