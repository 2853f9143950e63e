// Retrying one job, or the workflow that it is part of.
/** @import { Job, Page, Timeline } from "../types.js" */
import { h } from "../lib/dom.js";
import { jobName } from "../lib/format.js";
import { Problem } from "../lib/http.js";
import { ask, closeDialogs, confirmFirst } from "../ui/dialog.js";
import { button, goOrTell, jobLink, messageOf } from "../ui/parts.js";

/** The server suggests no retry after a cancel, or of work that had committed. A person may want one. @param {Job} job */
export function isWorthRetrying(job) {
  if (job.nextSteps.some(({ tool }) => tool === "retry_job")) return true;
  if (!job.terminal || job.retryJobId || job.sourceJobId || job.type === "data_analysis") return false;
  return job.status === "cancelled" || Boolean(job.type === "batch" ? job.failedItems : job.errorDetails?.committed);
}

/** `isHandled` says that the parent went on from the child's failure. @typedef {{parent: Job, isHandled: boolean}} Origin */

/** @param {Page} page @param {Job} job */
export async function askToRetry(page, job) {
  const origin = await originOf(page, job);
  if (!origin) return retry(page, job);
  const workflow = await highestToRetry(page, origin);
  return workflow ? offerWorkflow(page, job, workflow) : warnOfRetryAlone(page, job, origin);
}

/** @param {Page} page @param {Job} job @param {Job} workflow */
function offerWorkflow(page, job, workflow) {
  const alone = () => {
    closeDialogs();
    return retry(page, job);
  };
  const standing = ", which has ended too. Retrying only this job does not make that go on.";
  ask(
    "Retry the workflow?",
    [
      h("p", {}, "This job is part of ", jobLink(page, workflow), standing),
      h("p", {}, "A retry of the workflow keeps the steps and children that succeeded, and goes on from there."),
    ],
    {
      submit: "Retry the workflow",
      beside: button("Retry only this job", alone),
      onSubmit: () => retry(page, workflow),
    },
  );
}

/** @param {Page} page @param {Job} job @param {Origin} origin */
function warnOfRetryAlone(page, job, { parent, isHandled }) {
  const standing = isHandled
    ? ", which has gone on without it"
    : parent.retryJobId && ", which has been retried already";
  const text = ["It was started by ", jobLink(page, parent), standing, ". That job will not get the new result."];
  ask("Retry this job alone?", h("p", {}, text), { submit: "Retry only this job", onSubmit: () => retry(page, job) });
}

/** Of the job or its batch. Null if it has no parent that the user can still read. @param {Page} page @param {Job} job @returns {Promise<Origin | null>} */
async function originOf(page, { spawnedByJobId, parentJobId, step }) {
  const id = spawnedByJobId ?? parentJobId;
  /** @type {Job | null} */
  const above = id && (await page.api.find(`jobs/${id}`));
  if (!above || !spawnedByJobId) return above && originOf(page, above);
  /** @type {Timeline} */
  const { items } = await page.api.get(`jobs/${id}/timeline`, { show: "failed", name: step, limit: 1000 });
  return { parent: above, isHandled: items.some(({ name, handled }) => name === step && handled) };
}

/** A failure goes up from each child to its parent, until one handles it. @param {Page} page @param {Origin | null} origin @returns {Promise<Job | null>} */
async function highestToRetry(page, origin) {
  if (!origin || origin.isHandled || !isWorthRetrying(origin.parent)) return null;
  return (await highestToRetry(page, await originOf(page, origin.parent))) ?? origin.parent;
}

/** @param {Page} page @param {Job} job */
async function retry(page, job, force = false) {
  try {
    // With `once`, a second press after a lost answer finds the first one's job.
    const { jobId } = await page.api.send("POST", `jobs/${job.jobId}/retry`, { once: true, force });
    goOrTell(page, `jobs/${jobId}`, `${jobName(job)} has been retried.`);
  } catch (error) {
    if (!(error instanceof Problem && error.code === "already_committed")) throw error;
    confirmFirst("Retry anyway", messageOf(error), () => retry(page, job, true));
  }
}
