/** @import { Page } from "../types.js" */
/** @import { Changes } from "./feed.js" */
import { Problem } from "./api.js";

const RETRY_MS = 3_000;

/**
 * Runs `load` now, after each `resync`, `when` a change matters, and `everyMs` for what no event announces.
 * Loads never overlap, and are `gapMs` apart however busy the workspace is. Only the first one throws.
 *
 * @param {Pick<Page, "feed" | "signal">} page
 * @param {() => Promise<unknown>} load
 * @param {{when?: (changes: Changes) => unknown, everyMs?: number, gapMs?: number}} options
 * @returns {Promise<() => void>} Asks for another load.
 */
export async function watch({ feed, signal }, load, { when, everyMs, gapMs = 250 } = {}) {
  let busy = true;
  let stale = false;

  /** @param {number} restMs */
  const rest = (restMs) =>
    setTimeout(() => {
      busy = false;
      if (stale) refresh();
    }, restMs);

  async function refresh() {
    stale = true;
    if (busy || signal.aborted) return;
    busy = true;
    stale = false;
    try {
      await load();
      rest(gapMs);
    } catch (error) {
      if (!(error instanceof Problem)) reportError(error);
      else if (error.status === 0 || error.status === 429 || error.status >= 500) stale = true;
      rest(RETRY_MS);
    }
  }

  // Listening comes first, or a change during the first load would be lost.
  feed.listen(signal, (changes) => (changes.resync || when?.(changes)) && refresh());
  await load();
  rest(gapMs);
  if (everyMs && !signal.aborted) {
    const timer = setInterval(() => document.hidden || refresh(), everyMs);
    signal.addEventListener("abort", () => clearInterval(timer));
  }
  return refresh;
}
