// Upgrades as an operator does them. The first run builds the newest release: see ../support/releases.mjs.
import assert from "node:assert/strict";
import { test } from "node:test";
import { startProxy } from "../mcp/support/proxy.mjs";
import { binary, cleanEnv, eventually, restClient, startDatabase } from "../support/jobdock.mjs";
import { releasedBinary, releasedSdks, releases } from "../support/releases.mjs";
import { awaitCompletion, cleanupOf, mainFlow, setUp } from "./support/flow.mjs";
import { startPgBouncer } from "./support/pgbouncer.mjs";
import { assertEndWithoutError, launch, launchOn, listening } from "./support/processes.mjs";
import { connect, dump } from "./support/sql.mjs";
import { startTraffic } from "./support/traffic/index.mjs";

const LIMIT = { timeout: 120_000 };
/** A pooler's idle sessions count as a server's for three seconds, and then the upgrade itself takes a moment. */
const SOON_MS = 10_000;
const ASKED_TO_LEAVE = /waits to upgrade the database, so this server stops/;

const release = releases().at(-1);
const released = await releasedBinary(release);

const launchTwoServers = (keep, database, program) => [1, 2].map(() => keep(launchOn(database, program, "serve")));
const stopAll = (servers) => Promise.all(servers.map((server) => server.stop()));

/** Two servers of `program`, on a database that nothing else has touched. */
async function install(keep, database, program) {
  const servers = await Promise.all(launchTwoServers(keep, database, program).map(listening));
  return setUp(keep, database, servers, program);
}

/** The one address that callers know. It answers 502 for a server that has gone. */
async function startAddress(keep, servers) {
  const targets = servers.map(({ url }) => url);
  const { url } = keep(await startProxy(targets));
  return { url, leadTo: (server) => targets.splice(0, targets.length, server.url) };
}

/** Makes the running servers stand for an earlier version. */
async function outdate(keep, database) {
  const sql = await connect(keep, database);
  await sql("update jobdock.installation set version = '0.2.9'");
}

test(
  `callers see only a pause in an upgrade from ${release.version}, which then refuses to start`,
  LIMIT,
  async (t) => {
    const keep = cleanupOf(t);
    const database = keep(await startDatabase());
    const { servers: old, token } = await install(keep, database, released);
    const address = await startAddress(keep, old);
    // Its own workers and clients, which go on with the new server. They need a lease that outlasts the pause.
    const version = { program: released, leaseSeconds: 60, ...(await releasedSdks(release)) };
    const traffic = await startTraffic(t, keep, { database, url: address.url, token }, version);
    await traffic.isServed();

    const migration = keep(launchOn(database, binary, "migrate"));
    await migration.says(/waits for you to stop these servers/);
    await traffic.isServed();
    assert(!migration.hasEnded, migration.log);

    await stopAll(old);
    await assertEndWithoutError([...old, migration]);
    const current = await listening(keep(launchOn(database, binary, "serve")));
    address.leadTo(current);
    await traffic.isServed();
    await traffic.assertOnlyPaused();
    await current.stop();
    await assertEndWithoutError([current]);

    const upgraded = await dump(database);
    for (const command of ["serve", "migrate"]) {
      const refusing = keep(launchOn(database, released, command));
      assert.equal(await refusing.exitCode(), 1, refusing.log);
      // It cannot name the newer version. It stops at a table of its own that the upgrade has dropped.
      assert.match(refusing.log, /relation "jobdock.routines" does not exist/);
    }
    assert.deepEqual(await dump(database), upgraded);
  },
);

test("callers see only a pause in an upgrade for which two servers leave by themselves", LIMIT, async (t) => {
  const keep = cleanupOf(t);
  const database = keep(await startDatabase());
  const { servers: old, token } = await install(keep, database, binary);
  const address = await startAddress(keep, old);
  const traffic = await startTraffic(t, keep, { database, url: address.url, token });
  const reader = await connect(keep, database);
  await traffic.isServed();

  await outdate(keep, database);
  const current = keep(launchOn(database, binary, "serve"));
  await Promise.any(old.map((server) => server.says(ASKED_TO_LEAVE)));
  // The upgrade has to wait for this transaction, which makes the gap as long as a slow migration would.
  await reader("begin; select count(*) from jobdock.job_overview");
  await assertEndWithoutError(old);
  await traffic.outlastLeases();
  await reader("commit");

  address.leadTo(await listening(current));
  await Promise.all([traffic.isServed(), traffic.outlastExtension()]);
  await traffic.assertOnlyPaused();
  await current.stop();
  await assertEndWithoutError([current]);
});

