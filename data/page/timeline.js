// The timeline: every kernel, what launched it, and why the GPU waited.
import { applySettings, numberSetting, replaceSettings, setting, viewSignal } from "./address.js";
import { binCards, hasBins } from "./bins.js";
import { categoryColor, partColor } from "./colors.js";
import { button, chooser, toolbar } from "./controls.js";
import { destinationsOf, wholeOf } from "./destinations.js";
import { html, refill } from "./dom.js";
import { drawingsOf, drawnRanks } from "./drawing.js";
import { coveringHalf, eventAfter } from "./gaps.js";
import { fitSpan, frameSpan, installGestures } from "./gestures.js";
import { joinedEventsText, omissionsText } from "./omissions.js";
import { measurePanel, pickPanel } from "./picking.js";
import { tableWith } from "./report.js";
import { finder, findsOnlyFrames, lightUp, longestFind } from "./search.js";
import { selected } from "./selection.js";
import { pathClassColor } from "./terms.js";
import { measuredCards, selectionCards } from "./timeline_tables.js";
import { layOutTracks, pickOf, stretchOfPick } from "./tracks.js";
import { Viewport } from "./viewport.js";
import { card, legend } from "./widgets.js";

/** @import { Drawing } from "./drawing.js" */
/** @import { Stretch } from "./lines.js" */
/** @import { Pick, Track } from "./tracks.js" */

const HOST_CHOICES = { ops: "ops and calls", python: "with Python frames", none: "hidden" };
const TIMELINE_KEYS =
  "Wheel or W and S zoom; drag or A and D pan; a click picks an event, and the arrow keys go on from there. " +
  "To measure, drag along the time axis, or hold Shift and drag, or pick a second event with Shift.";

/** @param {Track[]} tracks
 * @param {string} coloring */
function colorLegends(tracks, coloring) {
  const labels = [...new Set(tracks.map(({ drawing }) => drawing))].flatMap((drawing) => drawing.labels);
  const colorOf = coloring === "part" ? partColor : categoryColor;
  const names = new Set(labels.filter(({ kind }) => kind === "stream").map((label) => label[coloring]));
  const isPath = tracks.some(({ kind }) => kind === "path");
  const classes = new Set(
    labels.filter(({ kind }) => isPath && (kind === "path" || kind === "idle")).map(({ name }) => name ?? ""),
  );
  return [
    legend([...names].map((name) => ({ name: name ?? "(no part)", color: colorOf(name) }))),
    classes.size && legend([...classes].map((name) => ({ name, color: pathClassColor(name) }))),
  ];
}

/** What is picked and measured: in the address, on the canvas, in the panels and in the tables below. */
class Marks {
  /** @param {Viewport} viewport
   * @param {Drawing[]} drawings */
  constructor(viewport, drawings) {
    this.viewport = viewport;
    this.drawings = drawings;
    this.picked = html("div", { class: "selection", "aria-live": "polite" });
    this.measured = html("div", { class: "measure", "aria-live": "polite" });
    this.tables = html("div", { class: "cards" });
    const [first, second] = setting("pick")
      .split("_")
      .map((text) => {
        const [number, index] = text.split(".").map(Number);
        const track = viewport.tracks[number];
        return track?.spans.starts[index] === undefined ? undefined : pickOf(track, index);
      });
    const [from, to] = setting("mark").split("_").map(Number);
    this.showPick(second ?? first);
    this.showMark(to > from ? { from, to } : undefined, second && first);
  }

  /** @param {Pick | undefined} pick */
  showPick(pick) {
    this.viewport.selected = pick;
    refill(this.picked, pick && pickPanel(this.viewport, pick));
    this.viewport.repaint();
  }

  /** @param {Stretch | undefined} mark
   * @param {Pick} [origin] the span from which it reaches to the picked one */
  showMark(mark, origin) {
    const { viewport } = this;
    Object.assign(viewport, { mark, origin });
    const ends = origin && viewport.selected ? [origin, viewport.selected] : [];
    const clear = () => {
      this.measure(undefined);
      viewport.canvas.focus({ preventScroll: true });
    };
    refill(this.measured, mark && measurePanel(viewport, mark, ends, clear));
    refill(this.tables, mark ? measuredCards(viewport.tracks, mark) : selectionCards(this.drawings));
    viewport.repaint();
  }

  record() {
    const { tracks, origin, selected: pick, mark } = this.viewport;
    const picks = [origin, pick].flatMap((one) => (one ? `${tracks.indexOf(one.track)}.${one.index}` : []));
    replaceSettings({ pick: picks.join("_"), mark: mark && `${mark.from.toFixed(3)}_${mark.to.toFixed(3)}` });
  }

  /** @param {Pick | undefined} pick
   * @param {boolean} [isSecond] measures from the span that was picked first */
  pick(pick, isSecond) {
    const { origin, selected: before } = this.viewport;
    const first = isSecond && pick ? (origin ?? before ?? pick) : undefined;
    this.showPick(pick);
    if (first && pick) {
      const [a, b] = [first, pick].map(stretchOfPick);
      const isOne = first.track === pick.track && first.index === pick.index;
      this.showMark({ from: Math.min(a.from, b.from), to: Math.max(a.to, b.to) }, isOne ? undefined : first);
    } else if (origin) {
      this.showMark(undefined);
    }
    if (pick) this.viewport.scrollTo(pick.track);
    this.record();
  }

