import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";
import { deploy } from "../mcp/support/deployment.mjs";
import { listen } from "../mcp/support/proxy.mjs";
import { eventually } from "../support/jobdock.mjs";
import { layCable } from "./support/cable.mjs";
import { clients } from "./support/languages.mjs";

const deployment = await deploy();
after(deployment.stop);
await deployment.defineType("report", { inputSchema: { properties: { pages: { type: "integer" } } } });
await deployment.defineType("digest", { childTypes: ["report"] });

function scenario(title, play) {
  for (const [name, connect] of Object.entries(clients)) {
    test(`${name} ${title}`, { timeout: 120_000 }, async (t) => {
      const workspace = await deployment.workspace();
      const clientWith = (options) => connect(t, { url: workspace.url, token: workspace.token, ...options });
      const finishNext = async (action, fields) => (await workspace.claim("report")).report(action, fields);
      await play({ ...workspace, client: clientWith(), clientWith, finishNext }, t);
    });
  }
}

scenario("submits with options, and waits for the end", async ({ client, finishNext }) => {
  const options = { ref: "q3", metadata: { some_key: 1 }, concurrencyKey: "k", dedupe: { key: "d" } };
  const { jobId } = await client.submit("report", { pages: 2 }, options);
  assert.equal((await client.submit("report", { pages: 2 }, options)).jobId, jobId);
  await assert.rejects(client.wait(jobId, { timeout: 0.2 }), { name: "WaitTimeout", message: /still pending/ });

  const [job] = await Promise.all([client.wait(jobId), finishNext("complete", { result: 7, logs: ["done"] })]);
  assert.deepEqual([job.status, job.result, job.metadata, job.concurrencyKey], ["completed", 7, { some_key: 1 }, "k"]);
  assert.equal(await client.result(jobId), 7);
  assert.ok((await client.logs(jobId)).some((entry) => entry.message === "done"));
  assert.equal((await client.jobs({ ref: "q3" })).length, 1);
  assert.equal((await client.jobs({ metadata: { some_key: 1 }, retried: false })).length, 1);
  assert.equal((await client.jobs({ metadata: { some_key: 2 } })).length, 0);
});

scenario("reads only the fields that it names", async ({ client, finishNext }) => {
  const { jobId } = await client.submit("report", {}, { ref: "few" });
  const [ended] = await Promise.all([
    client.getFields(jobId, ["status", "statusMessage", "result"], { wait: 30 }),
    finishNext("complete", { result: 7, statusMessage: "Done." }),
  ]);
  // Python spells the keys in its own way.
  assert.deepEqual(Object.values(ended), [jobId, "completed", "Done.", 7]);
  assert.deepEqual(Object.values(await client.getFields(jobId, [])), [jobId]);
  assert.deepEqual((await client.listFields(["progress"], { ref: "few" })).map(Object.values), [[jobId, 100]]);
  await assert.rejects(client.getFields(jobId, ["colour"]), { name: "InvalidRequest", message: /"colour"/ });
});

scenario("takes whole numbers as keys", async ({ client }) => {
  const job = await client.submit("report", {}, { concurrencyKey: 7, rateKey: 0, dedupe: { key: -42 } });
  assert.deepEqual([job.concurrencyKey, job.rateKey, job.dedupeKey], ["7", "0", "-42"]);
  assert.equal((await client.submit("report", {}, { dedupe: { key: "-42" } })).jobId, job.jobId);
});

scenario("submits a batch, and reads every item", async ({ client }) => {
  const inputs = Array.from({ length: 1100 }, (_, pages) => ({ pages }));
  const batch = await client.submitBatch("report", inputs, { onError: "abort" });
  const indexes = (await client.items(batch.jobId)).map((item) => item.index);
  assert.deepEqual(indexes, [...inputs.keys()]);
});

