// How a job stands: how far it is, what went wrong, and what it waits for.
/** @import { Job, Page, Timeline, TimelineEntry } from "../types.js" */
import { h } from "../lib/dom.js";
import { count, labelOf } from "../lib/format.js";
import { itemCounts, whyItWaits } from "../lib/job-state.js";
import { plainText } from "../lib/json.js";
import { card, codeBlock, link, notice, progressBar, titled } from "../ui/parts.js";
import { awaitedBy, titleOf } from "./timeline-entry.js";

/** The notice says these in its own way. */
const TOLD_ELSEWHERE = ["step", "jobId", "committed"];
/** It says only that the handler gave no code. */
const DEFAULT_CODE = "worker_failed";

/** All that `stateCard` draws from. @param {Job} job @param {Timeline} timeline */
export const stateOf = (job, { latestRun, awaited, counts }) => [
  [job.version, job.error, whyItWaits(job)],
  [latestRun?.error, latestRun?.traceback, counts.awaited],
  awaited.map((entry) => [titleOf(entry), entry.job?.version, entry.job?.waitingFor]),
];

/** @param {Page} page @param {Job} job @param {Timeline} timeline */
export function stateCard(page, job, timeline) {
  const waiting = whyItWaits(job);
  // Many handlers report none, and a bar at zero would then say nothing.
  const hasProgress = job.progress > 0 || !(waiting || job.error);
  const doing = [job.stage, itemCounts(job) ?? job.statusMessage].filter(Boolean).join(" · ");
  return card(
    "Progress",
    [
      hasProgress && progressBar(job),
      doing && h("p", { class: "muted" }, doing),
      waiting && notice("info", `${waiting}.`, awaitedList(page, timeline)),
      failure(page, job, timeline.latestRun),
      Boolean(job.errorDetails?.committed) &&
        notice("warn", "Its worker had committed, so its effect may have happened."),
      job.failedIds.length > 0 &&
        h("details", {}, h("summary", {}, "What failed"), codeBlock(job.failedIds.join("\n"))),
    ],
    hasProgress && h("strong", {}, `${job.progress}%`),
  );
}

/** @param {Page} page @param {Timeline} timeline */
function awaitedList(page, { awaited, counts }) {
  const entries = awaited.filter(({ kind }) => kind !== "review");
  /** @param {TimelineEntry} entry */
  const name = (entry) => (entry.jobId ? link(page.href(`jobs/${entry.jobId}`), titleOf(entry)) : titleOf(entry));
  const more = counts.awaited - awaited.length;
  return (
    entries.length > 0 &&
    h(
      "ul",
      { class: "awaited", "aria-label": "Waits for" },
      entries.map((entry) => h("li", {}, h("strong", {}, name(entry)), " ", h("small", {}, awaitedBy(entry)))),
      more > 0 && h("li", {}, link(page.hrefWith({ show: "open", from: null, step: null }), `and ${count(more)} more`)),
    )
  );
}

/** Until the job has ended by an error, only its last run has one. @param {Page} page @param {Job} job @param {TimelineEntry | null} run */
function failure(page, { error, errorDetails, status }, run) {
  const failedRun = run?.error && (!error || error.startsWith(run.error)) ? run : null;
  const message = error ?? (status === "pending" && failedRun?.error);
  if (!message) return null;

  const details = Object.entries(errorDetails ?? {})
    .filter(([name, value]) => !TOLD_ELSEWHERE.includes(name) && value !== DEFAULT_CODE)
    .map(([name, value]) => `${labelOf(name)}: ${plainText(value)}`);
  const cause =
    typeof errorDetails?.jobId === "string" &&
    link(page.href(`jobs/${errorDetails.jobId}`), "See the job that caused it");
  return [
    notice(
      status === "failed" ? "bad" : "warn",
      failedRun?.name && h("p", {}, "Failed in the step ", h("strong", {}, failedRun.name)),
      titled(h("span", { class: "text" }, message), [details.join(" · "), cause && [" · ", cause]]),
    ),
    failedRun?.traceback &&
      h("div", { class: "traceback", role: "group", "aria-label": "Traceback" }, codeBlock(failedRun.traceback)),
  ];
}
