// The inbox, beside the release that is open. That one stays after its decision, to show the webhook arrive.
/** @import { Job, JobSummary, Listing, Page } from "../types.js" */
import { Problem } from "../lib/api.js";
import { h, region } from "../lib/dom.js";
import { jobName, shortId } from "../lib/format.js";
import { prettyJson } from "../lib/json.js";
import { watch } from "../lib/watch.js";
import { ask } from "../ui/dialog.js";
import { field, input, jsonInput } from "../ui/form.js";
import { jobOutput, outputOf } from "../ui/job-output.js";
import {
  badge,
  button,
  card,
  code,
  codeBlock,
  empty,
  facts,
  heading,
  link,
  notice,
  time,
  titled,
} from "../ui/parts.js";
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
    card(source.held ? "Held result" : "Result", jobOutput(page, source)),
    source.input !== null && card("Input", codeBlock(prettyJson(source.input))),
  ]);

  const load = async () => {
    const listing = await page.api.get("releases", { cursor: page.query.cursor });
    openId ||= listing.items[0]?.jobId;
    inbox.show(listing);
    if (!openId) return;
    const review = await readReview(page, openId);
    decision.show(review, [review.release.version, review.source.status]);
    output.show(review.source, outputOf(review.source));
  };
  await watch(page, load, {
    when: ({ jobs }) => [...jobs.values()].some((job) => job.releaseStatus),
    everyMs: 240_000,
  });

  return [
    heading("Releases", "Results that wait for a person's decision."),
    h("div", { class: "with-inbox" }, inbox.node, h("div", { class: "stack" }, decision.node, output.node)),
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
        " · ",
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
  const ready = undecided && source.status === "completed";
  return card(
    "Decision",
    [
      facts({
        Job: link(page.href(`jobs/${source.jobId}`), `${jobName(source)} (${source.type})`),
        Submitted: [time(source.createdAt), ` by ${source.createdBy}`],
        Release: releaseStatus && badge(releaseStatus),
        Decided: decision && [time(decision.at), ` by ${decision.by}`],
        Note: decision?.note,
        Webhook: !undecided && [badge(webhookStatus), " ", WEBHOOK_NEWS[webhookStatus]],
      }),
      source.degraded && notice("warn", "A part of the result is missing. ", source.statusMessage),
      undecided && !ready && notice("info", `The job is ${source.status}. It can be decided once it has completed.`),
    ],
    ready && [
      button("Reject", () => askToReject(page, release)),
      button("Release", () => askToRelease(page, release, source), "primary"),
    ],
  );
}

/** @param {Page} page @param {Job} release @param {Job} source */
async function askToRelease(page, release, source) {
  const manual = (await page.api.all("job-types")).some((type) => type.type === source.type && type.manual);
  ask(
    `Release ${jobName(source)}`,
    [
      h("p", {}, "Everyone who can read this workspace will see the result. This cannot be undone."),
      field("Note", input("note"), "Optional. It is kept with the decision."),
      manual && field("Result", jsonInput("result"), "Optional JSON. A manual job has no result but yours."),
    ],
    {
      submit: "Release",
      onSubmit: (values) =>
        page.api.send("POST", `jobs/${release.jobId}/release`, {
          note: values.text("note"),
          result: values.json("result"),
        }),
    },
  );
}

/** @param {Page} page @param {Job} release */
function askToReject(page, release) {
  ask(
    "Reject the result",
    [h("p", {}, "It stays held for good."), field("Reason", input("reason"), "The submitter will see it.")],
    {
      submit: "Reject",
      look: "danger",
      onSubmit: (values) => page.api.send("POST", `jobs/${release.jobId}/reject`, { reason: values.text("reason") }),
    },
  );
}
