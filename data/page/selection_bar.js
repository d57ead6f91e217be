// The controls of the selection, and its totals. They stand above every view.
import { applySettings } from "./address.js";
import { button } from "./controls.js";
import { html } from "./dom.js";
import { drawnRanks } from "./drawing.js";
import { formatCount, formatShare, formatTime } from "./format.js";
import { exactSum } from "./narrowing.js";
import { distinct, report, sumOf, tableWith } from "./report.js";
import { hasRanks, SELECTION_TITLES, selected, storedPlaces } from "./selection.js";

/** The settings that point into what was selected before. */
const STALE_SETTINGS = ["from", "to", "show", "pick", "mark", "open", "zoom", "row"];

/** @param {Record<string, string | null>} changes */
export function changeSelection(changes) {
  applySettings({ ...Object.fromEntries(STALE_SETTINGS.map((key) => [key, null])), ...changes });
}

/** @param {string} key */
function titleOf(key) {
  return SELECTION_TITLES.get(key)?.replace(/^./, (letter) => letter.toUpperCase()) ?? key;
}

/** @param {string} key
 * @param {any[]} values */
function choiceOf(key, values) {
  const value = selected().selection[key] ?? "";
  if (values.length < 2) return undefined;
  const options = [...new Set(["", ...values.map(String), value])].map((option) =>
    html("option", { value: option, selected: option === value }, option || "all"),
  );
  const onchange = () => changeSelection({ [key]: select.value });
  const select = html("select", { "aria-label": titleOf(key), "data-setting": key, onchange }, options);
  return html("label", {}, titleOf(key), select);
}

/** @param {string} key
 * @param {number[]} numbers those that there are, where that is known */
function numberOf(key, numbers) {
  const value = selected().selection[key] ?? "";
  if (!/^\d*$/.test(value)) return undefined;
  const input = html("input", {
    type: "number",
    min: numbers.length ? numbers.reduce((a, b) => Math.min(a, b)) : 0,
    max: numbers.length > 0 && numbers.reduce((a, b) => Math.max(a, b)),
    value,
    placeholder: "all",
    "aria-label": titleOf(key),
    "data-setting": key,
    onchange: () => changeSelection({ [key]: input.value }),
  });
  return html("label", {}, titleOf(key), input);
}

/** @param {string} key
 * @param {string} value */
function chipOf(key, value) {
  const shortName = key === "kernel" && selected().places?.[0]?.short_name;
  const shown =
    shortName || (key === "module" || key === "instance" ? value.split("/").slice(-2).join("/") : value);
  const attributes = {
    type: "button",
    class: "chip",
    title: value,
    onclick: () => changeSelection({ [key]: null }),
  };
  return html(
    "button",
    { ...attributes, "aria-label": `Unselect ${SELECTION_TITLES.get(key)} ${shown}` },
    html("span", {}, `${titleOf(key)}: ${shown}`),
  );
}

function totals() {
  const { places } = selected();
  if (!places) return undefined;
  const [count, time] = [sumOf(places, "count"), exactSum(places)];
  const share = formatShare(time, report.summary.gpu_time_us);
  const text = `${formatCount(count)} GPU event${count === 1 ? "" : "s"}, ${formatTime(time)}${share && ` (${share} of all)`}`;
  return html("b", { class: "totals", title: `${time} µs` }, text);
}

/** @param {string} table
 * @param {string} key */
function valuesIn(table, key) {
  return distinct(tableWith(table, key)?.rows ?? [], key);
}

export function selectionBar() {
  const { selection, lack } = selected();
  if (report.command !== "analyze" || !report.summary.gpu_event_count) return [];
  const [isDrawn, steps] = [drawnRanks.length > 0, valuesIn("steps", "step")];
  const hasLayers = report.summary.layer_count || valuesIn("module_tree", "is_layer").some(Boolean);
  const phases = tableWith("phases") ? valuesIn("phases", "phase") : distinct(storedPlaces(), "phase");
  const controls = {
    rank:
      hasRanks &&
      choiceOf(
        "rank",
        valuesIn("ranks", "rank").sort((a, b) => a - b),
      ),
    phase: choiceOf("phase", phases),
    step: isDrawn && steps.length > 1 && numberOf("step", steps),
    layer: isDrawn && hasLayers && numberOf("layer", []),
    part: isDrawn && choiceOf("part", valuesIn("parts", "part")),
  };
  const keys = Object.keys(selection);
  const chips = keys.filter((key) => !Reflect.get(controls, key)).map((key) => chipOf(key, selection[key]));
  const clear = () => changeSelection(Object.fromEntries(keys.map((key) => [key, null])));
  const items = [...Object.values(controls), ...chips, totals(), keys.length && button("Select all", clear)];
  return [
    items.some(Boolean) && html("div", { class: "toolbar" }, items),
    lack && html("p", { class: "notice" }, lack),
  ];
}
