// Controls whose value lives in the address.
import { applySettings, replaceSettings, setting } from "./address.js";
import { html } from "./dom.js";

/** @import { Child } from "./dom.js" */

/** @param {...(Child | Child[])} controls */
export function toolbar(...controls) {
  return controls.flat().some(Boolean) && html("div", { class: "toolbar" }, ...controls);
}

/** @param {string} text
 * @param {() => void} onclick */
export function button(text, onclick) {
  return html("button", { type: "button", onclick }, text);
}

/** One of `values`, as the setting `key` has it. There is no control when there is no choice to make.
 * @param {string} label
 * @param {string} key
 * @param {string[]} values
 * @param {{names?: string[], initial?: string, resets?: string[]}} options `resets` names the settings
 *   that lose their meaning with another choice */
export function chooser(label, key, values, { names = values, initial = values[0], resets = [] } = {}) {
  const value = values.includes(setting(key)) ? setting(key) : initial;
  const onchange = () =>
    applySettings({
      ...Object.fromEntries(resets.map((other) => [other, null])),
      [key]: select.value === initial ? null : select.value,
    });
  const select = html(
    "select",
    { "aria-label": label, "data-setting": key, onchange },
    values.map((option, index) =>
      html("option", { value: option, selected: option === value }, names[index]),
    ),
  );
  const control = values.length > 1 && html("label", {}, label, select);
  return { value, index: values.indexOf(value), control };
}

/** A choice of one value, or of all: "".
 * @param {string} label
 * @param {string} key
 * @param {string[]} values
 * @param {string[]} [resets] */
export function filterChooser(label, key, values, resets) {
  const offered = values.length > 1 ? values : [];
  return chooser(label, key, ["", ...offered], { names: ["all", ...offered], resets });
}

/** How many levels of a tree are open.
 * @param {string} key
 * @param {number} levels
 * @param {number} initial
 * @param {string[]} resets */
export function depthChooser(key, levels, initial, resets) {
  const depths = Array.from({ length: levels }, (_, index) => `${index + 1}`);
  const { value, control } = chooser("Depth", key, depths, {
    initial: `${Math.min(initial, levels)}`,
    resets,
  });
  return { value: Number(value), control };
}

/** What the search box of `key` holds, ready for matching.
 * @param {string} key */
export function searchText(key) {
  return setting(key).trim().toLowerCase();
}

/** @param {string} label
 * @param {string} key
 * @param {() => void} search called on each change, once the address has it */
export function searchBox(label, key, search) {
  const oninput = () => {
    replaceSettings({ [key]: input.value });
    search();
  };
  const attributes = {
    type: "search",
    placeholder: label,
    "aria-label": label,
    "data-setting": key,
    value: setting(key),
    oninput,
  };
  const input = html("input", attributes);
  return input;
}