scenario("gives all of a batch's items as its result, with those that failed", async ({ client, rest }) => {
  const batch = await client.submitBatch("report", Array(60).fill({}));
  const { jobs } = await rest("POST", "/v1/workers/claim", { types: ["report"], max: 60, wait: 20 });
  const reports = jobs.map(({ jobId, lease }) => ({ jobId, lease, action: "complete", result: jobId }));
  reports[0] = { ...reports[0], action: "fail", result: undefined, retry: false };
  await rest("POST", "/v1/workers/report", { reports });
  const { items, nextCursor } = await client.result(batch.jobId);
  assert.deepEqual([items.length, nextCursor], [60, null]);
  assert.equal(items.filter((item) => item.result === item.jobId).length, 59);
});

scenario("waits for the decisions on a batch's items, without polling", async (given, t) => {
  const { client, clientWith, claim, rest, url } = given;
  async function heldBatch() {
    const { jobId } = await client.submitBatch("report", [{}, {}], { requiresRelease: true });
    const items = [await claim("report"), await claim("report")];
    for (const item of items) await item.report("complete", { result: "draft" });
    await client.wait(jobId);
    await client.release(items[0].jobId);
    return [jobId, items[1].jobId];
  }
  const [first, undecided] = await heldBatch();
  const cable = await layCable(t, url);
  const answers = () => cable.heard.split('"settled":false').length - 1;
  const timeout = clientWith({ url: cable.url }).result(first, { timeout: 0.5 });
  await assert.rejects(timeout, { name: "WaitTimeout", message: /still in review/ });
  const before = answers();
  assert.ok(before <= 5, `${before} answers`);

  const result = clientWith({ url: cable.url }).result(first);
  await eventually("it has heard of the hold", () => answers() > before);
  await rest("POST", `/v1/jobs/${undecided}/release`, { result: "edited" });
  assert.deepEqual((await result).items.map((item) => item.result).sort(), ["draft", "edited"]);

  const [second, unwanted] = await heldBatch();
  await client.reject(unwanted);
  await assert.rejects(client.result(second), { name: "JobFailed", message: /1 of its 2 items were rejected/ });
});

scenario("gives no null for a result that is held with a job above it", async (given) => {
  const { client, clientWith, claim, finishNext, grant } = given;
  const { jobId } = await client.submit("digest", {}, { requiresRelease: true });
  const children = [
    { step: "one", type: "report" },
    { step: "many", type: "report", items: [{ input: {} }] },
  ];
  await (await claim("digest")).report("suspend", { children, waitFor: ["one", "many"] });
  for (const _ of children) await finishNext("complete", { result: "private" });
  await (await claim("digest")).report("complete");
  const spawned = await client.jobs({ spawnedByJobId: jobId });
  assert.equal(spawned.length, 2);

  const reader = clientWith({ token: (await grant(["read"])).token });
  for (const child of spawned) {
    await assert.rejects(reader.result(child.jobId), { name: "JobFailed", message: /held with a job above it/ });
    assert.match(JSON.stringify(await client.result(child.jobId)), /private/);
  }
  await client.release(jobId);
  for (const child of spawned) assert.match(JSON.stringify(await reader.result(child.jobId)), /private/);
});

scenario("retries a job that had committed only by force", async ({ client, claim }) => {
  const { jobId } = await client.submit("report");
  const { report } = await claim("report");
  await report("commit");
  await report("fail", { error: "The line went dead." });
  await assert.rejects(client.retry(jobId), { name: "Conflict", code: "already_committed" });
  assert.equal((await client.retry(jobId, { force: true })).retryOf, jobId);
});

scenario("cancels and retries", async ({ client }) => {
  const { jobId } = await client.submit("report");
  assert.equal((await client.cancel(jobId)).cancel, "accepted");
  await assert.rejects(client.result(jobId), { name: "JobFailed" });
  assert.equal((await client.retry(jobId)).retryOf, jobId);
});

