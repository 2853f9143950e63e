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

const head = (path, token, length) =>
  `POST ${path} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer ${token}\r\ncontent-length: ${length}\r\n\r\n`;

test("requests beyond the limit are shed with 503, and a caller who leaves frees a place", async (t) => {
  const { call, request } = await install(t, { settings: { JOBDOCK_MAX_REQUESTS: "8" } });
  const { jobId } = await call("POST", "/v1/jobs", { type: "chore" });
  const leave = new AbortController();
  const shed = [];
  const waits = Array.from({ length: 40 }, async () =>
    shed.push(await request(`/v1/jobs/${jobId}?wait=50`, { signal: AbortSignal.any([leave.signal]) })),
  );

  await eventually("all but eight are answered", () => shed.length === 32, 5_000);
  for (const response of shed) {
    assert.equal(response.status, 503);
    assert.match(response.headers.get("retry-after"), /^\d+$/);
  }
  assert.equal((await request("/healthz")).status, 200);

  leave.abort();
  await Promise.allSettled(waits);
  await eventually("there is room again", async () => (await request(`/v1/jobs/${jobId}`)).ok, 5_000);
});

test("large bodies that never finish are shed before they fill the memory", async (t) => {
  const { url, token, replicas, call } = await install(t);
  const body = Buffer.alloc(15 << 20, " ");
  const clients = Array.from({ length: 40 }, () => trail(t, url, head("/v1/batches", token, body.length + 1), body));

  // The server has room for 128 MiB of bodies, which is eight of these.
  await eventually("the rest are shed", () => clients.filter(({ heard }) => / 503 /.test(heard)).length >= 32, 20_000);
  const [, peakKiB] = (await readFile(`/proc/${replicas[0].pid()}/status`, "utf8")).match(/VmHWM:\s+(\d+)/);
  assert(peakKiB < 300 << 10, `600 MiB of bodies took ${peakKiB >> 10} MiB`);
  assert.equal((await call("POST", "/v1/jobs", { type: "chore" })).status, "pending");
});

test("a client that goes quiet is dropped after 30 s", async (t) => {
  const { url, token } = await install(t);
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
});
