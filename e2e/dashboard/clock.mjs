// Gives the stage's PostgreSQL a clock that tests can set, by libfaketime. Import this before the stage.
//
// Jobdock takes its times from the database. The server and the browser keep the real time, so tests set the clock
// to the past, and only ever move it on.
import { execFileSync } from "node:child_process";
import { chmodSync, globSync, mkdtempSync, readdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const [library] = globSync("/usr/{lib,lib/*,local/lib}/faketime/libfaketime.so.1");
if (!library) throw new Error("These tests need libfaketime.");
const programs =
  process.env.JOBDOCK_POSTGRES_BIN ?? execFileSync("pg_config", ["--bindir"], { encoding: "utf8" }).trim();

const folder = mkdtempSync(join(tmpdir(), "jobdock-test-"));
const offsetFile = join(folder, "offset");
chmodSync(folder, 0o755);
process.on("exit", () => rmSync(folder, { recursive: true }));

for (const name of readdirSync(programs)) if (name !== "pg_ctl") symlinkSync(join(programs, name), join(folder, name));
const settings = `LD_PRELOAD=${library} FAKETIME_TIMESTAMP_FILE=${offsetFile} FAKETIME_NO_CACHE=1 DONT_FAKE_MONOTONIC=1`;
writeFileSync(join(folder, "pg_ctl"), `#!/bin/sh\n${settings} exec ${programs}/pg_ctl "$@"\n`, { mode: 0o755 });
process.env.JOBDOCK_POSTGRES_BIN = folder;

export const [SECOND, MINUTE, HOUR, DAY] = [1_000, 60_000, 3_600_000, 86_400_000];
let offsetMs = 0;

function setOffset(ms) {
  offsetMs = ms;
  // Renamed, so that nobody reads half of it.
  writeFileSync(`${offsetFile}.new`, `${ms < 0 ? "" : "+"}${ms / SECOND}`, { mode: 0o644 });
  renameSync(`${offsetFile}.new`, offsetFile);
}

/** It runs on from each time that it is set to. */
export const clock = {
  now: () => Date.now() + offsetMs,
  set: (time) => setOffset(time - Date.now()),
  advance: (ms) => setOffset(offsetMs + ms),
};

setOffset(-100 * DAY);
