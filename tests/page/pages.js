// Making pages with tpa, and opening them in a browser.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @import { Browser, Page } from "playwright-core" */
/** @import { TestContext } from "node:test" */

/** @param {string} path from this folder */
const beside = (path) => fileURLToPath(new URL(path, import.meta.url));

export const EXAMPLE = beside("../../data/example.json.gz");
export const SERVING_EXAMPLE = [
  beside("../../data/example_decode.json.gz"),
  "--model-config",
  beside("../../data/example_config.json"),
];
export const SLOW_EXAMPLE = beside("../../data/example_slow.json.gz");

const folder = mkdtempSync(join(tmpdir(), "tpa-page-"));
execFileSync("python3", ["-B", beside("make_traces.py"), folder]);
let pageCount = 0;

/** @type {Promise<Browser> | undefined} */
let browser;
after(async () => {
  await (await browser)?.close();
  rmSync(folder, { recursive: true });
});

/** One of the traces of make_traces.py.
 * @param {string} name */
export function made(name) {
  return join(folder, name);
}

/** A run with more GPU events than its page has room for. It takes seconds to write. */
export function madeHuge() {
  execFileSync("python3", ["-B", beside("make_traces.py"), folder, "huge"]);
  return made("huge");
}

/** @param {string} name
 * @param {string | Buffer} content */
export function scratchFile(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

/** Runs tpa. Returns the file:// address of its page, and its JSON report.
 * @param {...string} args */
export function writeReport(...args) {
  const path = join(folder, `report${pageCount++}.html`);
  const json = execFileSync(process.env.TPA ?? "tpa", [...args, "--json", "-o", path], {
    stdio: "pipe",
    maxBuffer: 1e8,
  });
  return { url: pathToFileURL(path).href, report: JSON.parse(json.toString()) };
}

/** The test fails if the page logs anything, opens a dialog or asks for another file.
 * @param {TestContext} test
 * @param {Page} page
 * @param {string} url */
async function visit(test, page, url) {
  /** @type {string[]} */
  const problems = [];
  page.setDefaultTimeout(30000);
  page.on("console", (message) => problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.stack ?? error.message));
  page.on("dialog", (dialog) => problems.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on("request", (request) => {
    const isOwn = request.url().startsWith(url.split("#")[0]) || /^(blob|data):/.test(request.url());
    if (!isOwn) problems.push(`request: ${request.url()}`);
  });
  test.after(async () => {
    await page.context().close();
    assert.deepEqual(problems, []);
  });
  await page.goto(url);
  await settled(page);
  return page;
}

/** Opens the address in a new window of Chromium, of 1280 by 720 pixels.
 * @param {TestContext} test
 * @param {string} url */
export async function openAddress(test, url) {
  browser ??= chromium.launch({ executablePath: process.env.CHROMIUM });
  const permissions = ["clipboard-read", "clipboard-write"];
  const context = await (await browser).newContext({ colorScheme: "light", permissions });
  return visit(test, await context.newPage(), url);
}

/** Runs tpa, and opens its page beside its JSON report.
 * @param {TestContext} test
 * @param {...string} args */
export async function openReport(test, ...args) {
  const { url, report } = writeReport(...args);
  return { page: await openAddress(test, url), report };
}

/** Waits until the view has its data, and has been painted.
 * @param {Page} page */
export function settled(page) {
  return page.evaluate(async () => {
    do await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    while (document.querySelector("[aria-busy]"));
  });
}

/** @param {Page} page */
export function clipboard(page) {
  return page.evaluate(() => navigator.clipboard.readText());
}

/** Follows the view's link, after unfolding its group.
 * @param {Page} page
 * @param {string} id */
export async function showView(page, id) {
  const link = `a[data-leads-to="${id}"]`;
  const group = page.locator(`nav details:not([open]):has(${link}) summary`);
  if (await group.isVisible()) await group.click();
  const isInMenu = id.startsWith("table/") && (await page.isVisible(".table-menu"));
  await (isInMenu ? page.selectOption(".table-menu", id) : page.click(`nav ${link}`));
  await page.waitForSelector(`[data-view="${id}"] .card`);
  await settled(page);
}

/** Opens each view and tries each choice in it. Returns the views that are not plain tables.
 * @param {Page} page */
export async function tourViews(page, selection = "") {
  const { ids, faults } = await page.evaluate(async (selection) => {
    const view = /** @type {HTMLElement} */ (document.getElementById("view"));
    const links = [...document.querySelectorAll("nav a")];
    const ids = links.map((link) => link.getAttribute("data-leads-to") ?? "");
    /** @type {string[]} */
    const faults = [];
    const look = async () => {
      const isDrawnLate = () => document.querySelector("[aria-busy], .fitted:empty");
      while (isDrawnLate()) await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
      const fault = view.innerHTML.match(/.{0,60}(\bNaN|\bundefined\b|\bnull\b|Infinity|\[object )/);
      if (fault || !view.querySelector(".card")) faults.push(`${location.hash}: ${fault?.[0] ?? "empty"}`);
    };
    for (const id of ids) {
      const arrived = new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
      location.hash = `${id}?tour&${selection}`;
      await arrived;
      await look();
      // Browsers limit how often the address changes, so a choice among many is tried at its ends.
      for (const { dataset, length } of view.querySelectorAll("select")) {
        const isPlain = id.startsWith("table/") && dataset.setting !== "columns";
        const isLong = /(^|\.)(in|depth)$/.test(dataset.setting ?? "");
        for (let index = length - 1; !isPlain && index >= 0; index -= isLong ? length : 1) {
          const select = view.querySelector(`[data-setting="${dataset.setting}"]`);
          if (!(select instanceof HTMLSelectElement) || index >= select.length) continue;
          select.selectedIndex = index;
          select.dispatchEvent(new Event("change"));
          await look();
        }
      }
    }
    return { ids, faults };
  }, selection);
  assert.deepEqual(faults, []);
  return ids.filter((id) => !id.startsWith("table/"));
}
