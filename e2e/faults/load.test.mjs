import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "../support/jobdock.mjs";
import { install } from "./support/installation.mjs";

const ROWS = 20_000;

/** Starts a load that stops at its middle row, inside the database, until `resume`. */
async function loadHalfway({ postgres, call }) {
  const content = `n,name\n${Array.from({ length: ROWS }, (_, n) => `${n + 1},row ${n + 1}\n`).join("")}`;
  const { specId } = await call("POST", "/v1/specs", { name: "numbers", content, autoLoad: false });
  await call("POST", `/v1/specs/${specId}/analyze`, {});
  const { table } = await call("GET", `/v1/status?specId=${specId}&wait=50`);

  const gate = (await postgres.connect()).on("error", () => {});
  await gate.query(`
    create function pass_gate() returns trigger language plpgsql
      as 'begin perform pg_advisory_xact_lock_shared(7); return new; end';
    create trigger gate before insert on ${table} for each row when (new.n = ${ROWS / 2}) execute function pass_gate();
    select pg_advisory_lock(7)`);
  const { jobId } = await call("POST", "/v1/jobs", { type: "data_load", input: { specId, mode: "append" } });
  const waitingAtGate = "select from pg_locks where locktype = 'advisory' and objid = 7 and not granted";
  await eventually("the load is halfway", async () => (await gate.query(waitingAtGate)).rowCount);
  return { jobId, table, resume: () => gate.end() };
}

async function assertLoadedOnce({ postgres, call, request }, { jobId, table }) {
  await eventually("the server is ready", async () => (await request("/readyz")).ok);
  const job = await call("GET", `/v1/jobs/${jobId}?wait=50`);
  assert.deepEqual([job.status, job.attempt, job.metrics?.recordsWritten], ["completed", 2, ROWS], job.error);
  const counted = await postgres.sql(`select count(*)::int as rows, count(distinct n)::int as different from ${table}`);
  assert.deepEqual(counted, [{ rows: ROWS, different: ROWS }]);
}

test("a load whose server is killed in the middle happens exactly once", async (t) => {
  const installation = await install(t);
  const load = await loadHalfway(installation);

  await installation.replicas[0].kill();
  await load.resume();
  assert.deepEqual(await installation.postgres.sql(`select from ${load.table}`), []);
  await installation.replicas[0].restart();

  await assertLoadedOnce(installation, load);
});

test("a load whose database crashes in the middle happens exactly once", async (t) => {
  const installation = await install(t);
  const load = await loadHalfway(installation);

  await installation.postgres.crash();
  await installation.postgres.restart();

  await assertLoadedOnce(installation, load);
});
