// Requests with idempotency keys. They are text here, since a fingerprint may depend on how they are spelled.
import assert from "node:assert/strict";

/** `same` has spellings of one request, and `other` is a request that its key must refuse. */
async function keyed(stage, name, { path, headers = {}, same, other }) {
  const { jobId } = await stage.call("POST", path, same[0], { headers });
  for (const body of same) assert.equal((await stage.call("POST", path, body, { headers })).jobId, jobId);
  const refusal = await stage.send("POST", other.path ?? path, other.body, { headers });
  assert.equal(JSON.parse(refusal.text).code, "idempotency_mismatch", name);
  stage.jobs[name] = jobId;
  stage.keyedRequests.push({ name, path, headers, same, other: { path, ...other } });
}

const varied = (path, body, from, to) => ({ path, same: [body], other: { body: body.replace(from, to) } });

export async function keyedRequests(stage) {
  await keyed(stage, "keyedPlain", {
    path: "/v1/jobs",
    same: [
      '{"type":"dormant","input":{"a":1,"b":[true,null]},"idempotencyKey":"plain"}',
      '{ "idempotencyKey": "plain", "input": {"b": [true, null], "a": 1}, "type": "dormant", "wait": 0 }',
    ],
    other: { body: '{"type":"dormant","input":{"a":2,"b":[true,null]},"idempotencyKey":"plain"}' },
  });
  await keyed(stage, "keyedByHeader", {
    ...varied("/v1/jobs", '{"type":"dormant"}', "dormant", "chore"),
    headers: { "idempotency-key": "header" },
  });

  const numbers = String.raw`{"id": 12345678901234567890123, "price": 1.10, "more": [1e3, -0.0, 0.1000], "s": "\u00e9"}`;
  const withNumbers = `{"type": "dormant", "input": ${numbers}, "idempotencyKey": "numbers"}`;
  await keyed(stage, "keyedNumbers", varied("/v1/jobs", withNumbers, "1.10", "1.11"));

  const options = `"ref": "all", "metadata": {"rate": 0.50}, "requiresRelease": true, "priority": -3,
    "runAt": "2120-01-01T02:00:00.5+02:00", "startBy": "2121-01-01T00:00:00Z"`;
  const job = `"input": ${numbers}, "inputFileIds": ["${stage.files["input.bin"].fileId}"], ${options}`;
  const common = '"type": "dormant", "wait": 0, "workspaceId": "acme"';
  const fullJob = `{${common}, ${job}, "idempotencyKey": "full"}`;
  await keyed(stage, "keyedFull", varied("/v1/jobs", fullJob, '"priority": -3', '"priority": -4'));

  const plainBatch = '{"type": "dormant", "items": [{"input": 1}], "idempotencyKey": "batch"}';
  await keyed(stage, "keyedBatch", varied("/v1/batches", plainBatch, '"input": 1', '"input": 2'));
  const fullBatch = `{${common}, "items": [{${job}}], "onError": "abort", ${options}, "idempotencyKey": "full batch"}`;
  await keyed(stage, "keyedFullBatch", varied("/v1/batches", fullBatch, "abort", "continue"));

  await stage.submit("retried", { type: "dormant" });
  await stage.act("retried", "cancel");
  const retry = '{"idempotencyKey": "retry"}';
  await keyed(stage, "keyedRetry", {
    path: `/v1/jobs/${stage.jobs.retried}/retry`,
    same: [retry],
    other: { path: `/v1/jobs/${stage.jobs.failed}/retry`, body: retry },
  });
}

