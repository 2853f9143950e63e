// Needs PgBouncer 1.21 or later, which can pool prepared statements: on the PATH, or named by PGBOUNCER_BIN.
import assert from "node:assert/strict";
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { binary, cleanEnv, eventually, jobdock, secret, startDatabase } from "../support/jobdock.mjs";
import { awaitCompletion, cleanupOf, completeNext, deploy, mainFlow } from "./support/flow.mjs";

const program = process.env.PGBOUNCER_BIN ?? "pgbouncer";

/** It runs as PostgreSQL's user, and keeps its socket beside PostgreSQL's. */
async function startPgBouncer({ socketDir }) {
  const version = execFileSync(program, ["--version"], { encoding: "utf8" }).match(/[\d.]+/)[0];
  assert(version.localeCompare("1.21", "en", { numeric: true }) >= 0, `PgBouncer ${version} is too old`);
  const config = join(socketDir, "pgbouncer.ini");
  await writeFile(
    config,
    `[databases]
postgres = host=${socketDir} port=5432 user=jobdock
[pgbouncer]
unix_socket_dir = ${socketDir}
listen_port = 6432
auth_type = any
pool_mode = transaction
max_prepared_statements = 200
; Few server connections, taken in turn, so that no client can count on having the same one twice.
default_pool_size = 6
server_round_robin = 1
`,
  );
  const { uid, gid } = await stat(socketDir);
  const child = spawn(program, ["--quiet", config], { uid, gid, stdio: "inherit" });
  const exited = once(child, "exit");
  const socket = join(socketDir, ".s.PGSQL.6432");
  await eventually("PgBouncer listens", () => existsSync(socket));
  return {
    url: `postgres:///postgres?host=${socketDir}&port=6432&user=jobdock`,
    async stop() {
      child.kill("SIGKILL");
      await exited;
      await rm(socket, { force: true });
    },
  };
}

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
