// Folds the like jobs of a workflow into one box each, so that its graph stays small.
/** @import { JobSummary, Schemas } from "../types.js" */

const SMALLEST_GROUP = 4;

/** @typedef {{from: string, to: string, role: string}} Arrow */
/** Children of one type, or jobs of one type with the same neighbours. @typedef {{id: string, type: string, parentId: string | null, members: JobSummary[]}} Group */
/** @typedef {{jobs: JobSummary[], groups: Group[], arrows: Arrow[]}} Folded */

/**
 * The page's own job and those above it stay as they are. What hangs only on a group's members is left out.
 * @param {Schemas["WorkflowGraph"]} workflow @param {string} ownId @param {Set<string>} unfolded The ids of groups.
 * @returns {Folded}
 */
export function fold({ jobs, links }, ownId, unfolded) {
  const arrows = links.map(({ jobId, waitsForJobId, role }) =>
    role === "child" ? { from: jobId, to: waitsForJobId, role } : { from: waitsForJobId, to: jobId, role },
  );
  const byId = new Map(jobs.map((job) => [job.jobId, job]));
  /** @param {JobSummary | undefined} job @returns {string[]} */
  const lineOf = (job) => (job ? [job.jobId, ...lineOf(byId.get(job.spawnedByJobId ?? ""))] : []);
  const ownLine = lineOf(byId.get(ownId));

  /** @param {JobSummary} job */
  const neighboursOf = ({ jobId }) =>
    arrows.flatMap(({ from, to }) => (from === jobId ? `>${to}` : to === jobId ? `<${from}` : [])).sort();
  const alike = Map.groupBy(jobs, (job) => [job.type, job.spawnedByJobId ?? neighboursOf(job)].join());
  const candidates = [...alike]
    .filter(([id, members]) => members.length >= SMALLEST_GROUP && !unfolded.has(id))
    .map(([id, members]) => ({ id, type: members[0].type, parentId: members[0].spawnedByJobId, members }));

  /** @type {Map<string, string>} */
  const groupOf = new Map();
  for (const { id, members } of candidates) {
    for (const { jobId } of members) if (!ownLine.includes(jobId)) groupOf.set(jobId, id);
  }
  /** @param {JobSummary} job */
  const isUnderGroup = (job) =>
    lineOf(job)
      .slice(1)
      .some((id) => groupOf.has(id));
  const shown = jobs.filter((job) => !groupOf.has(job.jobId) && !isUnderGroup(job));
  const groups = candidates.filter(({ members }) => !isUnderGroup(members[0]));

  const boxes = new Set([...shown.map(({ jobId }) => jobId), ...groups.map(({ id }) => id)]);
  const joined = arrows
    .map(({ from, to, role }) => ({ from: groupOf.get(from) ?? from, to: groupOf.get(to) ?? to, role }))
    .filter(({ from, to }) => from !== to && boxes.has(from) && boxes.has(to));
  return { jobs: shown, groups, arrows: [...new Map(joined.map((arrow) => [arrow.from + arrow.to, arrow])).values()] };
}
