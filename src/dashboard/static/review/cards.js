// What a reviewer reads, in the inbox and on the page of a review link.
/** @import { Child, Review, Schemas } from "../types.js" */
import { h } from "../lib/dom.js";
import { dateTime, jobName, labelOf } from "../lib/format.js";
import { fileList, linkEra } from "../ui/files.js";
import { badge, card, empty, notice, titled } from "../ui/parts.js";
import { withHiddenCharacters } from "./markdown.js";
import { readable } from "./readable.js";

const CONTEXT_WORDS = 5;

/** All that `reviewCards` draws from. @param {Review} review */
export function contentOf({ job, inputFiles, dependencies }) {
  const files = [job.outputFiles, inputFiles, dependencies.map((outcome) => outcome.outputFiles)].flat(2);
  const outcomes = dependencies.map(({ status, settled }) => [status, settled]);
  return [job.jobId, job.status, job.releaseStatus, outcomes, linkEra(files)];
}

/** @param {Review} review @returns {Child} */
export function reviewCards(review) {
  const { job, inputFiles, dependencies, feedback, changes, markdown: texts } = review;
  const hasInput = job.input !== null || inputFiles.length > 0;
  /** @param {string} title @param {Review["markdown"]} [texts] */
  const inputCard = (title, texts) =>
    card(title, [job.input !== null && readable(job.input, { texts, files: inputFiles }), fileList(inputFiles)]);

  return [
    job.degraded && notice("warn", "A part of the result is missing. ", job.statusMessage),
    feedback.length > 0 && card("What changed", [feedback.map(askedFor), changes && differences(changes)]),
    job.gate === "start" && hasInput && inputCard("What it will run with", texts),
    job.gate === "result" && [resultCard(review), hasInput && inputCard("What was asked for")],
    dependencies.map(dependencyCard),
  ];
}

/** How it was decided, or why it cannot be yet. @param {Review} review */
export function standing({ job, canDecide, via }) {
  const { releaseStatus, decision, gate } = job;
  if (canDecide) return null;
  if (releaseStatus === "pending") {
    const when = gate === "start" ? "the jobs before it have ended" : "the job has completed";
    return notice("info", `This is not ready for you yet. It can be decided once ${when}.`);
  }
  if (!decision) return notice("info", "There is nothing left to decide, because the job was withdrawn.");

  const accepted = `${decision.edited ? "Edited and approved" : "Approved"}`;
  const verdict = job.revisedAsJobId ? "Sent back for changes" : releaseStatus === "released" ? accepted : "Rejected";
  const tone = job.revisedAsJobId ? "warn" : releaseStatus === "released" ? "good" : "bad";
  return notice(
    tone,
    titled(h("strong", {}, `${verdict} by ${decision.by}`), [
      dateTime(decision.at),
      decision.via && `, through a link from ${decision.via}`,
    ]),
    decision.note && h("p", { class: "text" }, decision.note),
    via && h("p", { class: "next" }, whatComesNext(job, via)),
  );
}

/** For someone who has only a review link. @param {Review["job"]} job @param {string} sender */
function whatComesNext({ revisedAsJobId, releaseStatus, gate }, sender) {
  if (revisedAsJobId) {
    return `The job now runs again with this note, and its new result will be held for another review. This link covers only the result below, so you will need a new one from ${sender} to review the next.`;
  }
  const outcomes =
    gate === "start"
      ? { released: "The job may now run.", rejected: "The job will not run." }
      : { released: "The result has been released.", rejected: "The result stays held." };
  return `${releaseStatus === "released" ? outcomes.released : outcomes.rejected} There is nothing more for you to do.`;
}

/** @param {Review} review */
function resultCard({ job, markdown: texts }) {
  const { result, outputFiles: files, terminal, attempt } = job;
  if (result !== null || files.length > 0) {
    return card("Result", [result !== null && readable(result, { texts, files }), fileList(files)]);
  }
  if (!terminal) return card("Result", empty("No result yet"));
  const mayGiveOne = attempt === 0 && job.releaseStatus === "pending";
  return card("Result", empty("No result", mayGiveOne && "No worker runs this job. Choose Edit to give it a result."));
}

/** @param {Schemas["Feedback"]} feedback @param {number} index */
const askedFor = ({ by, note }, index) =>
  h("blockquote", {}, h("small", {}, `Round ${index + 1}: ${by} asked`), h("p", { class: "text" }, note));

/** A stretch that has not changed keeps only the words beside a change. @param {Schemas["Words"][]} stretches */
function marked(stretches) {
  return stretches.map(({ change, text }, index) => {
    if (change !== "kept") return h(change === "added" ? "ins" : "del", {}, withHiddenCharacters(text));
    const words = text.split(/(?<=\S)(?=\s)/);
    const start = index > 0 ? words.splice(0, CONTEXT_WORDS) : [];
    const end = index < stretches.length - 1 ? words.splice(-CONTEXT_WORDS) : [];
    return [start, words.length > 2 ? h("span", { class: "muted" }, index > 0 ? " […]" : "[…]") : words, end];
  });
}

/** @param {Schemas["Differences"]} differences */
function differences({ items, truncated }) {
  if (!items.length) return notice("warn", "The result is the same as in the last round. Files are not compared.");
  return [
    h(
      "dl",
      { class: "fields" },
      items.map(({ path, words }) =>
        h(
          "div",
          { class: "wide" },
          h("dt", {}, path.map(labelOf).join(" › ") || "Result"),
          h("dd", { class: "text" }, marked(words)),
        ),
      ),
    ),
    truncated && notice("info", "More has changed than is listed here."),
  ];
}

/** @param {Schemas["JobOutcome"]} outcome */
function dependencyCard(outcome) {
  const { status, settled, succeeded, degraded, error, result, outputFiles: files, truncated } = outcome;
  return card(
    `Comes after ${jobName(outcome)} (${outcome.type})`,
    [
      error && notice("bad", h("span", { class: "text" }, error)),
      result !== null && readable(result, { files }),
      truncated && notice("info", "Its result is too large to be shown here."),
      fileList(files),
    ],
    badge(status),
    degraded && badge("degraded"),
    status === "completed" && !succeeded && badge(settled ? "not released" : "held"),
  );
}
