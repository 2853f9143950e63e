// Callers that take jobs through their whole life, from submit to completion.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { completions } from "../queues/jobdock.mjs";
import { httpClient } from "./http.mjs";
import { BATCH, CALLERS } from "./measure.mjs";

/** @import { Jobdock } from "../queues/jobdock.mjs" */
/** @typedef {keyof typeof MANNERS} MannerName */

export const MANNERS = {
  single: { title: "one at a time, by 32 callers", callers: CALLERS, atOnce: 1 },
  bulk: { title: "1,000 at a time, by 3 callers", callers: 3, atOnce: BATCH },
};

/** Of 100 bytes as JSON. */
const payload = () => ({ text: randomBytes(66).toString("base64") });

/**
 * Submits, claims and completes jobs while `goesOn` says so, and gives their number.
 * @param {Jobdock} queue
 * @param {MannerName} manner
 * @param {(submitted: number) => boolean} goesOn
 */
export async function runJobs(queue, manner, goesOn) {
  const { callers, atOnce } = MANNERS[manner];
  const worker = httpClient(queue.access.url, queue.access.token);
  let submitted = 0;

  async function caller() {
    while (goesOn(submitted)) {
      submitted += atOnce;
      const items = Array.from({ length: atOnce }, () => ({ input: payload() }));
      const [path, request] = atOnce === 1 ? ["/v1/jobs", items[0]] : ["/v1/batches", { items }];
      await queue.user.call("POST", path, { type: "noop", ...request });
      for (let left = atOnce; left > 0; ) {
        const claimed = await worker.call("POST", "/v1/workers/claim", { types: ["noop"], max: left, wait: 5 });
        const reports = completions(claimed.jobs).reports.map((report) => ({ ...report, result: payload() }));
        const { results } = await worker.call("POST", "/v1/workers/report", { reports });
        for (const { outcome } of results) assert.equal(outcome, "ok");
        left -= reports.length;
      }
    }
  }
  await Promise.all(Array.from({ length: callers }, caller));
  await worker.close();
  return submitted;
}
