import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../support/jobdock.mjs";
import { install } from "./support/installation.mjs";

const within = (ms) => ({ signal: AbortSignal.timeout(ms) });
const recovery = (request) => eventually("the server is ready", async () => (await request("/readyz")).ok);

async function assertUnavailable(response) {
  assert.equal(response.status, 503);
  assert.match(response.headers.get("retry-after"), /^\d+$/);
  assert.equal((await response.json()).code, "unavailable");
}

test("while the database is away calls get a quick 503, and afterwards the service recovers by itself", async (t) => {
  const { postgres, call, request } = await install(t);
  const { jobId } = await call("POST", "/v1/jobs", { type: "chore" });
  const waiting = request(`/v1/jobs/${jobId}?wait=50`, within(10_000));

  await postgres.crash();
  const submit = { method: "POST", body: JSON.stringify({ type: "chore" }) };
  await assertUnavailable(await request("/v1/jobs", { ...submit, ...within(2_000) }));
  await assertUnavailable(await request(`/v1/jobs/${jobId}`, within(2_000)));
  await assertUnavailable(await request("/readyz", within(2_000)));
  await assertUnavailable(await waiting);
  assert.equal((await request("/healthz")).status, 200);

  await postgres.restart();
  await recovery(request);
  const { jobs } = await call("POST", "/v1/workers/claim", { types: ["chore"] });
  assert.equal(jobs[0].jobId, jobId);
});

test("callers do not each try to connect while the database is away", async (t) => {
  const { postgres, call, request } = await install(t);
  const { jobId } = await call("POST", "/v1/jobs", { type: "chore" });
  const refusals = postgres.network.refuse();
  // Calls fail at once, but the server knows why only at its next pulse.
  await eventually("calls stop trying", async () => {
    const before = refusals.count;
    for (let calls = 0; calls < 40; calls++) await assertUnavailable(await request("/v1/jobs"));
    return refusals.count - before < 10;
  });

  const [before, began] = [refusals.count, Date.now()];
  for (let round = 0; round < 100; round++) {
    await assertUnavailable(await request("/v1/jobs", { method: "POST", body: '{"type": "chore"}' }));
    await assertUnavailable(await request(`/v1/jobs/${jobId}`));
    await assertUnavailable(await request("/v1/jobs"));
  }

  // The server itself tries ten times a second.
  const itsOwn = (Date.now() - began) / 100;
  assert(refusals.count - before <= itsOwn + 5, `${refusals.count - before} tries in ${Date.now() - began} ms`);
});

test("a lease that ran out during an outage gets a whole period before it is reaped", async (t) => {
  const leaseSeconds = 3;
  const { postgres, call, request } = await install(t);
  const { jobId } = await call("POST", "/v1/jobs", { type: "chore" });
  const { jobs } = await call("POST", "/v1/workers/claim", { types: ["chore"], leaseSeconds });

  await postgres.crash();
  await sleep(Math.max(0, Date.parse(jobs[0].leaseExpiresAt) - Date.now()));
  const backAt = await postgres.restart();
  await recovery(request);
  await eventually("it is reaped", async () => (await call("GET", `/v1/jobs/${jobId}`)).status === "pending");

  assert(Date.now() - backAt >= leaseSeconds * 1_000, `reaped after ${Date.now() - backAt} ms`);
});

test("the service recovers when its connections go silent in mid-statement, as in a failover", async (t) => {
  const { postgres, call, request } = await install(t);
  const { jobId } = await call("POST", "/v1/jobs", { type: "chore" });
  await call("POST", "/v1/workers/claim", { types: ["chore"], leaseSeconds: 5 });
  const read = () => request(`/v1/jobs/${jobId}`, within(1_000)).catch(() => null);

  // A lock keeps the reaper's and the readers' statements under way until their connections are lost.
  const blocker = await postgres.connect();
  await blocker.query("begin; lock jobdock.jobs, jobdock.running_jobs");
  const blocked = (name) =>
    postgres.sql(`select from pg_stat_activity where wait_event_type = 'Lock' and query ~ '${name}'`);
  await eventually("the reaper is blocked", async () => (await blocked("reap")).length);
  for (let reads = 0; reads < 3; reads++) await read();
  postgres.network.stall();
  await blocker.end();

  await eventually("reads are answered", async () => (await read())?.ok, 60_000);
  await eventually("the job is reaped", async () => (await call("GET", `/v1/jobs/${jobId}`)).status === "pending");
  assert.equal((await call("POST", "/v1/jobs", { type: "chore" })).status, "pending");
});