/** Waits until each new server has logged `complaint`, and fails as soon as one has gone ahead. */
function assertStillWait(successors, complaint, old) {
  return eventually(`the new servers log ${complaint}`, () => {
    const hasUpgraded = successors.some(({ output }) => output.includes("listening"));
    assert(
      !hasUpgraded,
      `a new server did not wait for the old ones. One of them logged:\n${old[0].log.slice(0, 1000)}`,
    );
    return successors.every(({ log }) => complaint.test(log));
  });
}

/** For the moment when the old servers have gone. */
async function assertTakeOverSoon(t, successors, deployment) {
  const began = Date.now();
  const servers = await Promise.all(successors.map(listening));
  const pauseMs = Date.now() - began;
  assert(pauseMs < SOON_MS, `the new servers listened only after ${pauseMs} ms`);
  t.diagnostic(`The new servers listened after ${pauseMs} ms`);

  const [call, other] = servers.map(({ url }) => restClient(url, deployment.token));
  await mainFlow({ ...deployment, call, other });
  await stopAll(servers);
  await assertEndWithoutError([...deployment.servers, ...servers]);
}

// The main flow also runs before each upgrade, so that the pooler's sessions keep the old servers' prepared statements.
test(`behind PgBouncer, an upgrade waits until the servers of ${release.version} are stopped`, LIMIT, async (t) => {
  const keep = cleanupOf(t);
  const pooler = keep(await startPgBouncer(keep(await startDatabase())));
  const deployment = await install(keep, pooler, released);

  const successors = launchTwoServers(keep, pooler, binary);
  // Idle servers are the hardest to see through a pooler, so they stay idle until the complaint is repeated.
  await assertStillWait(successors, /(waits for you to stop these servers.*){2}/s, deployment.servers);
  await mainFlow(deployment);

  await stopAll(deployment.servers);
  await assertTakeOverSoon(t, successors, deployment);
});

test("behind PgBouncer, an upgrade waits until the servers have left by themselves", LIMIT, async (t) => {
  const keep = cleanupOf(t);
  const database = keep(await startDatabase());
  const pooler = keep(await startPgBouncer(database));
  const deployment = await install(keep, pooler, binary);
  await mainFlow(deployment);

  await outdate(keep, database);
  const successors = launchTwoServers(keep, pooler, binary);
  await assertStillWait(successors, /waits for these servers to leave/, deployment.servers);
  for (const server of deployment.servers) await server.says(ASKED_TO_LEAVE);
  await assertEndWithoutError(deployment.servers);
  for (const { output } of successors) assert.doesNotMatch(output, /listening/);

  await assertTakeOverSoon(t, successors, deployment);
});

// A worker that was started before its binary was replaced runs today's `jobdock report`.
for (const [whose, reporter] of Object.entries({ "its own": released, "today's": binary })) {
  test(`the worker of ${release.version} serves today's server, with ${whose} report command`, LIMIT, async (t) => {
    const keep = cleanupOf(t);
    const { servers, token, call } = await install(keep, keep(await startDatabase()), binary);
    const script = `
      "$0" report --stage shouting --progress 50 && "$0" report --commit || exit 65
      tr a-z A-Z < "$JOBDOCK_INPUT_DIR/note.txt" > "$JOBDOCK_OUTPUT_DIR/loud.txt"
      echo "Shouted." >&2
      cat`;
    const env = cleanEnv({ JOBDOCK_URL: servers[0].url, JOBDOCK_TOKEN: token });
    const worker = keep(launch(released, ["work", "chore", "--", "sh", "-c", script, reporter], env));

    const { fileId } = await call("POST", "/v1/uploads", { name: "note.txt", content: "hello" });
    const { jobId } = await call("POST", "/v1/jobs", { type: "chore", input: { n: 1 }, inputFileIds: [fileId] });
    const job = await awaitCompletion(call, jobId);
    assert.deepEqual([job.result, job.stage, job.attempt], [{ n: 1 }, "shouting", 1]);
    assert.equal(await (await fetch(job.outputFiles[0].downloadUrl)).text(), "HELLO");
    assert((await call("GET", `/v1/jobs/${jobId}/logs`)).items.some(({ message }) => message === "Shouted."));

    await worker.stop();
    await stopAll(servers);
    await assertEndWithoutError([worker, ...servers]);
  });
}
