// Each entry of the browser's history remembers how far the page, and what scrolls in it, were scrolled.

/** Browsers limit how often the history may change. */
const SCROLL_DELAY_MS = 150;

let scrollTimer = 0;
let isRestoring = false;

function scrollers() {
  return [document.documentElement, ...document.querySelectorAll("#view :is(.grid, .viewport)")];
}

function rememberScrolling() {
  clearTimeout(scrollTimer);
  const scrolled = scrollers().map(({ scrollLeft, scrollTop }) => [scrollLeft, scrollTop]);
  // A needless write may reach the wrong entry, if Back is under way.
  const known = history.state?.scrolled ?? scrolled.map(() => [0, 0]);
  if (!isRestoring && `${scrolled}` !== `${known}`) history.replaceState({ scrolled }, "");
}

export function watchScrolling() {
  history.scrollRestoration = "manual";
  const later = () => {
    clearTimeout(scrollTimer);
    scrollTimer = window.setTimeout(rememberScrolling, SCROLL_DELAY_MS);
  };
  document.addEventListener("scroll", later, true);
  // A click may leave this entry before the timer is due, and after Back the timer's entry is another.
  document.addEventListener(
    "click",
    ({ target }) => target instanceof Element && target.closest("a, svg") && rememberScrolling(),
    true,
  );
  addEventListener("beforeunload", rememberScrolling);
  addEventListener("popstate", () => clearTimeout(scrollTimer));
}

/** To where the entry was left, or for a new one to the top.
 * @param {AbortSignal} signal of the view */
export async function restoreScrolling(signal) {
  /** @type {number[][] | undefined} */
  const scrolled = history.state?.scrolled;
  scrollTo(0, 0);
  isRestoring = Boolean(scrolled);
  if (!scrolled) return;
  while (!signal.aborted && document.querySelector("#view [aria-busy]"))
    await new Promise(requestAnimationFrame);
  if (signal.aborted) return;
  for (const [index, element] of scrollers().entries())
    if (scrolled[index]) element.scrollTo(scrolled[index][0], scrolled[index][1]);
  isRestoring = false;
}
