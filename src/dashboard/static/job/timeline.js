// A job's runs, steps, waits and children, a page at a time. The URL says which.
/** @import { Page, Timeline, TimelineEntry } from "../types.js" */
import { fill, h, region } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { card, code, empty, linkButton, notice, tabs } from "../ui/parts.js";
import { searchForm, searchInput } from "../ui/search.js";
import { EntryRow, spanOf } from "./timeline-entry.js";

const PAGE_SIZE = 25;
const FILTERS = /** @type {const} */ (["failed", "open", "runs", "steps", "waits", "children"]);

/** Without `from` in the URL it shows the latest entries, and follows them. @param {Page} page @returns {Promise<Timeline>} */
export function readTimeline({ api, id, query: { show, step, from } }) {
  return api.get(`jobs/${id}/timeline`, {
    show,
    name: step,
    cursor: from,
    latest: from ? null : "true",
    limit: PAGE_SIZE,
  });
}

/** @param {Page} page */
export function timelineCard(page) {
  const filters = region((/** @type {Timeline} */ timeline) => filterTabs(page, timeline));
  const name = searchInput(page, "step", "Find by name");
  const search = searchForm(page, () => ({ step: name.value.trim(), from: null }), name);
  const list = h("ol", { class: "timeline" });
  const range = region((/** @type {Timeline} */ timeline) => rangeOf(page, timeline));
  const node = card("Timeline", [filters.node, range.node, list], search);
  /** Rows last from one load to the next, and so stay open. @type {Map<string, EntryRow>} */
  let rows = new Map();

  /** @param {Timeline} timeline */
  function show(timeline) {
    const { items, counts, matched, skipped, held } = timeline;
    node.hidden = counts.all === 0;
    search.hidden = counts.all <= PAGE_SIZE && !page.query.step;
    filters.show(timeline, counts);
    range.show(timeline, [matched, skipped, held]);

    const spans = items.flatMap((entry) => spanOf(entry) ?? []);
    const whole = {
      from: Math.min(...spans.map(({ from }) => from)),
      until: Math.max(...spans.map(({ until }) => until)),
    };
    rows = new Map(items.map((entry) => [keyOf(entry), rows.get(keyOf(entry)) ?? new EntryRow(page)]));
    for (const entry of items) rows.get(keyOf(entry))?.show(entry, whole);
    const nodes = [...rows.values()].map((row) => row.node);
    if (nodes.length !== list.childElementCount || nodes.some((row, index) => row !== list.children[index])) {
      fill(list, nodes);
    }
  }
  return { node, show };
}

/** @param {TimelineEntry} entry */
const keyOf = ({ kind, run, name, jobId }) => [kind, run ?? name ?? jobId].join();

/** @param {Page} page @param {Timeline} timeline */
function filterTabs(page, { counts }) {
  const { show } = page.query;
  if (counts.all === counts.runs && !show) return null;
  /** @param {string | null} filter @param {number} amount @returns {Parameters<typeof tabs>[1][number]} */
  const tab = (filter, amount) => [
    [filter ?? "all", " ", h("small", {}, count(amount))],
    page.hrefWith({ show: filter, from: null }),
    filter === (show ?? null),
  ];
  const offered = FILTERS.filter((filter) => counts[filter] > 0 || filter === show);
  return tabs("Entries", [tab(null, counts.all), ...offered.map((filter) => tab(filter, counts[filter]))]);
}

/** @param {Page} page @param {Timeline} timeline */
function rangeOf(page, { items, matched, skipped, held }) {
  const end = skipped + items.length;
  /** @param {string} label @param {number | null} from */
  const jump = (label, from) => linkButton(page.hrefWith({ from }), label, "small");
  return [
    held &&
      notice("warn", "Its steps and errors are held, so only someone with the ", code("release"), " scope sees them."),
    matched === 0 && empty("No entry matches"),
    matched > items.length &&
      h(
        "nav",
        { class: "pager", "aria-label": "Entries by page" },
        h("small", { class: "range" }, `${count(Math.min(skipped + 1, end))}–${count(end)} of ${count(matched)}`),
        skipped > 0 && [jump("First", 0), jump("Earlier", Math.max(skipped - PAGE_SIZE, 0))],
        end < matched && [jump("Later", end + PAGE_SIZE < matched ? end : null), jump("Latest", null)],
      ),
  ];
}
