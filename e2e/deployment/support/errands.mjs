// Short uses of Jobdock that pass a job back and forth between two servers, `first` and `second`.
// Each has the job type of its own name to itself, leaves no job open, and tells `ends` which event is due.
import assert from "node:assert/strict";
import { awaitCompletion, CSV } from "./flow.mjs";

export async function claim(call, type, jobId) {
  const { jobs } = await call("POST", "/v1/workers/claim", { types: [type], wait: 30, leaseSeconds: 600 });
  assert.equal(jobs.length, 1, `no ${type} job came`);
  if (jobId) assert.equal(jobs[0].jobId, jobId);
  return jobs[0];
}

export async function report(call, { jobId, lease }, action, fields, outcome = "ok") {
  const { results } = await call("POST", "/v1/workers/report", { reports: [{ jobId, lease, action, ...fields }] });
  assert.equal(results[0].outcome, outcome, `${action}: ${results[0].error}`);
}

/** Submits on one server, and sees the other find the same job by its key. */
async function submitTwice({ first, second, key }, path, request) {
  const keyed = { ...request, idempotencyKey: key };
  const { jobId } = await first("POST", path, keyed);
  assert.equal((await second("POST", path, keyed)).jobId, jobId);
  return jobId;
}

async function completed(errand) {
  const { first, second, type, key, ends } = errand;
  const input = { id: JSON.rawJSON("12345678901234567890123"), price: JSON.rawJSON("1.10") };
  const request = { type, input, ref: key, metadata: { key }, priority: 1 };
  const jobId = await submitTwice(errand, "/v1/jobs", request);

  async function work() {
    const claimed = await claim(second, type, jobId);
    await report(first, claimed, "heartbeat", { stage: "working", progress: 50, logs: [key] });
    await report(second, claimed, "commit");
    await report(first, claimed, "complete", { result: { key }, metrics: { pages: 1 } });
    await report(second, claimed, "complete", { result: "a repeat changes nothing" });
  }
  const [job] = await Promise.all([awaitCompletion(second, jobId), work()]);
  assert.deepEqual([job.result, job.attempt], [{ key }, 1]);
  assert.equal((await first("GET", `/v1/jobs?ref=${key}`)).items.length, 1);
  assert((await second("GET", `/v1/jobs/${jobId}/logs`)).items.some(({ message }) => message === key));
  ends(jobId, "job.completed");
}

async function batched(errand) {
  const { first, second, type, ends } = errand;
  const items = ["good", "fine", "bad"].map((ref) => ({ ref, input: ref }));
  const jobId = await submitTwice(errand, "/v1/batches", { type, items });
  await report(first, await claim(second, type), "complete");
  await report(second, await claim(first, type), "complete");
  await report(first, await claim(second, type), "fail", { retry: false });

  const batch = await awaitCompletion(second, jobId);
  assert.deepEqual([batch.successItems, batch.failedIds], [2, ["bad"]]);
  assert.equal((await first("GET", `/v1/jobs/${jobId}/items?status=completed`)).items.length, 2);
  ends(jobId, "job.completed");
}

async function retried(errand) {
  const { first, second, type, ends } = errand;
  const { jobId } = await first("POST", "/v1/jobs", { type });
  const stale = await claim(second, type, jobId);
  await report(first, stale, "fail", { error: "Once more." });
  const next = await claim(first, type, jobId);
  assert.equal(next.attempt, 2);
  await report(second, stale, "complete", {}, "lease_lost");
  await report(second, next, "fail", { retry: false, errorDetails: { code: "broken" } });
  ends(jobId, "job.failed");

  const retryId = await submitTwice(errand, `/v1/jobs/${jobId}/retry`, {});
  await report(first, await claim(second, type, retryId), "requeue");
  await report(second, await claim(first, type, retryId), "complete");
  assert((await first("POST", "/v1/jobs/wait", { jobIds: [jobId, retryId], wait: 30 })).done);
  ends(retryId, "job.completed");
}

async function cancelled({ first, second, type, ends }) {
  const waiting = await first("POST", "/v1/jobs", { type });
  assert.equal((await second("POST", `/v1/jobs/${waiting.jobId}/cancel`)).cancel, "accepted");
  ends(waiting.jobId, "job.cancelled");

  const { jobId } = await first("POST", "/v1/jobs", { type });
  const claimed = await claim(second, type, jobId);
  async function stopWhenAsked() {
    const { cancelRequestedAt } = await second("GET", `/v1/jobs/${jobId}?wait=30&afterVersion=${version}`);
    assert(cancelRequestedAt);
    await report(second, claimed, "heartbeat", {}, "cancel_requested");
    await report(second, claimed, "cancelled");
  }
  const { version } = await first("GET", `/v1/jobs/${jobId}`);
  await Promise.all([first("POST", `/v1/jobs/${jobId}/cancel`), stopWhenAsked()]);
  assert.equal((await first("GET", `/v1/jobs/${jobId}`)).status, "cancelled");
  ends(jobId, "job.cancelled");
}

async function held({ first, second, type, key, ends }) {
  for (const [decision, event, result] of [
    ["release", "release.released", key],
    ["reject", "release.rejected", null],
  ]) {
    const { jobId, releaseJobId } = await first("POST", "/v1/jobs", { type, requiresRelease: true });
    await report(first, await claim(second, type, jobId), "complete", { result: key });
    assert((await second("GET", "/v1/releases")).items.some((release) => release.jobId === releaseJobId));
    assert.equal((await second("POST", `/v1/jobs/${jobId}/${decision}`, {})).result, result);
    ends(jobId, "release.requested");
    ends(releaseJobId, event);
  }
}

async function loaded({ first, second, key, ends }) {
  const { specId } = await first("POST", "/v1/specs", { name: key, content: CSV });
  const spec = await second("POST", `/v1/specs/${specId}/analyze`, { wait: 50 });
  assert.equal(spec.status, "ready", spec.error);
  await awaitCompletion(first, spec.lastJobId);
  assert.equal((await second("GET", `/v1/specs/${specId}/rows`)).items.length, 2);
  ends(spec.analysisJobId, "job.completed");
  ends(spec.lastJobId, "job.completed");

  const index = await first("POST", "/v1/jobs", { type: "data_index", input: { specId, columns: ["city"] } });
  await awaitCompletion(second, index.jobId);
  assert.equal((await first("GET", `/v1/specs/${specId}/search?q=osaka`)).items.length, 1);
  await second("DELETE", `/v1/specs/${specId}`);
  ends(index.jobId, "job.completed");
}

async function submittedInSql({ first, second, type, sql, ends }) {
  const [{ submit: jobId }] = (await sql.query("select jobdock.submit('main', $1)", [type])).rows;
  await report(second, await claim(first, type, jobId), "complete");
  ends(jobId, "job.completed");
}

async function watched({ first }) {
  for (const path of ["jobs", "specs", "job-types", "workers", "deliveries", "usage", "stats", "workspaces"]) {
    await first("GET", `/v1/${path}`);
  }
}

export const errands = { completed, batched, retried, cancelled, held, loaded, in_sql: submittedInSql, watched };
