// The item that is open in the inbox. It is read in its own workspace, which need not be the page's.
/** @import { Job, Page, Review, Schemas } from "../types.js" */
import { h, region } from "../lib/dom.js";
import { jobName, shortId } from "../lib/format.js";
import { askForReviewLink } from "../ui/links.js";
import { badge, button, facts, jobLink, link, time } from "../ui/parts.js";
import { workspaceName } from "../ui/reach.js";
import { contentOf, reviewCards, standing } from "./cards.js";
import { decisionButtons } from "./decisions.js";

/** @typedef {{review: Review, release: Job, batch: Job | null}} Item */

const ROUTES = { release: "release", reject: "reject", request_changes: "request-changes" };
const WEBHOOK_NEWS = {
  none: "No enabled endpoint listens for this.",
  pending: "On its way.",
  retrying: "An endpoint has not accepted it yet.",
  delivered: "Every enabled endpoint that listens has been told.",
  failed: "An endpoint never accepted it.",
};

/** A job's own routes find it in any of the caller's workspaces. @param {Page} page */
const anywhere = (page) => page.api.within("");

/** @param {Page} page @param {string} id Of a release job or its source. @returns {Promise<Item>} */
export async function readItem(page, id) {
  const api = anywhere(page);
  /** @type {Review} */
  const review = await api.get(`jobs/${id}/review`);
  const { releaseJobId, parentJobId } = review.job;
  const [release, batch] = await Promise.all([
    api.get(`jobs/${releaseJobId}`),
    parentJobId && api.get(`jobs/${parentJobId}`),
  ]);
  return { review, release, batch };
}

/** @param {Page} page @param {(job: Job, release: Job, verdict: Schemas["Verdict"]) => unknown} onDecided */
export function inboxItem(page, onDecided) {
  const summary = region((/** @type {Item | null} */ item) => item && summaryCard(page, item, onDecided));
  const content = region((/** @type {Review | undefined} */ review) => review && reviewCards(review));
  /** @type {Item | null} */
  let shown = null;
  return {
    node: [summary.node, content.node],
    /** @param {Item | null} item */
    show(item) {
      if (item && shown && isOutdated(item, shown)) return;
      shown = item;
      summary.show(item, item && summaryOf(item));
      content.show(item?.review, item && contentOf(item.review));
    },
  };
}

/** Two reads of one item can overtake each other. @param {Item} item @param {Item} shown */
function isOutdated({ review, release }, shown) {
  const lead = review.job.version - shown.review.job.version || release.version - shown.release.version;
  return release.jobId === shown.release.jobId && lead < 0;
}

/** What can change in `summaryCard`. Its two jobs are read apart, so neither speaks for the other. @param {Item} item */
const summaryOf = ({ review, release }) => [
  [review.canDecide, review.job.releaseStatus],
  [release.jobId, release.terminal, release.webhookStatus],
];

/** @param {Page} page @param {Item} item @param {Parameters<typeof inboxItem>[1]} onDecided */
function summaryCard(page, { review, release, batch }, onDecided) {
  const { job } = review;
  const api = anywhere(page);
  /** @param {Schemas["Decide"]} request */
  async function decide({ decision, ...body }) {
    await api.send("POST", `jobs/${job.jobId}/${ROUTES[decision]}`, body).finally(() => page.feed.resync());
    onDecided(job, release, decision);
  }

  return h(
    "section",
    { class: "card", "aria-label": "Decision" },
    h(
      "header",
      {},
      h("h2", { tabindex: -1 }, jobName(job)),
      review.canDecide && h("div", { class: "actions decisions" }, decisionButtons(review, decide)),
    ),
    standing(review),
    facts({
      Question: review.canDecide && (job.gate === "start" ? "May this job run?" : "May this result be released?"),
      Job: jobLink(page, job),
      Batch: batch && jobLink(page, batch),
      Workspace: page.workspaces.size > 1 && workspaceName(page, job.workspaceId),
      Submitted: [time(job.createdAt), ` by ${job.createdBy}`],
      "Done again as":
        job.revisedAsJobId && link(page.href(`releases/${job.revisedAsJobId}`), shortId(job.revisedAsJobId)),
      Webhook: release.terminal && [badge(release.webhookStatus), " ", WEBHOOK_NEWS[release.webhookStatus]],
    }),
    !release.terminal &&
      h(
        "div",
        {},
        button("Send for review", () => askForReviewLink(api, job.jobId), "small"),
      ),
  );
}
