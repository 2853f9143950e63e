import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { connect } from "node:net";
import { test } from "node:test";
import { eventually } from "../support/jobdock.mjs";
import { install } from "./support/installation.mjs";

/** Sends these pieces and then nothing. */
function trail(t, url, ...pieces) {
  const client = { heard: "", closedAfterMs: null };
  const began = Date.now();
  const socket = connect(new URL(url).port, "127.0.0.1");
  socket.on("data", (text) => {
    client.heard += text;
  });
  socket.on("close", () => {
    client.closedAfterMs = Date.now() - began;
  });
  socket.on("error", () => {});
  for (const piece of pieces) socket.write(piece);
  t.after(() => socket.destroy());
  return client;
}

const HEALTH_CHECK = "GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n";
const waiters = async (request) =>
  Number((await (await request("/metrics")).text()).match(/^jobdock_waiters (\d+)/m)[1]);
const head = (path, token, length) =>
  `POST ${path} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer ${token}\r\ncontent-length: ${length}\r\n\r\n`;

test("requests beyond a workspace's share get 429, beyond the server's limit 503, and leaving frees a place", async (t) => {
  const { url, call, request } = await install(t, { settings: { JOBDOCK_MAX_REQUESTS: "8" } });
  const tenants = [];
  for (const name of ["a", "b", "c"]) {
    await call("POST", "/v1/workspaces", { name });
    const { token } = await call("POST", "/v1/tokens", { subject: name, scopes: ["read"], workspaceIds: [name] });
    const { jobId } = await call("POST", "/v1/jobs", { type: "chore", workspaceId: name });
    tenants.push({ path: `/v1/jobs/${jobId}`, headers: { authorization: `Bearer ${token}` } });
  }
  const leave = new AbortController();
  const waits = [];

  // Each gets two thirds of what the others have left.
  for (const [{ path, headers }, places] of [5, 2, 1].map((places, n) => [tenants[n], places])) {
    const shed = [];
    const before = await waiters(request);
    for (let sent = 1; sent <= places + 10; sent++) {
      const signal = AbortSignal.any([leave.signal]);
      waits.push(fetch(`${url}${path}?wait=50`, { headers, signal }).then((response) => shed.push(response)));
      await eventually("it waits or is shed", async () => (await waiters(request)) + shed.length >= before + sent);
    }
    assert.deepEqual(
      shed.map(({ status }) => status),
      Array(10).fill(places > 1 ? 429 : 503),
    );
    for (const response of shed) assert.match(response.headers.get("retry-after"), /^\d+$/);
  }
  assert.equal((await request("/healthz")).status, 200);

  leave.abort();
  await Promise.allSettled(waits);
  await eventually("there is room again", async () => (await request(tenants[0].path)).ok, 5_000);
});

test("large bodies that never finish are shed before they fill the memory", async (t) => {
  const { url, token, replicas, call } = await install(t);
  const body = Buffer.alloc(15 << 20, " ");
  const clients = Array.from({ length: 40 }, () => trail(t, url, head("/v1/batches", token, body.length + 1), body));

  // Each would take 60 MiB once it is parsed, and a workspace has room for two.
  await eventually("the rest are shed", () => clients.filter(({ heard }) => / 429 /.test(heard)).length >= 38, 20_000);
  const [, peakKiB] = (await readFile(`/proc/${replicas[0].pid()}/status`, "utf8")).match(/VmHWM:\s+(\d+)/);
  assert(peakKiB < 300 << 10, `600 MiB of bodies took ${peakKiB >> 10} MiB`);
  assert.equal((await call("POST", "/v1/jobs", { type: "chore" })).status, "pending");
});

test("an idle connection is closed after JOBDOCK_IDLE_CONNECTION_SECONDS", async (t) => {
  const { url } = await install(t, { settings: { JOBDOCK_IDLE_CONNECTION_SECONDS: "2" } });
  const client = trail(t, url, HEALTH_CHECK);

  assert((await eventually("it is closed", () => client.closedAfterMs, 20_000)) >= 2_000);
  assert.match(client.heard, /^HTTP\/1.1 200 /);
});

test("a client that goes quiet is dropped after 30 s, unless it is between requests", async (t) => {
  const { url, token } = await install(t);
  const idle = trail(t, url, HEALTH_CHECK);
  const clients = {
    "before a word": trail(t, url),
    "in the headers": trail(t, url, "GET /v1/jobs HTTP/1.1\r\nhost: loc"),
    "in a JSON body": trail(t, url, head("/v1/jobs", token, 100), '{"type":'),
    "in a file": trail(t, url, head("/v1/files?name=slow.csv", token, 100), "a,b\n"),
  };

  for (const [when, client] of Object.entries(clients)) {
    const ms = await eventually(`the one that stopped ${when} is dropped`, () => client.closedAfterMs, 40_000);
    assert(ms >= 29_000 && ms < 40_000, `the one that stopped ${when} was dropped after ${ms} ms`);
  }
  assert.match(clients["in a JSON body"].heard, /^HTTP\/1.1 408 /);
  assert.match(clients["in a file"].heard, /^HTTP\/1.1 408 /);
  assert.equal(idle.closedAfterMs, null);
});
