// What happens in a recorded database. The tests in tests/it/upgrades find these things by their names.
import assert from "node:assert/strict";
import { eventually } from "../support/jobdock.mjs";

export const FAR_OFF = "2120-01-01T00:00:00Z";
/** In everything that a hold covers, so that a test can search answers for it. */
const HELD = "for-approvers-only";
const EVERY_BYTE = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
const ORDERS = `Order,City,Total,Placed,Paid,Email
9007199254740993,Lisbon,1.10,2030-01-31,yes,ana@example.org
2,Ōsaka,12345678901234567890123.450,2030-02-01,no,ken@example.org
3,"Paris, ""Left Bank""",,2030-02-02,yes,
`;

/** A JSON number with these very digits. */
const digits = JSON.rawJSON;
const itemsOf = (...refs) => refs.map((ref) => ({ ref, input: { ref } }));

export async function setUp(stage) {
  const asRoot = (method, path, body) => stage.call(method, path, body, { as: "root" });
  await asRoot("POST", "/v1/workspaces", { name: "acme", retentionDays: 36_500, maxRunningJobs: 50 });
  await asRoot("POST", "/v1/workspaces", { name: "globex", retentionDays: 36_500 });

  async function issue(subject, workspace, scopes) {
    const issued = await asRoot("POST", "/v1/tokens", {
      subject,
      scopes,
      workspaceIds: [workspace],
      expiresAt: FAR_OFF,
    });
    stage.tokens[subject] = issued.token;
    return issued;
  }
  await issue("acme", "acme", ["admin", "write", "release", "work"]);
  await issue("reader", "acme", ["read"]);
  await issue("globex", "globex", ["admin", "write", "release", "work"]);
  await asRoot("DELETE", `/v1/tokens/${(await issue("revoked", "acme", ["write"])).tokenId}`);
  await stage.call("PUT", "/v1/members/ana", { scopes: ["write", "release"] });

  const inputSchema = { type: "object", properties: { month: { type: "string" } }, required: ["month"] };
  const types = {
    report: { description: "A month's report.", inputSchema, credits: 1.5, maxRunning: 10, tool: true },
    chore: {},
    part: {},
    fragile: { maxAttempts: 1, timeoutSeconds: 600 },
    patient: { backoffSeconds: 3600 },
    approval: { manual: true, requiresRelease: true },
    dormant: { paused: true },
  };
  for (const [type, settings] of Object.entries(types)) await asRoot("PUT", `/v1/job-types/${type}`, settings);

  const webhook = await stage.call("POST", "/v1/webhooks", { url: stage.endpoint.url, description: "All events" });
  const rotated = await stage.call("POST", `/v1/webhooks/${webhook.webhookId}/rotate`, {});
  stage.webhookSecrets = [webhook.secret, rotated.secret];

  const inGlobex = (path, body) => stage.call("POST", path, body, { as: "globex" });
  await inGlobex("/v1/webhooks", { url: stage.endpoint.url, events: ["release.released"] });
  stage.jobs.inGlobex = (await inGlobex("/v1/jobs", { type: "dormant" })).jobId;
}

export async function endedJobs(stage) {
  const inputFileIds = [await stage.upload("input.bin", EVERY_BYTE)];
  const request = {
    type: "report",
    input: { month: "2030-01" },
    inputFileIds,
    ref: "january",
    metadata: { by: "Zoë" },
  };
  const completed = await stage.start("completed", request);
  await stage.report(completed, "heartbeat", { stage: "adding", progress: 40, logs: ["One line.", "Another: ✓"] });
  await stage.upload("output.bin", Buffer.from(EVERY_BYTE).reverse(), completed);
  const result = { total: digits("1.10"), id: digits("12345678901234567890123") };
  await stage.report(completed, "complete", { result, metrics: { pages: 3 } });

  const failure = { retry: false, error: "Out of paper.", errorDetails: { code: "no_paper" }, failedIds: ["page-2"] };
  await stage.report(await stage.start("failed", { type: "chore" }), "fail", failure);

  await stage.submit("cancelled", { type: "chore" });
  await stage.act("cancelled", "cancel");

  await stage.start("interrupted", { type: "fragile" }, 1);
  await stage.expect("interrupted", "interrupted");
}

