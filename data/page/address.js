// The address holds the page's whole state, as #VIEW?KEY=VALUE&..., and a view is drawn from it alone.

/** A setting that is null, undefined or "" is left out of the address.
 * @typedef {Record<string, string | number | null | undefined>} Settings */

let redraw = () => {};
let visit = new AbortController();

function parseAddress() {
  const [view, ...query] = location.hash.slice(1).split("?");
  return { view, settings: new URLSearchParams(query.join("?")) };
}

export function currentView() {
  return parseAddress().view;
}

/** @param {string} key */
export function setting(key) {
  return parseAddress().settings.get(key) ?? "";
}

/** Undefined when it is absent or no number.
 * @param {string} key */
export function numberSetting(key) {
  const value = Number.parseFloat(setting(key));
  return Number.isFinite(value) ? value : undefined;
}

/** @param {string} view
 * @param {Settings} settings */
export function addressOf(view, settings = {}) {
  const given = Object.entries(settings).filter(([, value]) => (value ?? "") !== "");
  const query = new URLSearchParams(given.map(([key, value]) => [key, String(value)])).toString();
  return query ? `#${view}?${query}` : `#${view}`;
}

/** @param {Settings} changes */
function changedAddress(changes) {
  const { view, settings } = parseAddress();
  return addressOf(view, { ...Object.fromEntries(settings), ...changes });
}

/** Records a change that Back should undo.
 * @param {Settings} changes */
export function pushSettings(changes) {
  const address = changedAddress(changes);
  if (address !== location.hash) history.pushState(null, "", address);
}

/** Records one of a stream of small changes, such as typing or panning.
 * @param {Settings} changes */
export function replaceSettings(changes) {
  history.replaceState(history.state, "", changedAddress(changes));
}

/** Records the change, and draws the view anew.
 * @param {Settings} changes */
export function applySettings(changes) {
  pushSettings(changes);
  redraw();
}

/** A set of row numbers in the address, such as the branches that the reader opened or closed.
 * @param {string} key */
export function toggledRows(key) {
  const numbers = new Set(setting(key).split(".").filter(Boolean).map(Number));
  return {
    /** @param {number} number */
    has: (number) => numbers.has(number),
    /** @param {number} number */
    toggle(number) {
      if (!numbers.delete(number)) numbers.add(number);
      replaceSettings({ [key]: [...numbers].join(".") });
    },
  };
}

/** Aborts when the view that is now being drawn leaves the screen. */
export function viewSignal() {
  return visit.signal;
}

/** Calls `draw` now, and whenever the address asks for something else.
 * @param {(isArrival: boolean) => void} draw told whether a link, Back or loading led here, and no control */
export function followAddress(draw) {
  /** @param {boolean} isArrival */
  const show = (isArrival) => {
    visit.abort();
    visit = new AbortController();
    draw(isArrival);
  };
  redraw = () => show(false);
  addEventListener("hashchange", () => show(true));
  show(true);
}
