import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { jobdock, restClient, startDatabase, startServer } from "../support/jobdock.mjs";
import * as flow from "./support/flow.mjs";

const run = promisify(execFile);

test("jobs, files, tables, tokens and webhooks go on working after pg_dump and pg_restore", async (t) => {
  const keep = flow.cleanupOf(t);
  const [original, restored] = [keep(await startDatabase()), keep(await startDatabase())];
  const before = await flow.deploy(keep, original);
  const specId = await flow.loadCities(before.call);
  const held = await flow.holdExport(before.call, specId);
  const keyed = { type: "chore", idempotencyKey: "once" };
  await before.call("POST", "/v1/jobs", keyed);
  const done = await flow.awaitCompletion(before.call, await flow.completeNext(before.call, { answer: 42 }));
  await before.call("POST", "/v1/jobs", { type: "chore" });
  const claimed = await before.call("POST", "/v1/workers/claim", { types: ["chore"], leaseSeconds: 300 });
  const waiting = await before.call("POST", "/v1/jobs", { type: "chore" });

  const dump = join(original.dataDir, "backup.dump");
  await run("pg_dump", ["--format=custom", "--schema=jobdock", "--file", dump, original.url]);
  await Promise.all(before.servers.map((server) => server.stop()));
  await run("pg_restore", ["--exit-on-error", "--dbname", restored.url, dump]);
  const call = restClient(keep(await startServer(restored)).url, before.token);

  await t.test("a finished job keeps its result and its idempotency key", async () => {
    const again = await call("POST", "/v1/jobs", keyed);
    assert.deepEqual([again.jobId, again.result], [done.jobId, { answer: 42 }]);
  });

  await t.test("a running job's lease holds, and a waiting job is claimed", async () => {
    const reports = claimed.jobs.map(({ jobId, lease }) => ({ jobId, lease, action: "complete" }));
    assert.equal((await call("POST", "/v1/workers/report", { reports })).results[0].outcome, "ok");
    assert.equal(await flow.completeNext(call), waiting.jobId);
  });

  await t.test("a held file is released, and its webhook has the old secret's signature", async () => {
    assert.equal(await flow.releaseExport({ ...before, call }, held), flow.CSV);
  });

  await t.test("a table is searched, and takes more rows from its stored file", async () => {
    assert.equal((await flow.search(call, specId, "lisbon")).length, 1);
    const load = await flow.runJob(call, { type: "data_load", input: { specId, mode: "append" } });
    assert.equal(load.result.rowCount, 4);
  });

  await t.test("the operator's functions are still closed to other roles", async () => {
    const open = "select has_function_privilege('public', 'jobdock.release'::regproc, 'execute')";
    assert.equal(await jobdock(restored, "psql", "--", "-XAtc", open), "f");
  });
});

test("after pg_restore --no-acl, a role may call only what it is granted", async (t) => {
  const keep = flow.cleanupOf(t);
  const [original, restored] = [keep(await startDatabase()), keep(await startDatabase())];
  const { call, servers } = await flow.deploy(keep, original);
  const held = await call("POST", "/v1/jobs", { type: "chore", requiresRelease: true });
  await flow.completeNext(call);
  const ended = await call("POST", "/v1/jobs", { type: "chore" });
  await call("POST", `/v1/jobs/${ended.jobId}/cancel`);
  const waiting = await call("POST", "/v1/jobs", { type: "chore" });
  await Promise.all(servers.map((server) => server.stop()));

  const dump = join(original.dataDir, "backup.dump");
  await run("pg_dump", ["--format=custom", "--schema=jobdock", "--file", dump, original.url]);
  await run("pg_restore", ["--exit-on-error", "--no-acl", "--dbname", restored.url, dump]);

  // Not through `jobdock psql`, so that no command of Jobdock's has touched the database.
  const sql = async (role, text) => (await run("psql", ["-XAtc", text, `${restored.url}&user=${role}`])).stdout.trim();
  await sql("jobdock", "create role app login; create role visitor login");
  await sql(
    "jobdock",
    "grant usage on schema jobdock to app, visitor; grant execute on function jobdock.submit to app",
  );
  const submit = "select jobdock.submit('main', 'chore')";
  const targets = { release: held, reject: held, cancel: waiting, retry: ended };

  async function onlyTheGrantHolds() {
    assert.match(await sql("app", submit), /^[\da-f-]{36}$/);
    for (const [name, { jobId }] of Object.entries(targets)) {
      const denied = new RegExp(`permission denied for function ${name}`);
      await assert.rejects(sql("app", `select jobdock.${name}('${jobId}')`), denied);
    }
    await assert.rejects(sql("visitor", submit), /permission denied for function submit/);
  }

  await t.test("it submits, and cannot release, reject, cancel or retry, before Jobdock has run", onlyTheGrantHolds);

  await t.test("it cannot go round them by way of an internal function", async () => {
    const decide = `set search_path = jobdock; select grant_release(null, '${held.jobId}', 'app', null)`;
    await assert.rejects(sql("app", decide), /permission denied/);
  });

  await t.test("the same holds after jobdock migrate", async () => {
    await jobdock(restored, "migrate");
    await onlyTheGrantHolds();
  });

  await t.test("a grant of submit to everyone survives a later start, and opens nothing else", async () => {
    await sql("jobdock", "grant execute on function jobdock.submit to public");
    keep(await startServer(restored));
    assert.match(await sql("visitor", submit), /^[\da-f-]{36}$/);
    await assert.rejects(sql("visitor", `select jobdock.cancel('${waiting.jobId}')`), /permission denied for function/);
  });
});
