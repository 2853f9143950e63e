// What a reviewer can do about a held result, or about a job that waits for approval.
/** @import { Review, Schemas } from "../types.js" */
import { h } from "../lib/dom.js";
import { jobName } from "../lib/format.js";
import { Problem } from "../lib/http.js";
import { ask } from "../ui/dialog.js";
import { checkbox, checkGroup, field, input } from "../ui/form.js";
import { button } from "../ui/parts.js";
import { valueEditor } from "./editor.js";

/** @typedef {(decision: Schemas["Decide"]) => Promise<unknown>} Decider */

const noteField = () => field("Note", input("note"), "Optional. It is kept with the decision.");

/** @param {Review} review One that can be decided now. @param {Decider} decide */
export function decisionButtons({ job, canEdit, schema }, decide) {
  const canBeRedone = job.gate === "result" && job.attempt > 0 && !job.parentJobId;
  return [
    button("Reject", () => askToReject(job, decide)),
    canBeRedone && button("Ask for changes", () => askForChanges(decide)),
    canEdit && button("Edit", () => askToEdit(job, schema, decide)),
    button("Approve", () => askToApprove(job, decide), "primary"),
  ];
}

/** @param {Review["job"]} job */
const afterApproval = ({ gate }) =>
  h("p", {}, gate === "start" ? "The job will run." : "The result will be released.", " This cannot be undone.");

/** @param {Review["job"]} job @param {Decider} decide */
function askToApprove(job, decide) {
  ask(`Approve ${jobName(job)}?`, [afterApproval(job), noteField()], {
    submit: "Approve",
    onSubmit: (values) => decide({ decision: "release", note: values.text("note") }),
  });
}

/** @param {Review["job"]} job @param {unknown} schema @param {Decider} decide */
function askToEdit(job, schema, decide) {
  const part = job.gate === "start" ? "input" : "result";
  const editor = valueEditor(part, job[part], schema);
  const choice = job.gate === "result" && job.outputFiles.length > 0 && choiceOfFiles(job.outputFiles);
  const form = ask(`Edit ${jobName(job)}`, [editor.fields, choice, h("hr"), noteField(), afterApproval(job)], {
    submit: "Approve with my edits",
    onSubmit(values) {
      const edited = editor.read();
      const isChanged = JSON.stringify(edited) !== JSON.stringify(job[part]);
      if (isChanged && edited === null) {
        throw new Problem({ field: part, detail: `${part} cannot be null. To leave it empty, write {}.` });
      }
      return decide({
        decision: "release",
        note: values.text("note"),
        [part]: isChanged ? edited : undefined,
        files: choice ? values.list("files") : undefined,
      });
    },
  });
  // Enter in a field approves no half-made edit.
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target instanceof HTMLInputElement) event.preventDefault();
  });
}

/** @param {Schemas["OutputFile"][]} files */
const choiceOfFiles = (files) =>
  checkGroup(
    "Files to release",
    files.map(({ fileId, name }) => checkbox("files", name, true, fileId)),
  );

/** @param {Decider} decide */
function askForChanges(decide) {
  ask(
    "Ask for changes",
    [
      h(
        "p",
        {},
        "This result will not be released. The job runs again with your note, and its new result needs a review.",
      ),
      field("What to change", h("textarea", { name: "note", rows: 4, required: true })),
    ],
    {
      submit: "Ask for changes",
      onSubmit: (values) => decide({ decision: "request_changes", note: values.text("note") }),
    },
  );
}

/** @param {Review["job"]} job @param {Decider} decide */
function askToReject(job, decide) {
  const outcome = job.gate === "start" ? "The job will never run." : "The result will never be released.";
  ask(
    `Reject ${jobName(job)}?`,
    [h("p", {}, outcome), field("Reason", input("reason"), "The submitter will see it.")],
    {
      submit: "Reject",
      look: "danger",
      onSubmit: (values) => decide({ decision: "reject", reason: values.text("reason") }),
    },
  );
}
