// Tests that run in Chromium and in Firefox alike. Playwright needs a Firefox of its own, so Puppeteer drives these.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import puppeteer from "puppeteer-core";
import { settled, writeReport } from "./pages.js";

/** @import { Browser, LaunchOptions, Page } from "puppeteer-core" */

/** Tests change the address faster than browsers let a page do.
 * @type {Record<string, LaunchOptions>} */
const LAUNCH_OPTIONS = {
  Chromium: {
    executablePath: process.env.CHROMIUM,
    args: ["--no-sandbox", "--disable-ipc-flooding-protection"],
  },
  Firefox: {
    browser: "firefox",
    executablePath: process.env.FIREFOX,
    extraPrefsFirefox: {
      "dom.navigation.navigationRateLimit.count": 0,
      "dom.navigation.locationChangeRateLimit.count": 0,
    },
  },
};

/** @type {Map<string, Promise<Browser>>} */
const browsers = new Map();
after(() => Promise.all([...browsers.values()].map(async (browser) => (await browser).close())));

/** @type {Map<string, ReturnType<typeof writeReport>>} by tpa's arguments */
const reports = new Map();

/** The other helpers use only `evaluate` and `$eval`, in which the two libraries agree.
 * @typedef {Page & import("playwright-core").Page} AnyPage */

/** @typedef {{page: Page, shared: AnyPage, report: any, go: (address: string) => Promise<void>}} Visit */

/** In a window of 1280 by 720 pixels. The test fails if the page logs anything.
 * @param {string} title
 * @param {() => string[]} argumentsOf tpa's
 * @param {(visit: Visit) => Promise<void>} body */
export function testInBoth(title, argumentsOf, body) {
  for (const [name, options] of Object.entries(LAUNCH_OPTIONS)) {
    test(`${title}, in ${name}`, async (t) => {
      const args = argumentsOf();
      const { url, report } = reports.get(args.join()) ?? writeReport(...args);
      reports.set(args.join(), { url, report });
      const browser =
        browsers.get(name) ?? puppeteer.launch({ ...options, defaultViewport: { width: 1280, height: 720 } });
      browsers.set(name, browser);
      const page = await (await browser).newPage();
      t.after(() => page.close());
      /** @type {string[]} */
      const problems = [];
      page.on("console", (message) => problems.push(message.text()));
      page.on("pageerror", (error) => problems.push(`${error}`));
      const shared = /** @type {AnyPage} */ (page);
      /** @param {string} address */
      const go = async (address) => {
        await page.evaluate((hash) => location.assign(hash), `#${address}`);
        await settled(shared);
      };
      await page.goto(url);
      await body({ page, shared, report, go });
      assert.deepEqual(problems, []);
    });
  }
}

/** With a space between its pieces.
 * @param {Page} page
 * @param {string} selector */
export function textOf(page, selector) {
  return page.$eval(selector, (element) => {
    const nodes = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    const texts = [];
    while (nodes.nextNode()) texts.push(nodes.currentNode.textContent);
    return texts.join(" ");
  });
}

/** @param {Page} page
 * @param {string} selector */
export function textsOf(page, selector) {
  return page.$$eval(selector, (all) => all.map(({ textContent }) => textContent ?? ""));
}

/** Clicks the first match that has this text.
 * @param {Visit} visit
 * @param {string} selector
 * @param {string} text */
export async function clickText({ page, shared }, selector, text) {
  const index = (await textsOf(page, selector)).indexOf(text);
  assert.ok(index >= 0, `no ${selector} reads ${text}`);
  await (await page.$$(selector))[index].click();
  await settled(shared);
}

/** The texts that the canvas draws when it is next painted, each with its distance from the top.
 * @param {Visit} visit */
export async function canvasTexts({ page, shared }) {
  const texts = await page.evaluateHandle(() => {
    /** @type {{text: string, y: number, opacity: number}[]} */
    const drawn = [];
    const context = /** @type {CanvasRenderingContext2D} */ (
      document.querySelector("canvas")?.getContext("2d")
    );
    context.fillText = (text, _, y) =>
      void drawn.push({ text, y: y + context.getTransform().f, opacity: context.globalAlpha });
    context.canvas.dispatchEvent(new PointerEvent("pointerleave"));
    return drawn;
  });
  await settled(shared);
  return texts.jsonValue();
}
