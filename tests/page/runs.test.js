// Pages of two runs, and of many ranks.
import assert from "node:assert/strict";
import { test } from "node:test";
import { EXAMPLE, made, openReport, SLOW_EXAMPLE, showView, tourViews } from "./pages.js";

/** WCAG's contrast ratio of two colours, each as red, green and blue from 0 to 255.
 * @param {number[][]} colors */
function contrast(colors) {
  const [dark, light] = colors
    .map((color) => color.map((value) => ((value / 255 + 0.055) / 1.055) ** 2.4))
    .map(([red, green, blue]) => 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05)
    .sort((a, b) => a - b);
  return light / dark;
}

test("a diff opens on the time of a step, on an axis from zero", async (t) => {
  const { page, report } = await openReport(t, "diff", EXAMPLE, SLOW_EXAMPLE, "--labels", "old", "new");
  assert.match((await page.textContent(".card h2")) ?? "", /^Time of a step: \+/);
  const waterfall = page.locator(".waterfall").first();
  const labels = await waterfall.locator(".label").allTextContents();
  assert.deepEqual([labels[0], labels.at(-1)], ["old", "new"]);
  const [largest] = [...report.tables.step_budget].sort(
    (a, b) => Math.abs(b.delta_us) - Math.abs(a.delta_us),
  );
  assert.ok(labels[1].startsWith(largest.part));
  const bars = await waterfall
    .locator(".track div")
    .evaluateAll((all) => all.map((bar) => bar.getBoundingClientRect().toJSON()));
  const [lastStep, end] = bars.slice(-2);
  const { a_step_us: before, b_step_us: after } = report.summary;
  assert.ok(Math.abs(bars[0].width / end.width - before / after) < 0.01);
  assert.ok(
    [lastStep.left, lastStep.right].some((edge) => Math.abs(edge - end.right) <= 2),
    "the steps end at B's total",
  );
  assert.ok((await tourViews(page)).includes("comparison"));
});

test("the overview's categories are those of one step, as in the terminal", async (t) => {
  const { page } = await openReport(t, "analyze", EXAMPLE);
  const titles = await page.locator(".card h2").allTextContents();
  assert.ok(
    titles.some((title) => /categor.*, in one step/i.test(title)),
    titles.join("; "),
  );
});

test("a diff says which kernel replaced which, under the sides' labels", async (t) => {
  const { page, report } = await openReport(
    t,
    "diff",
    made("deep.json"),
    made("deep_retuned.json"),
    "--labels",
    "old",
    "new",
  );
  const [pair] = report.tables.replacements;
  await showView(page, "comparison");
  const names = page.locator(".paired .label").first().locator(".name");
  assert.deepEqual(await names.allTextContents(), [pair.gone_short_name, `→ ${pair.new_short_name}`]);
  assert.ok(
    await names.evaluateAll((all) => all.every(({ scrollWidth, clientWidth }) => scrollWidth <= clientWidth)),
  );
  await names.first().hover();
  assert.equal(await page.textContent(".tip b"), pair.gone);
  const headings = await page.locator("thead th").allTextContents();
  assert.ok(headings.includes("old") && headings.includes("new"), `${headings}`);
  await page.getByLabel("Compare").selectOption("kernels");
  const labels = await page.locator(".paired .label").allTextContents();
  assert.equal(new Set(labels).size, labels.length);
});

test("many runs have a point and a stacked bar each", async (t) => {
  const runs = [EXAMPLE, EXAMPLE, SLOW_EXAMPLE, SLOW_EXAMPLE];
  const { page } = await openReport(t, "compare", ...runs, "--labels", "one,two,<b>three,four");
  await page.locator(".point").nth(2).hover();
  assert.equal(await page.textContent(".tip b"), "<b>three");
  assert.equal(await page.locator("line.mark").count(), 1);
  const bars = page.locator(".bars").first();
  assert.deepEqual(await bars.locator(".label").allTextContents(), ["one", "two", "<b>three", "four"]);
  assert.deepEqual(await tourViews(page), ["overview"]);
});

test("a rank that one side lacks is absent", async (t) => {
  const { page } = await openReport(t, "diff", made("ranks"), made("ranks/rank0.json"));
  await showView(page, "comparison");
  await page.getByLabel("Compare").selectOption("ranks");
  assert.equal(await page.getByText("→ absent").count(), 3);
  assert.doesNotMatch(await page.innerText("#view"), /-100/);
});

test("the rank that the others wait for stands out, and the costliest collective comes first", async (t) => {
  const { page } = await openReport(t, "analyze", made("ranks"));
  assert.ok((await tourViews(page)).includes("communication"));
  await showView(page, "ranks");
  assert.deepEqual(await page.locator(".heat tbody th").allTextContents(), [
    "0",
    "1",
    "2most waited for",
    "3",
  ]);
  const hot = page.locator('.heat tr:has(td[style*="--hot) 100%"]) th');
  assert.deepEqual(await hot.allTextContents(), ["2most waited for"]);
  // The all-gather has the longer latency, but the ranks wait in the all-reduce.
  assert.match(
    await page.locator('[aria-label="Collectives by kind"] tbody tr').first().innerText(),
    /allreduce/,
  );

  await page.locator(".heat td").first().press("ArrowDown");
  assert.match((await page.textContent(".tip b")) ?? "", /^Rank 1: /);
  for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
    await page.emulateMedia({ colorScheme });
    const cells = await page.$$eval(".heat td", (all) => {
      const context = /** @type {CanvasRenderingContext2D} */ (
        document.createElement("canvas").getContext("2d", { willReadFrequently: true })
      );
      return all.map((cell) => {
        const { color, backgroundColor } = getComputedStyle(cell);
        return [color, backgroundColor].map((style) => {
          context.fillStyle = style;
          context.fillRect(0, 0, 1, 1);
          return [...context.getImageData(0, 0, 1, 1).data.slice(0, 3)];
        });
      });
    });
    assert.ok(Math.min(...cells.map(contrast)) >= 4.5, colorScheme);
  }
});
