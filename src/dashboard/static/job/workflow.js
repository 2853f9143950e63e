// The workflow that a job belongs to, as a graph. It shows nothing for a job on its own.
/** @import { JobSummary, Page, Schemas } from "../types.js" */
/** @import { CountedGroup } from "./graph.js" */
/** @import { Folded, Group } from "./groups.js" */
import { h, region } from "../lib/dom.js";
import { watchInBackground } from "../lib/watch.js";
import { card, notice } from "../ui/parts.js";
import { workflowGraph } from "./graph.js";
import { fold } from "./groups.js";

/** @param {Page} page */
export function workflowCard(page) {
  /** @type {Set<string>} */
  const unfolded = new Set();
  /** @param {Group} group */
  function unfold({ id }) {
    unfolded.add(id);
    refresh();
  }
  const graph = region((/** @type {[Folded, CountedGroup[]]} */ [{ jobs, arrows }, groups]) =>
    workflowGraph(page, { jobs, groups, arrows }, unfold),
  );
  const footer = region(
    (/** @type {boolean} */ isCut) =>
      isCut && notice("info", "This workflow is large, so jobs that are far from this one may be missing here."),
  );
  const node = card("Workflow", [h("div", { class: "graph", tabindex: 0 }, graph.node), footer.node]);
  node.hidden = true;

  let ids = new Set([page.id]);
  let isUnderWay = false;
  async function load() {
    /** @type {Schemas["WorkflowGraph"]} */
    const workflow = await page.api.get(`jobs/${page.id}/workflow`);
    ids = new Set(workflow.jobs.map(({ jobId }) => jobId));
    const folded = fold(workflow, page.id, unfolded);
    const groups = await Promise.all(folded.groups.map((group) => withCounts(page, group)));
    node.hidden = ids.size < 2;
    isUnderWay = !node.hidden && workflow.jobs.some((job) => !job.terminal);
    if (node.hidden) return;
    const versions = folded.jobs.map((job) => [job.jobId, job.version, job.waitingFor]);
    graph.show([folded, groups], [folded.arrows, versions, groups.map(({ counts }) => counts)]);
    footer.show(workflow.truncated);
  }
  /** @param {JobSummary} job */
  const isLinked = (job) =>
    [job.spawnedByJobId, ...job.after, !node.hidden && job.jobId].some((id) => id && ids.has(id));
  const refresh = watchInBackground(page, load, {
    when: ({ jobs }) => [...jobs.values()].some(isLinked),
    everyMs: () => (isUnderWay ? 5_000 : 60_000),
    gapMs: 500,
  });
  return node;
}

/** The graph has only some of a job's many children, so the server counts those. @param {Page} page @param {Group} group @returns {Promise<CountedGroup>} */
async function withCounts(page, group) {
  const { parentId, type, members } = group;
  if (parentId) {
    const { items } = await page.api.get("jobs/counts", { spawnedByJobId: parentId, type, groupBy: "status" });
    return { ...group, counts: items };
  }
  const byStatus = Map.groupBy(members, ({ status }) => status);
  return { ...group, counts: [...byStatus].map(([status, jobs]) => ({ status, count: jobs.length })) };
}
