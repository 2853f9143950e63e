// Retrying one job, or the workflow that it is part of.
/** @import { Job, Page } from "../types.js" */
import { h } from "../lib/dom.js";
import { jobName } from "../lib/format.js";
import { Problem } from "../lib/http.js";
import { ask, closeDialogs, confirmFirst } from "../ui/dialog.js";
import { button, goOrTell, link, messageOf } from "../ui/parts.js";

/** The server suggests no retry after a cancel, or of work that had committed. A person may want one. @param {Job} job */
export function isWorthRetrying(job) {
  if (job.nextSteps.some(({ tool }) => tool === "retry_job")) return true;
  if (!job.terminal || job.retryJobId || job.sourceJobId || job.type === "data_analysis") return false;
  return job.status === "cancelled" || Boolean(job.type === "batch" ? job.failedItems : job.errorDetails?.committed);
}

/** @param {Page} page @param {Job} job */
export async function askToRetry(page, job) {
  const parent = await starterOf(page, job);
  if (!parent) return retry(page, job);

  /** @param {Job} other */
  const named = (other) => link(page.href(`jobs/${other.jobId}`), `${jobName(other)} (${other.type})`);
  const workflow = await highestToRetry(page, parent);
  const alone = () => retry(page, job);
  if (!workflow) {
    const lead = parent.retryJobId ? ", which has been retried and runs its own copy of this job" : "";
    ask(
      "Retry this job alone?",
      h("p", {}, "It was started by ", named(parent), lead, ". That job will not get the new result."),
      {
        submit: "Retry only this job",
        onSubmit: alone,
      },
    );
    return;
  }
  ask(
    "Retry the workflow?",
    [
      h(
        "p",
        {},
        "This job is part of ",
        named(workflow),
        ", which has ended too. Retrying only this job does not make that go on.",
      ),
      h("p", {}, "A retry of the workflow keeps the steps and children that succeeded, and runs the rest again."),
    ],
    {
      submit: "Retry the workflow",
      beside: button("Retry only this job", () => {
        closeDialogs();
        return alone();
      }),
      onSubmit: () => retry(page, workflow),
    },
  );
}

/** The job that started it or its batch, if the user can still read that. @param {Page} page @param {Job} job @returns {Promise<Job | null>} */
async function starterOf(page, { spawnedByJobId, parentJobId }) {
  const id = spawnedByJobId ?? parentJobId;
  /** @type {Job | null} */
  const above = id && (await page.api.find(`jobs/${id}`));
  return above && !spawnedByJobId ? starterOf(page, above) : above;
}

/** A failure goes up from each child to its parent. @param {Page} page @param {Job | null} job @returns {Promise<Job | null>} */
async function highestToRetry(page, job) {
  if (!job || !isWorthRetrying(job)) return null;
  return (await highestToRetry(page, await starterOf(page, job))) ?? job;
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
