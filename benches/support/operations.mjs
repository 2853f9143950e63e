// The operations on jobs that both MCP and REST offer, with the arguments of each call and a check of its answer.
import assert from "node:assert/strict";
import { completions } from "../queues/jobdock.mjs";
import { callMany } from "./measure.mjs";

/** @import { Jobdock } from "../queues/jobdock.mjs" */
/** @typedef {Record<string, any>} Arguments */

/**
 * @typedef {object} Operation
 * @property {string} tool
 * @property {string} route Its method and path in REST.
 * @property {(n: number) => Arguments | Promise<Arguments>} prepare Gives the tool's arguments for a call, untimed.
 * @property {(args: Arguments) => Arguments} [forRest] If REST takes other arguments than the tool.
 * @property {(answer: any, args: Arguments) => boolean} isRight
 */

/** The length of each batch, list and log. MCP would cut a much longer list, and so do less than REST. */
const PAGE = 10;

/** @type {<T>(make: (n: number) => T) => T[]} */
const pageOf = (make) => Array.from({ length: PAGE }, (_, n) => make(n));
const BATCH_REQUEST = { type: "noop", items: pageOf((n) => ({ input: { n } })) };

/** @type {Operation["isRight"]} */
const isWholePage = ({ items, truncated }) => items.length === PAGE && !truncated;
/** @type {Operation["isRight"]} */
const isThatCompletedJob = (job, { jobId }) => job.jobId === jobId && job.status === "completed";
/** @type {Operation["isRight"]} */
const isNewJob = (job, { jobId }) => job.jobId !== jobId && job.status === "pending";

/** Batches whose items have completed with a log and steps. @param {Jobdock} queue @param {number} count */
async function completeBatches({ user, operator }, count) {
  const work = { logs: pageOf(String), steps: Object.fromEntries(pageOf((n) => [`step ${n}`, n])), result: { n: 1 } };
  const batches = [];
  while (batches.length < count) {
    const batch = await user.call("POST", "/v1/batches", BATCH_REQUEST);
    const { jobs } = await operator.call("POST", "/v1/workers/claim", { types: ["noop"], max: PAGE, wait: 30 });
    const reports = completions(jobs).reports.map((report) => ({ ...report, ...work }));
    await operator.call("POST", "/v1/workers/report", { reports });
    assert.equal(reports.length, PAGE);
    batches.push({ batchId: batch.jobId, itemIds: reports.map(({ jobId }) => jobId) });
  }
  return batches;
}

/**
 * @param {Jobdock} queue
 * @param {number} batchCount The reads are spread over the jobs of that many batches.
 * @returns {Promise<Operation[]>}
 */
export async function reads(queue, batchCount) {
  const batches = await completeBatches(queue, batchCount);
  const itemIds = batches.flatMap((batch) => batch.itemIds);
  const batch = (/** @type {number} */ n) => batches[n % batches.length];
  const job = (/** @type {number} */ n) => ({ jobId: itemIds[n % itemIds.length] });
  const pageOfJob = (/** @type {number} */ n) => ({ ...job(n), limit: PAGE });
  await callMany(PAGE, (n) => queue.operator.call("PUT", `/v1/job-types/type_${n}`, {}));

  return [
    { tool: "get_status", route: "GET /v1/status", prepare: job, isRight: isThatCompletedJob },
    { tool: "get_job", route: "GET /v1/jobs/{jobId}", prepare: job, isRight: isThatCompletedJob },
    {
      tool: "wait_for_jobs",
      route: "POST /v1/jobs/wait",
      prepare: (n) => ({ jobIds: batch(n).itemIds, wait: 45 }),
      isRight: (answer, args) => answer.done && isWholePage(answer, args),
    },
    {
      tool: "list_jobs",
      route: "GET /v1/jobs",
      prepare: () => ({ type: "noop", status: "completed", limit: PAGE }),
      isRight: isWholePage,
    },
    {
      tool: "get_job_items",
      route: "GET /v1/jobs/{jobId}/items",
      prepare: (n) => ({ jobId: batch(n).batchId }),
      isRight: isWholePage,
    },
    { tool: "get_job_logs", route: "GET /v1/jobs/{jobId}/logs", prepare: pageOfJob, isRight: isWholePage },
    { tool: "get_job_steps", route: "GET /v1/jobs/{jobId}/steps", prepare: pageOfJob, isRight: isWholePage },
    { tool: "list_job_types", route: "GET /v1/job-types", prepare: () => ({ limit: PAGE }), isRight: isWholePage },
    {
      tool: "list_workspaces",
      route: "GET /v1/workspaces",
      prepare: () => ({}),
      isRight: ({ items }) => items[0].name === "main",
    },
  ];
}

/** Each call that changes a job gets a new one. @param {Jobdock} queue @returns {Promise<Operation[]>} */
export async function writes({ user, operator }) {
  await operator.call("PUT", "/v1/job-types/echo", { tool: true });
  const submit = async (options = {}) => {
    const { jobId } = await user.call("POST", "/v1/jobs", { type: "noop", ...options });
    return { jobId };
  };

  return [
    { tool: "submit_job", route: "POST /v1/jobs", prepare: (n) => ({ type: "noop", input: { n } }), isRight: isNewJob },
    {
      tool: "run_echo",
      route: "POST /v1/jobs",
      prepare: (n) => ({ n, wait: 0 }),
      forRest: ({ n }) => ({ type: "echo", input: { n } }),
      isRight: isNewJob,
    },
    {
      tool: "submit_batch",
      route: "POST /v1/batches",
      prepare: () => BATCH_REQUEST,
      isRight: (batch) => batch.totalItems === PAGE,
    },
    {
      tool: "cancel_job",
      route: "POST /v1/jobs/{jobId}/cancel",
      prepare: () => submit(),
      isRight: ({ cancel, job }) => cancel === "accepted" && job.status === "cancelled",
    },
    {
      tool: "retry_job",
      route: "POST /v1/jobs/{jobId}/retry",
      async prepare() {
        const { jobId } = await submit();
        await user.call("POST", `/v1/jobs/${jobId}/cancel`, {});
        return { jobId };
      },
      isRight: isNewJob,
    },
    {
      tool: "decide_release",
      route: "POST /v1/jobs/{jobId}/release",
      prepare: async () => ({ ...(await submit({ requiresApproval: true })), decision: "release" }),
      forRest: ({ jobId }) => ({ jobId }),
      isRight: (job) => job.releaseStatus === "released",
    },
  ];
}
