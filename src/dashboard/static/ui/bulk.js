// Cancelling or retrying all the jobs that match a filter: a count first, then a bar.
// It acts on the very jobs that it counted, and only while they still match.
/** @import { Page, Schemas } from "../types.js" */
/** @import { JobFilter } from "../lib/job-filter.js" */
import { fill, h } from "../lib/dom.js";
import { count, counted } from "../lib/format.js";
import { stateInWords } from "../lib/words.js";
import { ask } from "./dialog.js";
import { field, input } from "./form.js";
import { button, toast } from "./parts.js";
import { apiInReach, showsAll } from "./reach.js";

const IDS_IN_ONE_CALL = 1_000;
/** Release jobs end with a decision, or with their source. */
const KINDS = ["work", "batch"];

/** @typedef {(more: object) => Promise<Schemas["BulkOutcome"]>} Send */

const ACTIONS = {
  cancel: {
    verb: "Cancel",
    done: "Now cancelled",
    statuses: ["pending", "processing"],
    also: {},
    effect: "Their work stops, with that of their items and children. A result that waits for review is left alone.",
    whyLeft: "no longer matched, or could not be stopped any more",
  },
  retry: {
    verb: "Retry",
    done: "Now retried",
    statuses: ["failed", "interrupted", "cancelled"],
    also: { retried: "false" },
    effect: "Each runs again as a new job. A child whose workflow is retried runs again as part of that.",
    whyLeft: "may not run again alone, as when a job has committed, or its workflow is open or has been retried",
  },
};

/**
 * Nothing if the action suits no job of the filter.
 * @param {Page} page @param {keyof typeof ACTIONS} action @param {JobFilter} filter
 * @param {{label: string, look?: string}} options
 */
export function bulkButton(page, action, filter, { label, look }) {
  const statuses = filter.statuses.filter((status) => ACTIONS[action].statuses.includes(status));
  const kinds = (filter.query.kind?.split(",") ?? KINDS).filter((kind) => KINDS.includes(kind));
  const isPointless =
    !statuses.length ||
    !kinds.length ||
    filter.query.type?.endsWith("_release") ||
    (action === "retry" && filter.query.retried === "true");
  const workspaces = showsAll(page) ? [...page.workspaces.values()] : [page.workspace];
  const mayWrite = workspaces.some(({ scopes }) => scopes.includes("write"));
  if (isPointless || !mayWrite) return null;

  const { body } = filter.with({ status: statuses.join(), kind: kinds.join(), ...ACTIONS[action].also });
  /** @type {Send} */
  const send = (more) => apiInReach(page).send("POST", "jobs/bulk", { action, filter: body, ...more });
  const where = showsAll(page) ? "all your workspaces" : page.workspace.name;
  const { type, errorCode } = filter.query;
  const traits = [type && ` of the type ${type}`, errorCode && ` with the error code ${errorCode}`];
  const scope = `${statuses.map(stateInWords).join(" or ")} jobs${traits.filter(Boolean).join("")} that match the filters, in ${where}`;
  return button(label, () => askToAct(page, ACTIONS[action], scope, send), look);
}

/** Sends the request again with each cursor. @param {Send} send @param {object} request */
async function* partsOf(send, request) {
  let cursor = null;
  do {
    const outcome = await send({ ...request, cursor });
    yield outcome;
    cursor = outcome.nextCursor;
  } while (cursor);
}

/** @param {Page} page @param {(typeof ACTIONS)[keyof typeof ACTIONS]} action @param {string} scope @param {Send} send */
async function askToAct(page, action, scope, send) {
  /** @type {string[]} */
  const ids = [];
  for await (const { jobIds } of partsOf(send, { dryRun: true, listIds: true })) {
    if (page.signal.aborted) return;
    ids.push(...(jobIds ?? []));
  }
  if (!ids.length) return toast(`There is no job to ${action.verb.toLowerCase()}.`);

  const progress = h("div", { role: "status" });
  // Kept across presses, so that one after an error goes on where it stopped.
  const total = { asked: 0, done: 0 };
  /** @param {string | undefined} note */
  async function actOnNext(note) {
    fill(
      progress,
      h("progress", { class: "processing", max: ids.length, value: total.asked }),
      h("small", {}, `${count(total.asked)} of ${count(ids.length)}. Closing this stops it.`),
    );
    const jobIds = ids.slice(total.asked, total.asked + IDS_IN_ONE_CALL);
    let done = 0;
    for await (const outcome of partsOf(send, { jobIds, note })) done = outcome.done ?? 0;
    total.asked += jobIds.length;
    total.done += done;
  }

  const title = `${action.verb} ${counted(ids.length, "job")}`;
  ask(
    `${title}?`,
    [
      h("p", {}, `These are the ${scope}. ${action.effect}`),
      field("Note", input("note"), "Optional. It is kept in the audit log."),
      progress,
    ],
    {
      submit: title,
      look: "danger",
      async onSubmit(values) {
        while (total.asked < ids.length && progress.isConnected) await actOnNext(values.text("note"));
        const [left, unasked] = [total.asked - total.done, ids.length - total.asked];
        const news = [
          `${action.done}: ${counted(total.done, "job")}.`,
          left && `${count(left)} ${action.whyLeft}.`,
          unasked && `It was stopped before the last ${count(unasked)}.`,
        ];
        toast(news.filter(Boolean).join(" "));
        page.feed.resync();
      },
    },
  );
}
