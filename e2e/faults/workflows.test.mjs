// The long form: SEED=7 FAULT_SECONDS=600 node --test e2e/faults/workflows.test.mjs
import assert from "node:assert/strict";
import { setMaxListeners } from "node:events";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually, issueToken } from "../support/jobdock.mjs";
import { chanceOf } from "./support/chance.mjs";
import { stubbornClient } from "./support/client.mjs";
import { FLOW_TYPE, ORIGINAL, reviewSome, runFlow, submitChain, unlessConflict } from "./support/flows.mjs";
import { install } from "./support/installation.mjs";
import { FAULTS, inflict } from "./support/ordeal.mjs";

const seed = process.env.SEED ?? "1";
const seconds = Number(process.env.FAULT_SECONDS ?? 15);
const WATCHERS = new URL("../../tests/it/workflows/watchers.sql", import.meta.url);
const CHAIN_EVERY_MS = 150;

const MILESTONES = [
  "error_details ->> 'code' = 'dependency_failed'",
  "error_details ->> 'code' = 'timeout'",
  "error_details ->> 'code' = 'rejected'",
  "cancel_requested_at is not null and spawned_by is not null",
  "after_ids is not null and spawned_by is not null and status = 'completed'",
  "requires_approval and attempt > 0",
  "revised_as is not null",
  "original is not null and not requires_approval",
];

const OFFENDERS = [
  "select distinct what from public.broken",
  `select spawned_by, step from jobdock.jobs where spawned_by is not null and retry_of is null
    group by spawned_by, step having count(*) > 1`,
  "select job_id from jobdock.job_links where settled_order is null",
];

/** Keeps calling `work` until the signal comes. A worker that is killed drops whatever it holds. */
function keepBusy(signal, onTrouble, work) {
  const loop = async () => {
    while (!signal.aborted) await work();
  };
  loop().catch((error) => signal.aborted || onTrouble(error));
}

test("chains and trees keep their promises while servers, workers and the database fail", async (t) => {
  const { postgres, replicas, token, call, url } = await install(t, { replicas: 2 });
  await call("PUT", "/v1/job-types/flow", FLOW_TYPE);
  await postgres.sql(await readFile(WATCHERS, "utf8"));
  const troubles = [];
  const onTrouble = (error) => troubles.push(error.message);
  const over = new AbortController();
  t.after(() => over.abort());
  const actor = (name, signal = over.signal) => {
    setMaxListeners(0, signal);
    const chance = chanceOf(seed, name);
    return { chance, call: stubbornClient({ urls: replicas.map(({ url }) => url), token, chance, note() {}, signal }) };
  };

  const firstSeen = new Map();
  const saw = (key, value) => {
    if (!firstSeen.has(key)) firstSeen.set(key, value);
    if (firstSeen.get(key) !== value) troubles.push(`${key} ${firstSeen.get(key)}, and later ${value}`);
  };
  const outside = actor("outside service");
  const callBack = (path) =>
    outside
      .call("POST", path, {})
      .catch(unlessConflict)
      .catch((error) => over.signal.aborted || onTrouble(error));

  const workers = [];
  let hired = 0;
  function hire() {
    const killed = new AbortController();
    const signal = AbortSignal.any([killed.signal, over.signal]);
    const worker = { ...actor(`worker-${++hired}`, signal), saw, callBack };
    keepBusy(signal, onTrouble, async () => {
      const { jobs } = await worker.call("POST", "/v1/workers/claim", {
        types: ["flow"],
        max: 10,
        wait: 1,
        leaseSeconds: 3,
      });
      await Promise.all(jobs.map((job) => runFlow(worker, job)));
    });
    workers.push({ kill: () => killed.abort() });
  }
  while (workers.length < 3) hire();

  const reviewer = actor("reviewer");
  keepBusy(over.signal, onTrouble, () => reviewSome(reviewer).then(() => sleep(50)));
  const chains = [];
  const arrivals = setInterval(() => {
    const name = `chain-${chains.length}`;
    chains.push(submitChain(actor(name), name).catch(onTrouble));
  }, CHAIN_EVERY_MS);
  t.after(() => clearInterval(arrivals));

  await inflict(FAULTS, seconds, { postgres, replicas, workers, hire, chance: chanceOf(seed, "faults") }, () => {});
  clearInterval(arrivals);
  await Promise.all(chains);
  const unfinished =
    "select from jobdock.jobs where ended_at is null union all select from jobdock.deferred_work where job_id is not null";
  await eventually("no job is stranded", async () => (await postgres.sql(unfinished)).length === 0, 90_000);
  over.abort();

  assert.deepEqual(troubles, []);
  for (const offenders of OFFENDERS) assert.deepEqual(await postgres.sql(offenders), [], offenders);
  for (const milestone of MILESTONES) {
    assert.notEqual(
      (await postgres.sql(`select from jobdock.jobs where ${milestone}`)).length,
      0,
      `no job has ${milestone}`,
    );
  }
  const headers = { authorization: `Bearer ${await issueToken(postgres, "read", "main")}` };
  for (const { id } of await postgres.sql(
    "select id from jobdock.jobs where original is not null and not requires_approval",
  )) {
    for (const part of ["", "/logs", "/steps"]) {
      const answer = await fetch(`${url}/v1/jobs/${id}${part}`, { headers });
      assert([200, 403].includes(answer.status) && !(await answer.text()).includes(ORIGINAL), `${id}${part}`);
    }
  }
  t.diagnostic(`SEED=${seed}: ${(await postgres.sql("select from jobdock.jobs")).length} jobs`);
});