/** Between them, these have every option of a job, a batch, an item and a retry in release 2. */
export async function keyedRequestsWithStartOptions(stage) {
  const files = `"inputFileIds": ["${stage.files["input.bin"].fileId}"]`;
  const ofItem = `"ref": "all", "metadata": {"rate": 0.50}, "requiresRelease": false, "requiresApproval": true,
    "priority": -3, "runAt": "2120-01-01T02:00:00.5+02:00", "startBy": "2121-01-01T00:00:00Z",
    "concurrencyKey": "shop", "rateKey": "north", "maxAttempts": 2, "timeoutSeconds": 60`;
  const after = `"after": ["${stage.jobs.failed}", "${stage.jobs.completed}"], "onDependencyFailure": "run"`;
  const request = (key, fields) => `{"type": "dormant", ${fields}, "idempotencyKey": "${key}"}`;
  const asJob = (name, fields, ...change) => keyed(stage, name, varied("/v1/jobs", request(name, fields), ...change));
  const asBatch = (name, fields, ...change) =>
    keyed(stage, name, varied("/v1/batches", request(name, fields), ...change));

  const job = `"input": {"price": 1.10}, ${files}, ${ofItem}`;
  const everyOption = `${job}, ${after}, "dedupe": {"key": "job", "until": "ended"}`;
  await asJob("keyedEveryOption", everyOption, '"rateKey": "north"', '"rateKey": "south"');
  // Its key leads to the job that the request before it made.
  await asJob("keyedDuplicate", everyOption, '"maxAttempts": 2', '"maxAttempts": 1');
  assert.equal(stage.jobs.keyedDuplicate, stage.jobs.keyedEveryOption);

  await asJob(
    "keyedDefaults",
    `"after": ["${stage.jobs.completed}"], "dedupe": {"key": "defaults"}`,
    "defaults",
    "other",
  );
  await asJob(
    "keyedDebounce",
    '"dedupe": {"key": "doc", "debounceSeconds": 3600.5, "maxWaitSeconds": 7200}',
    "7200",
    "7201",
  );
  await asJob("keyedExactNumber", '"input": 12345678901234567890123', "0123", "0124");

  const batch = `"items": [{"input": 1}], "onError": "abort", ${ofItem}, ${after}, "dedupe": {"key": "batch", "until": "ended"}`;
  await asBatch("keyedBatchOptions", batch, '"ended"', '"started"');
  await asBatch("keyedItemOptions", `"items": [{${job}}]`, '"shop"', '"blog"');

  await stage.submit("retriedAfresh", { type: "dormant" });
  await stage.act("retriedAfresh", "cancel");
  const retry = '{"resume": false, "idempotencyKey": "afresh"}';
  await keyed(stage, "keyedRetryAfresh", varied(`/v1/jobs/${stage.jobs.retriedAfresh}/retry`, retry, "false", "true"));
}

export async function keyedStatements(stage, sql) {
  async function keyedStatement(name, options, from, to) {
    const all = JSON.stringify({ ...options, idempotencyKey: name });
    const same = `select jobdock.submit('acme', 'dormant', '{"price": 1.10}', '${all}')`;
    const other = same.replace(from, to);
    stage.jobs[name] = await sql(same);
    assert.equal(await sql(same), stage.jobs[name]);
    await assert.rejects(sql(other), ({ stderr }) => /idempotency/i.test(stderr));
    stage.keyedStatements.push({ name, same, other });
  }
  await keyedStatement("keyedInSql", {}, "1.10", "1.11");
  const everyOption = {
    ref: "all",
    metadata: { by: "Zoë" },
    inputFileIds: [stage.files["input.bin"].fileId],
    requiresRelease: false,
    requiresApproval: true,
    after: [stage.jobs.failed, stage.jobs.completed],
    onDependencyFailure: "run",
    priority: -3,
    runAt: "2120-01-01T02:00:00.5+02:00",
    startBy: "2121-01-01T00:00:00Z",
    concurrencyKey: "shop",
    rateKey: "north",
    dedupe: { key: "sql", until: "ended" },
    maxAttempts: 2,
    timeoutSeconds: 60,
    traceparent: "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
  };
  await keyedStatement("keyedInSqlWithEveryOption", everyOption, "north", "south");
}
