/** @import { Page, Schemas } from "../types.js" */
import { fill, h } from "../lib/dom.js";
import { timeInZone } from "../lib/format.js";
import { Problem } from "../lib/http.js";
import { prettyJson } from "../lib/json.js";
import { ask } from "./dialog.js";
import { askToEdit } from "./edit-dialog.js";
import { field, fieldRow, input, jsonInput, select, Values } from "./form.js";
import { messageOf } from "./parts.js";

const TYPING_PAUSE_MS = 200;
const LABELS = new Map([
  ["cron", "Cron"],
  ["timeZone", "Time zone"],
]);
const OVERLAPS = { skip: "Skip the run", allow: "Run all the same" };
const CATCH_UPS = { latest: "Run the latest", none: "Skip them" };

/** @param {string} name */
export const pathOf = (name) => `schedules/${encodeURIComponent(name)}`;

/** @param {Page} page @param {() => void} refresh */
export function addSchedule(page, refresh) {
  const form = ask("Add schedule", [field("Name", input("name", { required: true })), settingFields()], {
    submit: "Save",
    async onSubmit(values) {
      const name = values.name("name") ?? "";
      if (await page.api.find(pathOf(name))) {
        throw new Problem({ field: "name", detail: `There is already a schedule named ${name}. Edit that one.` });
      }
      await page.api.send("PUT", pathOf(name), settingsIn(values));
      refresh();
    },
  });
  previewTimes(page, form);
}

/** @param {Page} page @param {string} name @param {() => void} refresh */
export async function editSchedule(page, name, refresh) {
  const form = await askToEdit(`Edit ${name}`, {
    load: () => page.api.get(pathOf(name)),
    fields: settingFields,
    read: settingsIn,
    save: (changes) => page.api.send("PATCH", pathOf(name), changes).then(refresh),
  });
  previewTimes(page, form);
}

/** @param {Schemas["Schedule"]} [schedule] */
function settingFields(schedule) {
  const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return [
    fieldRow(
      field("Cron", input("cron", { required: true, placeholder: "0 9 * * MON-FRI", value: schedule?.cron })),
      field("Time zone", input("timeZone", { required: true, value: schedule?.timeZone ?? ownZone })),
    ),
    h("div", { class: "next-times", role: "status", "aria-label": "Next runs" }),
    field(
      "Job",
      jsonInput("job", prettyJson(schedule?.job ?? { type: "", input: {} })),
      "Its type and its input, as JSON.",
    ),
    fieldRow(
      field("While the last job is open", select("overlap", Object.entries(OVERLAPS), schedule?.overlap)),
      field("Missed times", select("catchUp", Object.entries(CATCH_UPS), schedule?.catchUp)),
    ),
  ];
}

/** @param {Values} values */
const settingsIn = (values) => ({
  cron: values.name("cron"),
  timeZone: values.name("timeZone"),
  job: values.json("job"),
  overlap: values.text("overlap"),
  catchUp: values.text("catchUp"),
});

/** @param {Page} page @param {HTMLFormElement} form */
function previewTimes(page, form) {
  const preview = /** @type {HTMLElement} */ (form.querySelector(".next-times"));
  let latest = 0;
  /** @param {number} delayMs */
  function showAfter(delayMs) {
    clearTimeout(latest);
    const own = setTimeout(async () => {
      const content = await nextTimes(page, new Values(form));
      if (own === latest) fill(preview, content);
    }, delayMs);
    latest = own;
  }
  for (const name of LABELS.keys()) form[name].addEventListener("input", () => showAfter(TYPING_PAUSE_MS));
  showAfter(0);
}

/** @param {Page} page @param {Values} values */
async function nextTimes(page, values) {
  const [cron, timeZone] = [values.name("cron"), values.name("timeZone")];
  if (!cron || !timeZone) return h("small", {}, "Its next runs appear here as you type.");
  try {
    /** @type {Schemas["ScheduleTimes"]} */
    const { times } = await page.api.get("schedule-times", { cron, timeZone, count: 3 });
    return [h("small", {}, `Next runs, in ${timeZone}`), times.map((time) => h("div", {}, timeInZone(time, timeZone)))];
  } catch (error) {
    return h("small", {}, messageOf(error, LABELS));
  }
}
