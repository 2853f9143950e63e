// The controls that choose which jobs a list shows. Each changes the URL.
/** @import { Page, Schemas } from "../types.js" */
/** @import { JobFilter } from "../lib/job-filter.js" */
import { h } from "../lib/dom.js";
import { count, dateTime, shortId, sum } from "../lib/format.js";
import { Problem } from "../lib/http.js";
import { STATUSES } from "../lib/job-filter.js";
import { go } from "../lib/route.js";
import { QUEUE_STATES, stateInWords } from "../lib/words.js";
import { ask } from "./dialog.js";
import { field, fieldRow, input, select } from "./form.js";
import { button, tabs } from "./parts.js";
import { searchForm, searchInput } from "./search.js";

/** @type {Record<string, string>} */
const KINDS = { work: "Without batches and reviews", "work,batch": "Without reviews" };

/** How a filter without a control of its own is shown. @type {Record<string, (value: string) => string>} */
const CHIPS = {
  specId: (id) => `Spec ${shortId(id)}`,
  parentJobId: (id) => `Items of ${shortId(id)}`,
  spawnedByJobId: (id) => `Started by ${shortId(id)}`,
  createdBy: (subject) => `Submitted by ${subject}`,
  errorCode: (code) => `Error code ${code}`,
  retried: (retried) => (retried === "true" ? "Retried" : "Not retried"),
  createdAfter: (time) => `Created since ${dateTime(time)}`,
  createdBefore: (time) => `Created before ${dateTime(time)}`,
  endedAfter: (time) => `Ended since ${dateTime(time)}`,
  endedBefore: (time) => `Ended before ${dateTime(time)}`,
  kind: (kinds) => KINDS[kinds] ?? `Only ${kinds}`,
  queueState: (state) => QUEUE_STATES[state],
};

/** @param {Page} page @param {Schemas["JobCount"][]} [counts] By status. */
export function statusTabs(page, counts) {
  const chosen = (page.query.status ?? "").split(",");
  /** @param {string} status */
  const amount = (status) =>
    counts && h("small", {}, count(sum(counts, (group) => (!status || group.status === status ? group.count : 0))));
  return tabs(
    "Status",
    ["", ...STATUSES].map((status) => [
      [stateInWords(status) || "all", " ", amount(status)],
      page.hrefWith({ status, cursor: null }),
      chosen.includes(status),
    ]),
  );
}

/** @param {Page} page @param {JobFilter} filter @param {Schemas["JobType"][]} types */
export function filterForm(page, filter, types) {
  const names = new Set([...types.map(({ type }) => type), "batch", page.query.type].filter(Boolean));
  const type = select("type", [["", "All types"], ...names], page.query.type);
  type.ariaLabel = "Type";
  const ref = searchInput(page, "ref", "Ref", "Exact ref");

  /** @param {string} name @param {string} text */
  const chip = (name, text) =>
    h("a", { class: "chip", href: page.hrefWith({ [name]: null, cursor: null }), title: "Remove this filter" }, text);
  return searchForm(
    page,
    () => ({ type: type.value, ref: ref.value, cursor: null }),
    type,
    ref,
    button("More filters", () => askForMore(page, filter)),
    Object.entries(filter.query).map(([name, value]) => name in CHIPS && chip(name, CHIPS[name](value))),
    filter.metadata.map(([key, value]) => chip(`metadata.${key}`, `${key} = ${value}`)),
  );
}

/** As a `datetime-local` field holds it. @param {string} [time] */
function localTime(time) {
  if (!time) return "";
  const moment = new Date(time);
  return new Date(moment.getTime() - moment.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

/** @param {Page} page @param {JobFilter} filter */
function askForMore(page, { query }) {
  /** @param {string} label @param {string} name */
  const timeField = (label, name) =>
    field(label, input(name, { type: "datetime-local", value: localTime(query[name]) }));
  /** @type {[string, string][]} */
  const retried = [
    ["", "Either"],
    ["true", "Yes"],
    ["false", "No"],
  ];
  ask(
    "More filters",
    [
      fieldRow(
        field("Error code", input("errorCode", { value: query.errorCode })),
        field("Submitted by", input("createdBy", { value: query.createdBy })),
      ),
      fieldRow(timeField("Created since", "createdAfter"), timeField("Created before", "createdBefore")),
      fieldRow(field("Metadata key", input("key")), field("Metadata value", input("value"))),
      field("Has been retried", select("retried", retried, query.retried)),
    ],
    {
      submit: "Apply",
      onSubmit(values) {
        const [key, value] = [values.text("key"), values.text("value")];
        if (!key !== !value)
          throw new Problem({ field: key ? "value" : "key", detail: "Give both a key and a value." });
        const changes = {
          errorCode: values.name("errorCode"),
          createdBy: values.name("createdBy"),
          retried: values.text("retried"),
          createdAfter: values.time("createdAfter"),
          createdBefore: values.time("createdBefore"),
          [`metadata.${key}`]: value,
        };
        go(page.hrefWith({ ...changes, cursor: null }));
      },
    },
  );
}
