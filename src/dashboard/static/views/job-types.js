/** @import { Page, Schemas } from "../types.js" */
/** @import { Values } from "../ui/form.js" */
import { h, region } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { Problem } from "../lib/http.js";
import { prettyJson } from "../lib/json.js";
import { watch } from "../lib/watch.js";
import { RATE_SHARERS } from "../lib/words.js";
import { ask } from "../ui/dialog.js";
import { askToEdit } from "../ui/edit-dialog.js";
import { checkbox, checkGroup, field, fieldRow, input, jsonInput, select } from "../ui/form.js";
import { badge, button, heading, link, linkButton, titled } from "../ui/parts.js";
import { table } from "../ui/table.js";

/** @typedef {Schemas["JobType"]} JobType */

const NUMBERS = /** @type {const} */ ([
  ["maxAttempts", "Attempts", "3"],
  ["backoffSeconds", "Backoff, in seconds", "5"],
  ["timeoutSeconds", "Timeout, in seconds", "86400"],
  ["maxRunning", "Most running at once", "No limit"],
  ["maxRunningPerKey", "Most running for one key", "1"],
  ["credits", "Credits", "0"],
]);
const FLAGS = /** @type {const} */ ([
  ["requiresRelease", "needs release"],
  ["requiresApproval", "needs approval"],
  ["manual", "manual"],
  ["retryOnTimeout", "retries timeouts"],
  ["tool", "MCP tool"],
  ["paused", "paused"],
]);

/** @param {Page} page */
export async function jobTypesView(page) {
  const canEdit = page.me.globalScopes.includes("admin");
  /** @param {JobType} type */
  const actions = (type) =>
    h(
      "div",
      { class: "actions" },
      canEdit && !type.builtIn && button("Edit", () => editType(page, type.type, refresh), "small"),
      page.can("write") &&
        type.type !== "data_analysis" &&
        linkButton(page.href("jobs/new", { type: type.type }), "Submit", "small"),
    );

  const list = region((/** @type {JobType[]} */ types) =>
    table(types, [
      ["Type", ({ type, description }) => titled(link(page.href("jobs", { type }), type), description)],
      [
        "Traits",
        (type) =>
          h(
            "span",
            { class: "badges" },
            type.builtIn && badge("built in"),
            FLAGS.map(([flag, label]) => type[flag] && badge(label)),
            type.warnings.map((warning) => h("span", { title: warning }, badge("has a warning"))),
            type.rateLimit && badge(`${type.rateLimit.limit} per ${duration(type.rateLimit.perSeconds * 1000)}`),
          ),
      ],
      ["Attempts", (type) => type.maxAttempts, "number optional"],
      ["Timeout", (type) => duration(type.timeoutSeconds * 1000), "number optional"],
      ["Credits", (type) => type.credits, "number optional"],
      ["", actions, "number"],
    ]),
  );
  async function load() {
    /** @type {JobType[]} */
    const types = await page.api.all("job-types");
    list.show(types.sort((a, b) => Number(a.builtIn) - Number(b.builtIn)));
  }
  const refresh = await watch(page, load, { everyMs: 30_000 });
  return [
    heading(
      "Job types",
      "The catalogue, shared by every workspace.",
      canEdit && button("Add type", () => addType(page, refresh), "primary"),
    ),
    h("div", { class: "card" }, list.node),
  ];
}

/** @param {Page} page @param {() => void} refresh */
function addType(page, refresh) {
  const nameField = field(
    "Name",
    input("type", { required: true, pattern: "[a-z][a-z0-9_]*" }),
    "Lower-case letters, digits and underscores.",
  );
  ask("Add type", [nameField, settingFields()], {
    submit: "Save",
    async onSubmit(values) {
      const name = values.text("type");
      if (await page.api.find(`job-types/${name}`)) {
        throw new Problem({ field: "type", detail: `There is already a type named ${name}. Edit that one.` });
      }
      await page.api.send("PUT", `job-types/${name}`, settingsIn(values));
      refresh();
    },
  });
}

/** @param {Page} page @param {string} name @param {() => void} refresh */
function editType(page, name, refresh) {
  const path = `job-types/${name}`;
  return askToEdit(`Edit ${name}`, {
    load: () => page.api.get(path),
    fields: settingFields,
    read: settingsIn,
    async save(changes, values) {
      if (changes.requiresRelease === false && values.checked("manual")) {
        throw new Problem({ field: "requiresRelease", detail: "A manual type always needs release." });
      }
      // Unless it is named, the server takes it away together with `manual`.
      if ("manual" in changes) changes.requiresRelease = values.checked("requiresRelease");
      await page.api.send("PATCH", path, changes);
      refresh();
    },
  });
}

/** @param {JobType} [type] */
function settingFields(type) {
  return [
    field("Description", h("textarea", { name: "description", rows: 2 }, type?.description), "Agents read this."),
    field(
      "Input schema",
      jsonInput("inputSchema", type?.inputSchema ? prettyJson(type.inputSchema) : ""),
      "Optional JSON Schema.",
    ),
    fieldRow(
      NUMBERS.map(([name, label, placeholder]) =>
        field(label, input(name, { type: "number", step: "any", min: 0, placeholder, value: type?.[name] })),
      ),
    ),
    rateLimitFields(type?.rateLimit),
    field(
      "Child types",
      input("childTypes", { value: type?.childTypes.join(", ") }),
      "The types that its jobs may start, with commas between.",
    ),
    checkGroup(
      "Traits",
      FLAGS.map(([flag, label]) => checkbox(flag, label, type?.[flag])),
    ),
    h("small", {}, "A manual type has no worker, and always needs release."),
  ];
}

/** @param {Values} values */
const settingsIn = (values) => ({
  description: values.text("description"),
  inputSchema: values.json("inputSchema"),
  rateLimit: rateLimitIn(values),
  childTypes: values.names("childTypes"),
  ...Object.fromEntries(NUMBERS.map(([name]) => [name, values.number(name)])),
  ...Object.fromEntries(FLAGS.map(([flag]) => [flag, values.checked(flag)])),
});

/** @param {JobType["rateLimit"]} [rate] */
function rateLimitFields(rate) {
  return fieldRow(
    field("Rate limit", input("rateLimit.limit", { type: "number", placeholder: "No limit", value: rate?.limit })),
    field("Per seconds", input("rateLimit.perSeconds", { type: "number", step: "any", value: rate?.perSeconds })),
    field("Shared by", select("rateLimit.by", Object.entries(RATE_SHARERS), rate?.by)),
  );
}

/** @param {Values} values */
function rateLimitIn(values) {
  const limit = values.number("rateLimit.limit");
  const perSeconds = values.number("rateLimit.perSeconds");
  if (limit === undefined && perSeconds === undefined) return undefined;
  if (limit !== undefined && perSeconds !== undefined) return { limit, perSeconds, by: values.text("rateLimit.by") };
  const field = limit === undefined ? "rateLimit.limit" : "rateLimit.perSeconds";
  throw new Problem({ field, detail: "A rate needs both rateLimit.limit and rateLimit.perSeconds, or neither." });
}
