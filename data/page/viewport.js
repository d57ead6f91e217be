// The timeline's canvas: what is in view, what is picked, and drawing it at most once a frame.
import { pushSettings, replaceSettings, viewSignal } from "./address.js";
import { paintArrows } from "./arrows.js";
import { html } from "./dom.js";
import { formatExactTime } from "./format.js";
import { coveredTime, indicesWithin } from "./lines.js";
import { boxOf, CANVAS_FONT, paintTrack, xOf } from "./painter.js";
import { busyShares, paintAxis, paintStrip, paintTitle, RULERS_HEIGHT, STRIP_HEIGHT } from "./rulers.js";
import { onThemeChange } from "./theme.js";
import { pickOf } from "./tracks.js";

/** @import { Stretch } from "./lines.js" */
/** @import { Palette, Scene } from "./painter.js" */
/** @import { Pick, Track } from "./tracks.js" */

const SHORTEST_VIEW_US = 0.1;
const TITLES_WIDTH = 116;
/** On a phone, the titles get this share of the width instead. */
const TITLES_SHARE = 0.22;
/** How far from a thin span the pointer still means it. */
const PICK_SLACK_PX = 3;
/** The GPU's tracks stay in view while the host's scroll, if they leave those this much. */
const LEAST_SCROLLING_PX = 70;
/** Of a stretch's length, on each side of it. */
const FIT_MARGIN = 0.1;
/** Browsers limit how often the address may change. */
const ADDRESS_DELAY_MS = 150;

/** @param {HTMLElement} element
 * @returns {Palette} */
function paletteOf(element) {
  const entries = ["surface", "raised", "rule", "ink", "muted", "accent", "busy", "worse"].map((name) => {
    element.style.color = `var(--${name})`;
    return [name, getComputedStyle(element).color];
  });
  return Object.fromEntries(entries);
}

export class Viewport {
  /** @param {Track[]} tracks
   * @param {Stretch} whole
   * @param {string} coloring */
  constructor(tracks, whole, coloring) {
    this.tracks = tracks;
    this.whole = whole;
    this.coloring = coloring;
    this.shown = whole;
    this.shares = busyShares(tracks, whole);
    /** @type {Stretch | undefined} what is measured */
    this.mark = undefined;
    /** @type {Pick | undefined} the span from which the mark reaches to the selected one */
    this.origin = undefined;
    /** @type {Pick | undefined} */
    this.hovered = undefined;
    /** @type {Pick | undefined} */
    this.selected = undefined;
    /** @type {Palette | undefined} */
    this.palette = undefined;
    this.isDue = false;
    this.addressTimer = 0;
    this.signal = viewSignal();

    // The canvas sticks to the top of a box that scrolls, and is painted as far down as the box has scrolled.
    const last = tracks[tracks.length - 1];
    this.canvas = html("canvas", { tabindex: 0, role: "application", "aria-label": "Timeline" });
    const content = html(
      "div",
      { style: `height:${RULERS_HEIGHT + last.top + last.height + 8}px` },
      this.canvas,
    );
    this.box = html("div", { class: "viewport", onscroll: () => this.repaint() }, content);
    new ResizeObserver(() => this.paint()).observe(this.box);
    onThemeChange(() => {
      this.palette = undefined;
      this.repaint();
    }, this.signal);
  }

  get left() {
    return Math.round(Math.min(TITLES_WIDTH, this.box.clientWidth * TITLES_SHARE));
  }

  /** Of the tracks above the host's and the memory's; 0 where all tracks scroll. */
  get pinnedHeight() {
    const [first, last] = [this.tracks[0], this.tracks[this.tracks.length - 1]];
    const gpu = this.tracks.findLast(({ device }) => device !== undefined);
    const height = gpu && first.drawing === last.drawing ? gpu.top + gpu.height + 1 : 0;
    return height + LEAST_SCROLLING_PX <= this.box.clientHeight - RULERS_HEIGHT ? height : 0;
  }

