// What a job is doing, in words for a person. The API's `pollHint` is written for an agent.
/** @import { JobSummary, Schemas } from "../types.js" */
import { count, counted, relativeTime } from "./format.js";

/** @type {Record<string, (job: JobSummary) => string>} */
const WAITS = {
  worker: () => "Waiting for a worker or a free slot",
  no_worker: () => "No worker has asked for this type lately",
  paused: () => "Its type is paused",
  time: ({ runAt, attempt, suspended }) => {
    const when = runAt ? relativeTime(runAt) : "soon";
    if (suspended) return `Sleeping, and due to go on ${when}`;
    return attempt > 0 ? `Attempt ${attempt} failed, and the next is due ${when}` : `Due to run ${when}`;
  },
  dependencies: () => "Waiting for the jobs before it",
  children: () => "Waiting for the jobs that it started",
  callback: () => "Waiting for an outside service",
  approval: () => "Waiting for a person's approval",
  spec: () => "Waiting for the earlier jobs of its spec",
  key: ({ concurrencyKey }) => `Waiting for the key ${concurrencyKey}`,
  rate: () => "Waiting for room under the rate limit",
  items: () => "Waiting for its first item to start",
  source: () => "Waiting for the job that it gates",
  decision: () => "Waiting for a person's decision",
};

/** Null for a job that is simply running, or is over. @param {JobSummary} job */
export function whyItWaits(job) {
  if (job.cancelRequestedAt && !job.terminal) return "Cancelling: its worker has been asked to stop";
  if (job.terminal && !job.settled) {
    const what = job.heldItems ? `decide on ${counted(job.heldItems, "item")}` : "release its result";
    return `Waiting for a person to ${what}`;
  }
  if (!job.waitingFor) return null;
  return WAITS[job.waitingFor]?.(job) ?? `Waiting for ${job.waitingFor}`;
}

/** `failedItems` has the cancelled and interrupted ones too. @param {JobSummary | Schemas["Progress"]} job */
export function itemCounts({ totalItems, processedItems, failedItems, heldItems, rejectedItems }) {
  if (!totalItems) return null;
  const done = `${count(processedItems ?? 0)} of ${count(totalItems)} items`;
  const exceptions = [
    failedItems && `${count(failedItems)} did not complete`,
    rejectedItems && `${count(rejectedItems)} ${rejectedItems === 1 ? "was" : "were"} rejected`,
    heldItems && `${count(heldItems)} ${heldItems === 1 ? "is" : "are"} in review`,
  ].filter(Boolean);
  return exceptions.length ? `${done}, of which ${exceptions.join(" and ")}` : done;
}

/** What keeps its result back, or those of its items. @param {Partial<JobSummary>} job */
export const holdsOf = (job) => [holdOf(job), job.heldItems && "items held", job.rejectedItems && "items rejected"];

/** @param {Partial<JobSummary>} job */
function holdOf({ status, releaseStatus, revisedAsJobId, held }) {
  if (revisedAsJobId) return "sent back";
  if (releaseStatus === "rejected") return "rejected";
  if (status !== "completed") return null;
  if (releaseStatus === "withdrawn") return "withdrawn";
  return held || releaseStatus === "pending" ? "held" : null;
}
