/** @import { Page, Schemas } from "../types.js" */
/** @import { Values } from "./form.js" */
import { h } from "../lib/dom.js";
import { Problem } from "../lib/http.js";
import { ask, revealOnce } from "./dialog.js";
import { askToEdit } from "./edit-dialog.js";
import { checkbox, checkGroup, field, input } from "./form.js";

/** @type {Schemas["EventType"][]} */
const EVENTS = [
  "job.completed",
  "job.failed",
  "job.cancelled",
  "job.interrupted",
  "release.requested",
  "release.released",
  "release.rejected",
  "approval.requested",
  "approval.granted",
  "approval.rejected",
  "schedule.skipped",
  "spec.ready",
  "spec.failed",
];

/** @param {Page} page @param {() => void} refresh */
export function addEndpoint(page, refresh) {
  const forAll =
    page.me.globalScopes.includes("admin") && checkbox("allWorkspaces", "For all workspaces, future ones included");
  ask("Add endpoint", [settingFields(), forAll], {
    submit: "Save",
    async onSubmit(values) {
      const request = { ...settingsIn(values), allWorkspaces: values.checked("allWorkspaces") };
      revealOnce("Signing secret", (await page.api.send("POST", "webhooks", request)).secret);
      refresh();
    },
  });
}

/** @param {Page} page @param {string} path @param {() => void} refresh */
export const editEndpoint = (page, path, refresh) =>
  askToEdit("Edit endpoint", {
    load: () => page.api.get(path),
    fields: (/** @type {Schemas["Webhook"]} */ webhook) => [
      settingFields(webhook),
      checkbox("enabled", "Enabled", webhook.enabled),
    ],
    read: (values) => ({ ...settingsIn(values), enabled: values.checked("enabled") }),
    save: (changes) => page.api.send("PATCH", path, changes).then(refresh),
  });

/** @param {Schemas["Webhook"]} [webhook] */
function settingFields(webhook) {
  const sent = webhook?.headerNames.join(", ");
  return [
    field("URL", input("url", { type: "url", required: true, value: webhook?.url, placeholder: "https://" })),
    field("Description", input("description", { value: webhook?.description })),
    checkGroup(
      "Events",
      EVENTS.map((event) => checkbox("events", event, webhook?.events?.includes(event) ?? true, event)),
    ),
    field(
      "Job types",
      input("types", { value: webhook?.types?.join(", ") }),
      "All by default. Put commas between their names.",
    ),
    field(
      "Headers",
      h("textarea", {
        name: "headers",
        rows: 2,
        class: "mono",
        "data-stored": sent,
        placeholder: "Authorization: Bearer …",
      }),
      sent
        ? `It sends ${sent}. What you write here replaces all of them.`
        : "One a line. Their values are never shown again.",
    ),
    sent && boxToStop(sent),
  ];
}

/** @param {string} sent */
function boxToStop(sent) {
  const box = checkbox("noHeaders", "Stop sending those headers");
  box.querySelector("input")?.setAttribute("data-stored", sent);
  return box;
}

/** @param {Values} values */
function settingsIn(values) {
  const events = values.list("events");
  return {
    url: values.name("url"),
    description: values.text("description"),
    events: events.length === EVENTS.length ? undefined : events,
    types: values.names("types"),
    headers: headersIn(values.text("headers")) ?? (values.checked("noHeaders") ? null : undefined),
  };
}

/** @param {string} text */
function headersIn(text = "") {
  const lines = text.split("\n").filter((line) => line.trim());
  const pairs = lines.map((line) => {
    const colon = line.indexOf(":");
    if (colon < 0) throw new Problem({ field: "headers", detail: "headers must each be a name, a colon and a value." });
    return [line.slice(0, colon).trim(), line.slice(colon + 1).trim()];
  });
  return pairs.length ? Object.fromEntries(pairs) : undefined;
}
