// The small pieces that views are made of.
/** @import { Child, JobSummary, Page } from "../types.js" */
import { h } from "../lib/dom.js";
import { dateTime, jobName, relativeTime } from "../lib/format.js";
import { ownUrl, Problem } from "../lib/http.js";
import { holdsOf } from "../lib/job-state.js";
import { go } from "../lib/route.js";
import { inScreenWords, stateInWords } from "../lib/words.js";

const TOAST_MS = 6_000;

const TONES = Object.entries({
  good: ["completed", "ready", "released", "delivered", "active"],
  busy: ["processing", "running"],
  warn: ["retrying", "interrupted", "degraded", "held", "items held", "withheld", "paused", "cancelling", "sent back"],
  bad: ["failed", "timed_out", "rejected", "items rejected", "revoked"],
});

export const brand = () =>
  h("span", { class: "brand" }, h("img", { src: ownUrl("assets/icon.svg"), alt: "" }), "Jobdock");

/** @param {string} state */
export const toneOf = (state) => TONES.find(([, states]) => states.includes(state))?.[0] ?? "idle";

/** @param {string} state @param {string} [text] */
export const badge = (state, text = stateInWords(state)) => h("span", { class: `badge ${toneOf(state)}` }, text);

/** @param {Partial<JobSummary> & {status: string}} job A job, or a batch's item. */
export function jobBadges(job) {
  const states = [
    job.cancelRequestedAt && !job.terminal ? "cancelling" : job.status,
    job.degraded && "degraded",
    ...holdsOf(job),
    job.retryJobId && "retried",
  ];
  return h(
    "span",
    { class: "badges" },
    states.map((state) => (state ? badge(state) : null)),
  );
}

/** @param {{progress: number, status: string}} work */
export const progressBar = ({ progress, status }) =>
  h("progress", { class: status, max: 100, value: progress, "aria-label": "Progress" });

/** @param {Child} title @param {Child} subtitle @param {Child[]} actions */
export const heading = (title, subtitle, ...actions) =>
  h(
    "header",
    { class: "heading" },
    h("div", {}, h("h1", {}, title), h("p", {}, subtitle)),
    h("div", { class: "actions" }, actions),
  );

/** @param {string} title @param {Child} content @param {Child[]} actions */
export const card = (title, content, ...actions) =>
  h(
    "section",
    { class: "card", "aria-label": title },
    h("header", {}, h("h2", {}, title), h("div", { class: "actions" }, actions)),
    content,
  );

/** @param {string} title @param {Child[]} advice */
export const empty = (title, ...advice) => h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, advice));

/** @param {"info" | "good" | "warn" | "bad"} tone @param {Child[]} content */
export const notice = (tone, ...content) => h("div", { class: `notice ${tone}` }, content);

/** @param {string} href @param {Child} label */
export const link = (href, label) => h("a", { href }, label);

/** @param {Page} page @param {JobSummary} job */
export const jobLink = (page, job) =>
  link(page.hrefIn(job.workspaceId, `jobs/${job.jobId}`), `${jobName(job)} (${job.type})`);

/** @param {string} href @param {string} label @param {string} look */
export const linkButton = (href, label, look = "") => h("a", { href, class: `button ${look}` }, label);

/** @param {Child} text */
export const code = (text) => h("code", {}, text);

/** A name with a quieter line beneath it. @param {Child} title @param {Child} detail */
export const titled = (title, detail) => h("div", { class: "titled" }, title, h("small", {}, detail));

/** One headline number. @param {string} label @param {string} amount @param {Child} detail @param {string} [href] */
export const figure = (label, amount, detail, href) =>
  h(
    href ? "a" : "div",
    { class: "figure", href },
    h("span", {}, label),
    h("strong", {}, amount),
    h("small", {}, detail),
  );

/** @param {string} at */
export const time = (at) => h("time", { datetime: at, title: dateTime(at), class: "relative" }, relativeTime(at));

