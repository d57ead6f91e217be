// Every view, as a reader would use it.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { gunzipSync } from "node:zlib";
import { clipboard, EXAMPLE, made, openReport, scratchFile, settled, showView, tourViews } from "./pages.js";

test("a trace has every view of one run", async (t) => {
  const { page, report } = await openReport(t, "analyze", EXAMPLE);
  assert.deepEqual(await page.locator(".headlines li").allTextContents(), report.headlines);
  assert.deepEqual(await tourViews(page), [
    "overview",
    "timeline",
    "steps",
    "parts",
    "modules",
    "architecture",
    "flame",
    "roofline",
    "memory",
    "communication",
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

test("the first screen has the step's budget and every finding", async (t) => {
  const { page, report } = await openReport(t, "analyze", EXAMPLE);
  assert.match((await page.textContent(".card h2")) ?? "", /^A step takes [\d.]+ ms$/);
  const opening = page.locator(".columns").first();
  assert.equal(await opening.locator(".bars .label").count(), report.tables.step_budget.length);
  assert.equal(await opening.locator(".findings li").count(), report.tables.findings.length);
  const bottom = await opening.evaluate((columns) => columns.getBoundingClientRect().bottom);
  assert.ok(bottom <= 720, `it ends at ${bottom} px`);
  for (const badge of await page.locator(".findings .badge").allTextContents()) assert.match(badge, /up to/);
  assert.doesNotMatch((await page.textContent(".findings")) ?? "", /--table/);
  assert.ok(
    (await page.locator(".bars .note").allTextContents()).includes("The CPU waited for the next batch"),
  );
});

test("every finding links to evidence that is there", async (t) => {
  const { page, report } = await openReport(t, "analyze", EXAMPLE);
  assert.equal(await page.locator(".findings .links").count(), report.tables.findings.length);
  const targets = await page.$$eval(".findings a", (links) =>
    links.map((link) => link.getAttribute("href") ?? ""),
  );
  for (const target of new Set(targets)) {
    await page.goto(new URL(target, page.url()).href);
    await page.waitForSelector(`[data-view="${target.slice(1).split("?")[0]}"] :is(tbody tr, canvas)`);
  }
});

test("a serving trace has steps, parts, and its modules in running order", async (t) => {
  const { page, report } = await openReport(t, "analyze", made("decode.json"));
  assert.ok((await tourViews(page)).includes("parts"));
  await showView(page, "parts");
  const parts = report.tables.parts.map((/** @type {{part: string}} */ { part }) => part);
  assert.deepEqual((await page.locator(".bars .label").allTextContents()).sort(), parts.sort());
  await page.getByRole("link", { name: "attention", exact: true }).click();
  assert.match((await page.textContent(".totals")) ?? "", /^48 GPU events/);

  await page.getByRole("button", { name: "Select all" }).click();
  await showView(page, "architecture");
  const blocks = await page.locator(".architecture > .chain > .block > .block-head b").allTextContents();
  assert.deepEqual(blocks.slice(0, 3), ["(graph replay)", "LogitsProcessor", "Sampler"]);

  await showView(page, "steps");
  await page.locator("rect.step").nth(3).click();
  await page.waitForSelector("canvas");
  assert.match(page.url(), new RegExp(`step=${report.tables.steps[3].step}$`));
});

test("a report of tpa 0.1 has the views that its tables allow", async (t) => {
  const { report } = await openReport(t, "analyze", made("deep.json"));
  for (const name of ["step_budget", "step_kinds", "parts"]) delete report.tables[name];
  report.summary.step_us = null;
  for (const step of report.tables.steps) Object.assign(step, { period_us: null, status: null });
  const { page } = await openReport(t, "analyze", scratchFile("old.json", JSON.stringify(report)));
  assert.match((await page.textContent(".card h2")) ?? "", /^The GPU is busy for/);
  assert.ok((await tourViews(page)).includes("steps"));
  await showView(page, "timeline");
  assert.match((await page.textContent("text.mark")) ?? "", /^Peak 6.00 MB: aten::mm in Linear/);
});

test("layers are open at first, and their names are whole on any screen", async (t) => {
  const { page } = await openReport(t, "analyze", made("deep.json"));
  await showView(page, "modules");
  assert.ok((await page.locator(".branch").allTextContents()).includes("Linear"));
  await showView(page, "architecture");
  assert.equal(await page.textContent(".repeated .badge"), "×3");
  for (const width of [820, 390]) {
    await page.setViewportSize({ width, height: 800 });
    const names = await page.$$eval(".block-name", (all) =>
      all.map(({ clientWidth, scrollWidth }) => clientWidth > 150 && scrollWidth <= clientWidth),
    );
    assert.deepEqual(names, Array(names.length).fill(true));
    assert.ok(names.length >= 6);
  }
});

test("no view is wider than a phone", async (t) => {
  for (const input of [EXAMPLE, made("ranks")]) {
    const { page } = await openReport(t, "analyze", input);
    await page.setViewportSize({ width: 390, height: 800 });
    for (const id of await page.$$eval(".view-links a", (links) =>
      links.map((link) => link.getAttribute("href")),
    )) {
      await showView(page, id?.slice(1) ?? "");
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390, `${id}`);
    }
  }
});

test("a module leads to its kernels, and its top kernel is copied in full", async (t) => {
  const { page, report } = await openReport(t, "analyze", made("deep.json"));
  const { name } = report.tables.kernels[0];
  await showView(page, "modules");
  const linear = page.locator("tr", { has: page.getByText("Linear", { exact: true }) });
  await linear.locator("td:not(.branch) .name").click();
  assert.equal(await clipboard(page), name);
  await linear.getByRole("link", { name: "Kernels" }).click();
  assert.equal(await page.textContent(".flame-status .name"), "Linear");
  await page.getByRole("button", { name: "Copy TSV" }).click();
  assert.equal(
    await clipboard(page),
    `name\tcategory\tcount\ttime_us\tshare_pct\n${name}\tgemm\t9\t4752\t100\n`,
  );
});

test("the roofline's largest point answers, and leads to its row", async (t) => {
  const { page } = await openReport(t, "analyze", made("deep.json"));
  await showView(page, "roofline");
  const box = await page.locator("circle").first().boundingBox();
  assert.ok(box);
  await page.mouse.move(box.x + box.width / 2, box.y + box.height / 2);
  assert.equal(await page.textContent(".tip b"), "aten::mm");
  const facts = await page.locator(".tip dt").allTextContents();
  assert.ok(facts.includes("Time lost") && facts.includes("Top kernel"), `${facts}`);
  await page.mouse.down();
  await page.mouse.up();
  assert.equal(await page.textContent("tr.marked td"), "aten::mm");
  await page.getByLabel("Dtype", { exact: true }).selectOption("fp32");
  assert.deepEqual(await page.locator("tbody td:first-child").allTextContents(), ["aten::add"]);
});

test("training has a phase filter", async (t) => {
  const { page, report } = await openReport(t, "analyze", EXAMPLE);
  await showView(page, "flame");
  for (const { phase, time_us: time } of report.tables.phases) {
    await page.getByLabel("Phase", { exact: true }).selectOption(phase);
    await settled(page);
    assert.equal(await page.textContent(".flame-status b"), `${(time / 1000).toPrecision(3)} ms (100.0%)`);
  }
  await showView(page, "modules");
  await page.getByLabel("Phase", { exact: true }).selectOption("backward");
  await settled(page);
  const time = await page.getAttribute("tbody td[title]", "title");
  assert.equal(time, `${report.tables.module_tree[0].backward_time_us} µs`);
});

test("the flame graph lights up a name as it is shown", async (t) => {
  const { page, report } = await openReport(t, "analyze", EXAMPLE);
  /** @type {{name: string, short_name: string}[]} */
  const kernels = report.tables.kernels;
  const shortened = kernels.find((kernel) => !kernel.name.includes(kernel.short_name));
  await showView(page, "flame");
  await page.fill("input[type=search]", shortened?.short_name ?? "");
  assert.match((await page.textContent(".flame-status span")) ?? "", /: [1-9]/);
  const lit = await page.$$eval(".flame button:not(.dimmed)", (all) => all.map(({ ariaLabel }) => ariaLabel));
  assert.deepEqual([lit[0], lit.at(-1)], ["all", shortened?.short_name], "its callers light up with it");
  assert.ok(await page.locator(".flame button.dimmed").count());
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

test("the flame graph zooms by keyboard, also after a copy", async (t) => {
  const { page } = await openReport(t, "analyze", EXAMPLE);
  await showView(page, "flame");
  const whole = await page.textContent(".flame-status");
  await page.locator(".flame button").first().press("ArrowDown");
  const name = await page.getAttribute(":focus", "aria-label");
  await page.keyboard.press("Enter");
  assert.equal(await page.textContent(".flame-status .name"), name);
  await page.click(".flame-status .name");
  await page.keyboard.press("Escape");
  assert.equal(await page.textContent(".flame-status"), whole);
});

test("the theme follows the system until it is switched, and then stays", async (t) => {
  const { page } = await openReport(t, "analyze", EXAMPLE);
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await page.getByRole("button", { name: "Light / dark" }).click();
  assert.equal(await background(), light);
  await page.reload();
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
  assert.deepEqual(
    (await tourViews(page)).filter((id) => id !== "parts"),
    ["overview", "timeline"],
  );
});

test("a snapshot has its memory over time, by owner", async (t) => {
  const { page } = await openReport(t, "analyze", made("snapshot.pickle"));
  await showView(page, "memory");
  await page.waitForSelector(".plot polygon");
  assert.deepEqual(await page.locator(".legend li").allTextContents(), [
    "reserved (line)",
    "model.py:12 forward",
    "model.py:5 forward",
  ]);
  const [lower, upper] = await page.$$eval(".plot polygon", (bands) =>
    bands.map((band) => band.getBoundingClientRect().height),
  );
  assert.ok(Math.abs(upper / lower - 8 / 2) < 0.01, `${upper} and ${lower}`);
});
