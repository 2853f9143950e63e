/** @import { Page, Schemas } from "../types.js" */
import { region } from "../lib/dom.js";
import { count, duration } from "../lib/format.js";
import { watch } from "../lib/watch.js";
import { RATE_SHARERS } from "../lib/words.js";
import { card, code, empty, heading, link, titled } from "../ui/parts.js";
import { table } from "../ui/table.js";

/** @typedef {Schemas["JobType"]} JobType */
/** @typedef {Schemas["KeyUse"]} KeyUse */

/** @param {Page} page */
export async function keysView(page) {
  const cards = region((/** @type {[KeyUse[], JobType[]]} */ [keys, types]) => {
    const byName = new Map(types.map((type) => [type.type, type]));
    return [
      keysCard(page, "Concurrency keys", keys, "concurrency", (name) => byName.get(name)?.maxRunningPerKey),
      keysCard(page, "Rates", keys, "rate", (name) => byName.get(name)?.rateLimit?.limit),
      limitsCard(types),
    ];
  });
  async function load() {
    const [keys, types] = await Promise.all([page.api.get("keys"), page.api.all("job-types")]);
    cards.show([keys.items, types]);
  }
  await watch(page, load, { when: ({ jobs }) => jobs.size, everyMs: 5_000, gapMs: 1_500 });
  return [
    heading("Keys and rates", `What holds jobs back in ${page.workspace.name}, the longest line first.`),
    cards.node,
  ];
}

/**
 * @param {Page} page @param {string} title @param {KeyUse[]} keys @param {"concurrency" | "rate"} kind
 * @param {(type: string) => number | undefined} limitOf
 */
function keysCard(page, title, keys, kind, limitOf) {
  /** @param {KeyUse} use */
  const used = ({ type, inUse }) =>
    [inUse, limitOf(type)]
      .filter((amount) => amount !== undefined)
      .map(count)
      .join(" of ");
  return card(
    title,
    table(
      keys.filter((use) => use.kind === kind),
      [
        [
          "Key",
          ({ key, type }) =>
            titled(key ? code(key) : "Whole workspace", link(page.href("jobs", { type, status: "pending" }), type)),
        ],
        [kind === "rate" ? "Recent starts" : "Holding it", used, "number"],
        ["In line", ({ waiting }) => count(waiting), "number"],
      ],
      empty("None in use", "A key appears here while jobs hold it or wait for it."),
    ),
  );
}

/** @param {JobType[]} types */
function limitsCard(types) {
  /** @param {JobType} type */
  const rate = ({ rateLimit: rate }) =>
    rate
      ? titled(`${count(rate.limit)} per ${duration(rate.perSeconds * 1000)}`, `for ${RATE_SHARERS[rate.by ?? "type"]}`)
      : "–";
  return card(
    "Limits of the job types",
    table(
      types.filter((type) => type.rateLimit || type.maxRunning !== null || type.maxRunningPerKey > 1),
      [
        ["Type", ({ type }) => type],
        ["Rate limit", rate],
        ["At once", ({ maxRunning }) => (maxRunning === null ? "–" : count(maxRunning)), "number"],
        ["For one key", ({ maxRunningPerKey }) => count(maxRunningPerKey), "number optional"],
      ],
      empty("No type has a limit", "Set them under Job types."),
    ),
  );
}