  /** @param {Stretch | undefined} mark */
  measure(mark) {
    this.showMark(mark);
    this.record();
  }
}

/** Scrolls to the innermost span that covers half of a gap, on the thread that launched what ended it.
 * @param {Viewport} viewport
 * @param {Stretch} gap */
function revealHost(viewport, gap) {
  const thread = eventAfter(viewport.tracks[0].drawing, undefined, gap.to)?.thread;
  const track = viewport.tracks.findLast(
    (one) => one.kind === "host" && one.thread === thread && coveringHalf(one.spans, gap).length,
  );
  if (track && viewport.pinnedHeight) viewport.scrollTo(track, true);
}

/** The ranks to stack: those of the setting `ranks`, such as "0, 8-11", or else all. */
function stackChooser() {
  const ranges = [...setting("ranks").matchAll(/(\d+)(?:\s*-\s*(\d+))?/g)];
  const chosen = drawnRanks.filter((rank) =>
    ranges.some(([, first, last = first]) => rank >= Number(first) && rank <= Number(last)),
  );
  const input = html("input", {
    value: setting("ranks"),
    placeholder: "such as 0, 8-11",
    "data-setting": "ranks",
    onchange: () => applySettings({ ranks: input.value, pick: null }),
  });
  return { ranks: chosen.length ? chosen : drawnRanks, control: html("label", {}, "Stack only", input) };
}

/** Shows what the address asks for, or else what it searches for, what is selected or a typical step.
 * @param {Marks} marks
 * @param {Map<string, Stretch>} destinations
 * @param {Track[]} found */
function showOpening(marks, destinations, found) {
  const { viewport } = marks;
  const [from, to] = [numberSetting("from"), numberSetting("to")];
  const asked =
    from !== undefined && to !== undefined && from < to ? { from, to } : destinations.get(setting("show"));
  viewport.show(asked ?? destinations.get("selection") ?? destinations.get("typical") ?? viewport.whole);
  const find = asked || viewport.selected || viewport.mark ? undefined : longestFind(found);
  if (find) {
    marks.pick(find);
    fitSpan(viewport, find);
  } else if (viewport.selected) {
    viewport.scrollTo(viewport.selected.track);
    if (!asked) frameSpan(viewport, viewport.selected);
  } else if (viewport.mark) {
    revealHost(viewport, viewport.mark);
  }
}

/** @param {HTMLElement} content
 * @param {Drawing[]} drawings
 * @param {HTMLElement | undefined} stackControl */
function fillTimeline(content, drawings, stackControl) {
  const usualHost = drawings.length > 1 ? "none" : "ops";
  if (!setting("host") && findsOnlyFrames(drawings)) replaceSettings({ host: "python" });
  const host = chooser("Host", "host", Object.keys(HOST_CHOICES), {
    names: Object.values(HOST_CHOICES),
    initial: usualHost,
    resets: ["pick"],
  });
  const coloring = chooser("Colour by", "color", tableWith("parts") ? ["category", "part"] : ["category"]);
  const choices = [stackControl, host.control, coloring.control];
  const tracks = layOutTracks(drawings, host.value);
  if (!tracks.some(({ kind }) => kind !== "heading")) {
    refill(
      content,
      card("Timeline", "There is nothing to draw without the host's threads", toolbar(choices)),
    );
    return;
  }
  const found = lightUp(tracks);
  const viewport = new Viewport(tracks, wholeOf(tracks), coloring.value);
  const destinations = destinationsOf(tracks, viewport.whole);
  const marks = new Marks(viewport, drawings);
  installGestures(viewport, marks);
  const jumps = [...destinations].map(([show, stretch]) =>
    button(stretch.title, () => {
      viewport.jump(stretch, show);
      viewport.canvas.focus({ preventScroll: true });
    }),
  );
  const joined = joinedEventsText(drawings);
  const section = html(
    "section",
    { class: "card timeline" },
    toolbar(
      html("h2", {}, "Timeline"),
      finder(viewport, (pick) => marks.pick(pick), found),
      choices,
    ),
    toolbar(html("span", { class: "jumps" }, jumps)),
    viewport.box,
    marks.measured,
    marks.picked,
    colorLegends(tracks, coloring.value),
    joined && html("p", { class: "notice" }, joined),
    html("p", { class: "muted help" }, `${TIMELINE_KEYS} ${omissionsText(drawings)}`),
  );
  refill(content, section, marks.tables);
  showOpening(marks, destinations, found);
}

function canvasCards() {
  const { rank } = selected().selection;
  const stack = rank === undefined && drawnRanks.length > 1 ? stackChooser() : undefined;
  const ranks = stack?.ranks ?? drawnRanks.filter((own) => (rank ?? `${own}`) === `${own}`);
  if (!ranks.length)
    return [card("Timeline", `This page has no timeline of rank ${rank}`), ...selectionCards([])];
  const content = html("div", { class: "cards timeline-content", "aria-busy": "true" });
  const signal = viewSignal();
  drawingsOf(ranks).then((drawings) => {
    if (signal.aborted) return;
    fillTimeline(content, drawings, stack?.control);
    content.ariaBusy = null;
  });
  return [content];
}

export function timelineView() {
  if (!drawnRanks.length && !hasBins()) return undefined;
  return () => (drawnRanks.length ? canvasCards() : [...binCards(), ...selectionCards([])]);
}
