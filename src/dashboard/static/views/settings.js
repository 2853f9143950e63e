/** @import { Page, Workspace } from "../types.js" */
/** @import { Values } from "../ui/form.js" */
import { h } from "../lib/dom.js";
import { bytes, count, dateTime } from "../lib/format.js";
import { Problem } from "../lib/http.js";
import { prettyJson } from "../lib/json.js";
import { href } from "../lib/route.js";
import { ask } from "../ui/dialog.js";
import { askToEdit } from "../ui/edit-dialog.js";
import { field, fieldRow, input, jsonInput } from "../ui/form.js";
import { button, card, code, codeBlock, facts, heading, toast } from "../ui/parts.js";

const LIMITS = /** @type {const} */ ([
  ["maxRunningJobs", "Running jobs", count],
  ["maxPendingJobs", "Pending jobs", count],
  ["maxStoredBytes", "Stored bytes", bytes],
  ["maxStreams", "Event streams", count],
  ["maxRequestsPerSecond", "Requests a second", count],
]);

/** The list of workspaces is read once, when the dashboard starts. @param {Page} page @param {string} url */
function restartAt(page, url) {
  if (page.signal.aborted) return toast("The change is saved. Reload the page to see it.");
  history.replaceState(null, "", url);
  location.reload();
}

/** @param {Page} page */
export async function settingsView(page) {
  /** @type {Workspace} */
  const workspace = await page.api.get(`workspaces/${page.workspace.workspaceId}`);
  const canEdit = page.me.globalScopes.includes("admin");
  const limits = LIMITS.map(([name, label, format]) => [
    label,
    workspace[name] === null ? "Not set" : format(workspace[name]),
  ]);
  return [
    heading(
      "Settings",
      canEdit ? `How ${workspace.name} is set up.` : "Only an admin of all workspaces can change these.",
      canEdit && [button("New workspace", () => create(page)), button("Edit", () => edit(page, workspace), "primary")],
    ),
    h(
      "div",
      { class: "halves" },
      card(
        "Workspace",
        facts({
          Name: workspace.name,
          Id: code(workspace.workspaceId),
          Created: dateTime(workspace.createdAt),
          "Keeps ended jobs for": `${workspace.retentionDays} days`,
        }),
      ),
      card("Limits", facts(Object.fromEntries(limits))),
    ),
    workspace.metadata && card("Metadata", codeBlock(prettyJson(workspace.metadata))),
    canEdit &&
      card(
        "Deleting",
        h("p", { class: "muted" }, "Its jobs, files, tables, usage and audit log go with it, for good."),
        button("Delete workspace", () => remove(page, workspace)),
      ),
  ];
}

/** @param {Page} page */
function create(page) {
  ask("New workspace", field("Name", input("name", { required: true })), {
    submit: "Create workspace",
    async onSubmit(values) {
      const { name } = await page.api.send("POST", "workspaces", { name: values.name("name") });
      restartAt(page, href(name, "settings"));
    },
  });
}

/** @param {Page} page @param {Workspace} workspace */
function edit(page, { workspaceId, name }) {
  const path = `workspaces/${workspaceId}`;
  return askToEdit(`Edit ${name}`, {
    load: () => page.api.get(path),
    fields: settingFields,
    read: settingsIn,
    save: async (changes) => restartAt(page, href((await page.api.send("PATCH", path, changes)).name, "settings")),
  });
}

/** @param {Workspace} workspace */
function settingFields(workspace) {
  const retention = input("retentionDays", {
    type: "number",
    step: "any",
    required: true,
    value: workspace.retentionDays,
  });
  return [
    field("Name", input("name", { required: true, value: workspace.name })),
    field("Days to keep ended jobs", retention, "A shorter time soon deletes the jobs that are older."),
    fieldRow(
      LIMITS.map(([name, label]) =>
        field(label, input(name, { type: "number", min: 0, placeholder: "Not set", value: workspace[name] })),
      ),
    ),
    field(
      "Metadata",
      jsonInput("metadata", workspace.metadata ? prettyJson(workspace.metadata) : ""),
      "Optional JSON.",
    ),
  ];
}

/** @param {Values} values */
const settingsIn = (values) => ({
  name: values.name("name"),
  retentionDays: values.number("retentionDays"),
  metadata: values.json("metadata"),
  ...Object.fromEntries(LIMITS.map(([name]) => [name, values.number(name)])),
});

/** @param {Page} page @param {Workspace} workspace */
function remove(page, { workspaceId, name }) {
  ask(
    `Delete ${name}?`,
    field("Name", input("name", { required: true }), "Type the workspace's name. This cannot be undone."),
    {
      submit: "Delete workspace",
      look: "danger",
      async onSubmit(values) {
        if (values.text("name") !== name) throw new Problem({ field: "name", detail: `name must be ${name}.` });
        await page.api.send("DELETE", `workspaces/${workspaceId}`);
        restartAt(page, "#");
      },
    },
  );
}