  /** Sets each track's `y`. Returns those in view that scroll, and those that do not. */
  placeTracks() {
    const [{ pinnedHeight }, { scrollTop, clientHeight }] = [this, this.box];
    for (const track of this.tracks) track.y = track.top - (track.top < pinnedHeight ? 0 : scrollTop);
    return {
      pinned: this.tracks.filter(({ top }) => top < pinnedHeight),
      scrolling: this.tracks.filter(
        ({ top, y, height }) => top >= pinnedHeight && y + height > pinnedHeight && y < clientHeight,
      ),
    };
  }

  /** Scrolls, if need be, so that the track is in sight.
   * @param {Track} track
   * @param {boolean} [isLast] even if it is, so that it comes last and those above it show */
  scrollTo({ top, height }, isLast) {
    const { box, pinnedHeight } = this;
    if (top < pinnedHeight) return;
    const lowest = top + 2 * height + RULERS_HEIGHT - box.clientHeight;
    box.scrollTop = isLast ? lowest : Math.max(lowest, Math.min(box.scrollTop, top - pinnedHeight));
  }

  /** @param {number} x on the canvas
   * @param {Stretch} stretch that fills the width */
  timeAt(x, { from, to } = this.shown) {
    return from + ((to - from) * (x - this.left)) / (this.box.clientWidth - this.left);
  }

  /** @param {number} y on the canvas */
  trackAt(y) {
    const [down, { pinned, scrolling }] = [y - RULERS_HEIGHT, this.placeTracks()];
    const tracks = down < this.pinnedHeight ? pinned : scrolling;
    return down < 0 ? undefined : tracks.find((track) => down >= track.y && down < track.y + track.height);
  }

  /** @param {number} x
   * @param {number} y
   * @returns {Pick | undefined} */
  pickAt(x, y) {
    const track = this.trackAt(y);
    if (!track || x < this.left) return undefined;
    const [time, slack] = [this.timeAt(x) - track.shift, this.timeAt(x + PICK_SLACK_PX) - this.timeAt(x)];
    const { spans } = track;
    const index =
      indicesWithin(spans, time, time).at(-1) ??
      indicesWithin(spans, time - slack, time + slack)
        .sort((a, b) => coveredTime(spans, b) - coveredTime(spans, a))
        .at(0);
    return index === undefined ? undefined : pickOf(track, index);
  }

  /** Shows the stretch, or the nearest that keeps some of the trace in sight.
   * @param {Stretch} stretch */
  show({ from, to }) {
    const wholeLength = this.whole.to - this.whole.from;
    const length = Math.max(SHORTEST_VIEW_US, Math.min(to - from, 2 * wholeLength));
    const middle = Math.max(this.whole.from, Math.min((from + to) / 2, this.whole.to));
    this.shown = { from: middle - length / 2, to: middle + length / 2 };
    this.repaint();
  }

  /** As `show`, for the reader's own moves, which the address records.
   * @param {Stretch} stretch */
  move(stretch) {
    this.show(stretch);
    clearTimeout(this.addressTimer);
    this.addressTimer = window.setTimeout(() => this.record(), ADDRESS_DELAY_MS);
  }

  /** @param {Stretch} stretch
   * @param {number} margin on each side, as a share of its length */
  fit({ from, to }, margin = FIT_MARGIN) {
    this.move({ from: from - (to - from) * margin, to: to + (to - from) * margin });
  }

  /** A move that Back undoes.
   * @param {Stretch} stretch
   * @param {string} name its value of the setting `show` */
  jump(stretch, name) {
    clearTimeout(this.addressTimer);
    pushSettings({ show: name, from: null, to: null });
    this.show(stretch);
  }

  record() {
    if (!this.signal.aborted)
      replaceSettings({ from: this.shown.from.toFixed(3), to: this.shown.to.toFixed(3) });
  }

  /** @param {number} factor above 1 to see more
   * @param {number} [pivot] the time that stays in place */
  zoom(factor, pivot = (this.shown.from + this.shown.to) / 2) {
    const { from, to } = this.shown;
    const longest = 2 * (this.whole.to - this.whole.from);
    const allowed = Math.max(SHORTEST_VIEW_US, Math.min((to - from) * factor, longest)) / (to - from);
    this.move({ from: pivot - (pivot - from) * allowed, to: pivot + (to - pivot) * allowed });
  }

