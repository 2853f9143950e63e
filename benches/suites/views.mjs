// How long the reads behind the dashboard take, for a large workflow and in a large workspace.
import { open } from "../queues/jobdock.mjs";
import { now } from "../support/clock.mjs";
import { drain, median, submitInBatches } from "../support/measure.mjs";
import { options, scaled } from "../support/options.mjs";
import { comparison, figure, samplesOf, table } from "../support/report.mjs";

const ENTRIES = [scaled(1_000), scaled(10_000)];
const JOBS = [scaled(20_000), scaled(200_000)];
const READS = 5;
const samples = samplesOf("views");

/** @typedef {Awaited<ReturnType<typeof open>>} Queue */

/** @param {Queue} queue @param {string} name @param {number} size @param {string} path */
async function timeRead(queue, name, size, path) {
  const times = [];
  for (let read = 0; read < READS; read++) {
    const start = now();
    await queue.user.call("GET", path);
    times.push(now() - start);
  }
  samples.add(`${name} ${size}`, median(times));
}

/** @param {Queue} queue @param {number} size */
async function readWorkflow(queue, size) {
  const { call } = queue.operator;
  await call("PUT", "/v1/job-types/part", {});
  await call("PUT", "/v1/job-types/flow", { childTypes: ["part"] });
  await queue.user.call("POST", "/v1/jobs", { type: "flow" });
  const [{ jobId, lease }] = (await call("POST", "/v1/workers/claim", { types: ["flow"], leaseSeconds: 600 })).jobs;
  const names = Array.from({ length: size }, (_, index) => `turn ${index}`);
  const report = (/** @type {object} */ fields) =>
    call("POST", "/v1/workers/report", { reports: [{ jobId, lease, action: "heartbeat", ...fields }] });

  await report({ steps: Object.fromEntries(names.map((name) => [name, { name }])) });
  await timeRead(queue, "steps", size, `/v1/jobs/${jobId}/timeline?latest=true&limit=25`);
  await report({ children: names.map((name) => ({ step: `child of ${name}`, type: "part" })) });
  await timeRead(queue, "children", size, `/v1/jobs/${jobId}/timeline?latest=true&limit=25`);
}

/** @param {Queue} queue @param {number} size */
async function readWorkspace(queue, size) {
  const endedAfter = new Date().toISOString();
  await submitInBatches(queue, size);
  await drain(queue, size);
  await submitInBatches(queue, size);
  await timeRead(queue, "overview", size, "/v1/stats");
  await timeRead(queue, "ended", size, `/v1/jobs/counts?kind=work&groupBy=status&endedAfter=${endedAfter}`);
  await timeRead(queue, "held back", size, "/v1/jobs?queueState=limited");
}

/** @param {import("../support/postgres.mjs").Cluster} cluster */
export async function views(cluster) {
  for (let round = 0; round < options.rounds; round++) {
    for (const [index, entries] of ENTRIES.entries()) {
      const database = await cluster.createDatabase();
      const queue = await open(database);
      await readWorkspace(queue, JOBS[index]);
      await readWorkflow(queue, entries);
      await queue.close();
      await database.drop();
    }
  }
  /** @param {string} title @param {string} name @param {number[]} sizes */
  const row = (title, name, [small, large]) =>
    comparison(samples, {
      title: title.replace("N", `${figure(small)} or ${figure(large)}`),
      first: `${name} ${small}`,
      second: `${name} ${large}`,
      unit: " ms",
    });
  return table(
    ["read", "small", "large", "ratio"],
    [
      row("A timeline of N steps", "steps", ENTRIES),
      row("The same with as many children", "children", ENTRIES),
      row("The overview, with N jobs pending and as many ended", "overview", JOBS),
      row("Counting the ended ones by when they ended", "ended", JOBS),
      row("Listing the pending ones that are held back", "held back", JOBS),
    ],
  );
}
