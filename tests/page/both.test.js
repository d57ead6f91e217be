// Selecting, measuring and finding one's way, in both browsers.
import assert from "node:assert/strict";
import { canvasTexts, clickText, testInBoth, textOf, textsOf } from "./browsers.js";
import { stretchAfter, tipsDownTheMiddle } from "./canvas.js";
import { EXAMPLE, made, madeHuge, SERVING_EXAMPLE, settled, tourViews } from "./pages.js";
import { linkFaults, timesIn } from "./sums.js";

/** @import { Visit } from "./browsers.js" */

const example = () => ["analyze", EXAMPLE];
/** @param {string} name */
const analysisOf = (name) => () => ["analyze", made(name)];
const exact = (/** @type {number} */ us) => us.toLocaleString("en-US", { minimumFractionDigits: 3 });

/** @type {(rows: any[], key: string, timeKey: string) => Record<string, number>} */
const timesOf = (rows, key, timeKey) =>
  Object.fromEntries(rows.filter((row) => row[timeKey]).map((row) => [row[key], row[timeKey]]));

/** @param {Visit} visit
 * @param {string} title of a track */
async function middleOfTrack(visit, title) {
  const box = await (await visit.page.$("canvas"))?.boundingBox();
  const track = (await canvasTexts(visit)).find(({ text }) => text.startsWith(title));
  assert.ok(box && track);
  return { left: box.x + 116, right: box.x + box.width, y: box.y + track.y, top: box.y };
}

testInBoth(
  "every view opens, with and without a selection",
  example,
  async ({ page, shared, report, go }) => {
    assert.ok((await tourViews(shared)).includes("flame"));
    await tourViews(shared, `step=${report.tables.steps[2].step}&phase=backward&layer=1`);
    await go("timeline");
    const whole = await stretchAfter(shared, () => page.keyboard.press("0"));
    await page.hover("canvas");
    assert.ok((await stretchAfter(shared, () => page.mouse.wheel({ deltaY: -240 }))).length < whole.length);
    assert.ok((await tipsDownTheMiddle(shared)).some((tip) => tip.startsWith("Step")));
  },
);

testInBoth("rows are copied", example, async ({ page, report, go }) => {
  await go("table/categories");
  await page.click(".export button");
  await page.waitForFunction(() => document.querySelector(".toast")?.textContent?.startsWith("Copied"));
  await page.click("input[type=search]");
  await page.keyboard.down("Control");
  await page.keyboard.press("v");
  await page.keyboard.up("Control");
  const [{ category, count, time_us: time }] = report.tables.categories;
  assert.match(
    await page.$eval("input[type=search]", (input) => input.value),
    new RegExp(`${category}\\s${count}\\s${time}\\s`),
  );
});

for (const [name, args, selections] of /** @type {const} */ ([
  ["training", example, ["", "phase=backward"]],
  ["serving", analysisOf("decode.json"), ["", "layer=2&step=3"]],
  ["ranks", analysisOf("ranks"), ["", "rank=2"]],
  ["two recordings", analysisOf("stages"), [""]],
])) {
  testInBoth(`every link selects exactly its row's count and time: ${name}`, args, async ({ page }) => {
    for (const selection of selections) {
      const { faults, followed } = await linkFaults(page, selection, 12);
      assert.deepEqual(faults, []);
      assert.ok(followed >= 8, `${followed} links`);
    }
  });
}

for (const name of ["loading.json", "ranks"]) {
  testInBoth(`each track adds up to its table: ${name}`, analysisOf(name), async ({ page, report, go }) => {
    await go("timeline?mark=-1_1e9");
    const { kernels, critical_path: path, idle_causes: idle } = report.tables;
    assert.deepEqual(await timesIn(page, "Kernels in this range"), timesOf(kernels, "short_name", "time_us"));
    assert.deepEqual(await timesIn(page, "Critical path"), timesOf(path, "class", "rank_sum_us"));
    assert.deepEqual(await timesIn(page, "Idle time by cause"), timesOf(idle, "cause", "idle_us"));
  });
}

testInBoth(
  "a part leads to its kernels in one step, and has one share",
  analysisOf("decode.json"),
  async (visit) => {
    const { page, report, go } = visit;
    await go("parts");
    assert.match(await textOf(page, ".card"), /^Parts of a decode step.*a mean warm step/s);
    assert.deepEqual(await textsOf(page, ".bars .muted"), await textsOf(page, "td.barred"));
    assert.equal((await timesIn(page, "Parts")).attention, 6 * 15);
    await clickText(visit, ".bars a", "attention");
    assert.match(await textOf(page, ".totals"), /^48 GPU events, 720 µs/);
    assert.deepEqual(Object.values(await timesIn(page, "Kernels")), [720]);
    await page.keyboard.press("m");
    const shown = await textOf(page, ".measure");
    assert.match(shown, /GPU events\s+6\s/);
    assert.ok(Number.parseFloat(shown.replace("Measured: ", "").replace(",", "")) < report.summary.step_us);
  },
);

