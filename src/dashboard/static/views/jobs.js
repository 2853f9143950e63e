/** @import { JobSummary, Listing, Page, Schemas } from "../types.js" */
/** @import { Column } from "../ui/table.js" */
import { h, region } from "../lib/dom.js";
import { DAY_MS, duration, jobName } from "../lib/format.js";
import { JobFilter } from "../lib/job-filter.js";
import { itemCounts, whyItWaits } from "../lib/job-state.js";
import { watch, watchInBackground } from "../lib/watch.js";
import { bulkButton } from "../ui/bulk.js";
import { checkbox } from "../ui/form.js";
import { filterForm, statusTabs } from "../ui/job-filters.js";
import { JobRows } from "../ui/job-rows.js";
import { empty, heading, jobBadges, link, linkButton, notice, progressBar, time, titled } from "../ui/parts.js";
import { apiInReach, reachTabs, showsAll, workspaceName } from "../ui/reach.js";
import { pager } from "../ui/table.js";

const PAGE_SIZE = 50;
const MOST_EMPTY_PAGES = 10;

/** @param {JobSummary} job */
function progressCell(job) {
  if (job.terminal && job.error) return h("div", { class: "error", title: job.error }, job.error);
  const detail = whyItWaits(job) ?? job.statusMessage ?? job.stage ?? itemCounts(job);
  return titled(progressBar(job), h("span", { title: detail }, detail));
}

/** @param {Page} page @returns {Column<JobSummary>[]} */
const columns = (page) => [
  [
    "Job",
    (job) =>
      titled(link(page.hrefIn(job.workspaceId, `jobs/${job.jobId}`), jobName(job)), [
        showsAll(page) && `${workspaceName(page, job.workspaceId)} · `,
        job.type,
      ]),
  ],
  ["Status", jobBadges, "status"],
  ["Progress", progressCell, "progress"],
  ["Took", ({ durationMs }) => typeof durationMs === "number" && duration(durationMs), "number optional"],
  ["Created", (job) => time(job.createdAt), "number optional"],
];

/** @param {Page} page */
export async function jobsView(page) {
  const { cursor } = page.query;
  const filter = new JobFilter(page.query);
  const rows = new JobRows(columns(page), PAGE_SIZE, (job) => filter.matches(job) && (!cursor || job.jobId < cursor));
  const footer = region((/** @type {{isEmpty: boolean, next: string | null}} */ { isEmpty, next }) => [
    isEmpty && nothingFound(page, !filter.isEmpty || Boolean(cursor), Boolean(next)),
    pager(page, next),
  ]);
  const showFooter = () => footer.show({ isEmpty: rows.isEmpty, next: rows.nextCursor });

  page.feed.listen(page.signal, ({ jobs }) => {
    rows.apply(jobs.values());
    showFooter();
  });
  const load = async () => {
    await rows.reload(() => listJobs(page, filter));
    showFooter();
  };
  // No event tells of another workspace's jobs, or that a job now lacks a worker.
  const everyMs = showsAll(page) ? 3_000 : 30_000;
  /** @type {[Schemas["JobType"][], () => void]} */
  const [types, refresh] = await Promise.all([
    page.api.all("job-types"),
    watch(page, load, { when: () => rows.hasGaps, everyMs, gapMs: 500 }),
  ]);

  const statuses = region((/** @type {Schemas["JobCount"][] | undefined} */ counts) => statusTabs(page, counts));
  statuses.show(undefined, null);
  const countQuery = { ...filter.with({ status: null }).query, groupBy: "status" };
  const loadCounts = async () => statuses.show((await apiInReach(page).get("jobs/counts", countQuery)).items);
  watchInBackground(page, loadCounts, { when: ({ jobs }) => jobs.size, everyMs, gapMs: 2_000 });

  const hold = checkbox("hold", "Hold rows in place");
  hold.addEventListener("change", () => {
    rows.held = !rows.held;
    refresh();
  });
  return [
    heading(
      "Jobs",
      "Newest first, as they change.",
      !filter.isEmpty && [
        bulkButton(page, "retry", filter, { label: "Retry all" }),
        bulkButton(page, "cancel", filter, { label: "Cancel all" }),
      ],
      page.can("write") && linkButton(page.href("jobs/new"), "Submit a job", "primary"),
    ),
    h("div", { class: "toolbar" }, statuses.node, reachTabs(page)),
    h("div", { class: "toolbar" }, filterForm(page, filter, types), hold),
    expiryNotice(page, filter),
    h("section", { class: "card", "aria-label": "Jobs" }, rows.node, footer.node),
  ];
}

/** The figures that lead here outlast their jobs. @param {Page} page @param {JobFilter} filter */
function expiryNotice({ workspace: { retentionDays } }, { query: { endedAfter } }) {
  const keptMs = retentionDays * DAY_MS;
  if (!(Date.parse(endedAfter) < Date.now() - keptMs)) return null;
  return notice("info", `Ended jobs are kept for ${duration(keptMs)}. Older ones are counted, but no longer listed.`);
}

/** With some filters the server reads only so many jobs for a page, and may find none. @param {Page} page @param {JobFilter} filter */
async function listJobs(page, filter) {
  /** @type {Listing<JobSummary>} */
  let listing = { items: [], nextCursor: page.query.cursor };
  for (let pages = 0; pages < MOST_EMPTY_PAGES; pages++) {
    listing = await apiInReach(page).get("jobs", { ...filter.query, cursor: listing.nextCursor, limit: PAGE_SIZE });
    if (listing.items.length || !listing.nextCursor) break;
  }
  return listing;
}

/** @param {Page} page @param {boolean} isFiltered @param {boolean} hasOlder */
function nothingFound(page, isFiltered, hasOlder) {
  if (hasOlder) return empty("No match so far", "The next page looks at older jobs.");
  if (!isFiltered) return empty("No jobs yet", "They appear here as soon as they are submitted.");
  return empty("No job matches", "One that does will appear at once. ", link(page.href("jobs"), "Clear the filters"));
}
