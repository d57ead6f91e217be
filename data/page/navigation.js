// The links to the views, and to the tables by subject.
import { addressOf } from "./address.js";
import { html } from "./dom.js";
import { formatCount } from "./format.js";
import { selected } from "./selection.js";

/** @import { Child } from "./dom.js" */

/** A view without data has nothing to draw.
 * @typedef {{id: string, title: string, size?: number, draw: (() => Child[]) | undefined}} View */

/** A table joins the first group that its name matches. */
const TABLE_GROUPS = [
  { title: "Summary", names: /^(summary|findings|advice|causes|replacements|devices|speedups)$/ },
  { title: "Steps", names: /^(step|between_steps|phases|graphs|replays)/ },
  {
    title: "Kernels and ops",
    names: /kernel|^(categories|ops|op_|ceilings|fusable|occupancy|counters|events)/,
  },
  { title: "Model", names: /^(module|part|layer|model)/ },
  { title: "Waiting", names: /^(critical|syncs|idle|gaps|queues|pauses|timeline)/ },
  { title: "Host", names: /^(cpu_|host|python|annotations|runtime|launches)/ },
  { title: "Memory", names: /memory|alloc|^copies/ },
  {
    title: "Ranks",
    names: /^(rank|collective|communication|pipeline|straggler|process_groups|dumped_groups|hang|what_if)/,
  },
  { title: "Other", names: /./ },
];

/** So few tables need no folding. */
const MOST_UNFOLDED_TABLES = 8;

/** @param {View} view */
function viewLink({ id, title, size }) {
  return html(
    "a",
    { href: `#${id}`, "data-leads-to": id },
    html("span", {}, title),
    size && html("small", {}, formatCount(size)),
  );
}

/** @param {View} view */
function groupOf({ id }) {
  return TABLE_GROUPS.find(({ names }) => names.test(id.slice("table/".length)));
}

/** @param {View[]} tables */
function tableLinks(tables) {
  if (tables.length <= MOST_UNFOLDED_TABLES) return tables.map(viewLink);
  return TABLE_GROUPS.map((group) => {
    const links = tables.filter((view) => groupOf(view) === group).map(viewLink);
    return links.length && html("details", {}, html("summary", {}, group.title), links);
  });
}

/** @param {View[]} charts
 * @param {View[]} tables */
export function navigationBar(charts, tables) {
  // On a phone, the tables' links would hide the view.
  const menu = html(
    "select",
    {
      class: "table-menu",
      "aria-label": "Tables",
      onchange: () => location.assign(addressOf(menu.value, selected().selection)),
    },
    html("option", { value: "", disabled: true }, "Tables"),
    TABLE_GROUPS.map((group) => {
      const options = tables
        .filter((view) => groupOf(view) === group)
        .map(({ id, title }) => html("option", { value: id }, title));
      return options.length && html("optgroup", { label: group.title }, options);
    }),
  );
  return html(
    "nav",
    { "aria-label": "Views" },
    html("div", { class: "view-links" }, html("b", { class: "brand" }, "tpa"), charts.map(viewLink)),
    menu,
    html("div", { class: "table-links" }, html("h2", {}, "Tables"), tableLinks(tables)),
  );
}

/** Has the links keep the selection, marks the view's, and unfolds its group.
 * @param {HTMLElement} bar
 * @param {View} view */
export function updateLinks(bar, view) {
  for (const menu of bar.querySelectorAll("select")) menu.value = view.id.startsWith("table/") ? view.id : "";
  for (const link of bar.querySelectorAll("a")) {
    const wasCurrent = link.ariaCurrent;
    link.href = addressOf(link.dataset.leadsTo ?? "", selected().selection);
    link.ariaCurrent = link.dataset.leadsTo === view.id ? "page" : null;
    if (!link.ariaCurrent || wasCurrent) continue;
    link.closest("details")?.setAttribute("open", "");
    link.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
}