export function keepTimesFresh() {
  setInterval(() => {
    for (const node of document.querySelectorAll("time")) {
      if (node.classList.contains("relative")) node.textContent = relativeTime(node.dateTime);
    }
  }, 10_000);
}

/** Leaves out the facts that have no value. @param {Record<string, Child>} entries */
export const facts = (entries) =>
  h(
    "dl",
    { class: "facts" },
    Object.entries(entries).map(([name, value]) => (value || value === 0) && [h("dt", {}, name), h("dd", {}, value)]),
  );

/** Links that choose one of a few states of a view. @param {string} label @param {[Child, string, boolean][]} choices */
export const tabs = (label, choices) =>
  h(
    "nav",
    { class: "tabs", "aria-label": label },
    choices.map(([text, href, current]) => h("a", { href, "aria-current": current && "true" }, text)),
  );

/** @param {unknown} error @param {Map<string, string>} [labels] Those of a form's fields, by their names. */
export function messageOf(error, labels) {
  if (error instanceof Problem) return inScreenWords(error.message, labels);
  return error instanceof Error ? error.message : String(error);
}

/** It takes the place of the one before. @param {string} message */
export function toast(message) {
  const node = h("div", { class: "toast" }, message);
  document.querySelector(".toast:not(.bad)")?.remove();
  document.getElementById("toasts")?.append(node);
  setTimeout(() => node.remove(), TOAST_MS);
}

/** For an error that has no place on the page. It stays until it is dismissed. @param {unknown} error */
export function complain(error) {
  const dismiss = button("Dismiss", () => node.remove(), "small");
  const node = h("div", { class: "toast bad", role: "alert" }, messageOf(error), dismiss);
  document.querySelector(".toast.bad")?.remove();
  document.getElementById("toasts")?.append(node);
}

/**
 * Shows what an action has led to, unless the user has gone elsewhere while it ran.
 * @param {Page} page @param {string} path @param {string} news What they are told in that case.
 */
export function goOrTell(page, path, news) {
  if (page.signal.aborted) toast(news);
  else go(page.href(path));
}

/** The second click may land on another button, or after a quick answer. @param {MouseEvent} click */
export const isDoubleClick = (click) => click.detail > 1;

/** For an action that sends nothing, and may be repeated quickly. @param {string} label @param {() => unknown} onclick */
export const quickButton = (label, onclick, look = "") =>
  h("button", { type: "button", class: `button ${look}`, onclick }, label);

/** Ignores clicks while its action runs, and says why if that fails. @param {string} label @param {() => unknown} action */
export function button(label, action, look = "") {
  const node = h("button", { type: "button", class: `button ${look}` }, label);
  node.addEventListener("click", async (click) => {
    if (node.ariaDisabled || isDoubleClick(click)) return;
    node.ariaDisabled = "true";
    try {
      await action();
    } catch (error) {
      complain(error);
    }
    node.ariaDisabled = null;
  });
  return node;
}

/** @param {string} text */
export function codeBlock(text) {
  const block = h("pre", { tabindex: 0 }, text);
  const copy = async () => {
    // A page served over plain HTTP has no clipboard.
    if (!navigator.clipboard) return getSelection()?.selectAllChildren(block);
    await navigator.clipboard.writeText(text);
    toast("Copied.");
  };
  return h("div", { class: "code" }, block, button("Copy", copy, "small"));
}

/** In place of a view that could not be shown. @param {unknown} error @param {string} home */
export function failure(error, home) {
  if (!(error instanceof Problem)) reportError(error);
  const { status = 0, requestId = "" } = error instanceof Problem ? error : {};
  const title = { 403: "You may not see that", 404: "Not found" }[status] ?? "That did not work";
  return h(
    "div",
    { class: "failure", role: "alert" },
    h("h1", {}, title),
    h("p", {}, messageOf(error)),
    h(
      "div",
      { class: "actions" },
      button("Try again", () => dispatchEvent(new HashChangeEvent("hashchange")), "primary"),
      linkButton(home, "Go to the overview"),
    ),
    requestId && h("small", {}, "Request ", code(requestId)),
  );
}
