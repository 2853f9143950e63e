// The ways of measuring that the suites share.
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { on, once } from "node:events";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { now } from "./clock.mjs";
import { scaled } from "./options.mjs";

/** @import { Manner, Queue } from "../queues/queue.mjs" */

export const CALLERS = 32;
export const BATCH = 1_000;
export const JOBS = scaled(50_000);

/** @param {number[]} samples */
export function median(samples) {
  const sorted = samples.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** @param {number[]} samples */
export const mean = (samples) => samples.reduce((sum, sample) => sum + sample) / samples.length;

/** The rate over turns that each did the same amount of work. @param {number[]} rates */
export const harmonicMean = (rates) => 1 / mean(rates.map((rate) => 1 / rate));

/** @param {number[]} samples */
export const p99 = (samples) => samples.toSorted((a, b) => a - b)[Math.ceil(samples.length * 0.99) - 1];

/**
 * Gives for each side what its turns gave, less the first `warmUp` of them. The sides take short turns, since a shared
 * machine changes speed from one second to the next.
 * @template Side, Taken
 * @param {Side[]} sides
 * @param {{ turns: number, warmUp?: number }} how
 * @param {(side: Side, place: number) => Promise<Taken>} take
 */
export async function takeTurns(sides, { turns, warmUp = 0 }, take) {
  const taken = sides.map(() => /** @type {Taken[]} */ ([]));
  for (let turn = 0; turn < warmUp + turns; turn++) {
    for (const [place, side] of sides.entries()) taken[place].push(await take(side, place));
  }
  return taken.map((values) => values.slice(warmUp));
}

/**
 * Makes `count` calls, from callers that each wait for their answer.
 * @param {number} count
 * @param {(n: number) => Promise<unknown>} call
 */
export async function callMany(count, call) {
  let next = 0;
  const caller = async () => {
    while (next < count) await call(next++);
  };
  await Promise.all(Array.from({ length: CALLERS }, caller));
}

/** How many of `count` things `work` does in a second. @param {number} count @param {() => Promise<unknown>} work */
export async function rate(count, work) {
  const start = now();
  await work();
  return (count / (now() - start)) * 1000;
}

/** Calls a second, from callers that each wait for their answer. @param {(n: number) => Promise<unknown>} call */
export async function closedLoop(call, windowMs = 2_000) {
  const spin = async (/** @type {number} */ ms) => {
    const start = now();
    let calls = 0;
    const caller = async () => {
      while (now() - start < ms) await call(calls++);
    };
    await Promise.all(Array.from({ length: CALLERS }, caller));
    return (calls / (now() - start)) * 1000;
  };
  await spin(scaled(windowMs / 4, 20));
  return spin(scaled(windowMs, 50));
}

/** The median of what `ping` gives, with idle time before each. @param {() => Promise<number>} ping */
export async function latency(ping, pings = 150) {
  const warmUp = scaled(pings / 7);
  const samples = [];
  while (samples.length < warmUp + scaled(pings, 3)) {
    await sleep(5 + Math.random() * 5);
    samples.push(await ping());
  }
  return median(samples.slice(warmUp));
}

/** A process's resident memory in MB, now or at its peak. @param {number} pid @param {"VmRSS" | "VmHWM"} key */
export function memory(pid, key = "VmRSS") {
  const kibibytes = readFileSync(`/proc/${pid}/status`, "utf8").match(`${key}:\\s+(\\d+)`)?.[1];
  return (Number(kibibytes) * 1024) / 1e6;
}

/** @param {Queue} queue @param {number} count */
export async function submitInBatches(queue, count) {
  for (let first = 0; first < count; first += BATCH) {
    await queue.addMany(Array.from({ length: Math.min(BATCH, count - first) }, (_, n) => ({ n: first + n })));
  }
}

/** Reads a second, of jobs scattered over `ids`. @param {Queue} queue @param {string[]} ids @param {number} [windowMs] */
export const statusReads = (queue, ids, windowMs) => {
  let read = Math.floor(Math.random() * ids.length);
  return closedLoop(async () => assert(await queue.status(ids[(read++ * 7919) % ids.length])), windowMs);
};

/** A process that has loaded its code, and works on `start`. @param {Queue} queue */
export async function forkWorker(queue) {
  const child = fork(new URL("worker.mjs", import.meta.url), [queue.module]);
  const messages = on(child, "message", { close: ["exit"] });
  const exited = once(child, "exit");
  const next = async () => {
    const { done, value } = await messages.next();
    assert(!done, "the worker died");
    return value[0];
  };
  await next();
  return {
    pid: Number(child.pid),
    next,
    /** @param {number} jobs @param {Manner} [manner] */
    start: (jobs, manner) => child.send({ ...queue.access, ...manner, jobs }),
    async stop() {
      child.kill("SIGKILL");
      await exited;
    },
  };
}

/** Waits until the store holds the completion of every job that was taken. @param {Queue} queue */
export async function untilStored(queue) {
  while (await queue.busy()) await sleep(5);
}

/**
 * Jobs a second, from a worker's start until the store holds their completion.
 * @param {Queue} queue
 * @param {Manner & { whenReady?: () => Promise<unknown> }} [how]
 */
export async function drain(queue, jobs = JOBS, how = {}) {
  const { whenReady, ...manner } = how;
  const before = await queue.completed();
  const worker = await forkWorker(queue);
  await whenReady?.();
  const perSecond = await rate(jobs, async () => {
    worker.start(jobs, manner);
    await worker.next();
    await untilStored(queue);
  });
  await worker.stop();
  assert.equal((await queue.completed()) - before, jobs);
  return perSecond;
}
