// What open waits cost, and how soon news crosses from one replica to another.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { completions, open } from "../queues/jobdock.mjs";
import { now } from "../support/clock.mjs";
import { eventually, startServer } from "../support/harness.mjs";
import { httpClient } from "../support/http.mjs";
import { drain, latency, median, memory, statusReads, submitInBatches } from "../support/measure.mjs";
import { options, scaled } from "../support/options.mjs";
import { figure, samplesOf, table } from "../support/report.mjs";

/** @import { Jobdock } from "../queues/jobdock.mjs" */
/** @import { Client } from "../support/http.mjs" */
/** @import { Cluster, Database } from "../support/postgres.mjs" */

const WAITS = scaled(5_000);
const samples = samplesOf("waits");

/** A median, since the background loops also take a connection now and then. @param {Database} database */
async function connectionsInUse(database) {
  const inUse =
    "pg_stat_activity where datname = current_database() and application_name = 'jobdock' and state <> 'idle'";
  const counts = [];
  while (counts.length < 21) counts.push(await sleep(20).then(() => database.count(inUse)));
  return median(counts);
}

/** Each wait has a job and a socket of its own. @param {Jobdock} queue @param {Database} database */
async function openWaits(queue, database) {
  await submitInBatches(queue, WAITS);
  await database.settle();
  const ids = await queue.waitingIds();
  samples.add("reads alone", await statusReads(queue, ids));

  const sockets = () => readdirSync(`/proc/${queue.serverPid}/fd`).length;
  const waiters = httpClient(queue.access.url, queue.token);
  const answers = Promise.all(ids.map((id) => waiters.call("GET", `/v1/jobs/${id}?wait=50`)));
  await eventually("every waiter is connected", () => sockets() > WAITS);
  await sleep(scaled(1_000, 100)); // Nothing tells that a wait has had its first read.
  samples.add("connections", await connectionsInUse(database));
  samples.add("reads beside waits", await statusReads(queue, ids));

  await drain(queue, WAITS);
  for (const job of await answers) assert.equal(job.status, "completed");
  samples.add("memory", memory(queue.serverPid, "VmHWM"));
  await waiters.close();
}

/** @param {Jobdock} queue @param {object} [request] */
async function startJob({ user, operator }, request) {
  await user.call("POST", "/v1/jobs", { type: "noop", ...request });
  const { jobs } = await operator.call("POST", "/v1/workers/claim", { types: ["noop"], wait: 10 });
  return { jobId: jobs[0].jobId, complete: () => operator.call("POST", "/v1/workers/report", completions(jobs)) };
}

/** From sending the report to one replica until the waiter on the other has its answer. @param {Jobdock} queue @param {Client} replica */
async function completionToWaiter(queue, replica) {
  const { jobId, complete } = await startJob(queue);
  const answer = replica.call("GET", `/v1/jobs/${jobId}?wait=50`).then((job) => ({ job, at: now() }));
  await sleep(10); // Lets the wait begin.
  const start = now();
  const [{ job, at }] = await Promise.all([answer, complete()]);
  assert.equal(job.status, "completed");
  return at - start;
}

/** From sending the release until the webhook arrives, from either replica. @param {Jobdock} queue @param {Client} replica */
async function releaseToWebhook(queue, replica) {
  const receiver = createServer((request, response) => request.resume().on("end", () => response.end()));
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (receiver.address());
  await queue.operator.call("POST", "/v1/webhooks", { url: `http://127.0.0.1:${port}`, events: ["release.released"] });
  const ms = await latency(async () => {
    const { jobId, complete } = await startJob(queue, { requiresRelease: true });
    await complete();
    const start = now();
    const arrived = once(receiver, "request", { signal: AbortSignal.timeout(30_000) }).then(now);
    return (await Promise.all([arrived, replica.call("POST", `/v1/jobs/${jobId}/release`, {})]))[0] - start;
  });
  receiver.close();
  return ms;
}

/** @param {Cluster} cluster */
export async function waits(cluster) {
  for (let round = 0; round < options.rounds; round++) {
    const database = await cluster.createDatabase();
    const queue = await open(database);
    if (samples.wants("open")) await openWaits(queue, database);

    const second = await startServer(database);
    const replica = httpClient(second.url, queue.token);
    if (samples.wants("waiter")) samples.add("waiter", await latency(() => completionToWaiter(queue, replica)));
    if (samples.wants("webhook")) samples.add("webhook", await releaseToWebhook(queue, replica));
    await replica.close();
    await Promise.all([second.stop(), queue.close()]);
    await database.drop();
  }

  const { median: of } = samples;
  const slowdown = of("reads alone") / of("reads beside waits");
  const waiting = `${figure(WAITS)} open waits`;
  return table(
    ["measure", "Jobdock"],
    [
      [`${waiting}: database connections held`, figure(of("connections"))],
      [`${waiting}: the server's peak memory`, figure(of("memory"), " MB")],
      ["status reads without them", figure(of("reads alone"), "/s")],
      ["status reads beside them", figure(of("reads beside waits"), "/s")],
      ["slowdown", figure(slowdown, "×")],
      ["completion to a waiter on another replica, median", figure(of("waiter"), " ms")],
      ["release to webhook with two replicas, median", figure(of("webhook"), " ms")],
    ],
  );
}
