/** @import { Listing, Page, Schemas } from "../types.js" */
import { h, region } from "../lib/dom.js";
import { dateTime, labelOf, shortId } from "../lib/format.js";
import { plainText } from "../lib/json.js";
import { watch } from "../lib/watch.js";
import { select } from "../ui/form.js";
import { empty, heading, link, titled } from "../ui/parts.js";
import { apiInReach, reachTabs, showsAll, workspaceName } from "../ui/reach.js";
import { searchForm, searchInput } from "../ui/search.js";
import { pager, table } from "../ui/table.js";

/** @typedef {Schemas["AuditEntry"]} Entry */

/** @type {[string, string][]} */
const KINDS = [
  ["", "All actions"],
  ["job", "Decisions"],
  ["bulk", "Bulk actions"],
  ["token", "Tokens"],
  ["member", "Members"],
  ["webhook", "Webhooks"],
  ["schedule", "Schedules"],
  ["type", "Job types"],
  ["workspace", "Workspaces"],
];
const MOST_OPEN_VALUES = 4;

/** @param {Page} page */
export async function auditView(page) {
  const { actor, action, cursor } = page.query;
  const list = region((/** @type {Listing<Entry>} */ { items, nextCursor }) => [
    table(
      items,
      [
        ["Who and when", (entry) => titled(entry.actor, dateTime(entry.at))],
        [
          "Action",
          (entry) =>
            titled(labelOf(entry.action.replace(".", "_")), [
              targetOf(page, entry),
              showsAll(page) && placeOf(page, entry),
            ]),
        ],
        ["Values", changesOf, "wide"],
      ],
      empty("No entries", "Decisions, bulk actions and changes of settings appear here."),
    ),
    pager(page, nextCursor),
  ]);
  await watch(page, async () => list.show(await apiInReach(page).get("audit", { actor, action, cursor })), {
    everyMs: 15_000,
  });
  return [
    heading("Audit log", "Who changed or decided what, newest first."),
    h("div", { class: "toolbar" }, filterForm(page), reachTabs(page)),
    h("section", { class: "card audit", "aria-label": "Entries" }, list.node),
  ];
}

/** @param {Page} page */
function filterForm(page) {
  const action = select("action", KINDS, page.query.action);
  action.ariaLabel = "Action";
  const actor = searchInput(page, "actor", "Actor", "Exact actor");
  return searchForm(page, () => ({ action: action.value, actor: actor.value, cursor: null }), action, actor);
}

/** @param {Page} page @param {Entry} entry */
const placeOf = (page, { workspaceId }) => workspaceId && ` in ${workspaceName(page, workspaceId)}`;

/** @param {Page} page @param {Entry} entry */
function targetOf(page, { action, target, workspaceId, before, after }) {
  if (action.startsWith("job.") && target && workspaceId)
    return link(page.hrefIn(workspaceId, `jobs/${target}`), shortId(target));
  const values = after ?? before;
  return plainText(values?.subject ?? values?.url ?? values?.name ?? target ?? "");
}

/** Only the values that differ. @param {Entry} entry */
function changesOf({ before, after }) {
  /** @param {Entry["before"]} values @param {string} key */
  const textOf = (values, key) => ((values?.[key] ?? null) === null ? null : plainText(values?.[key]));
  const lines = Object.keys({ ...before, ...after })
    .map((key) => ({ key, old: textOf(before, key), now: textOf(after, key) }))
    .filter(({ old, now }) => old !== now)
    .map(({ key, old, now }) =>
      h(
        "div",
        {},
        h("span", { class: "muted" }, labelOf(key)),
        " ",
        old !== null && h("del", {}, old),
        now !== null && h("ins", {}, now),
      ),
    );
  if (lines.length <= MOST_OPEN_VALUES) return lines;
  return h("details", {}, h("summary", {}, `${lines.length} values`), lines);
}
