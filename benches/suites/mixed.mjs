// Submits and work at the same time, beside graphile-worker and pg-boss.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { now } from "../support/clock.mjs";
import { besidePeers, inRounds } from "../support/contenders.mjs";
import { callMany, forkWorker, harmonicMean, median, p99, rate, takeTurns, untilStored } from "../support/measure.mjs";
import { scaled } from "../support/options.mjs";
import { samplesOf } from "../support/report.mjs";

/** @import { Queue } from "../queues/queue.mjs" */
/** @import { Contender, Line } from "../support/contenders.mjs" */
/** @import { Cluster } from "../support/postgres.mjs" */
/** @typedef {{ name: string, title: string, jobs: number, send: typeof callMany }} Load */

/** Low enough for every contender, so that their times are compared under the same load. */
const STEADY_PER_SECOND = 500;
const TURNS = { turns: 5, warmUp: 1 };

/** `jobs` is for one turn. @type {Load[]} */
const LOADS = [
  { name: "steady", title: `${STEADY_PER_SECOND} submits a second`, jobs: scaled(1_000), send: callSteadily },
  { name: "full", title: "32 callers nonstop", jobs: scaled(5_000), send: callMany },
];

/** @type {Line[]} */
const LINES = [
  ["rate", "jobs completed a second", Math.max],
  ["pickup median", "submit to pickup, median ms", Math.min],
  ["pickup p99", "submit to pickup, p99 ms", Math.min],
  ["submit median", "the submit call, median ms", Math.min],
  ["submit p99", "the submit call, p99 ms", Math.min],
];

const samples = samplesOf("mixed");

/**
 * No call waits for an earlier one's answer, or a stall would hide the calls that it delays.
 * @param {number} count
 * @param {(n: number) => Promise<unknown>} call
 */
async function callSteadily(count, call) {
  const callWhenDue = (/** @type {number} */ n) => sleep((n * 1000) / STEADY_PER_SECOND).then(() => call(n));
  await Promise.all(Array.from({ length: count }, (_, n) => callWhenDue(n)));
}

/**
 * A turn lasts from the first submit until the last completion is stored.
 * @param {Queue} queue
 * @param {Awaited<ReturnType<typeof forkWorker>>} worker
 * @param {Load} load
 */
async function submitBesideWorker(queue, worker, { jobs, send }) {
  const before = await queue.completed();
  /** @type {{ submit: number[], pickup: number[] }} */
  const times = { submit: [], pickup: [] };
  const submit = async () => {
    const sentAt = now();
    await queue.add({ sentAt });
    times.submit.push(now() - sentAt);
  };
  const perSecond = await rate(jobs, async () => {
    await send(jobs, submit);
    times.pickup = await worker.next();
    await untilStored(queue);
  });
  assert.equal((await queue.completed()) - before, jobs);
  return { perSecond, times };
}

/** @param {Contender[]} sides @param {Load} load */
async function measure(sides, load) {
  for (const { database } of sides) await database.settle();
  const workers = await Promise.all(sides.map(({ queue }) => forkWorker(queue)));
  for (const worker of workers) worker.start(Number.MAX_SAFE_INTEGER, { pickupsPerMessage: load.jobs });
  const taken = await takeTurns(sides, TURNS, ({ queue }, place) => submitBesideWorker(queue, workers[place], load));
  await Promise.all(workers.map((worker) => worker.stop()));

  for (const [place, { name }] of sides.entries()) {
    const turns = taken[place];
    samples.add(`${name} ${load.name} rate`, harmonicMean(turns.map(({ perSecond }) => perSecond)));
    for (const what of /** @type {const} */ (["pickup", "submit"])) {
      const ofAllTurns = turns.flatMap(({ times }) => times[what]);
      samples.add(`${name} ${load.name} ${what} median`, median(ofAllTurns));
      samples.add(`${name} ${load.name} ${what} p99`, p99(ofAllTurns));
    }
  }
}

/** @param {Load} load @returns {Line[]} */
const linesOf = (load) =>
  LINES.map(([line, title, better]) => [`${load.name} ${line}`, `${load.title}: ${title}`, better]);

/** @param {Cluster} cluster */
export async function mixed(cluster) {
  const loads = LOADS.filter(({ name }) => samples.wants(name));
  // Each load has its own databases, where no claim of an earlier worker can still be waiting.
  for (const load of loads) await inRounds(cluster, (sides) => measure(sides, load));
  return besidePeers(samples, loads.flatMap(linesOf));
}
