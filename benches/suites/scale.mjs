// A large database against a small one: one workspace, with only the jobs that are measured.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { open } from "../queues/jobdock.mjs";
import { BATCH, closedLoop, drain, JOBS, statusReads } from "../support/measure.mjs";
import { scaled } from "../support/options.mjs";
import { figure, interleaved, samplesOf, table } from "../support/report.mjs";

/** @import { Jobdock } from "../queues/jobdock.mjs" */
/** @import { Cluster } from "../support/postgres.mjs" */

const LARGE = { workspaces: scaled(1_000, 2), finished: scaled(1_000_000), waiting: scaled(500_000) };
const SMALL = { workspaces: 1, finished: 0, waiting: JOBS };
/** Lists are read in `main`, which gets this share of all jobs so that a filter has plenty to pass over. */
const SHARE_OF_MAIN = 0.2;
const PAGE = 50;
const FILTERS = /** @type {const} */ (["status", "type", "status and type", "ref", "specId", "parentJobId", "time"]);

const samples = samplesOf("scale");

/** Makes the jobs that each filter finds. They are the oldest, and the same in both databases. @param {Jobdock} queue */
async function plantMatches({ user: { call }, operator }) {
  const items = Array.from({ length: PAGE + 10 }, () => ({ ref: "wanted" }));
  await operator.call("PUT", "/v1/job-types/rare", {});
  const { specId } = await call("POST", "/v1/specs", { name: "wanted", content: "a,b\n1,2\n", autoLoad: false });
  await call("POST", `/v1/specs/${specId}/analyze`, {});
  assert.equal((await call("GET", `/v1/status?specId=${specId}&wait=50`)).status, "ready");
  await Promise.all(items.map(() => call("POST", "/v1/jobs", { type: "data_quality", input: { specId }, wait: 50 })));
  const cancelled = await call("POST", "/v1/batches", { type: "noop", items });
  await call("POST", `/v1/jobs/${cancelled.jobId}/cancel`, {});
  const rare = await call("POST", "/v1/batches", { type: "rare", items });
  await sleep(2); // Times are in milliseconds.
  return {
    status: "status=cancelled",
    type: "type=rare",
    "status and type": "status=cancelled&type=noop",
    ref: "ref=wanted",
    specId: `specId=${specId}`,
    parentJobId: `parentJobId=${rare.jobId}`,
    time: `createdBefore=${new Date().toISOString()}`,
  };
}

/** Submits `count` jobs over the workspaces. @param {Jobdock} queue @param {string[]} others @param {number} count */
async function spread({ operator }, others, count) {
  const each = Math.floor((count * (1 - SHARE_OF_MAIN)) / Math.max(1, others.length));
  const shares = [
    { name: "main", left: count - each * others.length },
    ...others.map((name) => ({ name, left: each })),
  ];
  const submitter = async () => {
    for (let share = shares.shift(); share; share = shares.shift()) {
      const { name, left } = share;
      const items = Array.from({ length: Math.min(BATCH, left) }, (_, n) => ({ input: { n }, ref: `job-${left - n}` }));
      if (left > BATCH) shares.push({ name, left: left - BATCH });
      if (left > 0) await operator.call("POST", "/v1/batches", { workspaceId: name, type: "noop", items });
    }
  };
  await Promise.all([submitter(), submitter()]);
}

/** @param {Cluster} cluster @param {typeof LARGE} size */
async function seed(cluster, { workspaces, finished, waiting }) {
  const database = await cluster.createDatabase();
  const queue = await open(database);
  const queries = await plantMatches(queue);
  const others = Array.from({ length: workspaces - 1 }, (_, n) => `tenant-${n}`);
  for (const name of others) await queue.operator.call("POST", "/v1/workspaces", { name });
  if (finished > 0) {
    console.error(`scale: running ${figure(finished)} jobs to fill the large database`);
    await spread(queue, others, finished);
    await drain(queue, finished);
  }

  return {
    /** @param {string} side */
    async measure(side) {
      await spread(queue, others, waiting - (await database.count("jobdock.pending_jobs where type = 'noop'")));
      await database.settle();
      if (samples.wants("status")) {
        const status = (/** @type {string} */ id) => queue.operator.call("GET", `/v1/status?jobId=${id}`);
        samples.add(`${side} status reads`, await statusReads({ ...queue, status }, await queue.waitingIds()));
      }
      for (const filter of samples.wants("lists") ? FILTERS : []) {
        const path = `/v1/jobs?${queries[filter]}&limit=${PAGE}`;
        const list = async () => assert.equal((await queue.user.call("GET", path)).items.length, PAGE, path);
        samples.add(`${side} lists by ${filter}`, await closedLoop(list, 800));
      }
      if (samples.wants("drain")) samples.add(`${side} jobs drained`, await drain(queue));
    },
    async close() {
      await queue.close();
      await database.drop();
    },
  };
}

/** @param {Cluster} cluster */
export async function scale(cluster) {
  const large = await seed(cluster, LARGE);
  for (const side of interleaved(["small", "large"])) {
    const seeded = side === "large" ? large : await seed(cluster, SMALL);
    await seeded.measure(side);
    if (seeded !== large) await seeded.close();
  }
  await large.close();

  const rows = ["jobs drained", "status reads", ...FILTERS.map((filter) => `lists by ${filter}`)].map((line) => {
    const [small, large] = [samples.median(`small ${line}`), samples.median(`large ${line}`)];
    return [line, figure(small), figure(large), figure(large / small, "×")];
  });
  const [finished, waiting, workspaces] = [LARGE.finished, LARGE.waiting, LARGE.workspaces].map((n) => figure(n));
  const sides = [
    `${figure(SMALL.waiting)} waiting in one workspace`,
    `${finished} finished and ${waiting} waiting in ${workspaces}`,
  ];
  return table(["a second", ...sides, "ratio"], rows);
}
