// Every view, as a reader would use it.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { gunzipSync } from "node:zlib";
import { EXAMPLE, openReport, SLOW_EXAMPLE, scratchFile, showView, tourViews } from "./pages.js";

/** @import { Page } from "playwright-core" */

/** The text of one column of the view's table.
 * @param {Page} page
 * @param {string} heading */
async function columnText(page, heading) {
  const index = (await page.locator("thead th").allTextContents()).indexOf(heading);
  return page.locator(`tbody td:nth-child(${index + 1})`).allTextContents();
}

test("a trace has every view of one run", async (t) => {
  const { page, report } = await openReport(t, "analyze", EXAMPLE);
  assert.deepEqual(await page.locator(".headlines li").allTextContents(), report.headlines);
  assert.deepEqual(await tourViews(page), [
    "overview",
    "modules",
    "architecture",
    "flame",
    "roofline",
    "timeline",
  ]);
  await showView(page, "architecture");
  assert.match((await page.locator(".repeated .badge").first().textContent()) ?? "", /^×\d+$/);
});

test("a saved report gives the same flame graph", async (t) => {
  const original = await openReport(t, "analyze", EXAMPLE);
  const saved = await openReport(t, "analyze", scratchFile("saved.json", JSON.stringify(original.report)));
  await Promise.all([original, saved].map(({ page }) => showView(page, "flame")));
  assert.equal(await saved.page.innerHTML(".flame"), await original.page.innerHTML(".flame"));
});

test("a diff has a waterfall and its sides", async (t) => {
  const { page, report } = await openReport(t, "diff", EXAMPLE, SLOW_EXAMPLE, "--labels", "old", "new");
  const labels = await page.locator(".waterfall .label").allTextContents();
  assert.deepEqual([labels[0], labels.at(-1)], ["A: old", "B: new"]);
  const edges = await page.$$eval(".track div", (bars) =>
    bars.map((bar) => bar.getBoundingClientRect()).map(({ left, right }) => [left, right]),
  );
  const [lastStep, end] = edges.slice(-2);
  assert.ok(
    lastStep.some((edge) => Math.abs(edge - end[1]) <= 2),
    "the steps end at B's total",
  );
  assert.ok((await tourViews(page)).includes("comparison"));
  await showView(page, "table/replacements");
  await page.locator("tbody .name").first().hover();
  assert.equal(await page.textContent(".tip b"), report.tables.replacements[0].gone);
});

test("ranks have a heat map", async (t) => {
  const ranks = [EXAMPLE, SLOW_EXAMPLE].map((path, rank) => {
    const trace = JSON.parse(gunzipSync(readFileSync(path)).toString());
    return scratchFile(
      `rank${rank}.json`,
      JSON.stringify({ ...trace, distributedInfo: { rank, world_size: 2 } }),
    );
  });
  const { page } = await openReport(t, "analyze", ...ranks);
  assert.ok((await tourViews(page)).includes("ranks"));
  await showView(page, "ranks");
  assert.deepEqual(await page.locator(".heat tbody th").allTextContents(), ["0", "1"]);
});

test("a table sorts, filters and copies full names", async (t) => {
  const { page, report } = await openReport(t, "analyze", EXAMPLE);
  /** @type {{name: string, count: number}[]} */
  const kernels = report.tables.kernels;
  await showView(page, "table/kernels");
  await page.locator("tbody .name").first().click();
  assert.equal(await page.textContent(".tip b"), kernels[0].name);
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), kernels[0].name);

  const counts = kernels
    .map(({ count }) => count)
    .sort((a, b) => b - a)
    .map((count) => count.toLocaleString("en-US"));
  await page.getByRole("button", { name: "Count", exact: true }).press("Enter");
  assert.deepEqual(await columnText(page, "Count"), counts);
  await page.keyboard.press("Enter");
  assert.deepEqual(await columnText(page, "Count"), counts.reverse());

  await page.fill("input[type=search]", kernels[1].name.toUpperCase());
  assert.equal(
    await page.locator("tbody tr").count(),
    kernels.filter(({ name }) => name.includes(kernels[1].name)).length,
  );
});

test("the module tree folds, and a search opens it", async (t) => {
  const { page, report } = await openReport(t, "analyze", EXAMPLE);
  /** @type {{label: string, depth: number, parent: string | null}[]} */
  const modules = report.tables.module_tree;
  const roots = modules.filter(({ parent }) => !parent).length;
  await showView(page, "modules");
  await page.getByLabel("Depth", { exact: true }).selectOption("1");
  assert.equal(await page.locator("tbody tr").count(), roots);
  await page.locator("button.twisty").first().press("Enter");
  assert.ok((await page.locator("tbody tr").count()) > roots);
  const deepest = modules.reduce((a, b) => (b.depth > a.depth ? b : a));
  await page.fill("input[type=search]", deepest.label);
  assert.ok((await page.locator(".branch").allTextContents()).includes(deepest.label));
});

test("the flame graph zooms by keyboard", async (t) => {
  const { page } = await openReport(t, "analyze", EXAMPLE);
  await showView(page, "flame");
  const whole = await page.textContent(".flame-status");
  await page.locator(".flame button").first().press("ArrowDown");
  const name = await page.getAttribute(":focus", "aria-label");
  await page.keyboard.press("Enter");
  assert.equal(await page.textContent(".flame-status .name"), name);
  await page.keyboard.press("Escape");
  assert.equal(await page.textContent(".flame-status"), whole);
});

test("the theme follows the system until it is switched", async (t) => {
  const { page } = await openReport(t, "analyze", EXAMPLE);
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await page.getByRole("button", { name: "Light / dark" }).click();
  assert.equal(await background(), light);
});

test("names stay text in every view", async (t) => {
  const markup = `<!--<script></script><img src=x onerror=alert(1)>'"&amp;`;
  const trace = JSON.parse(gunzipSync(readFileSync(EXAMPLE)).toString());
  for (const event of trace.traceEvents) {
    if (event.cat === "kernel") event.name += `${markup}RAW_BYTE`;
    if (event.name?.startsWith("nn.Module: ")) event.name = event.name.replace(": ", `: ${markup}`);
  }
  const bytes = Buffer.from(JSON.stringify(trace).replaceAll("RAW_BYTE", "\xff"), "latin1");
  const { page } = await openReport(t, "analyze", scratchFile("<b>names.json", bytes));
  assert.ok((await tourViews(page)).includes("flame"));
  await showView(page, "table/kernels");
  await page.locator("tbody .name").first().hover();
  assert.ok((await page.textContent(".tip b"))?.endsWith(`${markup}\ufffd`));
  assert.match((await page.textContent("main > header p")) ?? "", /<b>names\.json$/);
  assert.equal(await page.locator("img").count(), 0);
});

test("views without data are absent", async (t) => {
  const op = { ph: "X", cat: "cpu_op", name: "aten::add", pid: 1, tid: 1, ts: 10, dur: 5 };
  const { page } = await openReport(
    t,
    "analyze",
    scratchFile("cpu.json", JSON.stringify({ traceEvents: [op] })),
  );
  assert.match((await page.textContent("#view")) ?? "", /aten::add/);
  assert.deepEqual(await tourViews(page), ["overview"]);
});
