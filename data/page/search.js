// Lighting up what is selected and what a search finds on the timeline, and going from one find to the next.
import { applySettings } from "./address.js";
import { searchBox, searchText } from "./controls.js";
import { html } from "./dom.js";
import { formatCount, formatTime } from "./format.js";
import { frameSpan } from "./gestures.js";
import { coveredTime, firstPassing } from "./lines.js";
import { selected, spanTest, takesStep } from "./selection.js";
import { pickOf, stretchOfPick } from "./tracks.js";

/** @import { Drawing, Label, Spans } from "./drawing.js" */
/** @import { Pick, Track } from "./tracks.js" */
/** @import { Viewport } from "./viewport.js" */

/** The report writes the frame "a/model.py(12): forward" as "model.py:12 forward", so for a frame it is
 * enough that it has each word; in a finding's place, each after the op.
 * @param {Label} label
 * @param {string} text in lower case */
function isFound({ kind, name = "", kernel = "", category, part, op = "" }, text) {
  const own = `${name}\n${kernel}`.toLowerCase();
  if (kind === "frames")
    return text
      .replace(/^.* at /, "")
      .split(/[\s():]+/)
      .every((word) => own.includes(word));
  return own.includes(text) || part === text || category === text || op.toLowerCase() === text;
}

/** Whether the search finds something in these drawings, but only among Python frames.
 * @param {Drawing[]} drawings */
export function findsOnlyFrames(drawings) {
  const text = searchText("q");
  const found = text ? drawings.flatMap(({ labels }) => labels.filter((label) => isFound(label, text))) : [];
  return found.length > 0 && found.every(({ kind }) => kind === "frames");
}

/** What the selection takes of a track; undefined where it says nothing of the track.
 * @param {Track} track
 * @param {(spans: Spans, index: number) => boolean} isTaken of a stream
 * @returns {((index: number) => boolean) | undefined} */
function selectionTest({ kind, spans, drawing: { labels } }, isTaken) {
  const { selection } = selected();
  if (kind === "stream" && Object.keys(selection).some((key) => key !== "rank"))
    return (index) => isTaken(spans, index);
  if (kind === "steps" && selection.step) return (index) => takesStep(selection, labels[spans.labels[index]]);
  if (kind === "layers" && selection.layer)
    return (index) => `${labels[spans.labels[index]].layer}` === selection.layer;
  return undefined;
}

/** Sets each track's `lit`. Returns the tracks in which the search finds something.
 * @param {Track[]} tracks */
export function lightUp(tracks) {
  const text = searchText("q");
  return [...new Set(tracks.map(({ drawing }) => drawing))].flatMap((drawing) => {
    const isTaken = spanTest(selected().selection, drawing);
    const found = Uint8Array.from(drawing.labels, (label) => Number(text !== "" && isFound(label, text)));
    const kinds = new Set(drawing.labels.filter((_, at) => found[at]).map(({ kind }) => kind));
    const isOnHost = drawing.lanes.some(({ kind, thread }) => thread !== undefined && kinds.has(kind));
    return tracks.filter((track) => {
      if (track.drawing !== drawing) return false;
      // Tracks of a kind in which nothing is found stay as they are, for the reader to find their way by.
      const isSearched = track.kind === "host" ? isOnHost : kinds.has(/** @type {any} */ (track.kind));
      const [test, { labels }] = [selectionTest(track, isTaken), track.spans];
      const lit = isSearched || test ? new Uint8Array(labels.length) : undefined;
      for (let index = 0; lit && index < lit.length; index++) {
        lit[index] = Number((!isSearched || found[labels[index]] === 1) && (!test || test(index)));
      }
      track.lit = lit;
      return isSearched && lit?.includes(1);
    });
  });
}

/** @param {Track[]} tracks those with finds
 * @returns {Pick | undefined} */
export function longestFind(tracks) {
  let longest = { track: tracks[0], index: -1, time: -1 };
  for (const track of tracks) {
    track.lit?.forEach((isLit, index) => {
      const time = isLit && !track.spans.joined?.[index] ? coveredTime(track.spans, index) : -1;
      if (time > longest.time) longest = { track, index, time };
    });
  }
  return longest.index < 0 ? undefined : pickOf(longest.track, longest.index);
}

/** The first find after `last`, or without one from a time on. Finds are ordered by start, then by track.
 * @param {Track[]} tracks those with finds
 * @param {number} time
 * @param {Pick} [last]
 * @returns {Pick | undefined} */
function findAfter(tracks, time, last) {
  const picks = tracks.flatMap((track, number) => {
    const { starts } = track.spans;
    const isAbove = last && number < tracks.indexOf(last.track);
    const first = firstPassing(starts.length, (at) =>
      isAbove ? starts[at] + track.shift > time : starts[at] + track.shift >= time,
    );
    const index = track.lit?.indexOf(1, track === last?.track ? last.index + 1 : first) ?? -1;
    return index < 0 ? [] : pickOf(track, index);
  });
  return picks.sort((a, b) => stretchOfPick(a).from - stretchOfPick(b).from)[0];
}

/** @param {Track[]} tracks those with finds */
function foundText(tracks) {
  let [count, time] = [0, 0];
  for (const { lit, spans } of tracks) {
    lit?.forEach((isLit, index) => {
      if (!isLit || spans.joined?.[index]) return;
      count++;
      time += coveredTime(spans, index);
    });
  }
  /** @param {Track} track */
  const isThinned = ({ kind, drawing }) =>
    kind === "host"
      ? drawing.lanes.some((lane) => lane.shortest || lane.shortestElsewhere)
      : !drawing.hasAllWork;
  const among = tracks.some(isThinned) ? " among those that the page has" : "";
  return count ? `${formatCount(count)} found${among}, ${formatTime(time)} in all` : "0 found";
}

/** The search box, and what it has found.
 * @param {Viewport} viewport
 * @param {(pick: Pick) => void} select
 * @param {Track[]} found the tracks in which the address's search finds something */
export function finder(viewport, select, found) {
  const status = html("span", { class: "muted found", "aria-live": "polite" });
  const drawings = [...new Set(viewport.tracks.map(({ drawing }) => drawing))];
  const isHidden = () => !found.length && findsOnlyFrames(drawings);
  const describe = () => {
    status.textContent =
      searchText("q") && (isHidden() ? "Enter shows it among the Python frames" : foundText(found));
  };
  const input = searchBox("Find a kernel or function", "q", () => {
    found = lightUp(viewport.tracks);
    describe();
    viewport.repaint();
  });
  input.onkeydown = ({ key }) => {
    if (key !== "Enter") return;
    if (isHidden()) return applySettings({ host: "python", from: null, to: null, show: null, pick: null });
    const { selected: pick, shown } = viewport;
    const last = pick && found.includes(pick.track) && pick.track.lit?.[pick.index] ? pick : undefined;
    const next =
      findAfter(found, last ? stretchOfPick(last).from : shown.from, last) ?? findAfter(found, -Infinity);
    if (!next) return;
    select(next);
    frameSpan(viewport, next);
  };
  describe();
  return [input, status];
}
