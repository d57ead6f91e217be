// One colour for each category, from the colour-blind safe palettes of Okabe and Ito and of Paul Tol.
// The commonest categories get those that are easiest to tell apart; a name always stands beside a colour.

const categoryColors = new Map([
  ["gemm", "#0072b2"],
  ["attention", "#e69f00"],
  ["elementwise", "#56b4e9"],
  ["conv", "#009e73"],
  ["communication", "#d55e00"],
  ["normalization", "#cc79a7"],
  ["memory", "#ddcc77"],
  ["moe", "#6a51c2"],
  ["quantization", "#a3316b"],
  ["linear_attention", "#997700"],
  ["reduction", "#44bb99"],
  ["softmax", "#ee8866"],
  ["embedding", "#aaaa00"],
  ["indexing", "#aa4499"],
  ["optimizer", "#117733"],
  ["pooling", "#bbccee"],
  ["wait", "#5b6472"],
  ["other", "#98a2b3"],
]);

const spareColors = ["#77aadd", "#ffaabb", "#bbcc33", "#99ddff", "#eedd88", "#cc6677", "#33bbee", "#ee3377"];

/** Parts that share a category get colours of their own. */
const partColors = new Map([
  ["inputs", "#5b6472"],
  ["qkv_proj", "#0072b2"],
  ["o_proj", "#44bb99"],
  ["gate_up_proj", "#117733"],
  ["down_proj", "#332288"],
  ["other_proj", "#77aadd"],
  ["lm_head", "#882255"],
  ["norm", "#cc79a7"],
  ["rope", "#eedd88"],
  ["kv_cache", "#ddcc77"],
  ["activation", "#bbcc33"],
  ["router", "#ee8866"],
  ["experts", "#6a51c2"],
  ["shared_experts", "#bbccee"],
  ["sampling", "#ee3377"],
]);

/** A user's own category gets a colour by its name, so that it is the same in every report.
 * @param {string | null | undefined} category */
export function categoryColor(category) {
  const name = category ?? "other";
  const known = categoryColors.get(name);
  if (known) return known;
  const hash = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 65521, 0);
  return spareColors[hash % spareColors.length];
}

/** @param {string | null | undefined} part */
export function partColor(part) {
  return partColors.get(part ?? "") ?? categoryColor(part);
}

/** For things that have no colour of their own, such as the lines of a chart.
 * @param {number} index */
export function seriesColor(index) {
  const colors = [...categoryColors.values()];
  return colors[index % colors.length];
}

/** Halfway to white.
 * @param {string} color */
export function paler(color) {
  const channels = [1, 3, 5].map((at) => (Number.parseInt(color.slice(at, at + 2), 16) + 255) >> 1);
  return `#${channels.map((channel) => channel.toString(16)).join("")}`;
}

/** Black or white, whichever reads better on the colour.
 * @param {string} color */
export function inkOn(color) {
  const [red, green, blue] = [1, 3, 5].map(
    (at) => (Number.parseInt(color.slice(at, at + 2), 16) / 255) ** 2.2,
  );
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.18 ? "#0b1220" : "#ffffff";
}
