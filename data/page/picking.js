// The panel under the timeline's canvas: the span that is picked, and the stretch that is measured.
import { button } from "./controls.js";
import { html } from "./dom.js";
import { formatCount, formatExactTime } from "./format.js";
import { fitSpan } from "./gestures.js";
import { link } from "./links.js";
import { exactSum } from "./narrowing.js";
import { sumOf } from "./report.js";
import { hasRanks, selected, stepValue } from "./selection.js";
import { spanTip } from "./spans.js";
import { sumWithin } from "./timeline_tables.js";
import { stretchOfPick } from "./tracks.js";
import { copyableName } from "./widgets.js";

/** @import { Stretch } from "./lines.js" */
/** @import { Pick } from "./tracks.js" */
/** @import { Viewport } from "./viewport.js" */

/** @param {(string | false | undefined)[][]} facts */
function factList(facts) {
  const known = facts.filter(([, value]) => value);
  return html(
    "dl",
    {},
    known.map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))),
  );
}

/** Links that select what the span belongs to.
 * @param {Pick} pick */
function treeLinks({ track: { drawing }, span }) {
  const { kind, label } = span;
  const step = kind === "steps" ? label : span.step;
  const rank = hasRanks ? drawing.rank : undefined;
  const levels = {
    step: step && stepValue(drawing.rank, step),
    layer: label.layer,
    part: label.part,
    instance: label.instance,
    kernel: label.kernel,
  };
  const links = Object.entries(span.count > 1 ? {} : levels)
    .filter(([key, value]) => value !== undefined && `${value}` !== selected().selection[key])
    .map(([key, value]) => link(key === "instance" ? "module" : key, "timeline", { rank, [key]: value }));
  return (
    links.length && html("span", { class: "links" }, html("span", { class: "muted" }, "Select its "), links)
  );
}

/** @param {Viewport} viewport
 * @param {Pick} pick */
export function pickPanel(viewport, pick) {
  const { title, facts = [], hint } = spanTip(pick);
  const { kind, count, label } = pick.span;
  const links = [
    kind === "stream" && link("Its row", "table/kernels", { q: label.kernel }),
    kind === "stream" && link("Callers", "flame", { kernel: label.kernel }),
    kind === "ops" && link("Its row", "table/cpu_ops", { q: label.name }),
    kind === "calls" && link("Its row", "table/runtime_calls", { q: label.name }),
  ];
  return [
    html(
      "div",
      { class: "toolbar" },
      html("b", {}, copyableName(title, (count === 1 && label.kernel) || title)),
      button("Zoom to it", () => fitSpan(viewport, pick)),
      html("span", { class: "links" }, links),
      treeLinks(pick),
    ),
    factList(facts),
    hint && html("p", { class: "muted" }, hint),
  ];
}

/** @param {Viewport} viewport
 * @param {Stretch} mark
 * @param {Pick[]} ends the two spans that it was measured between, or none
 * @param {() => void} clear */
export function measurePanel(viewport, mark, ends, clear) {
  const events = sumWithin(viewport.tracks, "stream", mark);
  const [first, second] = ends.map(stretchOfPick).sort((a, b) => a.from - b.from);
  return [
    html(
      "div",
      { class: "toolbar" },
      html("b", {}, `Measured: ${formatExactTime(mark.to - mark.from)}`),
      factList([
        ["Start to start", second && formatExactTime(second.from - first.from)],
        [
          second?.from < first?.to ? "Overlap" : "End to start",
          second && formatExactTime(Math.abs(second.from - Math.min(first.to, second.to))),
        ],
        ["GPU events", formatCount(sumOf(events, "count"))],
        ["Their time", formatExactTime(exactSum(events))],
      ]),
      button("Zoom to range", () => viewport.fit(mark)),
      button("Clear", clear),
    ),
  ];
}
