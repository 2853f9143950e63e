// One worker process of either SDK, which drains a backlog.
import assert from "node:assert/strict";
import { issueToken } from "./harness.mjs";
import { drain, submitInBatches } from "./measure.mjs";
import { drainInPython } from "./python.mjs";
import { openJobdock } from "./sides.mjs";

/** @import { Workload } from "./python.mjs" */
/** @import { JobdockSide } from "./sides.mjs" */
/** @typedef {(side: JobdockSide, token: string, workload: Workload) => Promise<number>} Drain */

/** @type {Record<string, Drain>} */
export const SDKS = {
  Python: ({ queue, database }, token, workload) =>
    drainInPython("jobdock", database, workload, { JOBDOCK_URL: queue.access.url, JOBDOCK_TOKEN: token }),

  async TypeScript({ queue }, token, { jobs, ...manner }) {
    await submitInBatches(queue, jobs);
    const module = import.meta.resolve("../queues/jobdock-sdk.mjs");
    return drain({ ...queue, module, access: { ...queue.access, token } }, jobs, manner);
  },
};

/**
 * Jobs a second, on a new database.
 * @param {import("./postgres.mjs").Cluster} cluster
 * @param {string} sdk
 * @param {Workload} workload
 */
export async function drainWithSdk(cluster, sdk, workload) {
  const side = await openJobdock(cluster);
  const perSecond = await SDKS[sdk](side, await issueToken(side.database, "write,work", "main"), workload);
  assert.equal(await side.database.count("jobdock.job_steps"), workload.jobs * workload.steps);
  await side.close();
  return perSecond;
}
