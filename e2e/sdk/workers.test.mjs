import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { listen } from "../mcp/support/proxy.mjs";
import { eventually } from "../support/jobdock.mjs";
import { layCable } from "./support/cable.mjs";
import { deployment, scenario } from "./support/scenarios.mjs";

scenario("a handler's result, progress, log and metrics are stored", async ({ startWorker, run, logOf }) => {
  startWorker();
  const first = await run("square", 3);
  const job = await run("echo", { text: "é🦀" }, { ref: "mine", after: [first.jobId] });
  assert.deepEqual(job.result, { input: { text: "é🦀" }, ref: "mine", dependencies: [9] });
  assert.deepEqual([job.statusMessage, job.metrics, job.creditsCharged], ["at 40", { echoes: 1 }, 2]);
  assert.ok((await logOf(job.jobId)).includes("a line"));
});

scenario("an exception is retried, and its trace is logged", async ({ startWorker, run, logOf }) => {
  startWorker();
  const job = await run("fail", { how: "plainly" });
  assert.deepEqual([job.status, job.error], ["failed", "Attempt 2 broke."]);
  assert.match((await logOf(job.jobId)).join("\n"), /handlers\.(py|mjs)/);
});

scenario(
  "a failure that no attempt can mend gets none, and names its cause",
  async ({ startWorker, submit, ended }) => {
    const failures = [
      [{ how: "permanently" }, "no_order", /^No such order\.$/],
      [{ how: "with odd text" }, "worker_failed", /^half \ufffd and \ufffd$/],
      [{ how: "with no JSON" }, "invalid_result", /is not JSON/],
      [{ how: "with too much", bytes: 2 << 20 }, "too_large", /refused the job's ending/],
      [{ how: "with too much", bytes: 40 << 20 }, "too_large", /refused the job's ending/],
      [{ how: "with one name twice" }, "duplicate_step", /'same' is used twice/],
      [{ how: "with a wait in a step" }, "worker_failed", /'outer' waits for 'inner'/],
      [{ how: "with a wait after commit" }, "worker_failed", /has committed, so it cannot wait for 'late'/],
      [{ how: "with a commit beside a wait" }, "worker_failed", /cannot commit while it waits for 'open'/],
      [{ how: "with a foreign child" }, "child_type_not_allowed", /childTypes/],
    ];
    const jobIds = await Promise.all(failures.map(([input]) => submit("fail", input)));
    const neighbour = await submit("square", 4);
    startWorker();
    for (const [place, [input, code, error]] of failures.entries()) {
      const job = await ended(jobIds[place]);
      assert.deepEqual([job.status, job.attempt, job.errorDetails?.code], ["failed", 1, code], JSON.stringify(input));
      assert.match(job.error, error);
    }
    assert.equal((await ended(neighbour)).result, 16);
  },
);

scenario("RetryAfter sets the time of the next attempt", async ({ startWorker, submit, get }) => {
  startWorker();
  const jobId = await submit("fail", { how: "later" });
  await eventually("it is put off", async () => Date.parse((await get(jobId)).runAt) > Date.now() + 3_500_000);
});

scenario("no more jobs run at once than concurrency allows", async ({ startWorker, submit, ended }) => {
  const jobIds = await Promise.all(Array.from({ length: 9 }, () => submit("nap", { seconds: 0.3 })));
  const worker = startWorker({ concurrency: 3 });
  await Promise.all(jobIds.map(ended));
  let asleep = 0;
  assert.equal(Math.max(...worker.marks.map((mark) => (mark === "asleep" ? ++asleep : --asleep))), 3);
});

scenario("heartbeats go on while a handler blocks", async ({ startWorker, run }) => {
  startWorker({ leaseSeconds: 2 });
  const job = await run("block", { seconds: 6 });
  assert.deepEqual([job.status, job.attempt], ["completed", 1]);
});

scenario("progress shows while the job runs, and a cancel reaches its handler", async (scene) => {
  const worker = scene.startWorker({ leaseSeconds: 600 });
  const jobId = await scene.submit("nap", { seconds: 600 });
  await eventually("it shows progress", async () => (await scene.get(jobId)).progress === 10);
  await scene.rest("POST", `/v1/jobs/${jobId}/cancel`);
  assert.equal((await scene.ended(jobId)).status, "cancelled");
  await worker.reached("stopped");
});

scenario("a job's timeout reaches its handler", async ({ startWorker, submit }) => {
  const worker = startWorker({ leaseSeconds: 4 });
  await submit("nap", { seconds: 600 }, { timeoutSeconds: 1, maxAttempts: 1 });
  await worker.reached("stopped");
  assert.deepEqual(worker.marks, ["asleep", "stopped"]);
});

scenario("neither a cancel nor a drain stops a job that has committed", async (scene) => {
  const worker = scene.startWorker({ drainSeconds: 0 });
  const jobId = await scene.submit("nap", { seconds: 3, commits: true });
  await worker.reached("asleep");
  assert.equal((await scene.rest("POST", `/v1/jobs/${jobId}/cancel`)).cancel, "too_late");
  assert.equal((await worker.signal("SIGTERM")).code, 0);
  assert.equal((await scene.get(jobId)).status, "completed");
});

scenario("a snooze costs no attempt", async ({ startWorker, run }) => {
  const worker = startWorker();
  const job = await run("snooze", {}, { maxAttempts: 1 });
  assert.deepEqual([job.status, job.attempt, worker.marks], ["completed", 1, ["run", "run"]]);
});

scenario("a handler reads and writes files", async ({ startWorker, run, rest }) => {
  startWorker();
  const { fileId } = await rest("POST", "/v1/uploads", { name: "quiet.txt", content: "hello" });
  const [output] = (await run("shout_file", {}, { inputFileIds: [fileId] })).outputFiles;
  assert.deepEqual([output.name, await (await fetch(output.downloadUrl)).text()], ["loud.txt", "HELLO"]);
});

scenario("on SIGTERM short jobs finish, long ones are handed back, and no more are claimed", async (scene) => {
  const [short, long] = [await scene.submit("nap", { seconds: 2 }), await scene.submit("nap", { seconds: 600 })];
  const unclaimed = await scene.submit("nap", { seconds: 0 }, { priority: -1 });
  const worker = scene.startWorker({ concurrency: 2, drainSeconds: 4, leaseSeconds: 600 });
  await eventually("both run", () => worker.marks.length === 2);
  assert.equal((await worker.signal("SIGTERM")).code, 0);
  const jobs = await Promise.all([short, long, unclaimed].map(scene.get));
  assert.deepEqual(
    jobs.map(({ status, attempt }) => `${status} ${attempt}`),
    ["completed 1", "pending 0", "pending 0"],
  );
});

scenario("a draining worker does not start again the job that it has handed back", async (scene) => {
  const worker = scene.startWorker({ drainSeconds: 0 });
  const jobId = await scene.submit("nap", { seconds: 600 });
  await worker.reached("asleep");
  await worker.signal("SIGTERM");
  assert.deepEqual([(await scene.get(jobId)).status, worker.marks], ["pending", ["asleep", "stopped"]]);
});

scenario("a worker rides out a restart of the servers", async ({ startWorker, submit, ended, run }) => {
  const worker = startWorker();
  const jobId = await submit("nap", { seconds: 0.2 });
  await worker.reached("asleep");
  await deployment.killAndRestart();
  const job = await ended(jobId);
  assert.deepEqual([job.status, job.attempt], ["completed", 1]);
  assert.equal((await run("square", 5)).result, 25);
});

scenario("a worker that is cut off stops its handlers by its own clock", async (scene, t) => {
  const cable = await layCable(t, scene.url);
  const worker = scene.startWorker({ leaseSeconds: 2 }, { JOBDOCK_URL: cable.url });
  await scene.submit("nap", { seconds: 600 }, { maxAttempts: 1 });
  await worker.reached("asleep");
  cable.mode = "silent";
  await worker.reached("stopped");
  cable.mode = "whole";
  cable.breakAll();
  assert.equal((await scene.run("square", 5)).result, 25);
});

scenario("a busy worker whose token is revoked stops its handler", async ({ startWorker, submit, grant }) => {
  const { token, tokenId } = await grant(["work"]);
  const worker = startWorker({ concurrency: 1, leaseSeconds: 2 }, { JOBDOCK_TOKEN: token });
  await submit("nap", { seconds: 600 });
  await worker.reached("asleep");
  await deployment.admin("DELETE", `/v1/tokens/${tokenId}`);
  await worker.reached("stopped");
});

scenario("a worker whose token is refused ends, and says why", async ({ startWorker, grant }) => {
  const { code, log } = await startWorker({}, { JOBDOCK_TOKEN: (await grant(["read"])).token }).ended;
  assert.equal(code, 1);
  assert.match(log, /Forbidden.*work/);
});

scenario("a handler runs in the trace of its submit", async ({ sdk, env, startWorker, ended }) => {
  startWorker();
  const [jobId, traceId] = await sdk.submitInSpan(env);
  assert.equal((await ended(jobId)).result, traceId);
});

async function forward(url, request, response, signal) {
  const { method, headers } = request;
  const sent = { method, headers: { authorization: headers.authorization }, body: await text(request) };
  const answer = await fetch(url + request.url, { ...sent, signal }).catch(() => Response.error());
  response.writeHead(answer.status || 502).end(await answer.text());
}

scenario("a proxy's error page loses no result", async ({ startWorker, run, url }, t) => {
  const refusals = [500, 524, 408];
  const proxy = await listen(async (request, response) => {
    if (request.url.includes("report") && refusals.length > 0) return response.writeHead(refusals.pop()).end("<html>");
    await forward(url, request, response, t.signal);
  });
  t.after(proxy.stop);
  startWorker({}, { JOBDOCK_URL: proxy.url });
  const job = await run("square", 6);
  assert.deepEqual([job.result, job.attempt, refusals], [36, 1, []]);
});

scenario("a full worker sends its results with its next claim", async (scene, t) => {
  const cable = await layCable(t, scene.url);
  const { jobId } = await scene.rest("POST", "/v1/batches", { type: "square", items: Array(30).fill({ input: 2 }) });
  scene.startWorker({ concurrency: 1 }, { JOBDOCK_URL: cable.url });
  assert.equal((await scene.ended(jobId)).successItems, 30);
  // Two for each job, if the results went by themselves.
  assert.ok(cable.requests.length < 45, cable.requests.join("\n"));
});

scenario("a result is stored although the claim that should carry it is refused", async (scene, t) => {
  let claims = 0;
  const proxy = await listen(async (request, response) => {
    if (request.url.includes("claim") && claims++ > 0) return response.writeHead(429).end();
    await forward(scene.url, request, response, t.signal);
  });
  t.after(proxy.stop);
  const jobId = await scene.submit("square", 6);
  scene.startWorker({ concurrency: 1 }, { JOBDOCK_URL: proxy.url });
  assert.equal((await scene.ended(jobId)).result, 36);
});

scenario(
  "a result is stored while the next handler blocks",
  async ({ startWorker, submit, ended }) => {
    const jobId = await submit("square", 6, { priority: 1 });
    await submit("block", { seconds: 600 });
    startWorker();
    assert.equal((await ended(jobId)).result, 36);
  },
  ["Python"],
);

for (const rests of [false, true]) {
  scenario(
    `a cancel interrupts a plain handler that ${rests ? "rests" : "never yields"}, but not its clean-up`,
    async ({ startWorker, submit, ended, rest }) => {
      const worker = startWorker();
      const jobId = await submit("plain_spin", { rests });
      await worker.reached("spinning");
      await rest("POST", `/v1/jobs/${jobId}/cancel`);
      assert.equal((await ended(jobId)).status, "cancelled");
      await worker.reached("stopped");
    },
    ["Python"],
  );
}

scenario(
  "a worker exits although a handler has left a thread behind",
  async ({ startWorker, submit, get }) => {
    const worker = startWorker({ drainSeconds: 0 });
    const jobId = await submit("on_a_thread");
    await worker.reached("asleep");
    assert.match((await worker.signal("SIGTERM")).log, /Exiting at once/);
    assert.equal((await get(jobId)).status, "pending");
  },
  ["Python"],
);
