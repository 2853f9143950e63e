// The card at the side of a job's page.
/** @import { Job, Page } from "../types.js" */
import { bytes, dateTime, duration, shortId } from "../lib/format.js";
import { badge, card, code, facts, link, titled } from "../ui/parts.js";

/** Only the failures since its last new step count towards the limit. @param {Job} job */
const attemptOf = ({ attempt, maxAttempts }) =>
  maxAttempts && attempt <= maxAttempts ? `${attempt} of ${maxAttempts}` : attempt;

/** @param {Page} page @param {Job} job */
export function detailsCard(page, job) {
  /** @param {string | null | undefined} id */
  const related = (id, section = "jobs") => id && link(page.href(`${section}/${id}`), code(shortId(id)));
  return card(
    "Details",
    facts({
      Id: code(job.jobId),
      Submitted: titled(dateTime(job.createdAt), `by ${job.createdBy}`),
      Started: job.startTime && dateTime(job.startTime),
      Due: job.status === "pending" && job.runAt && dateTime(job.runAt),
      "Asked to cancel": job.cancelRequestedAt && dateTime(job.cancelRequestedAt),
      Ended: job.endTime && dateTime(job.endTime),
      Attempt: job.attempt > 0 && attemptOf(job),
      Priority: job.priority,
      Took: typeof job.durationMs === "number" && duration(job.durationMs),
      "Start by": job.startBy && dateTime(job.startBy),
      "Input size": bytes(job.jobSize),
      Credits: job.creditsCharged,
      Release: job.releaseStatus && badge(job.releaseStatus),
      Decided: job.decision && titled(dateTime(job.decision.at), `by ${job.decision.by}`),
      Note: job.decision?.note,
      Webhook: badge(job.webhookStatus),
      Batch: related(job.parentJobId),
      Spec: related(job.specId, "specs"),
      Source: related(job.sourceJobId),
      "Release job": related(job.releaseJobId),
      "Started by": related(job.spawnedByJobId),
      Step: job.step,
      Schedule: job.scheduleName && link(page.href("schedules"), job.scheduleName),
      "Concurrency key": job.concurrencyKey,
      "Rate key": job.rateKey,
      "Dedupe key": job.dedupeKey,
      "Done again as": related(job.revisedAsJobId),
      "Retry of": related(job.retryOf),
      "Retried as": related(job.retryJobId),
    }),
  );
}