testInBoth("a module instance has only its own kernels", analysisOf("deep.json"), async (visit) => {
  await visit.go("table/modules?q=Linear_1");
  const links = await visit.page.$$("tbody tr:last-child a");
  await links[0].click();
  await settled(visit.shared);
  assert.deepEqual(Object.values(await timesIn(visit.page, "Kernels")), [3 * 528]);
});

testInBoth("the phase stays through links and the menu", example, async (visit) => {
  const { page, shared, report, go } = visit;
  await go("modules");
  await page.select('[data-setting="phase"]', "backward");
  await settled(shared);
  await clickText(visit, "tbody a", "Kernels");
  const title = await page.$eval(".totals", (totals) => totals.getAttribute("title"));
  assert.equal(title, `${report.tables.module_tree[0].backward_time_us} µs`);
  await clickText(visit, "nav a", "Parts");
  await page.click(".bars a");
  assert.match(await page.evaluate(() => location.hash), /^#timeline.*phase=backward/);
});

testInBoth("a match in the module tree opens", analysisOf("deep.json"), async ({ page, go }) => {
  await go("modules?q=VisionEncoderLayer");
  assert.ok(!(await textsOf(page, ".branch")).includes("Linear"));
  await page.click("tbody tr:last-child .twisty");
  assert.equal((await textsOf(page, ".branch")).at(-1), "Linear");
});

testInBoth("a drag and two events are measured", analysisOf("deep.json"), async (visit) => {
  const { page, shared, go } = visit;
  await go("timeline?q=sm90");
  await page.focus("canvas");
  await page.keyboard.down("Shift");
  await page.keyboard.press("ArrowRight");
  await page.keyboard.up("Shift");
  const between = await textOf(page, ".measure");
  const [length, , gap] = [...between.matchAll(/([\d,.]+) µs/g)].map(([, us]) => Number(us.replace(",", "")));
  assert.equal(exact(length), exact(2 * 528 + gap));
  await page.reload();
  await settled(shared);
  assert.equal(await textOf(page, ".measure"), between);
  assert.deepEqual(Object.values(await timesIn(page, "Kernels in this range")), [2 * 528]);

  await go("timeline?from=1000&to=2000");
  const { left, right, top } = await middleOfTrack(visit, "Stream");
  await page.mouse.move(left + 100, top + 42);
  await page.mouse.down();
  await page.mouse.move(left + 400, top + 42, { steps: 3 });
  await page.mouse.up();
  const dragged = Number((await textOf(page, ".measure b")).match(/^Measured: (\d+\.\d{3}) µs$/)?.[1]);
  assert.ok(Math.abs(dragged - (1000 * 300) / (right - left)) < 5, `${dragged}`);
});

testInBoth("Down picks the event below, and Up returns", example, async (visit) => {
  const { page, go } = visit;
  await go("timeline?q=gemm");
  await page.focus("canvas");
  const hashOf = () => page.evaluate(() => location.hash.match(/pick=[\d.]+/)?.[0]);
  /** @returns {Promise<number[]>} */
  const stretch = async () =>
    (await textsOf(page, ".selection dd")).slice(0, 2).map((us) => Number.parseFloat(us.replaceAll(",", "")));
  const [first, [length, start]] = [await hashOf(), await stretch()];
  await page.keyboard.press("ArrowDown");
  const [belowLength, belowStart] = await stretch();
  assert.notEqual(await hashOf(), first);
  assert.ok(belowStart < start + length && belowStart + belowLength > start);
  await page.keyboard.press("ArrowUp");
  assert.equal(await hashOf(), first);
  const [canvas, panel] = await Promise.all(
    ["canvas", ".selection"].map(async (one) => (await page.$(one))?.boundingBox()),
  );
  assert.ok(canvas && panel && panel.y >= canvas.y + canvas.height, "the panel covers nothing");
});

testInBoth(
  "the function of a finding is found, and shows during its gap",
  analysisOf("loading.json"),
  async (visit) => {
    const { page, shared, report, go } = visit;
    await go("timeline");
    await page.type("input[type=search]", report.tables.gaps[0].source);
    await page.keyboard.press("Enter");
    await settled(shared);
    assert.match(await textOf(page, ".found"), /^16 found/);
    assert.equal(await textOf(page, ".selection .name"), "shuffle_tiles (augment.py:41)");
    const during = await canvasTexts(visit);
    assert.ok(
      during.some(({ text, opacity }) => text.startsWith("outer_29") && opacity === 1),
      "labels stay",
    );

    await go("table/gaps");
    await clickText(visit, "tbody a", "Timeline");
    const height = await page.$eval("canvas", ({ clientHeight }) => clientHeight);
    const texts = (await canvasTexts(visit)).filter(({ y }) => y > 0 && y < height).map(({ text }) => text);
    for (const start of ["Stream", "gemm_kernel", "shuffle_tiles (augment.py:41)"]) {
      assert.ok(
        texts.some((text) => text.startsWith(start)),
        `${start} is not among ${texts}`,
      );
    }
  },
);

testInBoth(
  "no step's number is cut, and a jump keeps the focus",
  analysisOf("loading.json"),
  async (visit) => {
    await visit.page.setViewport({ width: 900, height: 720 });
    await visit.go("timeline");
    await clickText(visit, ".jumps button", "Whole trace");
    assert.equal(await visit.page.evaluate(() => document.activeElement?.tagName), "CANVAS");
    const texts = (await canvasTexts(visit)).map(({ text }) => text);
    assert.deepEqual(
      ["10", "11", "12", "13", "14"].filter((number) => !texts.includes(number)),
      [],
    );
  },
);

testInBoth("Back and reload return to where the page was scrolled", example, async (visit) => {
  const { page, shared } = visit;
  await page.$eval('[aria-label="Kernels"] a', (link) => link.scrollIntoView({ block: "center" }));
  const scrolled = () => page.evaluate(() => Math.round(scrollY));
  const before = await scrolled();
  await clickText(visit, '[aria-label="Kernels"] a', "Callers");
  assert.deepEqual([await scrolled(), await textsOf(page, ".flame .dimmed")], [0, []]);
  await page.evaluate(() => history.back());
  await page.waitForFunction(() => document.querySelector('[data-view="overview"]') !== null);
  await settled(shared);
  assert.ok(before > 500);
  assert.equal(await scrolled(), before);
  await page.reload();
  await settled(shared);
  assert.equal(await scrolled(), before);
});

testInBoth("after Show more, the focus is on the first new row", example, async (visit) => {
  await clickText(visit, ".row-count button", "Show more");
  assert.equal(
    await visit.page.evaluate(() => Reflect.get(document.activeElement ?? {}, "sectionRowIndex")),
    8,
  );
});

testInBoth("the only rank that caused waiting stands out", analysisOf("ranks"), async ({ page, go }) => {
  await go("ranks?collectives.q=allgather");
  const styles = await page.$$eval(".heat td:nth-child(2)", (cells) =>
    cells.map((cell) => cell.getAttribute("style") ?? ""),
  );
  assert.match(styles[2], /--hot\) 100%/);
  const rows = await textsOf(page, '[aria-label="Collectives"] tbody tr');
  assert.deepEqual(
    rows.map((row) => row.includes("allgather")),
    Array(6).fill(true),
  );
});

