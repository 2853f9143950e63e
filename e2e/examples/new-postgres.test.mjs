// Needs PostgreSQL 15 where Debian installs it, and the programs of a newer one in the folder NEWEST_POSTGRES_BIN.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { test } from "node:test";
import { binary, cleanEnv } from "../support/jobdock.mjs";
import { examplesIn, readPage } from "./support/manual.mjs";

const SET_UP = `
  JOBDOCK_POSTGRES_BIN=/usr/lib/postgresql/15/bin jobdock workspace create main > /dev/null
  jobdock psql -- -Xq -o /dev/null -c "insert into jobdock.job_types (name) values ('echo');
    select jobdock.submit('main', 'echo');
    create view public.mine as select type from jobdock.job_overview"`;

test("the manual's commands move jobs and a user's view to a newer PostgreSQL", async (t) => {
  const folder = await mkdtemp(join(tmpdir(), "jobdock-test-"));
  t.after(() => rm(folder, { recursive: true }));
  const [{ commands }] = examplesIn(await readPage("docs/operate/upgrading.md"));
  const adapted = commands
    .replaceAll("~/.local/share", folder)
    .replace("/usr/lib/postgresql/18/bin", (written) => process.env.NEWEST_POSTGRES_BIN ?? written);

  const script = ["set -e", SET_UP, adapted, "jobdock psql -- -XAtc 'table public.mine'"].join("\n");
  const PATH = dirname(binary) + delimiter + process.env.PATH;
  const env = cleanEnv({ PATH, JOBDOCK_DATA_DIR: join(folder, "jobdock") });
  const printed = execFileSync("bash", ["-c", script], { cwd: folder, env, encoding: "utf8" });
  assert.match(printed, /^PostgreSQL 18\..*\|1\necho\n$/);
});
