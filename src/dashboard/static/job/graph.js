// A workflow from left to right: each job lies one column after those that it follows or that started it.
/** @import { JobSummary, Page, Schemas } from "../types.js" */
/** @import { Arrow, Group } from "./groups.js" */
import { h, svg } from "../lib/dom.js";
import { count, jobName, sum } from "../lib/format.js";
import { whyItWaits } from "../lib/job-state.js";
import { stateInWords } from "../lib/words.js";
import { badge, jobBadges, link, progressBar, quickButton } from "../ui/parts.js";

/** In pixels. */
const BOX = { width: 200, height: 100 };
const PITCH = { x: 236, y: 114 };

/** @typedef {{x: number, y: number}} Corner */
/** @typedef {Group & {counts: Schemas["JobCount"][]}} CountedGroup */

/** @param {JobSummary} job */
const nameInWorkflow = (job) => job.step ?? job.ref ?? `${job.type} ${jobName(job)}`;

/**
 * @param {Page} page @param {{jobs: JobSummary[], groups: CountedGroup[], arrows: Arrow[]}} workflow
 * @param {(group: Group) => void} unfold
 */
export function workflowGraph(page, { jobs, groups, arrows }, unfold) {
  const boxes = [
    ...jobs.map((job) => ({ id: job.jobId, oldestId: job.jobId, node: box(page, job) })),
    ...groups.map((group) => ({ id: group.id, oldestId: group.members[0].jobId, node: groupBox(page, group, unfold) })),
  ].sort((a, b) => (a.oldestId < b.oldestId ? -1 : 1));
  const corners = arrange(
    boxes.map(({ id }) => id),
    arrows,
  );
  /** @param {string} id */
  const cornerOf = (id) => corners.get(id) ?? { x: 0, y: 0 };
  const width = Math.max(...[...corners.values()].map(({ x }) => x)) + BOX.width;
  const height = Math.max(...[...corners.values()].map(({ y }) => y)) + BOX.height;

  // A child that follows one of its siblings needs no second arrow, from the parent.
  const followers = new Set(arrows.filter(({ role }) => role !== "child").map(({ to }) => to));
  const drawn = arrows.filter(({ role, to }) => role !== "child" || !followers.has(to));
  return svg(
    "svg",
    { width, height, role: "group", "aria-label": "Graph" },
    drawn.map(({ from, to, role }) => svg("path", { class: role, d: curve(cornerOf(from), cornerOf(to)) })),
    boxes.map(({ id, node }) => svg("foreignObject", { ...cornerOf(id), ...BOX }, node)),
  );
}

/** @param {string[]} ids @param {Arrow[]} arrows */
function arrange(ids, arrows) {
  /** @type {Map<string, {column: number, row: number}>} */
  const cells = new Map();
  /** The first free row of each column. @type {number[]} */
  const free = [];
  /** @param {string} id @returns {{column: number, row: number}} */
  function place(id) {
    const known = cells.get(id);
    if (known) return known;
    const cell = { column: 0, row: 0 };
    cells.set(id, cell);
    const before = arrows.filter(({ to }) => to === id).map(({ from }) => place(from));
    cell.column = Math.max(-1, ...before.map(({ column }) => column)) + 1;
    const nearest = before.filter(({ column }) => column === cell.column - 1).map(({ row }) => row);
    cell.row = Math.max(free[cell.column] ?? 0, nearest.length ? Math.min(...nearest) : 0);
    free[cell.column] = cell.row + 1;
    return cell;
  }
  return new Map(ids.map((id) => [id, { x: place(id).column * PITCH.x, y: place(id).row * PITCH.y }]));
}

/** @param {Corner} from @param {Corner} to */
function curve(from, to) {
  const [startY, endY] = [from.y + BOX.height / 2, to.y + BOX.height / 2];
  const bend = to.x - (PITCH.x - BOX.width);
  const middle = (bend + to.x) / 2;
  const head = "m-5 -4l5 4l-5 4";
  return `M${from.x + BOX.width} ${startY}H${bend}C${middle} ${startY} ${middle} ${endY} ${to.x} ${endY}${head}`;
}

/** @param {Page} page @param {JobSummary} job */
function box(page, job) {
  const detail = whyItWaits(job) ?? job.error ?? (job.terminal ? job.type : (job.statusMessage ?? job.stage));
  return h(
    "a",
    { class: "box", href: page.href(`jobs/${job.jobId}`), "aria-current": job.jobId === page.id && "true" },
    h("strong", { title: nameInWorkflow(job) }, nameInWorkflow(job)),
    job.status === "processing" && !job.cancelRequestedAt ? progressBar(job) : jobBadges(job),
    h("small", { title: detail }, detail),
  );
}

/** @param {Page} page @param {CountedGroup} group @param {(group: Group) => void} unfold */
function groupBox(page, group, unfold) {
  const { parentId, type, counts } = group;
  const title = `${count(sum(counts, (part) => part.count))} × ${type}`;
  /** @param {string} [status] */
  const listOf = (status) => page.href("jobs", { spawnedByJobId: parentId, type, status });
  const badges = counts.map(({ status, count: amount }) => {
    const node = badge(status ?? "", `${count(amount)} ${stateInWords(status ?? "")}`);
    return parentId ? link(listOf(status ?? ""), node) : node;
  });
  return h(
    "div",
    { class: "box group", role: "group", "aria-label": title },
    h("strong", { title }, parentId ? link(listOf(), title) : quickButton(title, () => unfold(group), "quiet")),
    h("span", { class: "badges" }, badges),
  );
}
