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
import * as history from "./history.mjs";
import { Stage, startEndpoint } from "./stage.mjs";
import * as surface from "./surface.mjs";

const OLDEST_POSTGRES = 15;
/** Stand for the addresses that differ from run to run. The tests know them too. */
const SERVER = "http://server.invalid";
const ENDPOINT = "http://endpoint.invalid";

/** The API bounds leases, timeouts and pauses. Put off by a century, they are still open whenever a test runs. */
const PUT_OFF_DEADLINES = `
  update jobdock.running_jobs set
    lease_expires_at = lease_expires_at + interval '100 years', times_out_at = times_out_at + interval '100 years';
  update jobdock.pending_jobs set run_at = run_at + interval '100 years' where run_at < '${history.FAR_OFF}';
  update jobdock.jobs set run_at = pending.run_at
    from jobdock.pending_jobs pending where pending.job_id = id and pending.awaits = 'time';
  update jobdock.deliveries set next_attempt_at = next_attempt_at + interval '100 years';
  update jobdock.webhooks set previous_secret_expires_at = previous_secret_expires_at + interval '100 years';`;

const release = releases().find(({ name }) => name === process.argv[2]);
assert(release, "name a folder of tests/fixtures/releases that has a release.json");
const program = await releasedBinary(release);
const started = [];

const pathOf = (file) => join(releasesFolder, release.name, file);
const save = (file, text) => writeFile(pathOf(file), `${text}\n`);
const saveJson = (file, value) => save(file, JSON.stringify(value, null, 2));
const psql = (database, ...args) => runProgram(program, database, "psql", "--", "-XAtq", "-vON_ERROR_STOP=1", ...args);

function keep(thing) {
  started.push(thing);
  return thing;
}

async function serve(stage, database, dataWorkers) {
  const settings = { JOBDOCK_DATA_WORKERS: dataWorkers, JOBDOCK_WEBHOOK_RETRY_SECONDS: "3600" };
  const server = keep(await startServer(database, settings, { program }));
  stage.url = server.url;
  return server;
}

async function fill(stage, database) {
  const first = await serve(stage, database, "2");
  const grant = ["--subject", "root", "--scopes", "admin,write,release,work", "--all-workspaces", "--expires", "100y"];
  stage.tokens.root = await runProgram(program, database, "token", "create", ...grant);
  await history.setUp(stage);
  await history.endedJobs(stage);
  await history.endedBatches(stage);
  await history.holds(stage);
  await history.specs(stage);
  await history.openJobs(stage);
  await history.keyedRequests(stage);
  await history.openDeliveries(stage);
  await first.stop("SIGKILL");
  await psql(database, "-c", PUT_OFF_DEADLINES);

  const withoutDataWorkers = await serve(stage, database, "0");
  await history.pendingAnalysis(stage);
  await withoutDataWorkers.stop();

  // With no server running, nobody checks its input.
  stage.jobs.unchecked = await psql(database, "-c", `select jobdock.submit('acme', 'report', '{"month": "2030-02"}')`);
  await psql(database, "-c", `update jobdock.webhooks set url = '${ENDPOINT}'`);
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
  await psql(copy, "-f", pathOf("database.sql"));
  await psql(copy, "-c", `update jobdock.webhooks set url = '${stage.endpoint.url}'`);
  await serve(stage, copy, "0");
  const unchecked = "select count(*) from jobdock.pending_jobs where awaits = 'check'";
  await eventually("the job from SQL is checked", async () => (await psql(copy, "-c", unchecked)) === "0");

  const anywhere = (text) => text.replaceAll(stage.url, SERVER).replaceAll(stage.endpoint.url, ENDPOINT);
  await save("reads.json", anywhere(await recordReads(stage)));
  await save("mcp-tools.json", await surface.mcpTools(stage));
  const makeDue = () =>
    psql(copy, "-c", "update jobdock.deliveries set next_attempt_at = now() where next_attempt_at > now()");
  await save("deliveries.json", anywhere(await recordDeliveries(stage, makeDue)));
}

try {
  const stage = new Stage(keep(await startEndpoint()));
  const original = keep(await startDatabase());
  await fill(stage, original);
  await save("database.sql", await dump(original));
  await saveJson("contents.json", { secret, ...stage.contents() });
  await recordAnswers(stage, keep(await startDatabase()));

  await save("openapi.json", JSON.stringify(JSON.parse(await runProgram(program, original, "openapi"))));
  await saveJson("help.json", await surface.helpTexts(program));
  await saveJson("migrations.json", await surface.migrationChecksums(release));
  await saveJson("called-functions.json", await surface.calledFunctions(release));
} finally {
  for (const thing of started.toReversed()) await thing.stop();
}
