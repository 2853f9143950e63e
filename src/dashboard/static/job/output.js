/** @import { Job, Page } from "../types.js" */
import { plainText, prettyJson } from "../lib/json.js";
import { fileList, linkEra } from "../ui/files.js";
import { card, code, codeBlock, facts, notice } from "../ui/parts.js";

/** All that `outputCard` draws from. @param {Job} job */
export const outputOf = (job) => [job.held, job.releaseStatus, job.result, linkEra(job.outputFiles), job.metrics];

/** Nothing for a job that has no output. @param {Page} page @param {Job} job */
export function outputCard(page, job) {
  const output = jobOutput(page, job);
  return output && card("Result", output);
}

/** In place of a part of a job that the user may not see. @param {string} part */
export const heldFromAbove = (part) => heldNotice("Held with a job above it, so", part);

/** @param {string} why @param {string} part */
const heldNotice = (why, part) =>
  notice("warn", `${why} only someone with the `, code("release"), ` scope sees the ${part}.`);

/** A job's result, files and metrics. @param {Page} page @param {Job} job */
function jobOutput(page, { held, gate, releaseStatus, result, outputFiles, metrics }) {
  if (held && !page.can("release")) {
    if (gate !== "result" || releaseStatus === "released") return heldFromAbove("output");
    const howLong =
      releaseStatus === "pending" ? "Held. Until it is released," : `Its release was ${releaseStatus}, so for good`;
    return heldNotice(howLong, "output");
  }
  if (result === null && !outputFiles.length && !metrics) return null;
  return [
    result !== null && codeBlock(prettyJson(result)),
    fileList(outputFiles),
    metrics && facts(Object.fromEntries(Object.entries(metrics).map(([name, value]) => [name, plainText(value)]))),
  ];
}