export async function endedBatches(stage) {
  await stage.submit("finishedBatch", { type: "part", items: itemsOf("good", "bad") }, "/v1/batches");
  await stage.report(await stage.claim("part"), "complete", { result: { weight: digits("2.50") } });
  await stage.report(await stage.claim("part"), "fail", { retry: false, error: "Bent." });
  await stage.expect("finishedBatch", "completed");

  await stage.submit("abortedBatch", { type: "part", items: itemsOf("bad", "next"), onError: "abort" }, "/v1/batches");
  await stage.report(await stage.claim("part"), "fail", { retry: false, error: "Bent." });
  await stage.expect("abortedBatch", "failed");
}

export async function holds(stage) {
  const held = { type: "chore", requiresRelease: true };
  const output = { result: { verdict: HELD }, metrics: { note: HELD }, statusMessage: HELD, logs: [HELD] };
  for (const name of ["undecided", "released", "rejected"]) {
    const claimed = await stage.start(name, held);
    await stage.upload(`${name}.txt`, Buffer.from(HELD), claimed);
    await stage.report(claimed, "complete", output);
  }
  await stage.act("released", "release", { note: "Checked." });
  await stage.act("rejected", "reject", { reason: "The totals are off." });
  await stage.report(await stage.start("withdrawn", held), "fail", { retry: false, error: HELD, logs: [HELD] });
  await stage.submit("manual", { type: "approval", input: { question: "Ship it?" } });

  await stage.submit("heldBatch", { ...held, items: itemsOf("held") }, "/v1/batches");
  await stage.report(await stage.claim("chore"), "complete", output);
}

async function createSpec(stage, name, request) {
  stage.specs[name] = (await stage.call("POST", "/v1/specs", { name, ...request })).specId;
}

async function analyze(stage, name, status, wait = 50) {
  const spec = await stage.call("POST", `/v1/specs/${stage.specs[name]}/analyze`, { wait });
  assert.equal(spec.status, status, spec.error);
  return spec;
}

export async function specs(stage) {
  await createSpec(stage, "draft", { content: "day;amount\n03/04/2030;1,5\n", options: { dateOrder: "dmy" } });
  await createSpec(stage, "failed", { content: 'a,b\n1,"never closed\n' });
  await analyze(stage, "failed", "failed");

  const columns = [
    { source: "Order", name: "number" },
    { source: "Email", mask: true },
  ];
  await createSpec(stage, "ready", { fileId: await stage.upload("orders.csv", Buffer.from(ORDERS)), columns });
  const { specId, lastJobId } = await analyze(stage, "ready", "ready");
  stage.jobs.load = lastJobId;
  await stage.expect("load", "completed");
  await stage.submit("index", { type: "data_index", input: { specId, columns: ["city"] } });
  await stage.expect("index", "completed");
  await stage.submit("export", { type: "data_export", input: { specId, format: "csv" } });
  const [{ fileId }] = (await stage.expect("export", "completed")).outputFiles;
  stage.files["export.csv"] = { fileId, hex: (await stage.send("GET", `/v1/files/${fileId}`)).bytes.toString("hex") };
}

export async function openJobs(stage) {
  const { leases } = stage;
  leases.processing = await stage.start("processing", {
    type: "chore",
    inputFileIds: [stage.files["input.bin"].fileId],
  });
  await stage.report(leases.processing, "heartbeat", { stage: "halfway", progress: 50, logs: ["Before the upgrade."] });
  await stage.upload("partial.txt", Buffer.from("The first half."), leases.processing);

  leases.committed = await stage.start("committed", { type: "chore" });
  await stage.report(leases.committed, "commit");

  leases.cancelRequested = await stage.start("cancelRequested", { type: "chore" });
  assert.equal((await stage.act("cancelRequested", "cancel")).cancel, "pending");

  await stage.report(await stage.start("backingOff", { type: "patient" }), "fail", { error: "Try later." });
  await stage.submit("scheduled", { type: "patient", runAt: FAR_OFF });
  await stage.submit("pending", { type: "chore", input: { n: 1 } });
  await stage.submit("urgent", { type: "chore", input: { n: 2 }, priority: 5 });

  await stage.submit("openBatch", { type: "part", items: itemsOf("done", "running", "waiting") }, "/v1/batches");
  await stage.report(await stage.claim("part"), "complete", { result: "done" });
  leases.batchItem = await stage.claim("part");
}

