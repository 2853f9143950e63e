// What dependencies and children cost, and whether jobs that wait slow down those that do not.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { completions } from "../queues/jobdock.mjs";
import { now } from "../support/clock.mjs";
import { eventually } from "../support/harness.mjs";
import { BATCH, drain, JOBS, latency, submitInBatches } from "../support/measure.mjs";
import { scaled } from "../support/options.mjs";
import { comparison, figure, interleaved, samplesOf, table } from "../support/report.mjs";
import { openJobdock } from "../support/sides.mjs";

/** @import { Claimed, Jobdock } from "../queues/jobdock.mjs" */
/** @import { Cluster, Database } from "../support/postgres.mjs" */

const [FEW, MANY] = [scaled(100), scaled(10_000)];
/** Children end this many at a time under either parent, so that only the number of siblings differs. */
const CHILDREN_PER_REPORT = 100;
const BACKLOG = scaled(100_000);
const samples = samplesOf("workflows");

/** @param {Jobdock} queue @param {string} type @param {number} max @returns {Promise<Claimed[]>} */
const claim = async (queue, type, max = 1) =>
  (await queue.operator.call("POST", "/v1/workers/claim", { types: [type], max, wait: 30, leaseSeconds: 600 })).jobs;

/** @param {Jobdock} queue @param {{ reports: object[] }} reports */
async function report(queue, reports) {
  const { results } = await queue.operator.call("POST", "/v1/workers/report", reports);
  for (const { outcome, error } of results) assert.equal(outcome, "ok", error);
}

/** From the call that `prepare` gives until a worker that was waiting has the job. */
const pickup = (/** @type {Jobdock} */ queue, /** @type {() => Promise<() => Promise<unknown>>} */ prepare) =>
  latency(async () => {
    const trigger = await prepare();
    const claimed = claim(queue, "flow").then((jobs) => ({ jobs, at: now() }));
    await sleep(10); // Lets the wait begin.
    const start = now();
    const [{ jobs, at }] = await Promise.all([claimed, trigger()]);
    await report(queue, completions(jobs));
    return at - start;
  });

/** @param {Jobdock} queue */
const ordinaryPickup = (queue) =>
  pickup(queue, async () => () => queue.user.call("POST", "/v1/jobs", { type: "flow" }));

/** @param {Jobdock} queue */
const dependentPickup = (queue) =>
  pickup(queue, async () => {
    const { jobId } = await queue.user.call("POST", "/v1/jobs", { type: "noop" });
    await queue.user.call("POST", "/v1/jobs", { type: "flow", after: [jobId] });
    const running = await claim(queue, "noop");
    return () => report(queue, completions(running));
  });

/** Microseconds for each child, from the parent's submit until it has completed. @param {Jobdock} queue @param {number} children */
async function fanOut(queue, children) {
  const waitFor = Array.from({ length: children }, (_, n) => `child ${n}`);
  const start = now();
  for (let done = 0; done < MANY; done += children) {
    await queue.user.call("POST", "/v1/jobs", { type: "flow" });
    const [{ jobId, lease }] = await claim(queue, "flow");
    const started = waitFor.map((step) => ({ step, type: "noop" }));
    await report(queue, { reports: [{ jobId, lease, action: "suspend", children: started, waitFor }] });
    for (let left = children; left > 0; left -= CHILDREN_PER_REPORT) {
      await report(queue, completions(await claim(queue, "noop", CHILDREN_PER_REPORT)));
    }
    await report(queue, completions(await claim(queue, "flow")));
  }
  return ((now() - start) * 1000) / MANY;
}

/** Half of them suspended and half dependent, of the type and in the workspace that is drained. */
async function fillBacklog(/** @type {Jobdock} */ queue, /** @type {Database} */ database) {
  await submitInBatches(queue, BACKLOG / 2);
  for (let left = BACKLOG / 2; left > 0; ) {
    const jobs = await claim(queue, "noop", BATCH);
    const suspend = { action: "suspend", callbacks: ["never"], waitFor: ["never"] };
    await report(queue, { reports: jobs.map(({ jobId, lease }) => ({ jobId, lease, ...suspend })) });
    left -= jobs.length;
  }
  const gate = await queue.user.call("POST", "/v1/jobs", { type: "flow" });
  let left = BACKLOG / 2;
  const submitDependents = async () => {
    while (left-- > 0) await queue.user.call("POST", "/v1/jobs", { type: "noop", after: [gate.jobId] });
  };
  await Promise.all(Array.from({ length: 32 }, submitDependents));
  await eventually(
    "the backlog is at rest",
    async () => (await database.count("jobdock.deferred_work where job_id is not null")) === 0,
  );
}

/** @param {Cluster} cluster */
async function openQueue(cluster) {
  const side = await openJobdock(cluster);
  await side.queue.operator.call("PUT", "/v1/job-types/flow", { childTypes: ["noop"] });
  return side;
}

/** @param {Cluster} cluster */
async function drainBesideBacklog(cluster) {
  const [alone, beside] = [await openQueue(cluster), await openQueue(cluster)];
  await fillBacklog(beside.queue, beside.database);
  for (const side of [...interleaved([alone, beside]), ...interleaved([beside, alone])]) {
    await submitInBatches(side.queue, JOBS);
    await side.database.column("vacuum analyze");
    samples.add(side === alone ? "drain alone" : "drain beside", await drain(side.queue));
  }
  await Promise.all([alone.close(), beside.close()]);
}

/** @param {Cluster} cluster */
export async function workflows(cluster) {
  const { queue, close } = await openQueue(cluster);
  for (const measure of samples.wants("pickup") ? interleaved([ordinaryPickup, dependentPickup]) : []) {
    samples.add(measure.name, await measure(queue));
  }
  for (const children of samples.wants("children") ? interleaved([FEW, MANY]) : []) {
    samples.add(`${children} children`, await fanOut(queue, children));
  }
  await close();
  if (samples.wants("backlog")) await drainBesideBacklog(cluster);

  /** @type {(title: string, first: string, second: string, unit: string) => string[]} */
  const row = (title, first, second, unit) => comparison(samples, { title, first, second, unit });
  return table(
    ["measure", "first", "second", "ratio"],
    [
      row("pickup after a submit, and after a dependency", "ordinaryPickup", "dependentPickup", " ms"),
      row(`one child of ${figure(FEW)}, and of ${figure(MANY)}`, `${FEW} children`, `${MANY} children`, " µs"),
      row(`drain alone, and beside ${figure(BACKLOG)} waiting jobs`, "drain alone", "drain beside", "/s"),
    ],
  );
}
