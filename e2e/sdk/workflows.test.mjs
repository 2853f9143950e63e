import assert from "node:assert/strict";
import { eventually } from "../support/jobdock.mjs";
import { scenario } from "./support/scenarios.mjs";

const stepsRunBy = (worker) => worker.marks.filter((mark) => mark.startsWith("in "));

for (const [place, runAgain] of [
  ["after b", ["in c"]],
  ["in b", ["in b", "in c"]],
]) {
  scenario(`a worker that is killed ${place} leaves only the unsaved steps to the next`, async (scene) => {
    const killed = scene.startWorker({ leaseSeconds: 2, stallsAt: place });
    const jobId = await scene.submit("steps", ["a", "b", "c"]);
    await killed.reached(place);
    await killed.signal("SIGKILL");
    const next = scene.startWorker();
    assert.deepEqual((await scene.ended(jobId)).result, ["in a", "in b", "in c"]);
    assert.deepEqual([stepsRunBy(killed), stepsRunBy(next)], [["in a", "in b"], runAgain]);
  });
}

scenario("the timeline has each step's duration, the step that failed and the handler's own frames", async (scene) => {
  scene.startWorker();
  const { jobId, errorDetails } = await scene.run("shipping");
  assert.equal(errorDetails.step, "label");
  const [run, pack, label] = (await scene.rest("GET", `/v1/jobs/${jobId}/timeline`)).items;
  assert.deepEqual([pack.value, label.name, label.state, label.error], ["packed", "label", "failed", run.error]);
  assert.ok(pack.durationMs >= 195 && label.durationMs >= 95 && pack.durationMs + label.durationMs <= run.durationMs);

  const framesIn = (text) => text.split("\n").filter((line) => /^\s+(at |File ")/.test(line));
  const isOwn = (frame) => /handlers\.(py|mjs)/.test(frame);
  assert.match(run.traceback, /read_?label/i);
  assert.ok(framesIn(run.traceback).every(isOwn), run.traceback);
  assert.ok(!framesIn((await scene.logOf(jobId)).join("\n")).every(isOwn));
});

scenario("steps match by name, whatever their order", async ({ submit, claim, startWorker, ended }) => {
  const jobId = await submit("steps", ["new", "constructor", "kept"]);
  await (await claim("steps")).report("requeue", { steps: { kept: "by older code", dropped: 1 } });
  startWorker();
  assert.deepEqual((await ended(jobId)).result, ["in new", "in constructor", "by older code"]);
});

scenario("a sleep frees the worker, and no catch takes it for a failure", async (scene) => {
  const worker = scene.startWorker({ concurrency: 1 });
  const long = await scene.submit("sleep", { seconds: 3600 });
  const short = await scene.run("sleep", { seconds: 1 });
  assert.ok(Date.parse(short.endTime) - Date.parse(short.createdAt) >= 1000);
  assert.deepEqual([(await scene.get(long)).status, worker.marks], ["pending", ["awake"]]);
});

scenario("invoke gives a child's result, or fails with its error", async ({ startWorker, run, childrenOf }) => {
  startWorker({ concurrency: 1 });
  const job = await run("family", { how: "invoke", n: 3 });
  assert.deepEqual([job.result, (await childrenOf(job.jobId)).map((child) => child.ref)], [9, ["only"]]);
  const failed = await run("family", { how: "invoke", n: -3 });
  assert.deepEqual(
    [failed.errorDetails.code, failed.error],
    ["child_failed", "The step 'one' did not succeed: -3 is negative."],
  );
});

scenario("map gives results in order, and failures in place if asked", async ({ startWorker, run }) => {
  startWorker({ concurrency: 200 });
  const ns = Array.from({ length: 1200 }, (_, n) => n);
  const squares = ns.map((n) => n * n);
  assert.deepEqual((await run("family", { how: "map", ns })).result, squares);
  assert.deepEqual((await run("family", { how: "map", ns: [] })).result, []);
  assert.deepEqual((await run("family", { how: "map", ns: [2, -1], tolerant: true })).result, [4, "-1 is negative."]);
  assert.match((await run("family", { how: "map", ns: [2, -1] })).error, /'all\[1\]' did not succeed: -1 is negative/);
});

scenario("results that do not fit in a claim arrive whole", async ({ startWorker, run }) => {
  startWorker();
  assert.deepEqual((await run("family", { how: "large" })).result, [600_000, 600_000, 600_000]);
});

/** Holds both children at once, which shows that they run side by side, and ends the right one first. */
async function endRightThenLeft({ claim }) {
  const children = [await claim("unserved"), await claim("unserved")];
  for (const side of ["right", "left"]) {
    await children.find(({ input }) => input === side).report("complete", { result: side });
  }
}

scenario("gathered calls run side by side", async (scene) => {
  scene.startWorker();
  const jobId = await scene.submit("family", { how: "gather" });
  await endRightThenLeft(scene);
  assert.deepEqual((await scene.ended(jobId)).result, ["left", "right"]);
});

scenario("waits return in the order in which they ended, in every run", async (scene) => {
  const jobId = await scene.submit("family", { how: "race" });
  const first = scene.startWorker();
  await eventually("it waits", async () => (await scene.get(jobId)).waitingFor === "children");
  await first.signal("SIGTERM");
  await endRightThenLeft(scene);
  await (await scene.claim("family")).report("requeue", { steps: { go: {} } });
  scene.startWorker();
  assert.equal((await scene.ended(jobId)).result, "right");
});

scenario("ctx.race keeps its winner, and ends what the losers wait for", async (scene) => {
  const jobId = await scene.submit("family", { how: "ctx.race" });
  // Both sleeps are over when the handler first runs, and the one that ended first leads into a slow step.
  await (await scene.claim("family")).report("suspend", {
    stepDetails: { first: { timeoutSeconds: 0 }, second: { timeoutSeconds: 0.01 } },
    children: [{ step: "child", type: "unserved" }],
    waitFor: ["first", "second"],
  });
  const worker = scene.startWorker();
  const job = await scene.ended(jobId);
  const [child] = await scene.childrenOf(jobId);
  assert.deepEqual([job.result, worker.marks, child.status], ["quick", ["quick", "quick"], "cancelled"]);
  assert.ok(Date.parse(child.endTime) < Date.parse(job.endTime));
});

for (const how of ["fail", "snooze"]) {
  scenario(`a step is saved although the one beside it has to ${how}`, async ({ startWorker, run }) => {
    const worker = startWorker();
    const job = await run("siblings", { how, seconds: 1 });
    assert.deepEqual([job.status, worker.marks], ["completed", ["slow", "slow ended"]]);
  });
}

scenario("no branch commits while its run is ending", async ({ startWorker, run }) => {
  startWorker();
  const job = await run("siblings", { how: "fail", seconds: 1, commits: true });
  assert.deepEqual([job.status, job.attempt], ["completed", 2]);
});

scenario("a cancel reaches a step that its handler has left behind", async ({ startWorker, submit, ended, rest }) => {
  const worker = startWorker();
  const jobId = await submit("siblings", { how: "fail", seconds: 600 });
  await worker.reached("slow");
  await rest("POST", `/v1/jobs/${jobId}/cancel`);
  assert.equal((await ended(jobId)).status, "cancelled");
  await worker.reached("slow ended");
});

scenario("a timeout cancels the child, and holds in later runs", async ({ startWorker, run, childrenOf }) => {
  startWorker();
  const job = await run("family", { how: "timeout" });
  const [child] = await childrenOf(job.jobId);
  assert.deepEqual([job.result, child.status], ["timed out", "cancelled"]);
  assert.ok(Date.parse(child.endTime) < Date.parse(job.endTime));
});

scenario("a review gives what the person decided", async ({ startWorker, submit, ended, childrenOf, rest }) => {
  startWorker();
  async function decide(action, body) {
    const jobId = await submit("ask", { text: "draft" });
    const check = await eventually("it asks", async () => (await childrenOf(jobId))[0]);
    await rest("POST", `/v1/jobs/${check.jobId}/${action}`, body);
    return (await ended(jobId)).result;
  }
  const plain = { approved: true, changesRequested: false, note: null, by: "agent", value: { text: "draft" } };
  assert.deepEqual(await decide("release", {}), plain);
  const edit = { text: "better" };
  assert.deepEqual(await decide("release", { result: edit, note: "ok" }), { ...plain, value: edit, note: "ok" });
  assert.deepEqual(await decide("reject", { reason: "no" }), { ...plain, approved: false, note: "no" });
  assert.deepEqual(await decide("request-changes", { note: "shorter" }), {
    ...plain,
    approved: false,
    changesRequested: true,
    note: "shorter",
  });
});

scenario("a callback gives what was posted, or times out", async ({ startWorker, submit, ended, run }) => {
  const worker = startWorker();
  const jobId = await submit("call_back", {});
  const url = await eventually("it has the URL", () => worker.marks[0]);
  await fetch(url, { method: "POST", body: '{"paid": true}' });
  assert.deepEqual((await ended(jobId)).result, { paid: true });
  const late = await run("call_back", { timeout: 0.5 });
  assert.deepEqual([late.status, late.attempt, late.errorDetails.code], ["failed", 1, "wait_timeout"]);
});

scenario(
  "a plain handler is a workflow too",
  async ({ startWorker, run }) => {
    const worker = startWorker();
    assert.deepEqual([(await run("plain_flow")).result, worker.marks], [[9, [1, 4]], ["first"]]);
  },
  ["Python"],
);
