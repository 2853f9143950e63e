/** @import { Page, Schemas } from "../types.js" */
import { h, region } from "../lib/dom.js";
import { count, DAY_MS, duration } from "../lib/format.js";
import { watch } from "../lib/watch.js";
import { QUEUE_STATES } from "../lib/words.js";
import { barChart, legend, roundCeiling } from "../ui/chart.js";
import { card, code, empty, figure, heading, link, tabs, time, titled } from "../ui/parts.js";
import { table } from "../ui/table.js";

/** @typedef {Schemas["Stats"]} Stats */
/** False for a user who may not decide. @typedef {Schemas["InboxCounts"] | false} Inbox */

const PERIODS = { hour: "Last hour", day: "24 hours", month: "30 days" };
const percent = new Intl.NumberFormat(undefined, { style: "percent", maximumSignificantDigits: 3 });

/** @param {Page} page */
export async function overviewView(page) {
  const period = page.query.period ?? "hour";
  const figures = region((/** @type {[Stats, Inbox]} */ [stats, inbox]) => headlines(page, stats, inbox));
  const history = region(charts);
  const queues = region((/** @type {Schemas["Queue"][]} */ queues) => queueCard(page, queues));
  const workers = region(workerCard);

  const load = async () => {
    const [stats, seen, inbox] = await Promise.all([
      page.api.get("stats", { period }),
      page.api.all("workers"),
      page.can("release") && page.inboxCount.load(),
    ]);
    figures.show([stats, inbox]);
    history.show(stats, stats.series);
    queues.show(stats.queues);
    workers.show(seen);
  };
  await watch(page, load, { when: ({ jobs }) => jobs.size, everyMs: 5_000, gapMs: 1_500 });

  return [
    heading(
      "Overview",
      `How work is flowing through ${page.workspace.name}.`,
      tabs(
        "Period",
        Object.entries(PERIODS).map(([name, label]) => [label, page.hrefWith({ period: name }), name === period]),
      ),
    ),
    figures.node,
    history.node,
    h("div", { class: "halves wide-first" }, queues.node, workers.node),
  ];
}

/** The list of the jobs that a figure counts. @param {Page} page @param {Record<string, string>} filter */
const listOf = (page, filter) => page.href("jobs", { ...filter, kind: "work" });

/** @param {Page} page @param {Stats} stats @param {Inbox} inbox */
function headlines(page, { totals, open }, inbox) {
  const { completed, failures, ended, averageCompletionMs, start: endedAfter } = totals;
  return h(
    "div",
    { class: "figures" },
    figure(
      "Completed",
      count(completed),
      averageCompletionMs === null ? "in this period" : `took ${duration(averageCompletionMs)} on average`,
      listOf(page, { status: "completed", endedAfter }),
    ),
    figure(
      "Failed",
      count(failures),
      ended ? `${percent.format(failures / ended)} of ended jobs` : "in this period",
      listOf(page, { status: "failed,interrupted", endedAfter }),
    ),
    figure("Running", count(open.running), "right now", listOf(page, { status: "processing" })),
    figure("Pending", count(open.pending), backlog(open), listOf(page, { status: "pending" })),
    inbox && figure("To decide", count(inbox.count), whereToDecide(page, inbox), page.href("releases")),
  );
}

/** @param {Schemas["OpenJobs"]} open */
function backlog({ ready, limited, notDue }) {
  const parts = [
    ready && `${count(ready)} ready`,
    limited && `${count(limited)} held back`,
    notDue && `${count(notDue)} not due`,
  ];
  // A line breaks only between the parts.
  return parts.flatMap((part) => (part ? part.replaceAll(" ", "\u00a0") : [])).join(", ") || "no backlog";
}

/** @param {Page} page @param {Schemas["InboxCounts"]} inbox */
function whereToDecide({ workspace }, inbox) {
  const here = inbox.items.find(({ workspaceId }) => workspaceId === workspace.workspaceId)?.count ?? 0;
  return here === inbox.count ? "in your inbox" : `in your inbox, ${count(here)} of them here`;
}

/** A ceiling that is round in the unit that it will be shown in. @param {number} ms */
function durationCeiling(ms) {
  const unit = [DAY_MS, 3_600_000, 60_000, 1_000].find((size) => ms >= size) ?? 1;
  return roundCeiling(ms / unit) * unit;
}

/** @param {Stats} stats */
function charts({ series: buckets, bucketSeconds }) {
  const label = new Intl.DateTimeFormat(
    undefined,
    bucketSeconds >= 86_400 ? { month: "short", day: "numeric", timeZone: "UTC" } : { timeStyle: "short" },
  );
  const labels = buckets.map((bucket) => label.format(new Date(bucket.start)));
  /** @param {"completed" | "failed" | "cancelled" | "interrupted"} name @param {string} tone */
  const outcome = (name, tone) => ({ name, tone, values: buckets.map((bucket) => bucket[name]) });
  /** @param {string} title @param {import("../ui/chart.js").Series[]} series */
  const chart = (title, series, scale = {}) =>
    card(title, barChart({ title, labels, series, ...scale }), legend(series));
  const waits = buckets.map((bucket) => bucket.averageWaitMs ?? 0);

  return h(
    "div",
    { class: "charts" },
    chart("Throughput", [outcome("completed", "accent"), outcome("cancelled", "idle")]),
    chart("Failures", [outcome("failed", "bad"), outcome("interrupted", "warn")]),
    chart("Queue age", [{ name: "average wait for a worker", tone: "busy", values: waits }], {
      format: duration,
      ceiling: durationCeiling,
    }),
  );
}

/** @param {Page} page @param {Schemas["Queue"][]} queues */
function queueCard(page, queues) {
  /** @param {"ready" | "limited" | "notDue" | "running"} key @param {Record<string, string>} filter */
  const cell = (key, filter) => (/** @type {Schemas["Queue"]} */ queue) =>
    queue[key] ? link(listOf(page, { type: queue.type, ...filter }), count(queue[key])) : "0";
  /** @param {string} queueState */
  const pending = (queueState) => ({ status: "pending", queueState });
  return card("Queues", [
    table(
      queues,
      [
        ["Type", ({ type }) => link(page.href("jobs", { type }), type)],
        [QUEUE_STATES.ready, cell("ready", pending("ready")), "number"],
        [QUEUE_STATES.limited, cell("limited", pending("limited")), "number"],
        [QUEUE_STATES.not_due, cell("notDue", pending("not_due")), "number"],
        ["Running", cell("running", { status: "processing" }), "number"],
        [
          "Oldest ready",
          ({ ready, oldestWaitMs }) => (ready && oldestWaitMs !== null ? duration(oldestWaitMs) : "–"),
          "number optional",
        ],
      ],
      empty("Nothing is waiting", "Each type with open jobs appears here."),
    ),
    queues.length > 0 &&
      h(
        "small",
        {},
        "A ready job waits for a worker or a free slot. One is held back by a key, a rate limit or a pause. One that is not due waits for a time, other jobs, a callback or a person.",
      ),
  ]);
}

/** @param {Schemas["Worker"][]} workers */
function workerCard(workers) {
  return card(
    "Workers",
    table(
      workers,
      [
        ["Worker", ({ worker, types }) => titled(worker, types.join(", "))],
        ["Running", (worker) => count(worker.running), "number"],
        ["Seen", (worker) => time(worker.lastSeenAt), "number"],
      ],
      empty("No worker has been seen lately", "Start one with ", code("jobdock work TYPE -- COMMAND"), "."),
    ),
  );
}
