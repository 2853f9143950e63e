// What a reviewer can do about a held result, or about a job that waits for approval.
/** @import { Job, Page } from "../types.js" */
import { h } from "../lib/dom.js";
import { jobName } from "../lib/format.js";
import { prettyJson } from "../lib/json.js";
import { ask } from "./dialog.js";
import { field, input, jsonInput } from "./form.js";
import { button } from "./parts.js";

/** @param {Page} page @param {Job} job The source of a release job that can be decided now. */
export function decisionButtons(page, job) {
  const canBeRedone = job.gate === "result" && job.attempt > 0 && !job.parentJobId;
  return [
    button("Reject", () => askToReject(page, job)),
    canBeRedone && button("Ask for changes", () => askForChanges(page, job)),
    job.gate === "start"
      ? button("Approve", () => askToApprove(page, job), "primary")
      : button("Release", () => askToRelease(page, job), "primary"),
  ];
}

/** @param {Page} page @param {Job} job */
function askToRelease(page, job) {
  ask(
    `Release ${jobName(job)}`,
    [
      h("p", {}, "Everyone who can read this workspace will see the result. This cannot be undone."),
      field("Note", input("note"), "Optional. It is kept with the decision."),
      job.attempt > 0
        ? field("Result", jsonInput("result", prettyJson(job.result)), "Edit it to release something else.")
        : field("Result", jsonInput("result"), "Optional JSON. A manual job has no result but yours."),
    ],
    {
      submit: "Release",
      onSubmit: (values) =>
        page.api.send("POST", `jobs/${job.jobId}/release`, {
          note: values.text("note"),
          result: values.json("result"),
        }),
    },
  );
}

/** @param {Page} page @param {Job} job */
async function askToApprove(page, job) {
  const isBuiltIn = (await page.api.all("job-types")).some((type) => type.type === job.type && type.builtIn);
  ask(
    `Approve ${jobName(job)}`,
    [
      h("p", {}, "The job will run as soon as a worker is free."),
      field("Note", input("note"), "Optional. It is kept with the decision."),
      !isBuiltIn &&
        field("Input", jsonInput("input", prettyJson(job.input)), "Edit it to run the job with something else."),
    ],
    {
      submit: "Approve",
      onSubmit: (values) =>
        page.api.send("POST", `jobs/${job.jobId}/release`, { note: values.text("note"), input: values.json("input") }),
    },
  );
}

/** @param {Page} page @param {Job} job */
function askForChanges(page, job) {
  ask(
    "Ask for changes",
    [
      h("p", {}, "This result stays held for good. The job runs again, and its new result comes here."),
      field("What to change", input("note", { required: true }), "The worker gets this note."),
    ],
    {
      submit: "Ask for changes",
      onSubmit: (values) => page.api.send("POST", `jobs/${job.jobId}/request-changes`, { note: values.text("note") }),
    },
  );
}

/** @param {Page} page @param {Job} job */
function askToReject(page, job) {
  const [title, outcome] =
    job.gate === "start"
      ? ["Reject the job", "It is cancelled, and never runs."]
      : ["Reject the result", "It stays held for good."];
  ask(title, [h("p", {}, outcome), field("Reason", input("reason"), "The submitter will see it.")], {
    submit: "Reject",
    look: "danger",
    onSubmit: (values) => page.api.send("POST", `jobs/${job.jobId}/reject`, { reason: values.text("reason") }),
  });
}
