/** @import { Job, Page } from "../types.js" */
import { localLink } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { plainText, prettyJson } from "../lib/json.js";
import { code, codeBlock, empty, facts, notice } from "./parts.js";

/** All that `jobOutput` draws from. @param {Job} job */
export const outputOf = (job) => [job.terminal, job.held, job.result, job.outputFiles, job.metrics];

/** A job's result, files and metrics. @param {Page} page @param {Job} job */
export function jobOutput(page, { terminal, held, result, outputFiles, metrics }) {
  if (held && !page.can("release")) {
    return notice(
      "warn",
      "Held. Until it is released, only a token with the ",
      code("release"),
      " scope sees the output.",
    );
  }
  if (result === null && !outputFiles.length && !metrics) {
    return terminal
      ? empty("No result", "The job ended without one.")
      : empty("No result yet", "It appears when the job completes.");
  }
  return [
    result !== null && codeBlock(prettyJson(result)),
    outputFiles.length > 0 &&
      h(
        "ul",
        { class: "files" },
        outputFiles.map(({ name, size, downloadUrl }) =>
          h("li", {}, h("a", { href: localLink(downloadUrl), download: name }, name), h("small", {}, bytes(size))),
        ),
      ),
    metrics && facts(Object.fromEntries(Object.entries(metrics).map(([name, value]) => [name, plainText(value)]))),
  ];
}
