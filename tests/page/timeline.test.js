// The timeline's canvas.
import assert from "node:assert/strict";
import { test } from "node:test";
import { canvasBox, picture, stretchAfter, tipsDownTheMiddle } from "./canvas.js";
import { clipboard, EXAMPLE, made, openAddress, openReport, settled, showView } from "./pages.js";

/** @param {number} actual
 * @param {number} expected */
function assertNear(actual, expected) {
  assert.ok(Math.abs(actual - expected) <= 0.01 * Math.abs(expected), `${actual} is not about ${expected}`);
}

test("the wheel, a drag and the keys move it, and the address keeps the place", async (t) => {
  const { page } = await openReport(t, "analyze", EXAMPLE);
  await showView(page, "timeline");
  const { x, y, width } = await canvasBox(page);
  const whole = await stretchAfter(page, () => page.keyboard.press("0"));
  await page.mouse.move(x + width - 1, y + 100);
  const zoomed = await stretchAfter(page, () => page.mouse.wheel(0, -480));
  assertNear(zoomed.length, whole.length / 4);
  assertNear(zoomed.to, whole.to);

  await page.mouse.move(x + 300, y + 100);
  await page.mouse.down();
  const dragged = await stretchAfter(page, () => page.mouse.move(x + 500, y + 100));
  await page.mouse.up();
  assertNear(zoomed.from - dragged.from, (zoomed.length * 200) / (width - 116));
  const closer = await stretchAfter(page, () => page.keyboard.press("w"));
  assert.ok(closer.length < dragged.length);
  assert.ok((await stretchAfter(page, () => page.keyboard.press("d"))).from > closer.from);

  await page.mouse.move(0, 0);
  const pasted = await openAddress(t, page.url());
  assert.deepEqual(await tipsDownTheMiddle(pasted), await tipsDownTheMiddle(page));
  const light = await picture(pasted);
  await pasted.getByRole("button", { name: "Light / dark" }).click();
  assert.ok((await picture(pasted)) !== light, "the canvas follows the theme");
});

test("a gap leads to the timeline, which gives its cause", async (t) => {
  const { page, report } = await openReport(t, "analyze", EXAMPLE);
  const [gap] = report.tables.gaps;
  await showView(page, "table/gaps");
  await page.locator("tbody").getByRole("link", { name: "Timeline" }).first().click();
  await page.waitForSelector("canvas");
  const tips = await tipsDownTheMiddle(page);
  const idle = tips.find((tip) => tip.startsWith("Idle")) ?? "";
  assert.ok(idle.includes(gap.idle_us.toLocaleString("en-US")) && idle.includes(gap.annotation), idle);
  assert.ok(
    tips.some((tip) => tip.startsWith("data_loading")),
    `the critical path agrees: ${tips}`,
  );
});

test("a kernel can be found, selected and followed", async (t) => {
  const { page, report } = await openReport(t, "analyze", made("deep.json"));
  const [kernel] = report.tables.kernels;
  await showView(page, "timeline");
  await page.fill("input[type=search]", kernel.short_name);
  assert.match((await page.textContent(".found")) ?? "", new RegExp(`^${kernel.count} found`));
  await page.keyboard.press("Enter");
  await page.click(".selection .name");
  assert.equal(await clipboard(page), kernel.name);
  assert.match(await page.innerText(".selection"), /Duration\s+528.000 µs.*Op\s+aten::mm.*Critical path/s);

  await stretchAfter(page, () => page.getByRole("button", { name: "Zoom to it" }).click());
  const tips = await tipsDownTheMiddle(page);
  for (const start of ["Step 1", "gpu_compute", "Layer ", kernel.short_name]) {
    assert.ok(
      tips.some((tip) => tip.startsWith(start)),
      `${start} is not among ${tips}`,
    );
  }
  assert.ok(
    tips.some((tip) => /^5.00 MB allocated Peak 6.00 MB: aten::mm in Linear/.test(tip)),
    `${tips}`,
  );

  await page.reload();
  assert.equal(await page.textContent(".selection .name"), kernel.short_name);
  await page.locator("canvas").press("ArrowUp");
  assert.match((await page.textContent(".selection .name")) ?? "", /^Layer \d · VisionEncoderLayer/);
  await page.keyboard.press("Escape");
  assert.equal(await page.innerHTML(".selection"), "");
});

test("a selected kernel has an arrow from its launch", async (t) => {
  const { page } = await openReport(t, "analyze", made("deep.json"));
  await page.goto(new URL("#timeline?show=all", page.url()).href);
  await settled(page);
  const curves = await page.evaluateHandle(() => {
    const drawn = /** @type {number[][]} */ ([]);
    CanvasRenderingContext2D.prototype.bezierCurveTo = (/** @type {number[]} */ ...points) =>
      void drawn.push(points);
    return drawn;
  });
  await page.locator("canvas").press("Enter");
  await page.keyboard.press("ArrowRight");
  await settled(page);
  const [callX, , , , kernelX] = (await curves.jsonValue()).at(-1) ?? [];
  assert.ok(callX < kernelX - 20, "the second kernel was launched long before it ran");
});

test("ranks are chosen or stacked on one axis", async (t) => {
  const { page, report } = await openReport(t, "analyze", made("ranks"));
  /** @type {{rank: number, step: number, start_us: number}[]} */
  const steps = report.tables.steps;
  const start = steps.find(({ rank, step }) => rank === 0 && step === 3)?.start_us ?? 0;
  /** What runs 2 ms into that step.
   * @param {string} rank */
  const running = async (rank) => {
    await page.goto(
      new URL(`#timeline?rank=${rank}&from=${start + 1000}&to=${start + 3000}`, page.url()).href,
    );
    await settled(page);
    return (await tipsDownTheMiddle(page)).flatMap((tip) => tip.match(/Category (\w+)/)?.[1] ?? []);
  };
  assert.deepEqual(await running("0"), ["communication"]);
  assert.deepEqual(await running("2"), ["gemm"]);
  assert.deepEqual((await running("all")).slice(0, 2), ["communication", "gemm"]);
  assert.deepEqual(await running("all&ranks=2-3"), ["gemm", "communication"]);
});

test("a rank's later recording stands where its steps do", async (t) => {
  const { page } = await openReport(t, "analyze", made("stages"));
  await showView(page, "table/steps");
  await page.locator("tbody").getByRole("link", { name: "Timeline" }).last().click();
  await page.waitForSelector("canvas");
  const tips = await tipsDownTheMiddle(page);
  assert.match(tips[0], /^Step 3 · decode/);
  assert.ok(
    tips.some((tip) => /^gemm_kernel.*Since its launch [\d.]+ µs/.test(tip)),
    `${tips}`,
  );
  assert.ok(
    tips.some((tip) => tip.startsWith("cudaDeviceSynchronize")),
    `${tips}`,
  );
});
