/** @import { Job, JobSummary, Listing, Page, Schemas, Timeline } from "../types.js" */
/** @import { Changes } from "../lib/feed.js" */
import { jobActions } from "../job/actions.js";
import { detailsCard } from "../job/details.js";
import { itemsCard } from "../job/items.js";
import { jobLog } from "../job/log.js";
import { heldFromAbove, outputCard, outputOf } from "../job/output.js";
import { stateCard, stateOf } from "../job/state.js";
import { readTimeline, timelineCard } from "../job/timeline.js";
import { workflowCard } from "../job/workflow.js";
import { h, region } from "../lib/dom.js";
import { jobName } from "../lib/format.js";
import { holdsOf } from "../lib/job-state.js";
import { prettyJson } from "../lib/json.js";
import { watch, watchInBackground } from "../lib/watch.js";
import { fileList, LINK_REFRESH_MS, linkEra } from "../ui/files.js";
import { card, codeBlock, heading, jobBadges, link } from "../ui/parts.js";

/** No event tells of a saved step, or that the reason for a wait has changed. @type {Record<string, number>} */
const POLL_MS = { processing: 2_000, pending: 5_000 };

/** @param {Page} page */
export async function jobView(page) {
  const path = `jobs/${page.id}`;
  const header = region((/** @type {Job} */ job) =>
    heading(
      jobName(job),
      [jobBadges(job), " ", link(page.href("jobs", { type: job.type }), job.type)],
      jobActions(page, job),
    ),
  );
  const state = region((/** @type {[Job, Timeline]} */ shown) => stateCard(page, ...shown));
  const output = region((/** @type {Job} */ job) => outputCard(page, job));
  const items = region((/** @type {[Listing<Schemas["Item"]>, boolean]} */ shown) => itemsCard(page, ...shown));
  const timeline = timelineCard(page);
  const request = region(requestCards);
  const side = region((/** @type {Job} */ job) => detailsCard(page, job));
  const log = jobLog(page);

  /** @type {Job} */
  let job;
  let refreshLog = () => {};
  async function load() {
    job = await page.api.get(path);
    // The log follows the job, which says whether it is held.
    refreshLog();
    header.show(job, [
      job.status,
      job.degraded,
      holdsOf(job),
      job.releaseStatus,
      job.retryJobId,
      job.cancelRequestedAt,
    ]);
    side.show(job, job.version);
    const entries = await readTimeline(page);
    state.show([job, entries], stateOf(job, entries));
    timeline.show(entries);
    const files = job.inputFileIds.length ? (await page.api.get(`${path}/input-files`)).items : [];
    const isHidden = job.held && !page.can("release");
    request.show([job, files, isHidden], [job.input, job.metadata, linkEra(files), isHidden]);
    const { status, cursor } = page.query;
    if (job.type === "batch")
      items.show([await page.api.get(`${path}/items`, { status, cursor, limit: 25 }), isHidden]);
    else output.show(job, outputOf(job));
  }
  /** The release of a job above this one ends its hold, and makes no event of its own. @param {JobSummary} other */
  const matters = (other) =>
    [other.jobId, other.parentJobId, other.spawnedByJobId].includes(page.id) ||
    (job?.held && other.releaseStatus === "released");
  /** @param {Changes} changes */
  const when = ({ jobs }) => [...jobs.values()].some(matters);
  await watch(page, load, { when, everyMs: () => POLL_MS[job.status] ?? LINK_REFRESH_MS });
  const isLogHeld = () => job.held || Boolean(job.decision?.edited && job.gate === "result" && job.attempt > 0);
  refreshLog = watchInBackground(page, () => log.catchUp(isLogHeld()));

  const main = [
    state.node,
    output.node,
    items.node,
    timeline.node,
    workflowCard(page),
    card("Log", log.node),
    request.node,
  ];
  return [
    header.node,
    h("div", { class: "with-side" }, h("div", { class: "stack" }, main), h("div", { class: "stack" }, side.node)),
  ];
}

/** @param {[Job, Schemas["OutputFile"][], boolean]} request */
const requestCards = ([{ input, metadata }, files, isHidden]) => [
  isHidden && input === null && card("Input", heldFromAbove("input")),
  (input !== null || files.length > 0) &&
    card("Input", [input !== null && codeBlock(prettyJson(input)), fileList(files)]),
  metadata && card("Metadata", codeBlock(prettyJson(metadata))),
];
