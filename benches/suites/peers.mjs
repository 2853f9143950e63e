// Jobdock beside graphile-worker and pg-boss. Each has a new database in each round, and they take turns within it.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { now } from "../support/clock.mjs";
import { besidePeers, inRounds } from "../support/contenders.mjs";
import { eventually } from "../support/harness.mjs";
import * as measure from "../support/measure.mjs";
import { scaled } from "../support/options.mjs";
import { figure, samplesOf } from "../support/report.mjs";

/** @import { Contender as Side, Line } from "../support/contenders.mjs" */
/** @import { Cluster } from "../support/postgres.mjs" */

/** @type {Line[]} */
const LINES = [
  ["drain", `drain ${figure(measure.JOBS)} no-op jobs, jobs/s`, Math.max],
  ["loners", "32 workers that take one job at a time, jobs/s", Math.max],
  ["one-call", "the same, with each report in the next claim, jobs/s", Math.max],
  ["bulk", "bulk submit in batches of 1,000, jobs/s", Math.max],
  ["single", "single submits, 32 callers, jobs/s", Math.max],
  ["status", "status reads, 32 callers, reads/s", Math.max],
  ["fields", "the same, with fields=status,progress, reads/s", Math.max],
  ["pickup", "submit to pickup when idle, median ms", Math.min],
  ["memory", "idle memory of the server process, MB", Math.min],
];

const samples = samplesOf("peers");

const TURNS = 10;

/**
 * Notes for each side what `sumUp` makes of its turns, less the first `warmUp` of them.
 * @param {Side[]} sides
 * @param {string} line
 * @param {{ turns?: number, warmUp?: number, sumUp?: (values: number[]) => number }} how
 * @param {(side: Side, place: number) => Promise<number>} take
 */
async function inTurns(sides, line, { turns = TURNS, warmUp = 0, sumUp = measure.mean }, take) {
  const taken = await measure.takeTurns(sides, { turns, warmUp }, take);
  for (const [place, { name }] of sides.entries()) samples.add(`${name} ${line}`, sumUp(taken[place]));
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
      const ping = async () => {
        const [[pickup]] = await Promise.all([workers[n].next(), queue.add({ sentAt: now() })]);
        return pickup;
      };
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
  await inTurns(sides, "bulk", { sumUp: measure.harmonicMean }, ({ queue }) =>
    measure.rate(share, () => measure.submitInBatches(queue, share)),
  );
  const ids = await Promise.all(sides.map(({ queue }) => queue.waitingIds()));
  for (const waiting of ids) assert.equal(waiting.length, share * TURNS);
  for (const { database } of sides) await database.settle();
  if (samples.wants("status")) {
    await inTurns(sides, "status", { warmUp: 1 }, ({ queue }, n) => measure.statusReads(queue, ids[n], 250));
  }
  if (samples.wants("fields")) {
    await inTurns(sides, "fields", { warmUp: 1 }, ({ queue }, n) =>
      measure.statusReads({ ...queue, status: queue.progress ?? queue.status }, ids[n], 250),
    );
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
  await inRounds(cluster, async (sides) => {
    if (["memory", "pickup"].some(samples.wants)) await whenIdle(sides);
    if (samples.wants("loners")) await oneAtATime(sides, "loners");
    if (samples.wants("one-call")) await oneAtATime(sides, "one-call");
    if (["bulk", "status", "fields", "drain"].some(samples.wants)) await withBacklog(sides);
    if (samples.wants("single")) await singleSubmits(sides);
  });
  return besidePeers(samples, LINES);
}
