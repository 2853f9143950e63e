/** @import { Page, Schemas } from "../types.js" */
import { h, region } from "../lib/dom.js";
import { count, duration, shortCount } from "../lib/format.js";
import { watch } from "../lib/watch.js";
import { barChart, legend, roundCeiling } from "../ui/chart.js";
import { card, code, empty, heading, link, tabs, time, titled } from "../ui/parts.js";
import { table } from "../ui/table.js";

/** @typedef {Schemas["Stats"]} Stats */

const PERIODS = { hour: "Last hour", day: "24 hours", month: "30 days" };

/** @template Item @param {Item[]} items @param {(item: Item) => number} amount */
const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);

/** @param {Schemas["Bucket"]} bucket */
const ended = (bucket) => bucket.completed + bucket.failed + bucket.cancelled + bucket.interrupted;

/** @param {Page} page */
export async function overviewView(page) {
  const period = page.query.period ?? "hour";
  const figures = region((/** @type {Stats} */ stats) => headlines(page, stats));
  const history = region(charts);
  const queues = region((/** @type {Schemas["Queue"][]} */ queues) => queueCard(page, queues));
  const workers = region(workerCard);

  const load = async () => {
    const [stats, seen] = await Promise.all([page.api.get("stats", { period }), page.api.all("workers")]);
    figures.show(stats);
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
    h("div", { class: "halves" }, queues.node, workers.node),
  ];
}

/** @param {Page} page @param {Stats} stats */
function headlines(page, { series, queues, pendingReleases }) {
  const total = sum(series, ended);
  const failed = sum(series, (bucket) => bucket.failed);
  const oldest = Math.max(0, ...queues.map((queue) => queue.oldestWaitMs ?? 0));
  /** @param {string} label @param {number} amount @param {string} detail @param {string} href */
  const figure = (label, amount, detail, href) =>
    h("a", { class: "figure", href }, h("span", {}, label), h("strong", {}, count(amount)), h("small", {}, detail));
  /** @param {string} status */
  const jobs = (status) => page.href("jobs", { status });

  return h(
    "div",
    { class: "figures" },
    figure(
      "Completed",
      sum(series, (bucket) => bucket.completed),
      total ? `${duration(sum(series, (bucket) => bucket.runMs) / total)} average run` : "in this period",
      jobs("completed"),
    ),
    figure(
      "Failed",
      failed,
      total ? `${((100 * failed) / total).toFixed(1)}% of ended jobs` : "in this period",
      jobs("failed"),
    ),
    figure(
      "Running",
      sum(queues, (queue) => queue.running),
      "right now",
      jobs("processing"),
    ),
    figure(
      "Queued",
      sum(queues, (queue) => queue.runnable),
      oldest ? `oldest for ${duration(oldest)}` : "no backlog",
      jobs("pending"),
    ),
    page.can("release") && figure("To release", pendingReleases, "awaiting a decision", page.href("releases")),
  );
}

/** A ceiling that is round in the unit that it will be shown in. @param {number} ms */
function durationCeiling(ms) {
  const unit = [86_400_000, 3_600_000, 60_000, 1_000].find((size) => ms >= size) ?? 1;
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
  const chart = (title, series, format = shortCount, ceiling = roundCeiling) =>
    card(title, barChart({ title, labels, series, format, ceiling }), legend(series));
  const waits = buckets.map((bucket) => bucket.waitMs / (ended(bucket) || 1));

  return h(
    "div",
    { class: "charts" },
    chart("Throughput", [outcome("completed", "accent"), outcome("cancelled", "idle")]),
    chart("Failures", [outcome("failed", "bad"), outcome("interrupted", "warn")]),
    chart("Queue age", [{ name: "average wait", tone: "busy", values: waits }], duration, durationCeiling),
  );
}

/** @param {Page} page @param {Schemas["Queue"][]} queues */
function queueCard(page, queues) {
  return card(
    "Queues",
    table(
      queues,
      [
        ["Type", ({ type }) => link(page.href("jobs", { type }), type)],
        ["Queued", (queue) => count(queue.runnable), "number"],
        ["Scheduled", (queue) => count(queue.scheduled), "number optional"],
        ["Running", (queue) => count(queue.running), "number"],
        ["Oldest", (queue) => (queue.oldestWaitMs ? duration(queue.oldestWaitMs) : "–"), "number"],
      ],
      empty("Nothing is waiting", "Each type with open jobs appears here."),
    ),
  );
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
