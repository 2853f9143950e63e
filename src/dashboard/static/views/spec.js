/** @import { JobSummary, Page, Schemas, Spec } from "../types.js" */
import { h, region } from "../lib/dom.js";
import { go } from "../lib/route.js";
import { watch } from "../lib/watch.js";
import { confirmFirst } from "../ui/dialog.js";
import {
  badge,
  button,
  card,
  code,
  codeBlock,
  heading,
  jobBadges,
  link,
  notice,
  progressBar,
  time,
  titled,
} from "../ui/parts.js";
import { askToExport, askToLoad, editColumn, editOptions } from "../ui/spec-forms.js";
import { specRows } from "../ui/spec-rows.js";
import { table } from "../ui/table.js";

/** @param {Page} page */
export async function specView(page) {
  const { id: specId } = page;
  const header = region((/** @type {Spec} */ spec) => [specHeading(page, spec), standing(page, spec)]);
  const recipe = region(
    (/** @type {Spec} */ spec) =>
      spec.sql && h("div", { class: "halves" }, columnsCard(page, spec), card("SQL", codeBlock(spec.sql))),
  );
  const activity = region((/** @type {JobSummary[]} */ jobs) => jobs.length > 0 && activityCard(page, jobs));
  const rows = specRows(page);

  const load = async () => {
    /** @type {[Spec, {items: JobSummary[]}]} */
    const [spec, jobs] = await Promise.all([
      page.api.get(`specs/${specId}`),
      page.api.get("jobs", { specId, limit: 3 }),
    ]);
    header.show(spec);
    recipe.show(spec, [spec.sql, spec.columns]);
    activity.show(jobs.items);
    await rows.load(spec);
  };
  await watch(page, load, {
    when: ({ specs, jobs }) => specs.has(specId) || [...jobs.values()].some((job) => job.specId === specId),
  });
  return [header.node, activity.node, rows.node, recipe.node];
}

/** @param {Page} page @param {Spec} spec */
function specHeading(page, spec) {
  const remove = async () => {
    await page.api.send("DELETE", `specs/${spec.specId}`);
    go(page.href("specs"));
  };
  return heading(
    spec.name,
    [badge(spec.status), " ", spec.table && code(spec.table)],
    page.can("write") && [
      button("Delete", () => confirmFirst("Delete spec", "Its table is dropped, with every row.", remove)),
      button("Options", () => editOptions(page, spec)),
      spec.status === "ready" && [
        button("Export", () => askToExport(page)),
        button("Load a file", () => askToLoad(page), "primary"),
      ],
      ["draft", "failed"].includes(spec.status) &&
        button("Analyze", () => page.api.send("POST", `specs/${spec.specId}/analyze`), "primary"),
    ],
  );
}

/** What needs the user's attention. @param {Page} page @param {Spec} spec */
function standing(page, spec) {
  /** @param {Schemas["Warning"]} warning */
  const warn = ({ message, option }) =>
    notice(
      "warn",
      h("span", {}, message),
      page.can("write") &&
        option?.startsWith("options.") &&
        button("Set option", () => editOptions(page, spec, option), "small"),
    );
  return [
    spec.error && notice("bad", spec.error),
    spec.status === "draft" && notice("info", "This is a draft. Analyze it to work out its columns and its table."),
    spec.warnings.map(warn),
  ];
}

/** @param {Page} page @param {Spec} spec */
function columnsCard(page, spec) {
  return card(
    "Columns",
    table(spec.columns, [
      ["Name", (column) => titled(code(column.name), column.source !== column.name && `from ${column.source}`)],
      ["Type", (column) => [column.type, " ", column.mask && badge("masked"), column.drop && badge("dropped")]],
      ["", (column) => page.can("write") && button("Edit", () => editColumn(page, column), "small"), "number"],
    ]),
  );
}

/** @param {Page} page @param {JobSummary[]} jobs */
function activityCard(page, jobs) {
  return card(
    "Activity",
    table(jobs, [
      ["Job", (job) => link(page.href(`jobs/${job.jobId}`), job.type)],
      ["Status", jobBadges],
      ["Progress", (job) => titled(progressBar(job), job.error ?? job.statusMessage ?? job.stage), "progress"],
      ["Created", (job) => time(job.createdAt), "number optional"],
    ]),
    link(page.href("jobs", { specId: page.id }), "All its jobs"),
  );
}