testInBoth("a rank that only started late says so", analysisOf("late"), async ({ page, go }) => {
  await go("ranks");
  assert.match((await textsOf(page, ".heat tbody th")).join(), /^0,1started [\d.]+ ms late,2$/);
  assert.equal(await page.$('.heat tr:nth-child(2) td[style*="--hot) 100%"]'), null);
});

testInBoth("stacked ranks name their stages", analysisOf("pipeline"), async (visit) => {
  await visit.go("timeline");
  const headings = (await canvasTexts(visit))
    .map(({ text }) => text)
    .filter((text) => text.startsWith("Rank"));
  assert.deepEqual(headings, [
    "Rank 0 · stage 0",
    "Rank 1 · stage 0",
    "Rank 2 · stage 1",
    "Rank 3 · stage 1",
  ]);
});

testInBoth(
  "a host that the GPU hardly waits for is one story",
  analysisOf("barely_ahead.json"),
  async ({ page, report }) => {
    const { critical_path: path, idle_causes: idle } = report.tables;
    assert.ok(timesOf(path, "class", "time_us").host > 10 * timesOf(idle, "cause", "idle_us").host);
    assert.match(await textOf(page, ".card h2"), /^The GPU is busy for 3.84 ms, and idle for \d+ µs/);
    assert.match(await textOf(page, "#view"), /It leaves the GPU idle for only [\d.]+ µs/);
  },
);

