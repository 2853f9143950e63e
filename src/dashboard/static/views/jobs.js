/** @import { JobSummary, Page, Schemas } from "../types.js" */
/** @import { Column } from "../ui/table.js" */
import { h, region } from "../lib/dom.js";
import { duration, jobName } from "../lib/format.js";
import { go } from "../lib/route.js";
import { watch } from "../lib/watch.js";
import { checkbox, input, select } from "../ui/form.js";
import { JobRows } from "../ui/job-rows.js";
import { empty, heading, jobBadges, link, linkButton, progressBar, tabs, time, titled } from "../ui/parts.js";
import { pager } from "../ui/table.js";

const PAGE_SIZE = 50;
const STATUSES = ["pending", "processing", "completed", "failed", "cancelled", "interrupted"];
/** Each is a parameter of the list and a key of the job. */
const FILTERS = /** @type {const} */ (["status", "type", "ref", "specId", "parentJobId"]);

/** @param {Page} page @returns {Column<JobSummary>[]} */
const columns = (page) => [
  ["Job", (job) => titled(link(page.href(`jobs/${job.jobId}`), jobName(job)), job.type)],
  ["Status", jobBadges, "status"],
  ["Progress", (job) => titled(progressBar(job), job.error ?? job.statusMessage ?? job.stage), "progress"],
  ["Took", ({ durationMs }) => typeof durationMs === "number" && duration(durationMs), "number optional"],
  ["Created", (job) => time(job.createdAt), "number optional"],
];

/** @param {Page} page */
export async function jobsView(page) {
  const { cursor } = page.query;
  const filters = FILTERS.filter((name) => page.query[name]);
  const parameters = Object.fromEntries(filters.map((name) => [name, page.query[name]]));
  /** @param {JobSummary} job */
  const belongs = (job) => filters.every((name) => job[name] === page.query[name]) && (!cursor || job.jobId < cursor);

  const rows = new JobRows(columns(page), PAGE_SIZE, belongs);
  const footer = region((/** @type {{isEmpty: boolean, next: string | null}} */ { isEmpty, next }) => [
    isEmpty && nothingFound(page, filters.length > 0 || Boolean(cursor)),
    pager(page, next),
  ]);
  const showFooter = () => footer.show({ isEmpty: rows.isEmpty, next: rows.nextCursor });

  page.feed.listen(page.signal, ({ jobs }) => {
    rows.apply(jobs.values());
    showFooter();
  });
  const load = async () => {
    await rows.reload(() => page.api.get("jobs", { ...parameters, cursor, limit: PAGE_SIZE }));
    showFooter();
  };
  /** @type {[Schemas["JobType"][], () => void]} */
  const [types, refresh] = await Promise.all([
    page.api.all("job-types"),
    watch(page, load, { when: () => rows.hasGaps, gapMs: 500 }),
  ]);

  const hold = checkbox("hold", "Hold rows in place");
  hold.addEventListener("change", () => {
    rows.held = !rows.held;
    refresh();
  });
  return [
    heading(
      "Jobs",
      "Newest first, as they change.",
      page.can("write") && linkButton(page.href("jobs/new"), "Submit a job", "primary"),
    ),
    h("div", { class: "toolbar" }, statusTabs(page), filterForm(page, types), hold),
    h("section", { class: "card", "aria-label": "Jobs" }, rows.node, footer.node),
  ];
}

/** @param {Page} page */
export function statusTabs(page) {
  return tabs(
    "Status",
    ["", ...STATUSES].map((status) => [
      status || "all",
      page.hrefWith({ status, cursor: null }),
      status === (page.query.status ?? ""),
    ]),
  );
}

/** @param {Page} page @param {Schemas["JobType"][]} types */
function filterForm(page, types) {
  const names = new Set([...types.map(({ type }) => type), "batch", page.query.type].filter(Boolean));
  const type = select("type", [["", "All types"], ...names], page.query.type);
  type.ariaLabel = "Type";
  const ref = input("ref", { type: "search", placeholder: "Exact ref", "aria-label": "Ref", value: page.query.ref });
  /** @param {Event} event */
  const apply = (event) => {
    event.preventDefault();
    go(page.hrefWith({ type: type.value, ref: ref.value, cursor: null }));
  };
  type.addEventListener("change", apply);
  return h(
    "form",
    { class: "actions", role: "search", onsubmit: apply },
    type,
    ref,
    page.query.specId && linkButton(page.hrefWith({ specId: null, cursor: null }), "Of one spec ×"),
    page.query.parentJobId && linkButton(page.hrefWith({ parentJobId: null, cursor: null }), "Of one batch ×"),
  );
}

/** @param {Page} page @param {boolean} filtered */
function nothingFound(page, filtered) {
  if (filtered)
    return empty("No job matches", "One that does will appear at once. ", link(page.href("jobs"), "Clear the filters"));
  return empty("No jobs yet", "They appear here as soon as they are submitted.");
}
