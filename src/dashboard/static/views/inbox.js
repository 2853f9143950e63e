// What waits for a decision in all of the user's workspaces, beside the item that is open.
/** @import { Job, JobSummary, Listing, Page, Schemas } from "../types.js" */
import { ALL_WORKSPACES } from "../lib/api.js";
import { h, region } from "../lib/dom.js";
import { count, jobName } from "../lib/format.js";
import { showUrl } from "../lib/place.js";
import { go } from "../lib/route.js";
import { watch } from "../lib/watch.js";
import { inboxItem, readItem } from "../review/inbox-item.js";
import { InboxList } from "../review/inbox-list.js";
import { buttonsForSeveral } from "../review/several.js";
import { checkbox } from "../ui/form.js";
import { complain, empty, heading, linkButton, quickButton, tabs, toast } from "../ui/parts.js";
import { pager } from "../ui/table.js";

const GATES = { all: "Everything", result: "Results", start: "Before they run" };
const VERDICTS = { release: "Approved", reject: "Rejected", request_changes: "Asked for changes to" };
/** The button that each key presses. */
const DECISION_KEYS = new Map([
  ["a", "Approve"],
  ["e", "Edit"],
  ["c", "Ask for changes"],
  ["r", "Reject"],
]);

/** @param {Page} page */
export async function inboxView(page) {
  const { gate = "all", workspaceId = ALL_WORKSPACES, cursor } = page.query;
  const list = new InboxList(page, {
    onChoose: (release) => open(release, { isNewEntry: true }),
    onTick: showControls,
  });
  const item = inboxItem(page, onDecided);
  const selection = region(() => selectionBar(page, list, moveOnFrom));
  const footer = region((/** @type {Listing<JobSummary>} */ { items, nextCursor }) => [
    !items.length && empty("Nothing to decide", "Results that are held, and jobs that need approval, come here."),
    pager(page, nextCursor),
  ]);
  const steps = region(() => [
    linkButton(page.href("releases", page.query), "Back to the list", "small"),
    list.previous && quickButton("Previous", () => open(list.previous), "small"),
    list.next && quickButton("Next", () => open(list.next), "small"),
  ]);
  const reading = h("div", { class: "stack reading" }, h("div", { class: "actions steps" }, steps.node), item.node);
  const layout = h(
    "div",
    { class: page.id ? "with-inbox has-choice" : "with-inbox" },
    h("section", { class: "card", "aria-label": "Inbox" }, selection.node, list.node, footer.node),
    reading,
  );
  list.openId = page.id;

  function showControls() {
    selection.show(null, [list.items.length, list.ticked.map(({ jobId }) => jobId)]);
    steps.show(null, [Boolean(list.previous), Boolean(list.next)]);
  }

  async function loadList() {
    /** @type {Listing<JobSummary>} */
    const listing = await page.api.within(workspaceId).get("releases", { gate, cursor });
    // All of this page has been decided, but those before it may not have been.
    if (cursor && !listing.items.length && !page.signal.aborted)
      return go(page.href("releases", { ...page.query, cursor: null }));
    const opensFirst = !list.openId && listing.items.length > 0;
    if (opensFirst) list.openId = listing.items[0].jobId;
    list.show(listing.items);
    footer.show(listing, [listing.items.length > 0, listing.nextCursor]);
    showControls();
    if (opensFirst) await loadItem();
  }

  async function loadItem() {
    const id = list.openId;
    const loaded = id ? await readItem(page, id) : null;
    if (id !== list.openId) return;
    list.openId = loaded?.release.jobId ?? "";
    list.show();
    item.show(loaded);
    showControls();
  }

  /** @param {JobSummary | undefined} release */
  async function open(release, { isNewEntry } = { isNewEntry: false }) {
    if (!release || page.signal.aborted) return;
    list.openId = release.jobId;
    list.show();
    // Until the new one has come, no key may decide the one before.
    item.show(null);
    layout.classList.add("has-choice");
    showUrl(page.href(`releases/${release.jobId}`, page.query), { isNewEntry });
    await loadItem().catch(complain);
    layout.querySelector(".open")?.scrollIntoView({ block: "nearest" });
    reading.querySelector("h2")?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }

  /** @param {Job} job @param {Job} release @param {Schemas["Verdict"]} verdict */
  function onDecided(job, release, verdict) {
    toast(`${VERDICTS[verdict]} ${jobName(job)}.`);
    moveOnFrom([release.jobId]);
  }

  /** The last item stays, to show its webhook arrive. @param {string[]} decidedIds */
  function moveOnFrom(decidedIds) {
    list.markDecided(decidedIds);
    // A phone that shows the list keeps showing it.
    if (decidedIds.includes(list.openId) && reading.checkVisibility()) open(list.next ?? list.previous);
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open], select:focus")) return;
    if (event.key === "j") open(list.next);
    else if (event.key === "k") open(list.previous);
    else if (event.key === "x") list.toggleOpenItem();
    else if (DECISION_KEYS.has(event.key)) {
      const buttons = (list.ticked.length ? selection.node : reading).querySelectorAll("button");
      [...buttons].find((button) => button.textContent === DECISION_KEYS.get(event.key))?.click();
    } else return;
    event.preventDefault();
  }

  /** @type {import("../lib/watch.js").Triggers["when"]} */
  const when = ({ jobs }) => [...jobs.values()].some((job) => job.releaseStatus);
  // The stream has only this workspace's changes.
  await Promise.all([
    watch(page, loadItem, { when, everyMs: 15_000 }),
    watch(page, loadList, { when, everyMs: 5_000 }),
  ]);
  addEventListener("keydown", onKey, { signal: page.signal });

  return [heading("Inbox", shortcuts()), h("div", { class: "toolbar" }, filters(page)), layout];
}

function shortcuts() {
  const keys = [["j", "Next"], ["k", "Previous"], ["x", "Select"], ...DECISION_KEYS];
  return h(
    "span",
    { class: "shortcuts" },
    keys.map(([key, action]) => h("span", {}, h("kbd", {}, key), ` ${action}`)),
  );
}

/** @param {Page} page */
function filters(page) {
  const { gate = "all", workspaceId } = page.query;
  /** @param {Record<string, string | null>} changes */
  const listWith = (changes) => page.href("releases", { ...page.query, ...changes, cursor: null });
  return [
    tabs(
      "Kind",
      Object.entries(GATES).map(([name, label]) => [label, listWith({ gate: name }), name === gate]),
    ),
    page.workspaces.size > 1 &&
      tabs("Workspaces", [
        ["All workspaces", listWith({ workspaceId: null }), !workspaceId],
        ["This workspace", listWith({ workspaceId: page.workspace.workspaceId }), Boolean(workspaceId)],
      ]),
  ];
}

/** @param {Page} page @param {InboxList} list @param {(decidedIds: string[]) => void} moveOnFrom */
function selectionBar(page, list, moveOnFrom) {
  const { items, ticked } = list;
  if (!items.length) return null;
  const hasAll = ticked.length === items.length;
  const all = checkbox("all", ticked.length ? `${count(ticked.length)} selected` : "Select all", hasAll);
  /** @param {JobSummary[]} releases */
  const idsOf = (releases) => releases.map(({ jobId }) => jobId);
  all.addEventListener("change", () => list.tick(idsOf(list.items), !hasAll));
  const onDecided = () => {
    moveOnFrom(idsOf(ticked));
    page.feed.resync();
  };
  return h(
    "header",
    {},
    all,
    h("div", { class: "actions" }, ticked.length > 0 && buttonsForSeveral(page, ticked, onDecided)),
  );
}
