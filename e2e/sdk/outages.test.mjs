// The only server stops, as it does for an upgrade, and comes back on the same port.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { startProxy } from "../mcp/support/proxy.mjs";
import { eventually, issueToken, restClient, startDatabase, startServer } from "../support/jobdock.mjs";
import { clients, workers } from "./support/languages.mjs";

const LEASE_SECONDS = 2;
/** Above 16 MiB, a worker tries a report only a few times. */
const LARGE_RESULT_BYTES = 17 << 20;
const LIMITS = { JOBDOCK_MAX_BATCH_BYTES: String(32 << 20), JOBDOCK_MAX_JSON_BYTES: String(20 << 20) };

const database = await startDatabase();
let server = await startServer(database, LIMITS);
const proxy = await startProxy([server.url]);
after(async () => {
  await proxy.stop();
  await server.stop();
  await database.stop();
});

const ROUTES = { "refused connections": server.url, "a proxy's 502": proxy.url };
const adminToken = await issueToken(database, "admin,write,work");
const admin = restClient(server.url, adminToken);
for (const sdk of Object.values(workers)) await sdk.syncTypes({ JOBDOCK_URL: server.url, JOBDOCK_TOKEN: adminToken });
let workspaces = 0;

async function newWorkspace() {
  const { workspaceId } = await admin("POST", "/v1/workspaces", { name: `team-${++workspaces}` });
  const grant = { subject: "agent", scopes: ["write", "work"], workspaceIds: [workspaceId] };
  const { token } = await admin("POST", "/v1/tokens", grant);
  return { token, rest: restClient(server.url, token) };
}

async function withoutServer(during) {
  await server.stop();
  try {
    return await during();
  } finally {
    server = await startServer(database, { ...LIMITS, JOBDOCK_LISTEN: new URL(server.url).host });
  }
}

for (const [language, sdk] of Object.entries(workers)) {
  for (const [fault, url] of Object.entries(ROUTES)) {
    test(`${language}: a worker loses nothing to ${fault} for three leases`, { timeout: 120_000 }, async (t) => {
      const { token, rest } = await newWorkspace();
      const submit = async (type, input) => (await rest("POST", "/v1/jobs", { type, input, maxAttempts: 1 })).jobId;
      const ended = (jobId) => rest("GET", `/v1/jobs/${jobId}?wait=45`);
      const large = await submit("nap", { seconds: 1, resultBytes: LARGE_RESULT_BYTES });
      const small = await submit("nap", { seconds: 2, resultBytes: 3 });
      const saving = await submit("save_later", { seconds: 2 });
      const long = await submit("nap", { seconds: 600 });
      const worker = sdk.start(t, { JOBDOCK_URL: url, JOBDOCK_TOKEN: token }, { leaseSeconds: LEASE_SECONDS });
      await eventually("all run", () => worker.marks.length >= 4);

      await withoutServer(() => sleep(3 * LEASE_SECONDS * 1000));
      // The server's own extension of the leases is over by then.
      await sleep(2 * LEASE_SECONDS * 1000);

      assert.equal((await ended(small)).result, "zzz");
      assert.equal((await ended(large)).result?.length, LARGE_RESULT_BYTES);
      const { status, outputFiles } = await ended(saving);
      assert.deepEqual([status, outputFiles.map((file) => file.name)], ["completed", ["late.txt"]]);
      assert.equal((await rest("GET", `/v1/jobs/${long}`)).status, "processing");
      assert.ok(!worker.marks.includes("stopped"));
      assert.equal((await ended(await submit("square", 5))).result, 25);
    });
  }
}

test("every client rides out 35 seconds with no server, but keeps to a timeout", { timeout: 180_000 }, async (t) => {
  const { token, rest } = await newWorkspace();
  const { jobId } = await rest("POST", "/v1/jobs", { type: "unserved" });
  const ways = Object.values(clients).flatMap((connect) => Object.values(ROUTES).map((url) => ({ connect, url })));
  /** Each call has a client of its own, since the Python driver makes one call at a time. */
  const onAll = (call) => Promise.all(ways.map(({ connect, url }) => call(connect(t, { url, token }))));
  const results = onAll((client) => client.result(jobId));
  const watched = onAll((client) => client.watch(jobId));

  const { submitted } = await withoutServer(async () => {
    const submitted = onAll((client) => client.submit("square", 1));
    await onAll((client) => assert.rejects(client.wait(jobId, { timeout: 1 }), { name: "WaitTimeout" }));
    await sleep(35_000);
    return { submitted };
  });
  const [{ lease }] = (await rest("POST", "/v1/workers/claim", { types: ["unserved"] })).jobs;
  await rest("POST", "/v1/workers/report", { reports: [{ jobId, lease, action: "complete", result: 7 }] });

  for (const result of await results) assert.equal(result, 7);
  for (const changes of await watched) assert.equal(changes.at(-1).status, "completed");
  const ids = (jobs) => jobs.map((job) => job.jobId).sort();
  assert.deepEqual(ids(await submitted), ids((await rest("GET", "/v1/jobs?type=square")).items));
});
