// The jobs that failed and have not been retried, grouped by cause.
/** @import { Page, Schemas } from "../types.js" */
import { h, region } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { JobFilter } from "../lib/job-filter.js";
import { watch } from "../lib/watch.js";
import { bulkButton } from "../ui/bulk.js";
import { code, empty, heading, link, notice, tabs, titled } from "../ui/parts.js";
import { apiInReach, reachTabs, showsAll } from "../ui/reach.js";
import { table } from "../ui/table.js";

/** @typedef {Schemas["JobCount"] & {example?: string}} Cause */

const MOST_CAUSES = 100;
const MOST_EXAMPLES = 12;
/** @type {Record<string, {label: string, hours?: number}>} */
const PERIODS = {
  hour: { label: "Last hour", hours: 1 },
  day: { label: "24 hours", hours: 24 },
  all: { label: "All kept" },
};

/** @param {Page} page */
export async function failuresView(page) {
  const period = page.query.period ?? "all";
  const hours = PERIODS[period]?.hours;
  const endedAfter = hours ? new Date(Date.now() - hours * 3_600_000).toISOString() : null;
  // A release job fails by a person's decision, or along with its source.
  const failures = new JobFilter({ status: "failed,interrupted", retried: "false", kind: "work,batch", endedAfter });
  /** @param {Cause} cause */
  const filterOf = ({ type, errorCode }) => failures.with({ type: type ?? null, errorCode: errorCode ?? null });

  /** @type {Map<string, string | undefined>} */
  const examples = new Map();
  /** @param {Cause} cause @returns {Promise<Cause>} */
  async function withExample(cause) {
    const { query } = filterOf(cause);
    const key = JSON.stringify(query);
    if (!examples.has(key))
      examples.set(key, (await apiInReach(page).get("jobs", { ...query, limit: 1 })).items[0]?.error);
    return { ...cause, example: examples.get(key) };
  }

  const list = region((/** @type {Cause[]} */ causes) => causeTable(page, causes, filterOf));
  async function load() {
    /** @type {Schemas["JobCounts"]} */
    const { items } = await apiInReach(page).get("jobs/counts", { ...failures.query, groupBy: "type,errorCode" });
    const largest = await Promise.all(items.slice(0, MOST_EXAMPLES).map(withExample));
    list.show([...largest, ...items.slice(MOST_EXAMPLES)]);
  }
  await watch(page, load, {
    when: ({ jobs }) => [...jobs.values()].some((job) => job.error || job.retryOf),
    everyMs: 10_000,
    gapMs: 2_000,
  });

  const periods = Object.entries(PERIODS);
  return [
    heading("Failures", "Jobs that failed or were interrupted and have not been retried, by type and error code."),
    h(
      "div",
      { class: "toolbar" },
      tabs(
        "Failed within",
        periods.map(([name, { label }]) => [label, page.hrefWith({ period: name }), name === period]),
      ),
      reachTabs(page),
    ),
    h("section", { class: "card", "aria-label": "Causes" }, list.node),
  ];
}

/** @param {Page} page @param {Cause[]} causes @param {(cause: Cause) => JobFilter} filterOf */
function causeTable(page, causes, filterOf) {
  const reach = showsAll(page) ? { workspaceId: page.query.workspaceId } : {};
  /** @param {Cause} cause */
  const jobsLink = (cause) => link(page.href("jobs", { ...filterOf(cause).query, ...reach }), count(cause.count));
  /** No filter picks out the jobs without a code. @param {Cause} cause */
  const retryButton = (cause) =>
    cause.errorCode && bulkButton(page, "retry", filterOf(cause), { label: "Retry all", look: "small" });
  return [
    table(
      causes.slice(0, MOST_CAUSES),
      [
        ["Cause", ({ type, errorCode }) => titled(errorCode ? code(errorCode) : "No error code", type)],
        ["One of the errors", ({ example }) => h("div", { class: "error", title: example }, example), "wide"],
        ["Jobs", jobsLink, "number"],
        ["", retryButton, "number"],
      ],
      empty("No failures", "A job that fails appears here until it is retried."),
    ),
    causes.length > MOST_CAUSES && notice("info", `These are the largest ${MOST_CAUSES} of ${count(causes.length)}.`),
  ];
}