scenario("decides on held results, and follows a revision", async ({ client, finishNext }) => {
  async function held() {
    const { jobId } = await client.submit("report", {}, { requiresRelease: true });
    await finishNext("complete", { result: "draft" });
    return jobId;
  }
  const first = await held();
  assert.equal((await client.releases())[0].sourceJobId, first);
  await assert.rejects(client.result(first, { timeout: 0.2 }), { name: "WaitTimeout" });
  const revision = await client.requestChanges(first, "Shorter.");
  await finishNext("complete", { result: "short" });
  await client.release(revision.jobId, { result: "edited" });
  assert.equal(await client.result(first), "edited");

  const second = await held();
  await client.reject(second, "No.");
  await assert.rejects(client.result(second), { name: "JobFailed", message: /rejected/ });
});

scenario("releases only the files that it names", async ({ client, rest, url, token }) => {
  const { jobId } = await client.submit("report", {}, { requiresRelease: true });
  const [{ lease }] = (await rest("POST", "/v1/workers/claim", { types: ["report"], wait: 20 })).jobs;
  for (const name of ["public", "private"]) {
    const request = { method: "POST", headers: { authorization: `Bearer ${token}` }, body: name };
    await (await fetch(`${url}/v1/files?${new URLSearchParams({ name, jobId, lease })}`, request)).json();
  }
  await rest("POST", "/v1/workers/report", { reports: [{ jobId, lease, action: "complete" }] });
  const files = async () => (await client.get(jobId)).outputFiles;
  await client.release(jobId, { files: [(await files()).find((file) => file.name === "public").fileId] });
  assert.deepEqual(
    (await files()).filter((file) => file.withheld).map((file) => file.name),
    ["private"],
  );
});

scenario("hears the refusal of a null edit", async ({ client, finishNext }) => {
  const held = await client.submit("report", {}, { requiresRelease: true });
  await finishNext("complete", { result: "draft" });
  await assert.rejects(client.release(held.jobId, { result: null }), { name: "InvalidRequest", field: "result" });
  const waiting = await client.submit("report", {}, { requiresApproval: true });
  await assert.rejects(client.release(waiting.jobId, { input: null }), { name: "InvalidRequest", field: "input" });
});

scenario("raises a typed error that names the cause", async ({ client, clientWith, grant }) => {
  await assert.rejects(client.submit("report", { pages: "two" }), { name: "InvalidRequest", message: /pages/ });
  await assert.rejects(client.get("01a2b3c4-0000-7000-8000-000001000000"), { name: "NotFound", status: 404 });
  await assert.rejects(client.getSchedule("../jobs?x="), { name: "NotFound" });
  await assert.rejects(client.retry((await client.submit("report")).jobId), { name: "Conflict" });
  await assert.rejects(clientWith({ token: "jd_wrong" }).submit("report"), { name: "Unauthorized" });
  await assert.rejects(clientWith({ token: (await grant(["read"])).token }).submit("report"), { name: "Forbidden" });
});

scenario("hears the refusal of a request that it is still sending", async ({ clientWith }) => {
  const client = clientWith({ url: deployment.replicaUrls[0], retrySeconds: 0 });
  await assert.rejects(client.submit("report", "x".repeat(40 << 20)), { name: "InvalidRequest", code: "too_large" });
});

scenario("makes one job of a submit whose answers are lost", async ({ clientWith, url }, t) => {
  const cable = await layCable(t, url);
  cable.mode = "deaf";
  const client = clientWith({ url: cable.url });
  const submitted = client.submit("report");
  await eventually("it has tried again", () => cable.lostAnswers >= 3);
  cable.mode = "whole";
  const { jobId } = await submitted;
  assert.deepEqual(
    (await client.jobs()).map((job) => job.jobId),
    [jobId],
  );

  cable.mode = "deaf";
  await assert.rejects(clientWith({ url: cable.url, retrySeconds: 0.2 }).get(jobId), { name: "ConnectionFailed" });
});

