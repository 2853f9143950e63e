// Jobdock beside graphile-worker and pg-boss. Each has a new database in each round, and they take short
// turns within it, since a shared machine changes speed from one second to the next.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import * as graphile from "../queues/graphile.mjs";
import * as jobdock from "../queues/jobdock.mjs";
import * as pgboss from "../queues/pgboss.mjs";
import { now } from "../support/clock.mjs";
import { eventually } from "../support/harness.mjs";
import * as measure from "../support/measure.mjs";
import { options, scaled } from "../support/options.mjs";
import { figure, rotated, samplesOf, table } from "../support/report.mjs";

/** @import { Open, Queue } from "../queues/queue.mjs" */
/** @import { Cluster, Database } from "../support/postgres.mjs" */
/** @typedef {{ name: string, queue: Queue, database: Database }} Side */

/** @type {[string, Open][]} */
const CONTENDERS = [
  ["Jobdock", jobdock.open],
  ["graphile-worker", graphile.open],
  ["pg-boss", pgboss.open],
];

/** Each has its name, its title, and how to pick the better figure. @type {[string, string, typeof Math.max][]} */
const LINES = [
  ["drain", `drain ${figure(measure.JOBS)} no-op jobs, jobs/s`, Math.max],
  ["loners", "32 workers that take one job at a time, jobs/s", Math.max],
  ["one-call", "the same, with each report in the next claim, jobs/s", Math.max],
  ["bulk", "bulk submit in batches of 1,000, jobs/s", Math.max],
  ["single", "single submits, 32 callers, jobs/s", Math.max],
  ["status", "status reads, 32 callers, reads/s", Math.max],
  ["pickup", "submit to pickup when idle, median ms", Math.min],
  ["memory", "idle memory of the server process, MB", Math.min],
];

const samples = samplesOf("peers");

const TURNS = 10;

/** @param {number[]} values */
const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;

/**
 * Notes for each side what `sumUp` makes of its turns, less the first `warmUp` of them.
 * @param {Side[]} sides
 * @param {string} line
 * @param {{ turns?: number, warmUp?: number, sumUp?: (values: number[]) => number }} how
 * @param {(side: Side, place: number) => Promise<number>} take
 */
async function inTurns(sides, line, { turns = TURNS, warmUp = 0, sumUp = mean }, take) {
  const taken = sides.map(() => /** @type {number[]} */ ([]));
  for (let turn = 0; turn < warmUp + turns; turn++) {
    for (const [place, side] of sides.entries()) taken[place].push(await take(side, place));
  }
  for (const [place, { name }] of sides.entries()) samples.add(`${name} ${line}`, sumUp(taken[place].slice(warmUp)));
}

/** @param {Side[]} sides */
async function whenIdle(sides) {
  const workers = await Promise.all(sides.map(({ queue }) => measure.forkWorker(queue)));
  for (const worker of workers) worker.start(Number.MAX_SAFE_INTEGER);
  await sleep(scaled(1_000, 300));
  if (samples.wants("memory")) {
    await inTurns(sides, "memory", { turns: 1 }, async ({ queue }, n) =>
      measure.memory(queue.serverPid ?? workers[n].pid),
    );
  }
  if (samples.wants("pickup")) {
    await inTurns(sides, "pickup", { warmUp: 1, sumUp: measure.median }, async ({ queue }, n) => {
      const ping = async () => (await Promise.all([workers[n].next(), queue.add({ sentAt: now() })]))[0];
      const ms = await measure.latency(ping, 15);
      await eventually("the last ping is completed", async () => !(await queue.busy()));
      return ms;
    });
  }
  await Promise.all(workers.map((worker) => worker.stop()));
}

/** @param {Side[]} sides */
async function withBacklog(sides) {
  await sides[0].database.column("checkpoint");
  const share = Math.ceil(measure.JOBS / TURNS);
  const harmonicMean = (/** @type {number[]} */ rates) => 1 / mean(rates.map((rate) => 1 / rate));
  await inTurns(sides, "bulk", { sumUp: harmonicMean }, ({ queue }) =>
    measure.rate(share, () => measure.submitInBatches(queue, share)),
  );
  const ids = await Promise.all(sides.map(({ queue }) => queue.waitingIds()));
  for (const waiting of ids) assert.equal(waiting.length, share * TURNS);
  for (const { database } of sides) await database.settle();
  if (samples.wants("status")) {
    await inTurns(sides, "status", { warmUp: 1 }, ({ queue }, n) => measure.statusReads(queue, ids[n], 250));
  }
  if (samples.wants("drain"))
    await inTurns(sides, "drain", { turns: 1 }, ({ queue }) => measure.drain(queue, share * TURNS));
}

/** @param {Side[]} sides @param {"loners" | "one-call"} line */
async function oneAtATime(sides, line) {
  const jobs = scaled(5_000);
  await inTurns(sides, line, { turns: 2 }, async ({ queue, database }) => {
    await measure.submitInBatches(queue, jobs);
    await database.settle();
    return measure.drain(queue, jobs, { loners: measure.CALLERS, inOneCall: line === "one-call" });
  });
}

/** @param {Side[]} sides */
async function singleSubmits(sides) {
  for (const { database } of sides) await database.settle();
  const waiting = () => Promise.all(sides.map(async ({ queue }) => (await queue.waitingIds()).length));
  const expected = await waiting();
  await inTurns(sides, "single", { warmUp: 1 }, ({ queue }, n) =>
    measure.closedLoop(() => queue.add({ n: expected[n]++ }), 250),
  );
  assert.deepEqual(await waiting(), expected);
}

/** @param {Cluster} cluster */
export async function peers(cluster) {
  for (let round = 0; round < options.rounds; round++) {
    /** @type {Side[]} */
    const sides = [];
    for (const [name, open] of rotated(options.alone ? CONTENDERS.slice(0, 1) : CONTENDERS, round)) {
      const database = await cluster.createDatabase();
      sides.push({ name, database, queue: await open(database) });
    }
    if (["memory", "pickup"].some(samples.wants)) await whenIdle(sides);
    if (samples.wants("loners")) await oneAtATime(sides, "loners");
    if (samples.wants("one-call")) await oneAtATime(sides, "one-call");
    if (["bulk", "status", "drain"].some(samples.wants)) await withBacklog(sides);
    if (samples.wants("single")) await singleSubmits(sides);
    for (const { queue, database } of sides) {
      await queue.close();
      await database.drop();
    }
  }

  const rows = LINES.map(([line, title, better]) => {
    const [ours, ...theirs] = CONTENDERS.map(([name]) => samples.median(`${name} ${line}`));
    const ratio = ours / better(...theirs);
    return [title, ...[ours, ...theirs].map((value) => figure(value)), figure(ratio, "×")];
  });
  return table(["measure", ...CONTENDERS.map(([name]) => name), "to the better peer"], rows);
}
