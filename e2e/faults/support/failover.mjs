// What must hold across any change of primary.
import assert from "node:assert/strict";
import { eventually } from "../../support/jobdock.mjs";

const LONGEST_RECOVERY_MS = 10_000;
const leaseOf = ({ jobId, lease }) => ({ jobId, lease });
const post = (body) => ({ method: "POST", body: JSON.stringify(body), signal: AbortSignal.timeout(5_000) });

/** Opens every kind of connection, and gives a job that is running and one that waits. */
export async function beginWork({ call }) {
  await call("POST", "/v1/jobs", { type: "chore" });
  const [running] = (await call("POST", "/v1/workers/claim", { types: ["chore"], leaseSeconds: 600 })).jobs;
  await call("POST", "/v1/workers/report", { reports: [{ ...leaseOf(running), action: "heartbeat" }] });
  const waiting = await call("POST", "/v1/jobs", { type: "chore" });
  await call("GET", `/v1/jobs/${waiting.jobId}`);
  await Promise.all(Array.from({ length: 12 }, () => call("GET", "/v1/jobs")));
  return { running, waiting };
}

/** Call it once the new primary takes writes. Gives how long claims took to work again. */
export async function assertWorkGoesOn({ call, request }, { running, waiting }) {
  const began = Date.now();
  const isReady = async () => (await request("/readyz")).ok;
  await eventually("the server says that it is ready", isReady, LONGEST_RECOVERY_MS);

  const claim = await request("/v1/workers/claim", post({ types: ["chore"], leaseSeconds: 600 }));
  const tookMs = Date.now() - began;
  assert.equal(claim.status, 200, "it said that it was ready, and a claim failed");
  const [claimed] = (await claim.json()).jobs;
  assert.equal(claimed.jobId, waiting.jobId);
  assert(tookMs < LONGEST_RECOVERY_MS, `claims took ${tookMs} ms to work again`);

  const reports = [running, claimed].map((job) => ({ ...leaseOf(job), action: "complete" }));
  const { results } = await call("POST", "/v1/workers/report", { reports });
  assert.deepEqual(
    results.map(({ outcome }) => outcome),
    ["ok", "ok"],
  );
  assert.equal((await call("GET", `/v1/jobs/${running.jobId}`)).status, "completed");
  const { items } = await call("GET", "/v1/jobs?limit=2");
  assert.deepEqual(
    items.map(({ status }) => status),
    ["completed", "completed"],
  );
  return tookMs;
}
