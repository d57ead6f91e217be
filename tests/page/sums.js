// Checks that run inside any page of tpa analyze, and return what does not add up.

/** @import { Page } from "puppeteer-core" */

/** Follows each link of the rows of the tables that sum GPU events, and sets the selection's totals, and those
 * that the view at its end shows, against the row's count and time. Of a long table, it takes `most` rows.
 * @param {Page} page
 * @param {string} selection what the reader has selected already, as settings
 * @param {number} most */
export function linkFaults(page, selection = "", most = 40) {
  return page.evaluate(
    async (selection, most) => {
      /** @param {string} address */
      const go = async (address) => {
        const arrived = new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
        location.hash = `${address}&visit=${performance.now()}`;
        await arrived;
        while (document.querySelector("[aria-busy]")) await new Promise((resolve) => setTimeout(resolve));
      };
      /** @param {string} grid */
      const rowsOf = (grid) => {
        const table = document.querySelector(grid);
        const headings = [...(table?.querySelectorAll("th") ?? [])].map(({ textContent }) => textContent);
        /** @type {(row: Element, ...names: string[]) => Element | undefined} */
        const cellOf = (row, ...names) =>
          row.children[names.map((name) => headings.indexOf(name)).find((at) => at >= 0) ?? -1];
        const isOfTypes = location.hash.startsWith("#table/module_types");
        // Unless it is narrowed, op_shapes counts calls.
        const countsCalls = location.hash.startsWith("#table/op_shapes");
        return [...(table?.querySelectorAll("tbody tr") ?? [])].map((row) => ({
          count: Number(
            cellOf(row, "GPU events", countsCalls ? "" : "Count")?.textContent?.replaceAll(",", ""),
          ),
          time: Number.parseFloat(cellOf(row, isOfTypes ? "Self time" : "Time")?.getAttribute("title") ?? ""),
          links: [...row.querySelectorAll("a")].filter(({ hash }) => !hash.startsWith("#roofline")),
        }));
      };
      const names = "categories kernels module_tree module_types modules op_shapes ops parts phases steps";
      const faults = [];
      let followed = 0;
      for (const name of names.split(" ")) {
        if (!document.querySelector(`[data-leads-to="table/${name}"]`)) continue;
        await go(`table/${name}?${selection}&columns=all&rows=5000`);
        const depth = document.querySelector('[data-setting="depth"] option:last-child')?.textContent;
        if (depth) await go(`table/${name}?${selection}&columns=all&rows=5000&depth=${depth}`);
        const rows = rowsOf("#view table");
        const stride = Math.ceil(rows.length / most);
        for (const [number, { count, time, links }] of rows.entries()) {
          if (count && !links.length) faults.push(`${name}, row ${number}: no link`);
          if (number % stride || !links.length) continue;
          // The links of a row differ only in their view, so the rows take turns.
          const { hash } = links[(number / stride) % links.length];
          await go(`${hash.slice(1)}&rows=5000&kernels.rows=5000`);
          followed++;
          const totals = document.querySelector(".totals");
          const found = [
            [
              Number(totals?.textContent?.split(" ")[0].replaceAll(",", "")),
              Number.parseFloat(totals?.getAttribute("title") ?? ""),
            ],
          ];
          const shown = rowsOf(hash.startsWith("#table/") ? "#view table" : '[aria-label="Kernels"]');
          found.push([
            shown.reduce((sum, row) => sum + row.count, 0),
            shown.reduce((sum, row) => sum + row.time, 0),
          ]);
          if (
            !found.every(
              ([events, us]) => (events === count || Number.isNaN(count)) && Math.abs(us - time) < 0.0005,
            )
          ) {
            faults.push(
              `${name}: ${count} events in ${time} µs, but ${found.join(" and ")} at ${hash.slice(0, 300)}`,
            );
          }
        }
      }
      return { faults, followed };
    },
    selection,
    most,
  );
}

/** By the first cell of each row of a table in the view: its exact time.
 * @param {Page} page
 * @param {string} title
 * @returns {Promise<Record<string, number>>} */
export function timesIn(page, title) {
  return page.$$eval(`table[aria-label="${title}"] tbody tr`, (rows) =>
    Object.fromEntries(
      rows.map((row) => [
        row.children[0].textContent,
        Number.parseFloat(row.querySelector("td[title]")?.getAttribute("title") ?? ""),
      ]),
    ),
  );
}
