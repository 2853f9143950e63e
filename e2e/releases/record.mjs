// Records a release in its folder of tests/fixtures/releases, whose README says what each file is for:
//
//   node e2e/releases/record.mjs 2
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { eventually, runProgram, secret, startDatabase, startServer } from "../support/jobdock.mjs";
import { releasedBinary, releases, releasesFolder } from "../support/releases.mjs";
import { recordDeliveries, recordReads } from "./answers.mjs";
import { playHistory } from "./history/index.mjs";
import { startObjectStore } from "./object-store.mjs";
import { Stage, startEndpoint } from "./stage.mjs";
import * as surface from "./surface.mjs";

const OLDEST_POSTGRES = 15;
/** Stand for the addresses that differ from run to run. The tests know them too. */
const SERVER = "http://server.invalid";
const ENDPOINT = "http://endpoint.invalid";

const release = releases().find(({ name }) => name === process.argv[2]);
assert(release, "name a folder of tests/fixtures/releases that has a release.json");
const program = await releasedBinary(release);
const started = [];

const pathOf = (file) => join(releasesFolder, release.name, file);
const save = (file, text) => writeFile(pathOf(file), `${text}\n`);
const saveJson = (file, value) => save(file, JSON.stringify(value, null, 2));
const anywhere = (stage, text) => text.replaceAll(stage.url, SERVER).replaceAll(stage.endpoint.url, ENDPOINT);

function keep(thing) {
  started.push(thing);
  return thing;
}

/** A database of the release, and the means to run its server, its commands and SQL there. */
async function install(stage, store) {
  const database = keep(await startDatabase());
  const command = (...args) => runProgram(program, database, ...args);
  const psql = (...args) => command("psql", "--", "-XAtq", "-vON_ERROR_STOP=1", ...args);
  return {
    database,
    command,
    psql,
    sql: (statements) => psql("-c", statements),
    /** The audit log does not hear of these changes, which are the recorder's and no part of the history. */
    adjust: (statements) => psql("-c", `set session_replication_role = replica; ${statements}`),
    async serve({ dataWorkers, withObjectStore = false }) {
      const settings = { JOBDOCK_DATA_WORKERS: `${dataWorkers}`, JOBDOCK_WEBHOOK_RETRY_SECONDS: "3600" };
      const server = await startServer(database, { ...settings, ...(withObjectStore && store.settings) }, { program });
      stage.url = server.url;
      return keep(server);
    },
  };
}

/** Plain SQL with no psql commands, so that a driver can run it too. */
async function dump(database) {
  const options = ["--schema=jobdock", "--no-owner", "--rows-per-insert=1000"];
  const { stdout } = await promisify(execFile)("pg_dump", [...options, database.url], { maxBuffer: 2 ** 24 });
  for (const source of ["from database", "by pg_dump"]) {
    const expected = `-- Dumped ${source} version ${OLDEST_POSTGRES}.`;
    assert(stdout.includes(expected), `only a dump of PostgreSQL ${OLDEST_POSTGRES} restores on every later one`);
  }
  return stdout
    .replaceAll(/^\\(un)?restrict .*\n/gm, "")
    .replaceAll(/^--\n-- (Name:|Data for|PostgreSQL database dump).*\n--\n\n/gm, "")
    .replaceAll("\n\n\n", "\n\n")
    .trim();
}

/** The answers come from a restored copy, which is all that a later version gets. */
async function recordAnswers(stage, copy) {
  await copy.psql("-f", pathOf("database.sql"));
  await copy.adjust(`update jobdock.webhooks set url = '${stage.endpoint.url}'`);
  await copy.serve({ dataWorkers: 0 });
  const unchecked = "select count(*) from jobdock.pending_jobs where awaits = 'check'";
  await eventually("the job from SQL is checked", async () => (await copy.sql(unchecked)) === "0");

  await save("reads.json", anywhere(stage, await recordReads(stage, release)));
  await save("mcp-tools.json", await surface.mcpTools(stage));
  const makeDue = () => copy.sql("update jobdock.deliveries set next_attempt_at = now() where next_attempt_at > now()");
  await save("deliveries.json", anywhere(stage, await recordDeliveries(stage, makeDue)));
}

try {
  const stage = new Stage(keep(await startEndpoint()));
  const store = keep(await startObjectStore());
  const original = await install(stage, store);
  await playHistory(stage, original, release);
  await save("database.sql", anywhere(stage, await dump(original.database)));
  await saveJson("contents.json", { secret, ...stage.contents(), ...store.contents() });
  await recordAnswers(stage, await install(stage, store));

  await save("openapi.json", JSON.stringify(JSON.parse(await original.command("openapi"))));
  await saveJson("help.json", await surface.helpTexts(program));
  await saveJson("migrations.json", await surface.migrationChecksums(release));
  await saveJson("operator-sql.json", await surface.operatorSql(original.sql));
} finally {
  for (const thing of started.toReversed()) await thing.stop();
}
