import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { promisify } from "node:util";
import { binary, cleanEnv, jobdock, secret, startDatabase } from "../support/jobdock.mjs";
import { awaitCompletion, cleanupOf, completeNext, deploy, mainFlow } from "./support/flow.mjs";
import { startPgBouncer } from "./support/pgbouncer.mjs";

test("behind transaction pooling with a listener URL, all works and news crosses replicas at once", async (t) => {
  const keep = cleanupOf(t);
  const database = keep(await startDatabase());
  const pooler = keep(await startPgBouncer(database));
  const deployment = await deploy(keep, pooler, { JOBDOCK_LISTENER_DATABASE_URL: database.url });
  await mainFlow(deployment);

  // Without notices a waiter would look again only after 3.5 s or more.
  const { call, other } = deployment;
  for (let round = 0; round < 5; round++) {
    const { jobId } = await call("POST", "/v1/jobs", { type: "chore" });
    const began = Date.now();
    await Promise.all([awaitCompletion(call, jobId), completeNext(other)]);
    assert(Date.now() - began < 2_000, `the waiter heard after ${Date.now() - began} ms`);
  }
});

test("behind transaction pooling without a listener URL, all still works", async (t) => {
  const keep = cleanupOf(t);
  const pooler = keep(await startPgBouncer(keep(await startDatabase())));

  await mainFlow(await deploy(keep, pooler));
});

test("behind a pooler, a stricter isolation level is refused with advice, and all works once it is followed", async (t) => {
  const keep = cleanupOf(t);
  const database = keep(await startDatabase());
  const sql = (text) => jobdock(database, "psql", "--", "-XAtc", text);
  await sql("alter database postgres set default_transaction_isolation = 'repeatable read'");
  const pooler = keep(await startPgBouncer(database));

  const env = cleanEnv({ DATABASE_URL: pooler.url, JOBDOCK_SECRET: secret, JOBDOCK_LISTEN: "127.0.0.1:0" });
  const serving = promisify(execFile)(binary, ["serve"], { env, cwd: database.dataDir, timeout: 20_000 });
  const { code, stderr } = await serving.catch((error) => error);
  assert.equal(code, 1, stderr);
  const advice = stderr.match(/alter role ROLE set .*'read committed'/);
  assert(advice, stderr);

  await sql(advice[0].replace("ROLE", "jobdock"));
  // The pooler's open connections keep the old level, so the advice must say if they have to go.
  const isToldToRestart = /restart|reconnect/i.test(stderr);
  if (isToldToRestart) await pooler.stop();
  await mainFlow(await deploy(keep, isToldToRestart ? keep(await startPgBouncer(database)) : pooler));
});
