// Needs PgBouncer 1.21 or later, which can pool prepared statements: on the PATH, or named by PGBOUNCER_BIN.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { eventually, startDatabase } from "../support/jobdock.mjs";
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
  await eventually("PgBouncer listens", () => existsSync(join(socketDir, ".s.PGSQL.6432")));
  return {
    url: `postgres:///postgres?host=${socketDir}&port=6432&user=jobdock`,
    async stop() {
      child.kill("SIGKILL");
      await exited;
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