testInBoth(
  "the overview and the parts have attainable times",
  () => ["analyze", ...SERVING_EXAMPLE],
  async ({ page, report, go }) => {
    const attainable = (report.summary.step_attainable_us / 1000).toPrecision(3);
    assert.match(await textOf(page, ".budget"), new RegExp(`Attainable ${attainable} ms.*Floor`));
    await go("parts");
    assert.deepEqual(await timesIn(page, "Parts"), timesOf(report.tables.parts, "part", "step_time_us"));
    assert.match(await textOf(page, ".bars"), /attainable: /);
  },
);

const grid = () => ["project", ...SERVING_EXAMPLE, "--to-batch", "8,32,64", "--to-gpu", "h100-sxm,h200-sxm"];
testInBoth(
  "a grid of scenarios is drawn as latency against throughput",
  grid,
  async ({ page, shared, report }) => {
    await page.waitForSelector("circle");
    const across = await page.$$eval("circle", (all) => all.map((point) => point.cx.baseVal.value));
    const order = (/** @type {number[]} */ values) =>
      [...values.keys()].sort((a, b) => values[a] - values[b]);
    const rows = ["h100-sxm", "h200-sxm"].flatMap((gpu) =>
      report.tables.scenarios.filter((/** @type {any} */ row) => row.gpu === gpu),
    );
    assert.deepEqual(order(across), order(rows.map(({ step_us: step }) => step)));
    assert.deepEqual([across.length, await textsOf(page, ".legend li")], [6, ["h100-sxm", "h200-sxm"]]);
    await tourViews(shared);
  },
);

const twiceAsFast = () => ["project", EXAMPLE, "--speedup", "kernel:.=2"];
testInBoth("a projection's figures say that they are of the elapsed time", twiceAsFast, async ({ page }) => {
  await page.waitForSelector(".tiles");
  const headings = await textsOf(page, ".tiles dt");
  for (const heading of ["Baseline elapsed", "Projected elapsed", "Speedup of elapsed"]) {
    assert.ok(headings.includes(heading), `${heading} is not among ${headings}`);
  }
});

const copyDiff = () => ["diff", made("copying.json"), made("copying_slowly.json")];
testInBoth("a diff's causes have whole names and links, also on a phone", copyDiff, async (visit) => {
  const { page, go } = visit;
  assert.ok(
    (await textsOf(page, '[aria-label="Causes"] .name')).includes("Memcpy HtoD (Pageable -> Device)"),
  );
  assert.doesNotMatch((await textsOf(page, ".findings")).join(), /--table|,module_types/);
  await clickText(visit, '[aria-label="Causes"] a', "Its row");
  assert.match(await textOf(page, "tr.marked"), /Memcpy HtoD/);
  await page.setViewport({ width: 390, height: 800 });
  await go("comparison");
  assert.ok((await page.$eval(".paired .label", ({ clientWidth }) => clientWidth)) > 300);
});

testInBoth(
  "on a phone the menu is one line, and a kernel's time is in sight",
  example,
  async ({ page, go }) => {
    await page.setViewport({ width: 390, height: 800 });
    for (const name of ["steps", "syncs", "kernels"]) await go(`table/${name}`);
    assert.ok((await page.$eval("nav", ({ clientHeight }) => clientHeight)) < 70);
    assert.ok((await page.$eval("tbody td[title]", (cell) => cell.getBoundingClientRect().right)) <= 390);
  },
);

/** @type {string | undefined} */
let huge;
const hugeRun = () => {
  huge ??= madeHuge();
  return ["analyze", huge];
};
testInBoth(
  "past its limit, the page says which steps it has in full",
  hugeRun,
  async ({ page, report, go }) => {
    await go("timeline?rank=0");
    const notice = await textOf(page, ".timeline .notice");
    assert.match(notice, /every GPU event of steps 0 to \d+.*tpa analyze \S+huge --step \d+ -o/);
    const [{ count, time_us: time }] = report.tables.ranks.filter(
      (/** @type {any} */ { rank }) => rank === 0,
    );
    assert.equal(await page.$eval(".totals", (totals) => totals.getAttribute("title")), `${time} µs`);
    assert.match(await textOf(page, ".totals"), new RegExp(`^${count.toLocaleString("en-US")} GPU`));
    await go("timeline?rank=0&step=1");
    assert.match(await textOf(page, ".totals"), /^4,000 GPU events/);
    await go(`timeline?rank=0&step=${notice.match(/--step (\d+)/)?.[1]}`);
    assert.match(await textOf(page, ".selection-bar .notice"), /not counted.*--step \d+ --rank 0/);
  },
);