scenario("watches a job to its end, across a broken stream", async ({ clientWith, claim, url }, t) => {
  const cable = await layCable(t, url);
  const client = clientWith({ url: cable.url });
  const { jobId } = await client.submit("report");
  cable.mode = "deaf";
  const watched = client.watch(jobId);
  await eventually("its stream has broken", () => cable.lostAnswers > 0);
  cable.mode = "whole";
  const running = await claim("report");
  await eventually("it has heard of the claim", () => cable.heard.includes('"status":"processing"'));
  cable.breakAll();
  await running.report("complete");
  const statuses = (await watched).map((job) => job.status);
  assert.deepEqual(statuses.slice(-2), ["processing", "completed"]);
});

scenario("follows the workspace's events", async ({ clientWith, rest, url }, t) => {
  const cable = await layCable(t, url);
  const firstEnding = clientWith({ url: cable.url }).events();
  await eventually("its stream is open", () => cable.heard.includes("resync"));
  const { jobId } = await rest("POST", "/v1/jobs", { type: "report" });
  await rest("POST", `/v1/jobs/${jobId}/cancel`);
  assert.equal((await firstEnding).data.jobId, jobId);
});

scenario("uploads and downloads files", async ({ client }, t) => {
  const folder = await mkdtemp(join(tmpdir(), "jobdock-test-"));
  t.after(() => rm(folder, { recursive: true }));
  const [source, copy, content] = [join(folder, "a & é.bin"), join(folder, "copy"), randomBytes(3 << 20)];
  await writeFile(source, content);
  const { fileId, name } = await client.uploadFile(source);
  await client.downloadFile(fileId, copy);
  assert.equal(name, "a & é.bin");
  assert.ok(content.equals(await readFile(copy)));
});

scenario("reads a job with keys and open values that it does not know", async ({ clientWith, rest }, t) => {
  const job = await rest("POST", "/v1/jobs", { type: "report" });
  const unknown = { mood: "calm", waitingFor: "weather", errorDetails: { code: "rain" } };
  const server = await listen((_, response) => response.end(JSON.stringify({ ...job, ...unknown })));
  t.after(server.stop);
  const read = await clientWith({ url: server.url }).get(job.jobId);
  assert.deepEqual([read.waitingFor, read.errorDetails], ["weather", { code: "rain" }]);
  assert.deepEqual(
    Object.keys(job).filter((key) => !(key in read)),
    [],
  );
});

scenario("keeps schedules", async ({ client }) => {
  const options = { timeZone: "Europe/Berlin", priority: 3 };
  assert.equal((await client.putSchedule("yearly", "0 9 1 7 *", "report", {}, options)).timeZone, "Europe/Berlin");
  assert.equal((await client.runSchedule("yearly")).priority, 3);
  assert.equal((await client.getSchedule("yearly")).job.priority, 3);
  await client.pauseSchedule("yearly");
  assert.equal((await client.schedules())[0].paused, true);
  await client.deleteSchedule("yearly");
  await assert.rejects(client.getSchedule("yearly"), { name: "NotFound" });
});

scenario("resumes a schedule that it replaces only if told to", async ({ client }) => {
  const put = async (options) => (await client.putSchedule("yearly", "0 9 1 7 *", "report", {}, options)).paused;
  assert.equal(await put({}), false);
  assert.equal(await put({ paused: true }), true);
  assert.equal(await put({}), true);
  assert.equal(await put({ paused: false }), false);
});

scenario("verifies a real webhook", async ({ client, finishNext }, t) => {
  let request;
  const receiver = await listen(async (incoming, response) => {
    request = { body: await text(incoming), headers: incoming.headers };
    response.end();
  });
  t.after(receiver.stop);
  const { secret } = await client.request("POST", "/v1/webhooks", { url: receiver.url, events: ["job.completed"] });
  const { jobId } = await client.submit("report");
  await finishNext("complete");
  const { body, headers } = await eventually("it is delivered", () => request);

  const event = await client.verifyWebhook(body, headers, secret);
  assert.deepEqual([event.type, event.data.jobId, event.id], ["job.completed", jobId, headers["webhook-id"]]);
});
