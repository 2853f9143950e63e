// The long form: FAULT_JOBS=1000000 JOBDOCK_BIN=$PWD/target/release/jobdock node --test e2e/faults/mass.test.mjs
import assert from "node:assert/strict";
import { setMaxListeners } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../support/jobdock.mjs";
import { chanceOf } from "./support/chance.mjs";
import { stubbornClient } from "./support/client.mjs";
import { install } from "./support/installation.mjs";
import { audit, JOBS_PER_ORDER, placeOrder, Tally, TYPES, work } from "./support/mass.mjs";
import { FAULTS } from "./support/ordeal.mjs";
import { startPair } from "./support/pair.mjs";

const seed = process.env.SEED ?? "1";
const orders = Math.ceil(Number(process.env.FAULT_JOBS ?? 20_000) / JOBS_PER_ORDER);
const jobs = orders * JOBS_PER_ORDER;
const KILLS = ["kill a server", "kill a worker", "kill both servers"];
/** Orders are placed only this far ahead of the workers, so that faults meet submits as well as reports. */
const MOST_AHEAD = 5 * JOBS_PER_ORDER;

test("no job is lost or done twice through kills and a failover to a synchronous standby", async (t) => {
  const postgres = await startPair();
  const { replicas, token, call } = await install(t, { replicas: 2, postgres });
  for (const [name, settings] of Object.entries(TYPES)) await call("PUT", `/v1/job-types/${name}`, settings);
  const tally = new Tally();
  const over = new AbortController();
  t.after(() => over.abort());
  const urls = replicas.map(({ url }) => url);
  const client = (name, signal) => {
    setMaxListeners(0, signal);
    return stubbornClient({ urls, token, chance: chanceOf(seed, name), note() {}, signal });
  };

  const workers = [];
  let hired = 0;
  function hire() {
    const killed = new AbortController();
    const signal = AbortSignal.any([killed.signal, over.signal]);
    work(client(`worker-${++hired}`, signal), tally, signal).catch(
      (error) => signal.aborted || tally.breaches.push(error.message),
    );
    workers.push({ kill: () => killed.abort() });
  }
  while (workers.length < 4) hire();

  let placed = 0;
  async function placeOrders() {
    const call = client("user", over.signal);
    for (; placed < orders; placed++) {
      await placeOrder(call, tally, placed);
      const open = async () => (await postgres.sql("select count(*)::int from jobdock.pending_jobs"))[0].count;
      await eventually("the workers keep up", async () => (await open().catch(() => Infinity)) < MOST_AHEAD, 120_000);
    }
  }

  const inflicted = [];
  async function inflictFaults() {
    const victims = { replicas, workers, hire, chance: chanceOf(seed, "faults") };
    // They go by the work's progress, so that a fast machine meets as many as a slow one.
    const faults = Math.min(60, Math.max(6, orders >> 4));
    for (let n = 0; n < faults; n++) {
      await eventually("the work goes on", () => placed > (n * (orders - 2)) / faults, 300_000);
      await sleep(victims.chance.below(200));
      if (n === faults >> 1) {
        await postgres.failOver();
        inflicted.push("fail over");
      }
      await FAULTS[KILLS[n % KILLS.length]](victims);
      inflicted.push(KILLS[n % KILLS.length]);
    }
  }

  await Promise.all([placeOrders(), inflictFaults()]);
  const open = "select from jobdock.pending_jobs union all select from jobdock.running_jobs limit 1";
  await eventually("all work is done", async () => (await postgres.sql(open)).length === 0, 180_000);
  over.abort();

  assert.deepEqual(await audit(postgres.sql, tally), []);
  const [stored] = await postgres.sql(`select count(*)::int as jobs, count(distinct ref)::int as different,
    count(*) filter (where attempt > 1)::int as repeated from jobdock.jobs where kind = 'work'`);
  assert.deepEqual([stored.jobs, stored.different], [jobs, jobs]);
  assert.equal((await call("GET", "/v1/usage")).creditsCharged, jobs);
  assert(stored.repeated > 0, "no fault cost any job an attempt, so the run shows too little");
  const counts = Object.entries(Object.groupBy(inflicted, (name) => name)).map(
    ([name, all]) => `${all.length}× ${name}`,
  );
  t.diagnostic(`SEED=${seed}: ${jobs} jobs, of which ${stored.repeated} needed another attempt; ${counts.join(", ")}`);
});