  /** @param {number} pixels to the right, where the later times are */
  pan(pixels) {
    const change = this.timeAt(pixels) - this.timeAt(0);
    this.move({ from: this.shown.from + change, to: this.shown.to + change });
  }

  repaint() {
    if (this.isDue) return;
    this.isDue = true;
    requestAnimationFrame(() => {
      this.isDue = false;
      this.paint();
    });
  }

  paint() {
    const { canvas, box, tracks, coloring, pinnedHeight } = this;
    const [width, height] = [box.clientWidth, box.clientHeight];
    const context = canvas.getContext("2d");
    if (!context || !width) return;
    this.palette ??= paletteOf(canvas);
    const [across, down] = [width, height].map((pixels) => Math.round(pixels * devicePixelRatio));
    if (canvas.width !== across || canvas.height !== down)
      Object.assign(canvas, { width: across, height: down });
    canvas.style.height = `${height}px`;
    context.reset();
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = CANVAS_FONT;
    context.textBaseline = "middle";
    /** @type {Scene} */
    const scene = {
      context,
      palette: this.palette,
      tracks,
      ...this.shown,
      left: this.left,
      right: width,
      coloring,
      pinnedHeight,
    };
    paintStrip(scene, this.whole, this.shares);
    paintAxis(scene, height);

    const { pinned, scrolling } = this.placeTracks();
    /** @type {(left: number, top: number, paint: () => void) => void} */
    const clipped = (left, top, paint) => {
      context.save();
      context.beginPath();
      context.rect(left, top, width, height);
      context.clip();
      paint();
      context.restore();
    };
    context.translate(0, RULERS_HEIGHT);
    for (const track of [...pinned, ...scrolling]) {
      const top = track.top < pinnedHeight ? 0 : pinnedHeight;
      clipped(0, top, () => paintTitle(scene, track));
      clipped(scene.left, top, () => paintTrack(scene, track));
    }
    context.fillStyle = this.palette.muted;
    if (pinnedHeight && box.scrollTop) context.fillRect(0, pinnedHeight, width, 1);
    clipped(scene.left, 0, () => this.paintPicks(scene, [...pinned, ...scrolling]));
    clipped(scene.left, -RULERS_HEIGHT, () => this.paintMark(scene));
  }

  /** @param {Scene} scene
   * @param {Track[]} visible */
  paintPicks(scene, visible) {
    const { context, palette } = scene;
    const picks = [this.hovered, this.origin, this.selected].flatMap((pick) => pick ?? []);
    paintArrows(scene, picks);
    context.strokeStyle = palette.ink;
    for (const pick of picks) {
      const box = boxOf(scene, pick);
      context.lineWidth = pick === this.hovered ? 1 : 2;
      if (box[2] >= 0 && visible.includes(pick.track)) context.strokeRect(...box);
    }
  }

  /** Its ends across all tracks, and its length on the axis.
   * @param {Scene} scene */
  paintMark(scene) {
    if (!this.mark) return;
    const { context, palette } = scene;
    const { from, to } = this.mark;
    const [left, right] = [from, to].map((us) =>
      Math.max(scene.left - 2, Math.min(scene.right + 2, xOf(scene, us))),
    );
    if (right < scene.left || left > scene.right) return;
    const [top, height] = [STRIP_HEIGHT + 3 - RULERS_HEIGHT, 18];
    const text = formatExactTime(to - from);
    const width = context.measureText(text).width + 10;
    const textLeft = Math.max(scene.left, Math.min(scene.right - width, (left + right - width) / 2));
    context.fillStyle = palette.accent;
    for (const x of [left, right]) context.fillRect(x - 0.75, top, 1.5, this.box.clientHeight);
    context.fillRect(left, top, right - left, height);
    context.fillRect(textLeft, top, width, height);
    context.fillStyle = palette.surface;
    context.fillText(text, textLeft + 5, top + height / 2 + 1);
  }
}
