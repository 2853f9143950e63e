/** @import { JobSummary, Page, Spec, SpecState } from "../types.js" */
import { h, region } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { Problem } from "../lib/http.js";
import { watch } from "../lib/watch.js";
import { analyze, editColumn, editOptions, optionsCard } from "../specs/edits.js";
import { askToExport, askToLoad } from "../specs/jobs.js";
import { specNotices } from "../specs/notices.js";
import { previewCard } from "../specs/preview.js";
import { countRows } from "../specs/row-query.js";
import { specRows } from "../specs/rows.js";
import { inPlainWords } from "../specs/words.js";
import { closeDialogs, confirmFirst } from "../ui/dialog.js";
import { LINK_REFRESH_MS, linkEra } from "../ui/files.js";
import {
  badge,
  button,
  card,
  code,
  codeBlock,
  goOrTell,
  heading,
  jobBadges,
  link,
  linkButton,
  notice,
  progressBar,
  time,
  titled,
} from "../ui/parts.js";
import { table } from "../ui/table.js";

/** @param {unknown} error */
function nullIfGone(error) {
  if (error instanceof Problem && error.status === 404) return null;
  throw error;
}

/** @param {Page} page @returns {Promise<SpecState>} */
async function readState(page) {
  /** @type {Spec} */
  const spec = await page.api.get(`specs/${page.id}`);
  /** @param {string | null | undefined} id */
  const job = (id) => (id ? page.api.get(`jobs/${id}`).catch(nullIfGone) : null);
  const [analysis, load] = await Promise.all([job(spec.analysisJobId), job(spec.lastJobId)]);
  return { spec, analysis, load, rowCount: spec.sql ? await countRows(page) : 0 };
}

/** @param {Page} page */
export async function specView(page) {
  const { id: specId } = page;
  const header = region((/** @type {SpecState} */ state) => [specHeading(page, state), specNotices(page, state)]);
  const preview = region((/** @type {SpecState} */ state) => !state.rowCount && previewCard(page, state));
  const options = region(
    (/** @type {SpecState} */ state) => !state.rowCount && page.can("write") && optionsCard(page, state),
  );
  const recipe = region(
    (/** @type {SpecState} */ state) =>
      state.spec.sql && h("div", { class: "halves" }, columnsCard(page, state), card("SQL", codeBlock(state.spec.sql))),
  );
  const activity = region((/** @type {JobSummary[]} */ jobs) => jobs.length > 0 && activityCard(page, jobs));
  const loaded = specRows(page);
  const whole = h(
    "div",
    { class: "region" },
    [header, preview, options, loaded, activity, recipe].map(({ node }) => node),
  );

  /** @type {string | undefined} */
  let name;
  const show = async () => {
    const [state, jobs] = await Promise.all([readState(page), page.api.get("jobs", { specId, limit: 3 })]);
    const { spec, rowCount, analysis, load } = state;
    await loaded.load(state);
    const outputs = [analysis, load].map((job) => [job?.jobId, job?.status, linkEra(job?.outputFiles ?? [])]);
    header.show(state, [spec.version, rowCount, outputs]);
    preview.show(state, [spec.version, rowCount, outputs]);
    options.show(state, [spec.options, rowCount]);
    recipe.show(state, [spec.sql, spec.columns, rowCount]);
    activity.show(jobs.items);
    name = spec.name;
  };
  /** @param {unknown} error */
  const showIfDeleted = (error) => {
    if (name === undefined) throw error;
    nullIfGone(error);
    closeDialogs();
    const allSpecs = linkButton(page.href("specs"), "All specs", "small");
    whole.replaceChildren(
      heading(name, badge("deleted")),
      notice("info", "This spec and its table were deleted.", allSpecs),
    );
  };
  await watch(page, () => show().catch(showIfDeleted), {
    when: ({ specs, jobs }) => specs.has(specId) || [...jobs.values()].some((job) => job.specId === specId),
    everyMs: LINK_REFRESH_MS,
  });
  return whole;
}

/** @param {Page} page @param {SpecState} state */
function specHeading(page, state) {
  const { spec, rowCount } = state;
  const remove = async () => {
    await page.api.send("DELETE", `specs/${spec.specId}`);
    goOrTell(page, "specs", `${spec.name} is deleted.`);
  };
  const loss = `Its table is dropped, with ${counted(rowCount, "row")}. Its jobs stay until they expire, and so do their files: uploads, exports and rejected rows can still be downloaded.`;
  return heading(
    spec.name,
    [badge(spec.status), " ", spec.table && code(spec.table)],
    page.can("write") && [
      button("Delete", () => confirmFirst("Delete spec", loss, remove)),
      rowCount > 0 && button("Options", () => editOptions(page, state)),
      spec.status === "ready" && [
        rowCount > 0 && button("Export", () => askToExport(page)),
        button("Load a file", () => askToLoad(page, state), rowCount ? "primary" : ""),
      ],
      ["draft", "failed"].includes(spec.status) && button("Analyze", () => analyze(page, state), "primary"),
    ],
  );
}

/** @param {Page} page @param {SpecState} state */
function columnsCard(page, state) {
  return card(
    "Columns",
    table(state.spec.columns, [
      ["Name", ({ name, source }) => titled(code(name), source && source !== name && `from ${source}`)],
      [
        "Type",
        (column) => [
          column.type,
          " ",
          column.unit && !column.mask && `${column.unit} `,
          column.mask && badge("masked"),
          column.drop && badge("dropped"),
        ],
      ],
      ["", (column) => page.can("write") && button("Edit", () => editColumn(page, state, column), "small"), "number"],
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
      ["Progress", (job) => titled(progressBar(job), job.error ? inPlainWords(job.error) : job.stage), "wide"],
      ["Created", (job) => time(job.createdAt), "number optional"],
    ]),
    link(page.href("jobs", { specId: page.id }), "All its jobs"),
  );
}
