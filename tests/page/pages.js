// Making pages with tpa, and opening them in Chromium.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @import { Page } from "playwright-core" */
/** @import { TestContext } from "node:test" */

export const EXAMPLE = fileURLToPath(new URL("../../data/example.json.gz", import.meta.url));
export const SLOW_EXAMPLE = fileURLToPath(new URL("../../data/example_slow.json.gz", import.meta.url));

const folder = mkdtempSync(join(tmpdir(), "tpa-page-"));
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/** @param {string} name
 * @param {string | Buffer} content */
export function scratchFile(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

/** Runs tpa, and opens its page beside its JSON report. The test fails if the page logs anything,
 * opens a dialog or asks for another file.
 * @param {TestContext} test
 * @param {...string} args */
export async function openReport(test, ...args) {
  const path = join(folder, "report.html");
  const json = execFileSync(process.env.TPA ?? "tpa", [...args, "--json", "-o", path], {
    stdio: "pipe",
    maxBuffer: 1e8,
  });
  const context = await browser.newContext({
    colorScheme: "light",
    permissions: ["clipboard-read", "clipboard-write"],
  });
  const page = await context.newPage();
  const url = pathToFileURL(path).href;
  /** @type {string[]} */
  const problems = [];
  page.setDefaultTimeout(15000);
  page.on("console", (message) => problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.stack ?? error.message));
  page.on("dialog", (dialog) => problems.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on(
    "request",
    (request) => request.url().startsWith(url) || problems.push(`request: ${request.url()}`),
  );
  test.after(async () => {
    await context.close();
    assert.deepEqual(problems, []);
  });
  await page.goto(url);
  return { page, report: JSON.parse(json.toString()) };
}

/** @param {Page} page
 * @param {string} id */
export async function showView(page, id) {
  await page.click(`nav a[href="#${id}"]`);
  await page.waitForSelector(`[data-view="${id}"] .card`);
}

/** Opens each view and tries each choice in it. Returns the views that are not plain tables.
 * @param {Page} page */
export async function tourViews(page) {
  const ids = await page.$$eval("nav a", (links) =>
    links.map((link) => link.getAttribute("href")?.slice(1) ?? ""),
  );
  for (const id of ids) {
    await showView(page, id);
    const texts = await page.evaluate(async () => {
      const view = /** @type {HTMLElement} */ (document.getElementById("view"));
      const drawn = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
      await drawn();
      const seen = [view.innerHTML];
      for (const select of view.querySelectorAll("select")) {
        for (let index = select.length - 1; index >= 0; index--) {
          select.selectedIndex = index;
          select.dispatchEvent(new Event("change"));
          await drawn();
          seen.push(view.innerHTML);
        }
      }
      return seen;
    });
    for (const text of texts)
      assert.doesNotMatch(text, /\bNaN|\bundefined\b|\bnull\b|Infinity|\[object /, id);
  }
  return ids.filter((id) => !id.startsWith("table/"));
}
