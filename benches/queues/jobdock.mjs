// Jobdock as users reach it: over HTTP, with a token, and with its default settings.
import assert from "node:assert/strict";
import { issueToken, jobdock, startServer } from "../support/harness.mjs";
import { httpClient } from "../support/http.mjs";

/** @import { Payload, Work } from "./queue.mjs" */
/** @typedef {Awaited<ReturnType<typeof open>>} Jobdock */
/** @typedef {{ jobId: string, lease: string, input: Payload }} Claimed */

const LOOPS = Number(process.env.WORKER_LOOPS ?? 3);
const CLAIM = Number(process.env.WORKER_CLAIM ?? 1000);

/** @param {Claimed[]} jobs */
export const completions = (jobs) => ({
  reports: jobs.map(({ jobId, lease }) => ({ jobId, lease, action: "complete" })),
});

/** Takes no more than `jobs`, so that it can drain a part of a backlog. @type {Work} */
export function work({ url, token = "", jobs: unclaimed, loners, inOneCall }, handle) {
  const { call } = httpClient(url, token);
  /** @type {(route: string, body: object) => Promise<Claimed[]>} */
  const post = async (route, body) => {
    const { jobs, results = [] } = await call("POST", `/v1/workers/${route}`, body);
    for (const { outcome } of results) assert.equal(outcome, "ok");
    return jobs;
  };
  const loop = async (/** @type {string} */ worker) => {
    let carried = {};
    while (unclaimed > 0) {
      const max = Math.min(loners ? 1 : CLAIM, unclaimed);
      unclaimed -= max;
      const jobs = await post("claim", { types: ["noop"], max, wait: 30, worker, ...carried });
      unclaimed += max - jobs.length;
      carried = {};
      if (jobs.length === 0) continue;
      for (const job of jobs) handle(job.input);
      if (inOneCall && unclaimed > 0) carried = completions(jobs);
      else await post("report", completions(jobs));
    }
  };
  return Promise.all(Array.from({ length: loners ?? LOOPS }, (_, n) => loop(`worker ${n}`)));
}

/** Submits to the workspace `main`, and works for all. @param {import("../support/postgres.mjs").Database} database */
export async function open(database) {
  const server = await startServer(database);
  await jobdock(database, "workspace", "create", "main");
  const token = await issueToken(database, "write,release", "main");
  const operatorToken = await issueToken(database, "admin,write,work");
  const [user, operator] = [httpClient(server.url, token), httpClient(server.url, operatorToken)];
  await operator.call("PUT", "/v1/job-types/noop", {});

  return {
    module: import.meta.url,
    access: { url: server.url, token: await issueToken(database, "work") },
    serverPid: server.pid,
    token,
    user,
    operator,
    add: (/** @type {Payload} */ input) => user.call("POST", "/v1/jobs", { type: "noop", input }),
    addMany: (/** @type {Payload[]} */ inputs) =>
      user.call("POST", "/v1/batches", { type: "noop", items: inputs.map((input) => ({ input })) }),
    status: (/** @type {string} */ id) => user.call("GET", `/v1/status?jobId=${id}`),
    async progress(/** @type {string} */ id) {
      const answer = await user.call("GET", `/v1/status?jobId=${id}&fields=status,progress`);
      assert(answer.jobId === id && answer.status && Object.keys(answer).length === 3, "other keys were answered");
      return answer;
    },
    waitingIds: () => database.column("select job_id from jobdock.pending_jobs where type = 'noop'"),
    busy: async () => (await database.count("(select from jobdock.running_jobs where type = 'noop' limit 1) job")) > 0,
    completed: () => database.count("jobdock.ended_jobs where type = 'noop' and status = 'completed'"),
    async close() {
      await Promise.all([user.close(), operator.close()]);
      await server.stop();
    },
  };
}
