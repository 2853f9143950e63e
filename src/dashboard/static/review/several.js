// Deciding all the ticked items of the inbox at once.
/** @import { JobSummary, Page, Schemas } from "../types.js" */
import { ALL_WORKSPACES } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { ask } from "../ui/dialog.js";
import { field, input } from "../ui/form.js";
import { button, complain, toast } from "../ui/parts.js";
import { nameOfSource } from "./inbox-list.js";

const WORDS = {
  release: { verb: "Approve", done: "Approved", effect: "Their results are released, or their jobs run." },
  reject: { verb: "Reject", done: "Rejected", effect: "Their results are never released, or their jobs never run." },
};

/** @param {Page} page @param {JobSummary[]} releases @param {() => void} onDecided */
export const buttonsForSeveral = (page, releases, onDecided) => [
  button("Reject", () => askAboutSeveral(page, "reject", releases, onDecided), "small"),
  button("Approve", () => askAboutSeveral(page, "release", releases, onDecided), "small primary"),
];

/** @param {Page} page @param {keyof typeof WORDS} action @param {JobSummary[]} releases @param {() => void} onDecided */
function askAboutSeveral(page, action, releases, onDecided) {
  const { verb, done, effect } = WORDS[action];
  const title = `${verb} ${counted(releases.length, "item")}`;
  ask(
    `${title}?`,
    [
      h("p", {}, `${effect} This cannot be undone.`),
      h("p", { class: "muted" }, releases.map(nameOfSource).join(", ")),
      field(action === "release" ? "Note" : "Reason", input("note"), "Optional. It is kept with each decision."),
    ],
    {
      submit: title,
      look: action === "release" ? "primary" : "danger",
      async onSubmit(values) {
        const request = { action, jobIds: releases.map(({ jobId }) => jobId), note: values.text("note") };
        /** @type {Schemas["BulkOutcome"]} */
        const { done: decided } = await page.api.within(ALL_WORKSPACES).send("POST", "jobs/bulk", request);
        const news = `${done} ${counted(decided ?? 0, "item")}.`;
        if (decided === releases.length) toast(news);
        else complain(`${news} The other ${releases.length - (decided ?? 0)} had been decided or withdrawn already.`);
        onDecided();
      },
    },
  );
}
