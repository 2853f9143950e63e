// What a noisy workspace does. Each abuse prepares itself, starts its loops, and leaves them running.
import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { Pool } from "undici";

/** @typedef {{ url: string, token: string, databaseUrl: string }} Target */
/** @typedef {ReturnType<typeof noisyClient>} Noisy */

/** Counts its answers by status, and does not mind a refusal. @param {Target} target */
export function noisyClient({ url, token, databaseUrl }) {
  const pool = new Pool(url, { pipelining: 1 });
  const headers = { authorization: `Bearer ${token}` };
  /** @type {Record<string, number>} */
  const statuses = {};

  /** @type {(path: string, body?: string | object) => Promise<import("undici").Dispatcher.ResponseData>} */
  async function send(path, body) {
    const payload = typeof body === "string" || Buffer.isBuffer(body) ? body : body && JSON.stringify(body);
    const response = await pool.request({ method: body ? "POST" : "GET", path, headers, body: payload ?? null });
    statuses[response.statusCode] = (statuses[response.statusCode] ?? 0) + 1;
    return response;
  }

  return {
    statuses,
    send,
    /** @type {(path: string, body?: string | object) => Promise<any>} */
    call: async (path, body) => (await send(path, body)).body.json(),
    /** Callers who ask again as soon as they are answered, or 0.1 s after a refusal. */
    loops(/** @type {number} */ count, /** @type {(n: number) => [string, (string | object)?]} */ request) {
      const loop = async (/** @type {number} */ n) => {
        for (;;) {
          const { statusCode, body } = await send(...request(n));
          await once(body.resume(), "end");
          if (statusCode >= 400) await sleep(100);
        }
      };
      for (let n = 0; n < count; n++) loop(n);
    },
    /** @param {string} statement */
    async leaveOpen(statement) {
      const session = new pg.Client(databaseUrl);
      await session.connect();
      await session.query(`begin; ${statement}`);
    },
  };
}

/** @type {(count: number, item?: object) => object[]} */
const items = (count, item = {}) => Array(count).fill(item);
const prepared = (/** @type {object} */ request) => Buffer.from(JSON.stringify({ type: "noise", ...request }));

/** @type {Record<string, { title: string, start: (noisy: Noisy) => Promise<void> | void }>} */
export const ABUSES = {
  submits: {
    title: "500 callers who submit without a pause",
    start: ({ loops }) => loops(500, () => ["/v1/jobs", '{"type": "noise"}']),
  },
  batches: {
    title: "8 callers with batches of 10,000 that share 16 KB of metadata",
    start({ loops }) {
      const batch = prepared({ metadata: { note: "x".repeat(16_000) }, items: items(10_000) });
      loops(8, () => ["/v1/batches", batch]);
    },
  },
  dense: {
    title: "4 callers with batches of 15 MB of dense JSON",
    start({ loops }) {
      const batch = prepared({ items: items(15, { input: items(130_000, { a: 0 }) }) });
      loops(4, () => ["/v1/batches", batch]);
    },
  },
  reads: {
    title: "32 readers of a job of 1 MB",
    async start({ call, loops }) {
      const { jobId } = await call("/v1/jobs", { type: "noise", input: "x".repeat(1_000_000) });
      loops(32, () => [`/v1/jobs/${jobId}`]);
    },
  },
  streams: {
    title: "1,000 streams, and 10 submits a second",
    async start({ call, send }) {
      for (let n = 0; n < 1_000; n++) (await send("/v1/events")).body.resume();
      setInterval(() => call("/v1/jobs", { type: "noise" }), 100);
    },
  },
  lock: {
    title: "40 workers whose batch an open transaction has locked",
    async start({ call, loops, leaveOpen }) {
      const batch = await call("/v1/batches", { type: "noise", items: items(41) });
      const { jobs } = await call("/v1/workers/claim", { types: ["noise"], max: 40, leaseSeconds: 600 });
      await leaveOpen(`select jobdock.cancel('${batch.result.items[40].jobId}')`);
      loops(40, (n) => [
        "/v1/workers/report",
        { reports: [{ jobId: jobs[n].jobId, lease: jobs[n].lease, action: "heartbeat" }] },
      ]);
    },
  },
  key: {
    title: "32 callers whose idempotency key an open transaction holds",
    async start({ loops, leaveOpen }) {
      await leaveOpen(`select jobdock.submit('noisy', 'noise', '{}', '{"idempotencyKey": "held"}')`);
      loops(32, () => ["/v1/jobs", { type: "noise", idempotencyKey: "held" }]);
    },
  },
  loads: {
    title: "8 callers who load files of 20 MB",
    async start({ call, loops }) {
      const { fileId } = await call("/v1/files", `n,word\n${"12345,some words here\n".repeat(900_000)}`);
      /** @type {string[]} */
      const specIds = [];
      while (specIds.length < 2) {
        const { specId } = await call("/v1/specs", { name: "noise", fileId, autoLoad: false });
        await call(`/v1/specs/${specId}/analyze`, { wait: 50 });
        specIds.push(specId);
      }
      loops(8, (n) => [
        "/v1/jobs",
        { type: "data_load", input: { specId: specIds[n % 2], mode: "replace" }, wait: 50 },
      ]);
    },
  },
  webhooks: {
    title: "a held batch of 10,000 that is cancelled, with 10 endpoints that never answer",
    async start({ call }) {
      const silent = createServer((socket) => socket.on("error", () => {}));
      await once(silent.listen(0, "127.0.0.1"), "listening");
      const { port } = /** @type {import("node:net").AddressInfo} */ (silent.address());
      for (let n = 0; n < 10; n++) await call("/v1/webhooks", { url: `http://127.0.0.1:${port}/` });
      const { jobId } = await call("/v1/batches", { type: "noise", requiresRelease: true, items: items(10_000) });
      call(`/v1/jobs/${jobId}/cancel`, {});
    },
  },
};
