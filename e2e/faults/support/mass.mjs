// Users and workers who move jobs in bulk, and what they were told.
import { setTimeout as sleep } from "node:timers/promises";

export const TYPES = {
  chore: { maxAttempts: 50, backoffSeconds: 0, credits: 1 },
  errand: { maxAttempts: 50, backoffSeconds: 0, credits: 1, childTypes: ["chore"] },
};
const ITEMS = 900;
const ERRANDS = 25;
/** An errand, its two children, and a job that depends on it. */
export const JOBS_PER_ORDER = ITEMS + 4 * ERRANDS;

export class Tally {
  /** Each job whose submit was acknowledged, or for a batch its number of items. */
  acknowledged = new Map();
  /** By job, the lease whose completion was answered `ok`. */
  accepted = new Map();
  refusedLeases = new Set();
  #steps = new Map();
  breaches = [];

  noteCompletion({ jobId, lease }, outcome) {
    if (outcome !== "ok") return this.refusedLeases.add(lease);
    if (this.accepted.has(jobId)) this.breaches.push(`two completions of ${jobId} were accepted`);
    this.accepted.set(jobId, lease);
  }

  /** `value` is what a worker was told is the job's step. */
  noteStep(jobId, value) {
    if ((this.#steps.get(jobId) ?? value) !== value) this.breaches.push(`the step of ${jobId} has changed`);
    this.#steps.set(jobId, value);
  }
}

/** One batch, and some workflows. Each job has a ref that no other has. */
export async function placeOrder(call, tally, order) {
  const submit = async (path, ref, request) => {
    const { jobId } = await call("POST", path, { ...request, ref, idempotencyKey: ref });
    tally.acknowledged.set(jobId, request.items?.length);
    return jobId;
  };
  const items = Array.from({ length: ITEMS }, (_, n) => ({ ref: `${order}/item ${n}` }));
  await submit("/v1/batches", `${order}`, { type: "chore", items });
  const errand = async (_, n) => {
    const jobId = await submit("/v1/jobs", `${order}/errand ${n}`, { type: "errand" });
    await submit("/v1/jobs", `${order}/after ${n}`, { type: "chore", after: [jobId] });
  };
  await Promise.all(Array.from({ length: ERRANDS }, errand));
}

function reportOn({ jobId, lease, type, ref, steps, children, dependencies = [] }, tally) {
  if (steps) tally.noteStep(jobId, steps.plan);
  if ([...dependencies, ...Object.values(children ?? {})].some(({ succeeded }) => !succeeded)) {
    tally.breaches.push(`${jobId} ran before what it waits for had completed`);
  }
  if (type === "chore" || children) return { jobId, lease, action: "complete", result: lease };
  const waitFor = ["left", "right"];
  const wanted = waitFor.map((step) => ({ step, type: "chore", ref: `${ref}/${step}` }));
  return { jobId, lease, action: "suspend", steps: { plan: lease }, children: wanted, waitFor };
}

/** Works until the signal comes, and then drops whatever it holds, as a process that is killed does. */
export async function work(call, tally, signal) {
  while (!signal.aborted) {
    const claim = { types: Object.keys(TYPES), max: 300, wait: 1, leaseSeconds: 10 };
    const { jobs } = await call("POST", "/v1/workers/claim", claim);
    if (jobs.length === 0) continue;
    await sleep(10, null, { signal });
    const reports = jobs.map((job) => reportOn(job, tally));
    const { results } = await call("POST", "/v1/workers/report", { reports });
    for (const [n, { outcome, error }] of results.entries()) {
      if (outcome === "invalid") tally.breaches.push(error);
      else if (reports[n].action === "complete") tally.noteCompletion(reports[n], outcome);
    }
  }
}

/** Compares what was said with what is stored. */
export async function audit(sql, tally) {
  const seen = new Set();
  for (let after = "00000000-0000-0000-0000-000000000000"; after; ) {
    const rows = await sql(`select id, kind, status, result, total_items::int as items from jobdock.jobs
      where id > '${after}' order by id limit 100000`);
    for (const { id, kind, status, result, items } of rows) {
      if (tally.acknowledged.has(id) || tally.accepted.has(id)) seen.add(id);
      if (status !== "completed") tally.breaches.push(`${id} is ${status}`);
      if (kind === "batch" && items !== tally.acknowledged.get(id)) tally.breaches.push(`${id} has ${items} items`);
      if ((tally.accepted.get(id) ?? result) !== result) tally.breaches.push(`${id} has lost its accepted result`);
      if (tally.refusedLeases.has(result)) tally.breaches.push(`the result of ${id} is from a refused completion`);
    }
    after = rows.at(-1)?.id;
  }
  for (const told of [tally.acknowledged, tally.accepted]) {
    for (const id of told.keys()) if (!seen.has(id)) tally.breaches.push(`${id} is lost`);
  }
  return tally.breaches.slice(0, 20);
}
