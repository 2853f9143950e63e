// The buttons of a job's page.
/** @import { Job, Page, Schemas } from "../types.js" */
import { confirmFirst } from "../ui/dialog.js";
import { askForProgressLink } from "../ui/links.js";
import { button, linkButton, toast } from "../ui/parts.js";
import { askToRetry, isWorthRetrying } from "./retry.js";

const CANCEL_ANSWERS = {
  accepted: "The job is cancelled.",
  pending: "The worker has been asked to stop.",
  too_late: "Too late: the job is past its point of no return, and will finish.",
  not_active: "The job had already ended.",
};

/** @param {Page} page @param {Job} job */
export function jobActions(page, job) {
  const path = `jobs/${job.jobId}`;
  const canCancel = !job.terminal && !job.cancelRequestedAt && page.can(job.sourceJobId ? "release" : "write");
  async function cancel() {
    /** @type {Schemas["Cancellation"]} */
    const answer = await page.api.send("POST", `${path}/cancel`);
    toast(CANCEL_ANSWERS[answer.cancel]);
  }
  const consequence = "Its work stops, with that of any items and children, and cannot be resumed.";

  return [
    !job.settled && button("Share progress", () => askForProgressLink(page.api, job.jobId)),
    canCancel && button("Cancel job", () => confirmFirst("Cancel job", consequence, cancel)),
    job.releaseStatus === "pending" &&
      page.can("release") &&
      linkButton(page.href(`releases/${job.releaseJobId ?? job.jobId}`), "Review", "primary"),
    job.retryJobId && linkButton(page.href(`jobs/${job.retryJobId}`), "See its retry"),
    page.can("write") && isWorthRetrying(job) && button("Retry", () => askToRetry(page, job), "primary"),
  ];
}
