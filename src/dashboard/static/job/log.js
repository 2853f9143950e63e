/** @import { Listing, Page, Schemas } from "../types.js" */
import { fill, h } from "../lib/dom.js";
import { dateTime, timeOfDay } from "../lib/format.js";

/** @param {Schemas["LogEntry"]} entry */
const line = ({ at, kind, actor, message }) =>
  h(
    "div",
    { class: kind === "log" ? "line" : "line event" },
    h("time", { datetime: at, title: dateTime(at) }, timeOfDay(at)),
    h("span", {}, message || kind, kind !== "log" && actor && h("small", {}, ` (${actor})`)),
  );

/** The log of the page's job. It only ever grows, and follows its end unless the user has scrolled away. @param {Page} page */
export function jobLog(page) {
  const node = h("div", { class: "log", role: "log", tabindex: 0, "aria-label": "Log lines" });
  /** @type {number | undefined} */
  let lastEntry;
  let isFollowing = true;
  const follow = () => isFollowing && node.scrollTo(0, node.scrollHeight);
  node.addEventListener("scroll", () => {
    isFollowing = node.scrollHeight - node.scrollTop - node.clientHeight < 8;
  });
  // The first lines may come before the log is on the page, where it has no end to scroll to.
  new ResizeObserver(follow).observe(node);

  return {
    node,
    /** @param {boolean} held */
    async catchUp(held) {
      if (held && !page.can("release")) {
        lastEntry = undefined;
        return fill(node, "The log is held with the result.");
      }
      if (lastEntry === undefined) fill(node);
      /** @type {Listing<Schemas["LogEntry"]>} */
      let listing;
      do {
        listing = await page.api.get(`jobs/${page.id}/logs`, { cursor: lastEntry, limit: 1000 });
        node.append(...listing.items.map(line));
        follow();
        lastEntry = listing.items.at(-1)?.entry ?? lastEntry;
      } while (listing.nextCursor && listing.items.length && !page.signal.aborted);
    },
  };
}
