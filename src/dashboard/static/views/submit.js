/** @import { Page, Schemas } from "../types.js" */
/** @import { Values } from "../ui/form.js" */
import { fill, h } from "../lib/dom.js";
import { randomKey } from "../lib/http.js";
import { prettyJson } from "../lib/json.js";
import { checkbox, field, fieldRow, form, input, jsonInput, select } from "../ui/form.js";
import { card, code, codeBlock, empty, goOrTell, heading, linkButton } from "../ui/parts.js";

/** @type {Record<string, unknown>} */
const BLANKS = { string: "", number: 0, integer: 0, boolean: false, array: [], object: {} };

/** A start for the input: the schema's example, or else its required keys. @param {any} schema @returns {unknown} */
function draftOf(schema) {
  const suggested = schema?.examples?.[0] ?? schema?.default ?? schema?.enum?.[0];
  if (suggested !== undefined) return suggested;
  if (!Array.isArray(schema?.required)) return BLANKS[schema?.type ?? "object"] ?? null;
  return Object.fromEntries(
    schema.required.map((/** @type {string} */ key) => [key, draftOf(schema.properties?.[key])]),
  );
}

/** @param {Page} page */
export async function submitView(page) {
  const title = heading("Submit a job", "It runs as soon as a worker of its type is free.");
  if (!page.can("write")) return [title, empty("You cannot submit here", "That takes the ", code("write"), " scope.")];

  /** @type {Schemas["JobType"][]} */
  const types = (await page.api.all("job-types")).filter(({ type }) => type !== "data_analysis");
  if (!types.length) {
    return [title, empty("There is no type to submit", "Your token is limited to job types that do not exist yet.")];
  }
  types.sort((a, b) => Number(a.builtIn) - Number(b.builtIn));
  const type = select(
    "type",
    types.map(({ type }) => type),
    page.query.type,
  );
  const jobInput = jsonInput("input");
  const about = h("div", { class: "stack" });

  let draft = "";
  const describeType = () => {
    const { description, inputSchema } = types[type.selectedIndex];
    const untouched = jobInput.value === draft;
    draft = prettyJson(draftOf(inputSchema));
    if (untouched) jobInput.value = draft;
    fill(
      about,
      card("About this type", [
        h("p", {}, description ?? "It has no description."),
        inputSchema ? codeBlock(prettyJson(inputSchema)) : h("p", { class: "muted" }, "It takes any JSON as input."),
      ]),
    );
  };
  type.addEventListener("change", describeType);
  describeType();

  const files = input("inputFileIds", { type: "file", multiple: true });
  const submit = submitter(page, files);
  const fields = [
    fieldRow(field("Type", type), field("Ref", input("ref"), "Your own name for this job.")),
    field("Input", jobInput, "As JSON."),
    field("Files", files),
    fieldRow(
      field("Priority", input("priority", { type: "number", placeholder: "0" }), "Higher runs first."),
      field("Run at", input("runAt", { type: "datetime-local" }), "Leave empty to run now."),
    ),
    checkbox("requiresApproval", "Start only once a person has approved it"),
    checkbox("requiresRelease", "Hold the result until a person releases it"),
  ];
  const submission = form(fields, {
    submit: "Submit job",
    beside: linkButton(page.href("jobs"), "Back to jobs"),
    onSubmit: submit,
  });
  return [title, h("div", { class: "with-side" }, h("div", { class: "card" }, submission), about)];
}

/**
 * A second press uploads no file again, and after a lost answer finds the job that the first one made.
 * @param {Page} page @param {HTMLInputElement} files
 */
function submitter(page, files) {
  /** @type {WeakMap<File, string>} */
  const fileIds = new WeakMap();
  /** The idempotency key of each request. @type {Map<string, string>} */
  const keys = new Map();

  /** @param {File} file */
  async function upload(file) {
    if (!fileIds.has(file)) fileIds.set(file, await page.api.upload(file));
    return fileIds.get(file);
  }

  return async (/** @type {Values} */ values) => {
    const request = {
      type: values.text("type"),
      ref: values.name("ref"),
      input: values.json("input"),
      priority: values.number("priority"),
      runAt: values.time("runAt"),
      requiresApproval: values.checked("requiresApproval") || undefined,
      requiresRelease: values.checked("requiresRelease") || undefined,
      inputFileIds: await Promise.all([...(files.files ?? [])].map(upload)),
    };
    const text = JSON.stringify(request);
    if (!keys.has(text)) keys.set(text, randomKey());
    const job = await page.api.send("POST", "jobs", { ...request, idempotencyKey: keys.get(text) });
    goOrTell(page, `jobs/${job.jobId}`, "The job is submitted.");
  };
}