/** Requests are text here, since a key's fingerprint may depend on how they are spelled. */
export async function keyedRequests(stage) {
  /** `same` has spellings of one request, and `other` is a request that its key must refuse. */
  async function keyed(name, { path, headers = {}, same, other }) {
    const { jobId } = await stage.call("POST", path, same[0], { headers });
    for (const body of same) assert.equal((await stage.call("POST", path, body, { headers })).jobId, jobId);
    const refusal = await stage.send("POST", other.path ?? path, other.body, { headers });
    assert.equal(JSON.parse(refusal.text).code, "idempotency_mismatch", name);
    stage.jobs[name] = jobId;
    stage.keyedRequests.push({ name, path, headers, same, other: { path, ...other } });
  }
  const varied = (path, body, from, to) => ({ path, same: [body], other: { body: body.replace(from, to) } });

  await keyed("keyedPlain", {
    path: "/v1/jobs",
    same: [
      '{"type":"dormant","input":{"a":1,"b":[true,null]},"idempotencyKey":"plain"}',
      '{ "idempotencyKey": "plain", "input": {"b": [true, null], "a": 1}, "type": "dormant", "wait": 0 }',
    ],
    other: { body: '{"type":"dormant","input":{"a":2,"b":[true,null]},"idempotencyKey":"plain"}' },
  });
  await keyed("keyedByHeader", {
    ...varied("/v1/jobs", '{"type":"dormant"}', "dormant", "chore"),
    headers: { "idempotency-key": "header" },
  });

  const numbers = String.raw`{"id": 12345678901234567890123, "price": 1.10, "more": [1e3, -0.0, 0.1000], "s": "\u00e9"}`;
  const withNumbers = `{"type": "dormant", "input": ${numbers}, "idempotencyKey": "numbers"}`;
  await keyed("keyedNumbers", varied("/v1/jobs", withNumbers, "1.10", "1.11"));

  const options = `"ref": "all", "metadata": {"rate": 0.50}, "requiresRelease": true, "priority": -3,
    "runAt": "2120-01-01T02:00:00.5+02:00", "startBy": "2121-01-01T00:00:00Z"`;
  const job = `"input": ${numbers}, "inputFileIds": ["${stage.files["input.bin"].fileId}"], ${options}`;
  const common = '"type": "dormant", "wait": 0, "workspaceId": "acme"';
  const fullJob = `{${common}, ${job}, "idempotencyKey": "full"}`;
  await keyed("keyedFull", varied("/v1/jobs", fullJob, '"priority": -3', '"priority": -4'));

  const plainBatch = '{"type": "dormant", "items": [{"input": 1}], "idempotencyKey": "batch"}';
  await keyed("keyedBatch", varied("/v1/batches", plainBatch, '"input": 1', '"input": 2'));
  const fullBatch = `{${common}, "items": [{${job}}], "onError": "abort", ${options}, "idempotencyKey": "full batch"}`;
  await keyed("keyedFullBatch", varied("/v1/batches", fullBatch, "abort", "continue"));

  await stage.submit("retried", { type: "dormant" });
  await stage.act("retried", "cancel");
  const retry = '{"idempotencyKey": "retry"}';
  await keyed("keyedRetry", {
    path: `/v1/jobs/${stage.jobs.retried}/retry`,
    same: [retry],
    other: { path: `/v1/jobs/${stage.jobs.failed}/retry`, body: retry },
  });
}

/** Leaves one delivery to be retried, and a job's and a spec's in mid-attempt. */
export async function openDeliveries(stage) {
  const count = async (status) => (await stage.call("GET", `/v1/deliveries?status=${status}`)).items.length;
  await eventually("all so far is delivered", async () => (await count("pending")) === 0);

  stage.endpoint.status = 503;
  await stage.report(await stage.start("deliveryRetrying", { type: "fragile" }), "fail", { error: "Cracked." });
  await eventually("a delivery has failed once", async () => (await count("retrying")) === 1);

  stage.endpoint.status = null;
  const result = { total: digits("1.10") };
  await stage.report(await stage.start("deliveryPending", { type: "fragile" }), "complete", { result });
  const held = await stage.start("heldDeliveryPending", { type: "fragile", requiresRelease: true });
  await stage.report(held, "complete", { result: HELD, statusMessage: HELD });
  await createSpec(stage, "deliveryPending", { content: "a\n1\n", autoLoad: false });
  await analyze(stage, "deliveryPending", "ready");
}

export async function pendingAnalysis(stage) {
  await createSpec(stage, "analysisPending", { content: "city,people\nLisbon,545000\nOsaka,2750000\n" });
  await analyze(stage, "analysisPending", "processing", 0);
}
