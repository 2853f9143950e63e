// One line of a job's timeline. It opens to show the whole value or error.
/** @import { Child, Page, TimelineEntry } from "../types.js" */
import { fill, h, region, svg } from "../lib/dom.js";
import { bytes, dateTime, duration, jobName } from "../lib/format.js";
import { itemCounts, whyItWaits } from "../lib/job-state.js";
import { prettyJson } from "../lib/json.js";
import { badge, button, codeBlock, facts, jobLink, time, toneOf } from "../ui/parts.js";

/** So that the shortest entry can be seen, as a share of the whole. */
const NARROWEST = 0.02;

/** @typedef {{from: number, until: number}} Span */

/** @param {TimelineEntry} entry */
export function titleOf({ kind, name, run, job }) {
  if (kind === "run") return `Run ${run}`;
  if (kind === "review") return job?.gate === "start" ? "Approval" : "Review";
  return name ?? (job ? jobName(job) : "A job");
}

/** @param {TimelineEntry} entry */
export const isOpen = ({ state }) => state === "running" || state === "waiting";

/** What an open entry waits for. @param {TimelineEntry} entry @returns {Child} */
export function awaitedBy({ kind, job, deadline }) {
  if (kind === "sleep") return deadline && ["Ends ", time(deadline)];
  const why = job
    ? (whyItWaits(job) ?? itemCounts(job) ?? job.statusMessage ?? job.stage)
    : kind === "callback" && "Waiting for an outside service";
  return [why, deadline && [why ? " · times out " : "Times out ", time(deadline)]];
}

/** @param {TimelineEntry} entry */
const errorOf = ({ error, job }) => error ?? job?.error;

/** @param {TimelineEntry} entry @returns {Child} */
function gistOf(entry) {
  const { kind, name, value, valueBytes, job, worker } = entry;
  if (kind === "run") return errorOf(entry) ? [name && `In ${name}: `, errorOf(entry)] : worker && `On ${worker}`;
  if (isOpen(entry)) return awaitedBy(entry);
  if (job?.decision) return [`Decided by ${job.decision.by}`, job.decision.note && `: ${job.decision.note}`];
  if (errorOf(entry)) return errorOf(entry);
  if (value !== null) return h("code", {}, JSON.stringify(value));
  return isLarge(entry) ? `A value of ${bytes(valueBytes ?? 0)}` : job && itemCounts(job);
}

/** @param {TimelineEntry} entry */
const isLarge = ({ value, valueBytes }) => value === null && (valueBytes ?? 0) > "null".length;

export class EntryRow {
  #summary;
  #body;
  #bar = svg("rect", { height: 1 });
  #took = h("span", { class: "took" });

  /** @param {Page} page */
  constructor(page) {
    this.#summary = region(summaryOf);
    this.#body = region((/** @type {TimelineEntry} */ entry) => bodyOf(page, entry));
    const track = svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" }, this.#bar);
    this.node = h("li", {}, h("details", {}, h("summary", {}, this.#summary.node, track, this.#took), this.#body.node));
  }

  /** @param {TimelineEntry} entry @param {Span} whole */
  show(entry, whole) {
    this.node.className = `entry ${entry.kind} ${toneOf(entry.state)}`;
    this.#summary.show(entry);
    this.#body.show(entry, [entry.state, entry.endTime, entry.valueBytes, entry.error]);

    const span = spanOf(entry);
    const took = entry.durationMs ?? (span && isOpen(entry) ? span.until - span.from : null);
    fill(this.#took, took !== null && duration(Math.max(took, 0)));
    const length = Math.max(whole.until - whole.from, 1);
    const width = span ? Math.max((span.until - span.from) / length, NARROWEST) : 0;
    this.#bar.setAttribute("width", String(width));
    this.#bar.setAttribute("x", String(span ? Math.min((span.from - whole.from) / length, 1 - width) : 0));
  }
}

/** Null for one that lies before the job, or has no times. @param {TimelineEntry} entry @returns {Span | null} */
export function spanOf(entry) {
  const start = entry.startTime ?? entry.endTime;
  if (!start || entry.inherited) return null;
  return { from: Date.parse(start), until: isOpen(entry) ? Date.now() : Date.parse(entry.endTime ?? start) };
}

/** @param {TimelineEntry} entry */
function summaryOf(entry) {
  const { kind, state, handled, inherited, attempt, job } = entry;
  const notes = [
    !["run", "review"].includes(kind) && kind,
    kind === "child" && job?.type,
    attempt && `attempt ${attempt}`,
    handled && "handled",
    inherited && "kept from before the retry",
  ];
  return [
    h(
      "span",
      { class: "what" },
      h("strong", {}, titleOf(entry)),
      " ",
      h("small", {}, notes.filter(Boolean).join(" · ")),
    ),
    h("span", { class: "state" }, badge(state === "completed" && job?.degraded ? "degraded" : state)),
    h("small", { class: "gist" }, gistOf(entry)),
  ];
}

/** @param {Page} page @param {TimelineEntry} entry */
function bodyOf(page, entry) {
  const { startTime, endTime, deadline, worker, job, value, traceback } = entry;
  const failure = traceback ?? errorOf(entry);
  return h(
    "div",
    { class: "stack" },
    failure && h("div", { class: traceback && "traceback" }, codeBlock(failure)),
    value !== null && codeBlock(prettyJson(value)),
    isLarge(entry) && largeValue(page, entry),
    facts({
      Job: job && jobLink(page, job),
      Worker: worker,
      Began: startTime && dateTime(startTime),
      Ended: endTime && dateTime(endTime),
      Until: deadline && dateTime(deadline),
    }),
  );
}

/** @param {Page} page @param {TimelineEntry} entry */
function largeValue(page, { jobId, name }) {
  const node = h("div");
  async function load() {
    const value = jobId
      ? (await page.api.get(`jobs/${jobId}`, { fields: "result" })).result
      : (await page.api.get(`jobs/${page.id}/steps`, { name })).items[0].value;
    fill(node, codeBlock(prettyJson(value)));
  }
  return fill(node, button("Show the value", load, "small"));
}
