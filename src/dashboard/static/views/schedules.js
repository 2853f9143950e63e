/** @import { Listing, Page, Schemas } from "../types.js" */
import { h, region } from "../lib/dom.js";
import { timeInZone } from "../lib/format.js";
import { watch } from "../lib/watch.js";
import { inScreenWords } from "../lib/words.js";
import { confirmFirst } from "../ui/dialog.js";
import { badge, button, empty, goOrTell, heading, link, time, titled } from "../ui/parts.js";
import { addSchedule, editSchedule, pathOf } from "../ui/schedule-forms.js";
import { pager, table } from "../ui/table.js";

/** @typedef {Schemas["Schedule"] & {laterRuns: string[]}} Schedule */

/** @param {Page} page */
export async function schedulesView(page) {
  const list = region((/** @type {Listing<Schedule>} */ { items, nextCursor }) => [
    table(
      items,
      [
        ["Schedule", ({ name, job }) => titled(name, job.type)],
        ["Times", ({ cron, timeZone }) => titled(h("code", {}, cron), timeZone), "optional"],
        ["Next runs", nextRuns],
        ["Last run", (schedule) => lastRun(page, schedule), "optional"],
        ["", (schedule) => page.can("write") && actions(page, () => refresh(), schedule), "number"],
      ],
      empty("No schedules", "A schedule makes a job at each time of a cron expression."),
    ),
    pager(page, nextCursor),
  ]);
  /** @type {Map<string, Promise<string[]>>} */
  const knownRuns = new Map();
  /** @param {Schemas["Schedule"]} schedule @returns {Promise<Schedule>} */
  async function withLaterRuns(schedule) {
    const key = [schedule.cron, schedule.timeZone, schedule.nextRunAt].join();
    if (!knownRuns.has(key)) knownRuns.set(key, laterRuns(page, schedule));
    return { ...schedule, laterRuns: (await knownRuns.get(key)) ?? [] };
  }
  async function load() {
    const { items, nextCursor } = await page.api.get("schedules", { cursor: page.query.cursor });
    list.show({ items: await Promise.all(items.map(withLaterRuns)), nextCursor });
  }
  /** @type {() => void} */
  const refresh = await watch(page, load, {
    when: ({ jobs }) => [...jobs.values()].some((job) => job.scheduleName),
    everyMs: 30_000,
    gapMs: 500,
  });
  return [
    heading(
      "Schedules",
      `Jobs that ${page.workspace.name} runs again and again.`,
      page.can("write") && button("Add schedule", () => addSchedule(page, refresh), "primary"),
    ),
    h("div", { class: "card" }, list.node),
  ];
}

/** The schedule can be shown without them. @param {Page} page @param {Schemas["Schedule"]} schedule @returns {Promise<string[]>} */
async function laterRuns(page, { cron, timeZone, nextRunAt }) {
  if (!nextRunAt) return [];
  const answer = await page.api.get("schedule-times", { cron, timeZone, after: nextRunAt, count: 2 }).catch(() => null);
  return answer?.times ?? [];
}

/** @param {Schedule} schedule */
function nextRuns({ nextRunAt, laterRuns, timeZone }) {
  if (!nextRunAt) return badge("paused");
  return titled(
    [timeInZone(nextRunAt, timeZone), h("span", { class: "muted" }, " · ", time(nextRunAt))],
    laterRuns.map((run) => h("div", {}, timeInZone(run, timeZone))),
  );
}

/** @param {Page} page @param {Schedule} schedule */
function lastRun(page, { lastRunAt, lastJobId, lastSkip }) {
  if (!lastRunAt) return "Never";
  if (lastSkip) return titled([time(lastRunAt), " ", badge("skipped")], inScreenWords(lastSkip.message));
  return link(page.href(`jobs/${lastJobId}`), time(lastRunAt));
}

/** @param {Page} page @param {() => void} refresh @param {Schedule} schedule */
function actions(page, refresh, schedule) {
  const { name, paused } = schedule;
  async function run() {
    const { jobId } = await page.api.send("POST", `${pathOf(name)}/run`);
    goOrTell(page, `jobs/${jobId}`, `${name} has made its job.`);
  }
  const toggle = () => page.api.send("PATCH", pathOf(name), { paused: !paused }).then(refresh);
  const edit = () => editSchedule(page, name, refresh);
  const remove = () =>
    confirmFirst("Delete schedule", `${name} makes no more jobs. Those that it has made go on.`, () =>
      page.api.send("DELETE", pathOf(name)).then(refresh),
    );
  return h(
    "div",
    { class: "actions" },
    button("Run now", run, "small"),
    button(paused ? "Resume" : "Pause", toggle, "small"),
    button("Edit", edit, "small"),
    button("Delete", remove, "small"),
  );
}
