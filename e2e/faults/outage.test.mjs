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

test("a submit that was refused during an outage does not turn into a job afterwards", async (t) => {
  const { postgres, call, request } = await install(t);
  await call("POST", "/v1/jobs", { type: "chore", ref: "before" });
  postgres.network.close();
  await eventually("the server knows", async () => !(await request("/readyz")).ok);

  const body = JSON.stringify({ type: "chore", ref: "refused" });
  await assertUnavailable(await request("/v1/jobs", { method: "POST", body }));
  await postgres.network.reopen();
  await recovery(request);
  await call("POST", "/v1/jobs", { type: "chore", ref: "after" });

  const later = await call("POST", "/v1/workers/claim", { types: ["chore"], max: 10 });
  const none = await call("POST", "/v1/workers/claim", { types: ["chore"], wait: 2 });
  assert.equal(later.jobs.length + none.jobs.length, 2);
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

test("the service recovers when its connections go silent, as after a failover", async (t) => {
  const { postgres, call, request } = await install(t);
  const { jobId } = await call("POST", "/v1/jobs", { type: "chore" });
  await call("POST", "/v1/workers/claim", { types: ["chore"], leaseSeconds: 2 });
  const read = async () => {
    const response = await request(`/v1/jobs/${jobId}`, within(10_000));
    return response.ok ? response.json() : assertUnavailable(response);
  };

  // Busy readers make sure that statements are under way on the connections that are lost.
  let reads = 0;
  const reader = () =>
    eventually(
      "the job is reaped",
      async () => {
        if (++reads === 20) postgres.network.stall();
        return (await read())?.status === "pending";
      },
      60_000,
    );
  await Promise.all(Array.from({ length: 8 }, reader));

  assert.equal((await call("POST", "/v1/jobs", { type: "chore" })).status, "pending");
});
