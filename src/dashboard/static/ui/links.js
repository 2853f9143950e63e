// Making a review link or a progress link, to hand to someone who has no account.
/** @import { Api } from "../lib/api.js" */
import { h } from "../lib/dom.js";
import { dateTime } from "../lib/format.js";
import { ask, tell } from "./dialog.js";
import { field, input, select } from "./form.js";
import { codeBlock } from "./parts.js";

/** @type {[string, string][]} */
const LIFETIMES = [
  ["3600", "An hour"],
  ["86400", "A day"],
  ["604800", "A week"],
  ["2592000", "30 days"],
];

const lifetimeField = () => field("Works for", select("expiresInSeconds", LIFETIMES, "86400"));

/** @param {string} title @param {{url: string, expiresAt: string}} link */
const showLink = (title, { url, expiresAt }) =>
  tell(
    title,
    codeBlock(url),
    h("p", { class: "muted" }, `It works until ${dateTime(expiresAt)}, or until your access ends.`),
  );

/** @param {Api} api @param {string} jobId */
export function askForReviewLink(api, jobId) {
  ask(
    "Send for review",
    [
      h("p", {}, "Whoever has the link can see and decide this one item."),
      field("Reviewer", input("subject", { required: true }), "The decision is recorded under this name."),
      lifetimeField(),
    ],
    {
      submit: "Make link",
      async onSubmit(values) {
        const request = { subject: values.name("subject"), expiresInSeconds: values.number("expiresInSeconds") };
        showLink("Review link", await api.send("POST", `jobs/${jobId}/review-links`, request));
      },
    },
  );
}

/** @param {Api} api @param {string} jobId */
export function askForProgressLink(api, jobId) {
  ask("Share progress", [h("p", {}, "Whoever has the link sees a live bar, and nothing more."), lifetimeField()], {
    submit: "Make link",
    async onSubmit(values) {
      const request = { expiresInSeconds: values.number("expiresInSeconds") };
      showLink("Progress link", await api.send("POST", `jobs/${jobId}/progress-links`, request));
    },
  });
}
