// How many items wait for the user's decision. The navigation and the overview show this one figure.
/** @import { Schemas } from "../types.js" */
/** @import { Api } from "../lib/api.js" */
import { ALL_WORKSPACES } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";

export class InboxCount {
  badge = h("span", { class: "count" });
  #api;

  /** @param {Api} api */
  constructor(api) {
    this.#api = api.within(ALL_WORKSPACES);
  }

  /** Also brings the badge up to date. */
  async load() {
    /** @type {Schemas["InboxCounts"]} */
    const counts = await this.#api.get("releases/counts");
    fill(this.badge, counts.count > 0 && count(counts.count));
    return counts;
  }
}
