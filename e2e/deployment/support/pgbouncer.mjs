// Needs PgBouncer 1.21 or later, which can pool prepared statements: on the PATH, or named by PGBOUNCER_BIN.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { eventually } from "../../support/jobdock.mjs";

const program = process.env.PGBOUNCER_BIN ?? "pgbouncer";

/** It runs as PostgreSQL's user, and keeps its socket beside PostgreSQL's. */
export async function startPgBouncer({ socketDir }) {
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
