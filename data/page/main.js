// The frame around the views, and the address that chooses one.
import { currentView, followAddress, viewSignal } from "./address.js";
import { architectureView } from "./architecture.js";
import { toast } from "./clipboard.js";
import { communicationView } from "./communication.js";
import { comparisonView } from "./comparison.js";
import { button } from "./controls.js";
import { html, refill } from "./dom.js";
import { flameView } from "./flame.js";
import { formatCell } from "./format.js";
import { grid } from "./grid.js";
import { presentViews } from "./links.js";
import { memoryView } from "./memory.js";
import { modulesView } from "./modules.js";
import { navigationBar, updateLinks } from "./navigation.js";
import { overviewView } from "./overview.js";
import { partsView } from "./parts.js";
import { ranksView } from "./ranks.js";
import { report } from "./report.js";
import { rooflineView } from "./roofline.js";
import { restoreScrolling, watchScrolling } from "./scrolling.js";
import { updateSelected } from "./selection.js";
import { selectionBar } from "./selection_bar.js";
import { stepsView } from "./steps.js";
import { restoreTheme, switchTheme } from "./theme.js";
import { timelineView } from "./timeline.js";
import { hideTip, installTips } from "./tooltip.js";
import { card, wholeRunNote } from "./widgets.js";

/** @import { View } from "./navigation.js" */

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
    card(
      "Key figures",
      "",
      wholeRunNote(),
      html("div", { class: "grid prose" }, html("table", {}, html("tbody", {}, rows))),
    ),
  ];
}

/** @type {View[]} */
const chartViews = [
  { id: "overview", title: "Overview", draw: overviewView() },
  { id: "comparison", title: "Side by side", draw: comparisonView() },
  { id: "timeline", title: "Timeline", draw: timelineView() },
  { id: "steps", title: "Steps", draw: stepsView() },
  { id: "parts", title: "Parts", draw: partsView() },
  { id: "modules", title: "Modules", draw: modulesView() },
  { id: "architecture", title: "Architecture", draw: architectureView() },
  { id: "flame", title: "Flame graph", draw: flameView() },
  { id: "roofline", title: "Roofline", draw: rooflineView() },
  { id: "memory", title: "Memory", draw: memoryView() },
  { id: "communication", title: "Communication", draw: communicationView() },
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

const views = [...chartViews, ...tableViews];
for (const { id } of views) presentViews.add(id);

const viewArea = html("div", { class: "cards", id: "view", tabindex: -1 });
const navigation = navigationBar(chartViews, tableViews);

const selectionArea = html("div", { class: "selection-bar", role: "group", "aria-label": "Selection" });

/** Gives the focus to the control of a setting, once the view has it, or else to the view.
 * @param {string | null | undefined} key
 * @param {AbortSignal} signal */
async function refocus(key, signal) {
  const find = () => document.querySelector(`[data-setting="${key}"]`);
  if (!find()) viewArea.focus({ preventScroll: true });
  while (!find() && viewArea.querySelector("[aria-busy]")) await new Promise(requestAnimationFrame);
  const successor = find();
  if (successor instanceof HTMLElement && !signal.aborted) successor.focus({ preventScroll: true });
}

/** @param {boolean} isArrival else a control of this view asked for it, and keeps the focus */
async function showView(isArrival) {
  const control = document.activeElement?.getAttribute("data-setting");
  const [signal, selecting] = [viewSignal(), updateSelected()];
  if (selecting) {
    viewArea.ariaBusy = "true";
    await selecting;
    if (signal.aborted) return;
  }
  const view = views.find(({ id }) => id === currentView()) ?? chartViews[0];
  const isFirst = !viewArea.dataset.view;
  hideTip();
  refill(selectionArea, selectionBar());
  refill(viewArea, view.draw?.());
  viewArea.ariaBusy = null;
  viewArea.dataset.view = view.id;
  updateLinks(navigation, view);
  if (!isArrival) return refocus(control, signal);
  restoreScrolling(signal);
  if (!isFirst) viewArea.focus({ preventScroll: true });
}

restoreTheme();
document.title = `${report.title}: ${report.subject[0] ?? "tpa"}`;
document.body.append(
  html("button", { class: "skip", type: "button", onclick: () => viewArea.focus() }, "Skip to the view"),
  navigation,
  toast,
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
      button("Light / dark", switchTheme),
    ),
    selectionArea,
    viewArea,
  ),
);
installTips();
watchScrolling();
followAddress(showView);
