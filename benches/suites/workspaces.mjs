// What fairness costs workers that take one job at a time: the same jobs in one workspace, and spread over many.
import assert from "node:assert/strict";
import { CALLERS, callMany, drain, harmonicMean, takeTurns } from "../support/measure.mjs";
import { options, scaled } from "../support/options.mjs";
import { comparison, figure, rotated, samplesOf, table } from "../support/report.mjs";
import { openJobdock } from "../support/sides.mjs";

/** @import { Cluster } from "../support/postgres.mjs" */

const WORKSPACES = { one: 1, many: scaled(1_000, 2) };
const JOBS = scaled(10_000, WORKSPACES.many);
const samples = samplesOf("workspaces");

const nameOf = (/** @type {number} */ workspace) => `tenant-${workspace}`;

/** @param {Cluster} cluster @param {string} name @param {number} workspaces */
async function openWorkspaces(cluster, name, workspaces) {
  const side = await openJobdock(cluster);
  await callMany(workspaces, (n) => side.queue.operator.call("POST", "/v1/workspaces", { name: nameOf(n) }));
  return { ...side, name, workspaces };
}

/** @param {Awaited<ReturnType<typeof openWorkspaces>>} side */
async function fillAndDrain({ queue, database, workspaces }) {
  // Not in batches: reports on one batch's items wait for each other, and the sides' batches would differ in size.
  await callMany(JOBS, (n) =>
    queue.operator.call("POST", "/v1/jobs", { workspaceId: nameOf(n % workspaces), type: "noop", input: { n } }),
  );
  assert.equal(await database.count("(select distinct workspace_id from jobdock.pending_jobs) busy"), workspaces);
  await database.settle();
  return drain(queue, JOBS, { loners: CALLERS });
}

/** @param {Cluster} cluster */
export async function workspaces(cluster) {
  for (let round = 0; round < options.rounds; round++) {
    const sides = [];
    for (const [name, count] of rotated(Object.entries(WORKSPACES), round)) {
      sides.push(await openWorkspaces(cluster, name, count));
    }
    const rates = await takeTurns(sides, { turns: 3 }, fillAndDrain);
    for (const [place, { name, close }] of sides.entries()) {
      samples.add(name, harmonicMean(rates[place]));
      await close();
    }
  }
  const title = `${figure(JOBS)} jobs, by 32 workers that take one at a time`;
  return table(
    ["jobs a second", "in one workspace", `in ${figure(WORKSPACES.many)}`, "ratio"],
    [comparison(samples, { title, first: "one", second: "many", unit: "" })],
  );
}
