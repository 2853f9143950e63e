// Jobdock beside graphile-worker and pg-boss. Each has a new database in each round.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import * as graphile from "../queues/graphile.mjs";
import * as jobdock from "../queues/jobdock.mjs";
import * as pgboss from "../queues/pgboss.mjs";
import { now } from "../support/clock.mjs";
import { eventually } from "../support/harness.mjs";
import * as measure from "../support/measure.mjs";
import { options, scaled } from "../support/options.mjs";
import { figure, interleaved, samplesOf, table, verdict } from "../support/report.mjs";

/** @import { Open, Queue } from "../queues/queue.mjs" */
/** @import { Cluster, Database } from "../support/postgres.mjs" */
/** @typedef {(measure: string, value: number) => void} Note */

/** @type {[string, Open][]} */
const CONTENDERS = [
  ["Jobdock", jobdock.open],
  ["graphile-worker", graphile.open],
  ["pg-boss", pgboss.open],
];

/** @type {[string, string, import("../support/report.mjs").Target][]} */
const LINES = [
  ["drain", `drain ${figure(measure.JOBS)} no-op jobs, jobs/s`, { least: 1.2 }],
  ["bulk", "bulk submit in batches of 1,000, jobs/s", { least: 1.2 }],
  ["single", "single submits, 32 callers, jobs/s", { least: 5 }],
  ["status", "status reads, 32 callers, reads/s", { least: 1.2 }],
  ["pickup", "submit to pickup when idle, median ms", { most: 1 }],
  ["memory", "idle memory of the server process, MB", { most: 0.5 }],
];

const samples = samplesOf("peers");

/** @param {Queue} queue @param {Note} note */
async function whenIdle(queue, note) {
  const worker = await measure.forkWorker(queue);
  worker.start(Number.MAX_SAFE_INTEGER);
  await sleep(scaled(1_000, 300));
  if (samples.wants("memory")) note("memory", measure.memory(queue.serverPid ?? worker.pid));
  if (samples.wants("pickup")) {
    const ping = async () => (await Promise.all([worker.next(), queue.add({ sentAt: now() })]))[0];
    note("pickup", await measure.latency(ping));
    await eventually("the last ping is completed", async () => !(await queue.busy()));
  }
  await worker.stop();
}

/** @param {Queue} queue @param {Database} database @param {Note} note */
async function withBacklog(queue, database, note) {
  await database.column("checkpoint");
  note("bulk", await measure.rate(measure.JOBS, () => measure.submitInBatches(queue, measure.JOBS)));
  const ids = await queue.waitingIds();
  assert.equal(ids.length, measure.JOBS);
  await database.settle();
  if (samples.wants("status")) note("status", await measure.statusReads(queue, ids));
  if (samples.wants("drain")) note("drain", await measure.drain(queue));
}

/** @param {Queue} queue @param {Database} database @param {Note} note */
async function singleSubmits(queue, database, note) {
  await database.settle();
  let expected = (await queue.waitingIds()).length;
  note("single", await measure.closedLoop(() => queue.add({ n: expected++ })));
  assert.equal((await queue.waitingIds()).length, expected);
}

/** @param {Cluster} cluster */
export async function peers(cluster) {
  for (const [name, open] of interleaved(options.alone ? CONTENDERS.slice(0, 1) : CONTENDERS)) {
    const database = await cluster.createDatabase();
    const queue = await open(database);
    /** @type {Note} */
    const note = (line, value) => samples.add(`${name} ${line}`, value);
    if (["memory", "pickup"].some(samples.wants)) await whenIdle(queue, note);
    if (["bulk", "status", "drain"].some(samples.wants)) await withBacklog(queue, database, note);
    if (samples.wants("single")) await singleSubmits(queue, database, note);
    await queue.close();
    await database.drop();
  }

  const rows = LINES.map(([line, title, target]) => {
    const [ours, ...theirs] = CONTENDERS.map(([name]) => samples.median(`${name} ${line}`));
    const ratio = ours / ("least" in target ? Math.max(...theirs) : Math.min(...theirs));
    return [title, ...[ours, ...theirs].map((value) => figure(value)), figure(ratio, "×"), ...verdict(ratio, target)];
  });
  return table(["measure", ...CONTENDERS.map(([name]) => name), "to the better peer", "target", ""], rows);
}
