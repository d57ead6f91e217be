// The frame around the views, and the address that chooses one.
import { architectureView } from "./architecture.js";
import { comparisonView } from "./comparison.js";
import { html, refill } from "./dom.js";
import { flameView } from "./flame.js";
import { formatCell, formatCount } from "./format.js";
import { grid } from "./grid.js";
import { modulesView } from "./modules.js";
import { overviewView } from "./overview.js";
import { ranksView } from "./ranks.js";
import { report } from "./report.js";
import { rooflineView } from "./roofline.js";
import { timelineView } from "./timeline.js";
import { hideTip, installTips } from "./tooltip.js";
import { card } from "./widgets.js";

/** @import { Child } from "./dom.js" */

/** @typedef {{id: string, title: string, size?: number, draw: (() => Child[]) | undefined}} View */

function summaryView() {
  const rows = report.summaryColumns.map((column) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, column.heading),
      html("td", { class: "number" }, formatCell(column, report.summary[column.key])),
      html("td", { class: "muted" }, column.help),
    ),
  );
  return [
    card("Key figures", "", html("div", { class: "grid prose" }, html("table", {}, html("tbody", {}, rows)))),
  ];
}

/** @type {View[]} a view without data has nothing to draw */
const chartViews = [
  { id: "overview", title: "Overview", draw: overviewView() },
  { id: "comparison", title: "Side by side", draw: comparisonView() },
  { id: "modules", title: "Modules", draw: modulesView() },
  { id: "architecture", title: "Architecture", draw: architectureView() },
  { id: "flame", title: "Flame graph", draw: flameView() },
  { id: "roofline", title: "Roofline", draw: rooflineView() },
  { id: "timeline", title: "Timeline", draw: timelineView() },
  { id: "ranks", title: "Ranks", draw: ranksView() },
].filter(({ draw }) => draw);

/** @type {View[]} */
const tableViews = [
  { id: "table/summary", title: "Key figures", draw: summaryView },
  ...report.tables
    .filter((table) => !table.hidden)
    .map((table) => ({
      id: `table/${table.name}`,
      title: table.title,
      size: table.total,
      draw: () => [card(table.title, table.help, grid(table))],
    })),
];

/** @param {View} view */
function viewLink({ id, title, size }) {
  return html("a", { href: `#${id}` }, html("span", {}, title), size && html("small", {}, formatCount(size)));
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme
    ? style.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

const viewArea = html("div", { class: "cards", id: "view", tabindex: -1 });
const navigationBar = html(
  "nav",
  { "aria-label": "Views" },
  html("b", { class: "brand" }, "tpa"),
  chartViews.map(viewLink),
  html("h2", {}, "Tables"),
  html("div", { class: "table-links" }, tableViews.map(viewLink)),
);

function showView() {
  const view = [...chartViews, ...tableViews].find(({ id }) => `#${id}` === location.hash) ?? chartViews[0];
  for (const link of navigationBar.querySelectorAll("a"))
    link.ariaCurrent = link.hash === `#${view.id}` ? "page" : null;
  hideTip();
  refill(viewArea, view.draw?.());
  viewArea.dataset.view = view.id;
  scrollTo(0, 0);
}

document.title = `${report.title}: ${report.subject[0] ?? "tpa"}`;
document.body.append(
  html("button", { class: "skip", type: "button", onclick: () => viewArea.focus() }, "Skip to the view"),
  navigationBar,
  html(
    "main",
    {},
    html(
      "header",
      {},
      html(
        "div",
        {},
        html("h1", {}, report.title),
        report.subject.map((line) => html("p", {}, line)),
      ),
      html("button", { type: "button", onclick: switchTheme }, "Light / dark"),
    ),
    viewArea,
  ),
);
installTips();
addEventListener("hashchange", () => {
  showView();
  viewArea.focus({ preventScroll: true });
});
showView();
