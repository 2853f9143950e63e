// The items of a batch.
/** @import { Listing, Page, Schemas } from "../types.js" */
import { h } from "../lib/dom.js";
import { plainText } from "../lib/json.js";
import { statusTabs } from "../ui/job-filters.js";
import { card, code, empty, jobBadges, link } from "../ui/parts.js";
import { pager, table } from "../ui/table.js";
import { heldFromAbove } from "./output.js";

/** @param {Page} page @param {Listing<Schemas["Item"]>} listing @param {boolean} isHidden */
export function itemsCard(page, { items, nextCursor }, isHidden) {
  /** @param {Schemas["Item"]} item */
  const outcome = ({ error, result }) =>
    error
      ? h("div", { class: "error", title: error }, error)
      : result !== null && h("div", { class: "clipped" }, code(plainText(result)));
  return card("Items", [
    isHidden && heldFromAbove("outcomes"),
    statusTabs(page),
    table(
      items,
      [
        ["Item", (item) => link(page.href(`jobs/${item.jobId}`), item.ref ?? `#${item.index}`)],
        ["Status", jobBadges],
        ["Outcome", outcome, "wide"],
      ],
      empty("No item has this status"),
    ),
    pager(page, nextCursor),
  ]);
}
