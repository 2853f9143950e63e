/** @import { Listing, Page, Schemas } from "../types.js" */
import { Problem } from "../lib/api.js";
import { h, region } from "../lib/dom.js";
import { dateTime } from "../lib/format.js";
import { prettyJson } from "../lib/json.js";
import { go } from "../lib/route.js";
import { ask, confirmFirst } from "../ui/dialog.js";
import { field, fieldRow, input, jsonInput, select } from "../ui/form.js";
import { badge, button, empty, heading, link, time, titled } from "../ui/parts.js";
import { pager, table } from "../ui/table.js";

/** @typedef {Schemas["Schedule"]} Schedule */

/** @param {string} name */
const pathOf = (name) => `schedules/${encodeURIComponent(name)}`;

/** @param {Page} page */
export async function schedulesView(page) {
  const list = region((/** @type {Listing<Schedule>} */ { items, nextCursor }) => [
    table(
      items,
      [
        ["Schedule", ({ name, job }) => titled(name, job.type)],
        ["Times", ({ cron, timeZone }) => titled(h("code", {}, cron), timeZone), "optional"],
        ["Next run", ({ nextRunAt }) => (nextRunAt ? dateTime(nextRunAt) : badge("paused"))],
        ["Last run", (schedule) => lastRun(page, schedule), "optional"],
        ["", (schedule) => page.can("write") && actions(page, load, schedule), "number"],
      ],
      empty("No schedules", "A schedule makes a job at each time of a cron expression."),
    ),
    pager(page, nextCursor),
  ]);
  async function load() {
    list.show(await page.api.get("schedules", { cursor: page.query.cursor }));
  }
  await load();
  return [
    heading(
      "Schedules",
      `Jobs that ${page.workspace.name} runs again and again.`,
      page.can("write") && button("Add schedule", () => edit(page, load), "primary"),
    ),
    h("div", { class: "card" }, list.node),
  ];
}

/** @param {Page} page @param {Schedule} schedule */
function lastRun(page, { lastRunAt, lastJobId, lastSkip }) {
  if (!lastRunAt) return "Never";
  if (lastSkip) return titled([time(lastRunAt), " ", badge("skipped")], lastSkip.message);
  return link(page.href(`jobs/${lastJobId}`), time(lastRunAt));
}

/** @param {Page} page @param {() => Promise<void>} reload @param {Schedule} schedule */
function actions(page, reload, schedule) {
  const { name, paused } = schedule;
  const run = async () => go(page.href(`jobs/${(await page.api.send("POST", `${pathOf(name)}/run`)).jobId}`));
  const toggle = () => page.api.send("PATCH", pathOf(name), { paused: !paused }).then(reload);
  const remove = () =>
    confirmFirst("Delete schedule", `${name} makes no more jobs. Those that it has made go on.`, () =>
      page.api.send("DELETE", pathOf(name)).then(reload),
    );
  return h(
    "div",
    { class: "actions" },
    button("Run now", run, "small"),
    button(paused ? "Resume" : "Pause", toggle, "small"),
    button("Edit", () => edit(page, reload, schedule), "small"),
    button("Delete", remove, "small"),
  );
}

/** @param {Page} page @param {() => Promise<void>} reload @param {Schedule} [schedule] */
function edit(page, reload, schedule) {
  const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  ask(
    schedule ? `Edit ${schedule.name}` : "Add schedule",
    [
      !schedule && field("Name", input("name", { required: true })),
      fieldRow(
        field("Cron", input("cron", { required: true, placeholder: "0 9 * * MON-FRI", value: schedule?.cron })),
        field("Time zone", input("timeZone", { value: schedule?.timeZone ?? ownZone })),
      ),
      field(
        "Job",
        jsonInput("job", prettyJson(schedule?.job ?? { type: "", input: {} })),
        "What a submit would send, as JSON.",
      ),
      fieldRow(
        field("While the last job is open", select("overlap", ["skip", "allow"], schedule?.overlap)),
        field("Missed times to run", select("catchUp", ["latest", "none"], schedule?.catchUp)),
      ),
    ],
    {
      submit: "Save",
      async onSubmit(values) {
        const name = schedule?.name ?? values.text("name") ?? "";
        if (!schedule && (await page.api.get(pathOf(name)).catch(() => null))) {
          throw new Problem({ field: "name", detail: `There is already a schedule named ${name}. Edit that one.` });
        }
        await page.api.send(schedule ? "PATCH" : "PUT", pathOf(name), {
          cron: values.text("cron"),
          timeZone: values.text("timeZone"),
          job: values.json("job"),
          overlap: values.text("overlap"),
          catchUp: values.text("catchUp"),
        });
        await reload();
      },
    },
  );
}
