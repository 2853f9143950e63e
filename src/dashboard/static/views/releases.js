// The inbox, beside the release that is open. That one stays after its decision, to show the webhook arrive.
/** @import { Job, JobSummary, Listing, Page, Schemas } from "../types.js" */
import { Problem } from "../lib/api.js";
import { h, region } from "../lib/dom.js";
import { jobName, shortId } from "../lib/format.js";
import { prettyJson } from "../lib/json.js";
import { watch } from "../lib/watch.js";
import { decisionButtons } from "../ui/decision-forms.js";
import { jobOutput, outputOf } from "../ui/job-output.js";
import { badge, card, code, codeBlock, empty, facts, heading, link, notice, time, titled } from "../ui/parts.js";
import { pager } from "../ui/table.js";

/** @typedef {{release: Job, source: Job}} Review */

const WEBHOOK_NEWS = {
  none: "No endpoint listens for this.",
  pending: "On its way.",
  retrying: "An endpoint has not accepted it yet.",
  delivered: "Every endpoint has been told.",
  failed: "An endpoint never accepted it.",
};

/** @param {Page} page */
export async function releasesView(page) {
  let openId = page.id;
  const inbox = region((/** @type {Listing<JobSummary>} */ listing) => inboxCard(page, listing, openId));
  const decision = region((/** @type {Review} */ review) => decisionCard(page, review));
  const output = region((/** @type {Job} */ source) => [
    (source.gate !== "start" || source.startTime) &&
      card(source.held ? "Held result" : "Result", jobOutput(page, source)),
    source.input !== null && card("Input", codeBlock(prettyJson(source.input))),
    source.gate === "start" &&
      source.inputFileIds.length > 0 &&
      card(
        "Input files",
        source.inputFileIds.map((id) => h("p", {}, code(id))),
      ),
  ]);
  const dependencies = region((/** @type {Schemas["JobOutcome"][]} */ outcomes) =>
    outcomes.map((outcome) => dependencyCard(page, outcome)),
  );

  const load = async () => {
    const listing = await page.api.get("releases", { gate: "all", cursor: page.query.cursor });
    openId ||= listing.items[0]?.jobId;
    inbox.show(listing);
    if (!openId) return;
    const review = await readReview(page, openId);
    decision.show(review, [review.release.version, review.source.status]);
    output.show(review.source, [outputOf(review.source), review.source.decision?.edited]);
    const hasDependencies = review.source.after.length > 0 || review.source.parentJobId;
    dependencies.show(hasDependencies ? (await page.api.get(`jobs/${openId}/dependencies`)).items : []);
  };
  await watch(page, load, {
    when: ({ jobs }) => [...jobs.values()].some((job) => job.releaseStatus),
    everyMs: 240_000,
  });

  return [
    heading("Releases", "Results that wait to be released, and jobs that wait to be approved."),
    h(
      "div",
      { class: "with-inbox" },
      inbox.node,
      h("div", { class: "stack" }, decision.node, output.node, dependencies.node),
    ),
  ];
}

/** @param {Page} page @param {string} id Of a release job or its source. @returns {Promise<Review>} */
async function readReview(page, id) {
  /** @type {Job} */
  const job = await page.api.get(`jobs/${id}`);
  if (job.sourceJobId) return { release: job, source: await page.api.get(`jobs/${job.sourceJobId}`) };
  if (job.releaseJobId) return { release: await page.api.get(`jobs/${job.releaseJobId}`), source: job };
  throw new Problem({ status: 404, detail: "This job needs no release." });
}

/** @param {Page} page @param {Listing<JobSummary>} listing @param {string} openId */
function inboxCard(page, { items, nextCursor }, openId) {
  /** @param {JobSummary} job */
  const entry = (job) =>
    h(
      "a",
      { href: page.href(`releases/${job.jobId}`, page.query), "aria-current": job.jobId === openId && "true" },
      titled(job.ref ?? shortId(job.sourceJobId ?? job.jobId), [
        job.type.replace(/_release$/, ""),
        job.gate === "start" ? " · to approve · " : " · ",
        time(job.createdAt),
      ]),
    );
  return card("Inbox", [
    items.length
      ? h("nav", { class: "inbox", "aria-label": "Waiting" }, items.map(entry))
      : empty("Nothing to decide", "A job with ", code("requiresRelease"), " comes here once it has completed."),
    pager(page, nextCursor),
  ]);
}

/** @param {Page} page @param {Review} review */
function decisionCard(page, { release, source }) {
  const { decision, releaseStatus, webhookStatus } = release;
  const undecided = releaseStatus === "pending";
  const ready = release.waitingFor === "decision";
  const readyWhen = release.gate === "start" ? "its dependencies allow" : "it has completed";
  return card(
    "Decision",
    [
      facts({
        Job: link(page.href(`jobs/${source.jobId}`), `${jobName(source)} (${source.type})`),
        Submitted: [time(source.createdAt), ` by ${source.createdBy}`],
        Release: releaseStatus && badge(releaseStatus),
        Decided: decision && [time(decision.at), ` by ${decision.by}`],
        Note: decision?.note,
        Edited: decision?.edited && "Yes, by the reviewer",
        "Done again as":
          source.revisedAsJobId && link(page.href(`releases/${source.revisedAsJobId}`), shortId(source.revisedAsJobId)),
        Webhook: !undecided && [badge(webhookStatus), " ", WEBHOOK_NEWS[webhookStatus]],
      }),
      source.degraded && notice("warn", "A part of the result is missing. ", source.statusMessage),
      undecided && !ready && notice("info", `The job is ${source.status}. It can be decided once ${readyWhen}.`),
    ],
    ready && decisionButtons(page, source),
  );
}

/** @param {Page} page @param {Schemas["JobOutcome"]} outcome */
function dependencyCard(page, outcome) {
  return card("Comes after", [
    facts({
      Job: link(page.href(`jobs/${outcome.jobId}`), `${outcome.ref ?? shortId(outcome.jobId)} (${outcome.type})`),
      Status: badge(outcome.status),
      Error: outcome.error,
    }),
    outcome.result !== null && codeBlock(prettyJson(outcome.result)),
  ]);
}
