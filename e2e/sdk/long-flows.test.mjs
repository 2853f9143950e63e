// What a workflow costs must follow what happens in it, and not how much has happened before.
import assert from "node:assert/strict";
import { eventually } from "../support/jobdock.mjs";
import { layCable } from "./support/cable.mjs";
import { deployment, scenario } from "./support/scenarios.mjs";

const runsOn = (worker) => worker.marks.filter((mark) => mark === "run").length;

function suspended({ get }, jobId, isSo = () => true) {
  return eventually("it is suspended", async () => {
    const job = await get(jobId);
    return job.waitingFor === "children" && isSo(job) && job;
  });
}

/** Starts a job with many children, and holds them all. `end` takes their numbers. */
async function startWide(scene, how, width) {
  const worker = scene.startWorker();
  const jobId = await scene.submit("wide", { how, width });
  const job = await suspended(scene, jobId);
  const { jobs } = await scene.rest("POST", "/v1/workers/claim", { types: ["unserved"], max: 1000, leaseSeconds: 600 });
  const children = new Map(jobs.map(({ input, jobId, lease }) => [input, { jobId, lease }]));
  function end(numbers, fields) {
    const reports = numbers.map((n) => ({ ...children.get(n), ...(fields ?? { action: "complete", result: n }) }));
    return scene.rest("POST", "/v1/workers/report", { reports });
  }
  return { worker, jobId, job, end };
}

scenario("a thousand gathered children do not wake their parent one by one", async (scene) => {
  const { worker, jobId, end } = await startWide(scene, "gather", 1000);
  const numbers = Array.from({ length: 1000 }, (_, n) => n);
  for (const n of numbers.slice(0, 20)) {
    await end([n]);
    await suspended(scene, jobId);
  }
  await end(numbers.slice(20));
  assert.deepEqual((await scene.ended(jobId)).result, numbers);
  // A slow machine may see a pause or two end.
  assert.ok(runsOn(worker) <= 4, `${runsOn(worker)} runs`);
});

scenario("a parent whose many children are quiet waits with no timer, and hears of a failure", async (scene) => {
  const { jobId, end } = await startWide(scene, "gather", 40);
  await end([3]);
  await suspended(scene, jobId, ({ runAt }) => runAt === null);
  await end([7], { action: "fail", error: "Broken.", retry: false });
  assert.equal((await scene.ended(jobId)).result, "Broken.");
});

scenario("a branch goes on from its child while many others are open, and is then woken at once", async (scene) => {
  const { worker, jobId, end } = await startWide(scene, "steps", 40);
  for (const n of [5, 30]) {
    await end([n]);
    await worker.reached(`after ${n}`);
    assert.equal((await suspended(scene, jobId)).runAt, null);
  }
});

scenario("the first of many children wins, although the parent learns of several at once", async (scene) => {
  const { jobId, end } = await startWide(scene, "first", 200);
  for (const n of [150, 2, 199]) await end([n]);
  assert.equal((await scene.ended(jobId)).result, 150);
});

scenario("a race among many children is woken by the first", async (scene) => {
  const { jobId, job, end } = await startWide(scene, "race", 40);
  await end([17]);
  assert.deepEqual([job.runAt, (await scene.ended(jobId)).result], [null, 17]);
});

scenario("a callback beside many children wakes the job before its pause is over", async (scene) => {
  const { worker, jobId, job } = await startWide(scene, "abort", 1000);
  await fetch(worker.marks[1], { method: "POST" });
  const next = await scene.get(jobId);
  assert.ok(job.runAt && next.version > job.version, "the callback has changed nothing");
  assert.equal((await scene.ended(jobId)).result, "abort");
});

for (const [how, input, result] of [
  ["invoke", {}, 60],
  ["pair", {}, 120],
  ["sleep", { seconds: 0.01 }, 0],
]) {
  scenario(`a long loop of short waits is not replayed at each turn: ${how}`, async ({ startWorker, run }) => {
    const worker = startWorker();
    assert.equal((await run("loop", { how, turns: 60, history: 50, ...input })).result, result);
    // A child that a busy machine starts late costs a replay.
    assert.ok(runsOn(worker) <= 20, `${runsOn(worker)} runs`);
  });
}

for (const [title, input, result, requests] of [
  ["a small map needs no request", { how: "map", items: 2 }, 12, 0],
  ["a large map is fetched once", { how: "map", items: 60 }, 360, 6],
  ["a large result is fetched once", { how: "large" }, 3_600_000, 5],
]) {
  scenario(`in a loop, ${title}`, async (scene, t) => {
    const cable = await layCable(t, scene.url);
    scene.startWorker({ concurrency: 60 }, { JOBDOCK_URL: cable.url });
    assert.equal((await scene.run("loop", { turns: 6, ...input })).result, result);
    assert.equal(cable.requests.filter((line) => line.startsWith("GET /v1/workers/jobs/")).length, requests);
  });
}

scenario("long loops leave slots for their children", async ({ startWorker, submit, ended }) => {
  const input = { how: "invoke", turns: 5, history: 20 };
  const jobIds = [await submit("loop", input), await submit("loop", input), await submit("loop", input)];
  startWorker({ concurrency: 2 });
  for (const jobId of jobIds) assert.equal((await ended(jobId)).result, 5);
});

scenario("a long loop gives way to its child under a cap of one running job", async (scene) => {
  await deployment.admin("PATCH", `/v1/workspaces/${scene.workspaceId}`, { maxRunningJobs: 1 });
  scene.startWorker();
  assert.equal((await scene.run("loop", { how: "invoke", turns: 8, history: 500 })).result, 8);
});

scenario("a loop that outlasts its timeout for one run does not time out", async ({ startWorker, run }) => {
  startWorker();
  const job = await run("loop", { how: "sleep", seconds: 0.2, turns: 30, history: 20 }, { timeoutSeconds: 5 });
  assert.deepEqual([job.status, job.error], ["completed", null]);
});

scenario("a draining worker suspends a loop that it has kept going", async (scene) => {
  const worker = scene.startWorker({ drainSeconds: 600 });
  const jobId = await scene.submit("loop", { how: "sleep", seconds: 0.2, turns: 5000, history: 20 });
  await eventually("it has replayed its history", () => runsOn(worker) >= 2);
  assert.equal((await worker.signal("SIGTERM")).code, 0);
  assert.equal((await scene.get(jobId)).status, "pending");
});

scenario("a long loop suspends for a child that takes long, and then goes on", async (scene) => {
  scene.startWorker();
  const jobId = await scene.submit("loop", { how: "unserved", turns: 1, history: 20 });
  const child = await scene.claim("unserved");
  await suspended(scene, jobId);
  await child.report("complete", { result: 7 });
  assert.equal((await scene.ended(jobId)).result, 7);
});
