// What old snapshots, concurrency keys, rate limits and schedules cost.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { BATCH, CALLERS, drain, JOBS, median, submitInBatches } from "../support/measure.mjs";
import { options, scaled } from "../support/options.mjs";
import { comparison, figure, interleaved, samplesOf, table } from "../support/report.mjs";
import { openJobdock } from "../support/sides.mjs";

/** @import { Jobdock } from "../queues/jobdock.mjs" */
/** @import { Cluster } from "../support/postgres.mjs" */
/** @import { JobdockSide as Side } from "../support/sides.mjs" */

const BACKLOG = scaled(200_000);
const KEYS = scaled(10_000);
const SCHEDULES = scaled(10_000);
const RATE = { limit: scaled(1_000), perSeconds: 1 };
const RATE_SPANS = scaled(5, 2);
const samples = samplesOf("starts");

/** @param {Jobdock} queue @param {number} count @param {(n: number) => object} item */
async function submitItems(queue, count, item) {
  for (let first = 0; first < count; first += BATCH) {
    const items = Array.from({ length: Math.min(BATCH, count - first) }, (_, n) => item(first + n));
    await queue.user.call("POST", "/v1/batches", { type: "noop", items });
  }
}

/** The buffers that a claim of one job touches, as the median of 21. @param {Side} side */
async function claimCost({ queue, database }) {
  const claim = `select jobdock.write_together('{}',
    array[('{noop}', null, '{}', 1, 1000, 3600, array[gen_random_uuid()], '{bench}', false)::jobdock.claim], true, '1s')`;
  const costs = [];
  while (costs.length < 21) {
    await queue.add({});
    const [[{ Plan: plan }]] = await database.column(`explain (analyze, buffers, format json) ${claim}`);
    costs.push(plan["Shared Hit Blocks"] + plan["Shared Read Blocks"]);
    await database.column(`select jobdock.apply_reports(workspace_id, array_agg(jsonb_populate_record(null::jobdock.report,
      jsonb_build_object('job_id', id, 'lease', lease, 'action', 'complete', 'degraded', false))))
      from jobdock.jobs where id in (select job_id from jobdock.running_jobs) group by workspace_id`);
  }
  return median(costs);
}

/** @param {Cluster} cluster */
async function underOldSnapshot(cluster) {
  const side = await openJobdock(cluster);
  samples.add("fresh claim", await claimCost(side));
  const letGo = await side.database.holdSnapshot();
  await submitInBatches(side.queue, BACKLOG);
  await drain(side.queue, BACKLOG);
  samples.add("claim under a snapshot", await claimCost(side));
  await letGo();
  await side.close();
}

/** @param {Cluster} cluster */
async function besideBlockedJobs(cluster) {
  const [alone, beside] = [await openJobdock(cluster), await openJobdock(cluster)];
  await submitItems(beside.queue, BACKLOG + 1, () => ({ concurrencyKey: "busy" }));
  const [holder] = (await beside.queue.operator.call("POST", "/v1/workers/claim", { types: ["noop"], wait: 30 })).jobs;
  const suspend = { jobId: holder.jobId, lease: holder.lease, action: "suspend", delaySeconds: 86_400 };
  await beside.queue.operator.call("POST", "/v1/workers/report", { reports: [suspend] });
  for (const side of [...interleaved([alone, beside]), ...interleaved([beside, alone])]) {
    await submitInBatches(side.queue, JOBS);
    await side.database.column("vacuum analyze");
    samples.add(side === alone ? "drain alone" : "drain beside", await drain(side.queue));
  }
  await Promise.all([alone.close(), beside.close()]);
}

/** @param {Cluster} cluster */
async function withDistinctKeys(cluster) {
  const [plain, keyed] = [await openJobdock(cluster), await openJobdock(cluster)];
  for (const side of interleaved([plain, keyed])) {
    await submitItems(side.queue, JOBS, (n) => (side === keyed ? { concurrencyKey: `key ${n % KEYS}` } : {}));
    await side.database.column("vacuum analyze");
    samples.add(side === keyed ? "drain with keys" : "drain without keys", await drain(side.queue));
  }
  await Promise.all([plain.close(), keyed.close()]);
}

/** Starts a second. The first span's starts come at once, so they are not counted. @param {Cluster} cluster @param {string} by */
async function rateLimited(cluster, by) {
  const { queue, database, close } = await openJobdock(cluster);
  await queue.operator.call("PUT", "/v1/job-types/noop", { rateLimit: { ...RATE, by } });
  const jobs = RATE.limit * (RATE_SPANS + 1);
  await submitItems(queue, jobs, () => ({ rateKey: "one" }));
  await drain(queue, jobs, { loners: CALLERS });
  const starts = (await database.column("select started_at from jobdock.jobs where type = 'noop' order by 1")).map(
    Number,
  );
  assert(starts.every((at, n) => n < RATE.limit || at - starts[n - RATE.limit] >= RATE.perSeconds * 1000));
  samples.add("limit", RATE.limit / RATE.perSeconds);
  samples.add(`rate by ${by}`, ((jobs - RATE.limit) * 1000) / (starts[jobs - 1] - starts[RATE.limit - 1]));
  await close();
}

/** Seconds from the time at which all are due until the last job is there to be read. @param {Cluster} cluster */
async function schedulesAtOnce(cluster) {
  const { queue, database, close } = await openJobdock(cluster);
  let left = SCHEDULES;
  const putSchedules = async () => {
    while (left-- > 0) {
      const schedule = { cron: "0 0 29 2 *", timeZone: "Europe/Paris", job: { type: "noop", input: { n: left } } };
      await queue.user.call("PUT", `/v1/schedules/s${left}`, schedule);
    }
  };
  await Promise.all(Array.from({ length: 8 }, putSchedules));
  // Rather than wait for a whole minute to come round.
  const due = Math.ceil(Date.now() / 1000 + 1) * 1000;
  await database.column(`update jobdock.schedules set next_run_at = to_timestamp(${due / 1000})`);
  await sleep(due - Date.now());
  while ((await database.count("jobdock.pending_jobs")) < SCHEDULES) await sleep(20);
  samples.add("schedules", (Date.now() - due) / 1000);
  assert.equal(await database.count("(select distinct schedule_name from jobdock.jobs) made"), SCHEDULES);
  await close();
}

/** @param {Cluster} cluster */
export async function starts(cluster) {
  if (samples.wants("snapshot")) await underOldSnapshot(cluster);
  if (samples.wants("blocked")) await besideBlockedJobs(cluster);
  if (samples.wants("keys")) await withDistinctKeys(cluster);
  for (const by of samples.wants("rate") ? ["type", "key"] : []) await rateLimited(cluster, by);
  for (let round = 0; samples.wants("schedules") && round < options.rounds; round++) await schedulesAtOnce(cluster);

  const seconds = samples.median("schedules");
  const comparisons = [
    {
      title: `a claim when fresh, and after ${figure(BACKLOG)} jobs under an old snapshot`,
      first: "fresh claim",
      second: "claim under a snapshot",
      unit: " buffers",
    },
    {
      title: `drain alone, and beside ${figure(BACKLOG)} jobs blocked on one key`,
      first: "drain alone",
      second: "drain beside",
      unit: "/s",
    },
    {
      title: `drain without keys, and with ${figure(KEYS)} distinct ones`,
      first: "drain without keys",
      second: "drain with keys",
      unit: "/s",
    },
    ...["type", "key"].map((by) => ({
      title: `a rate limit by ${by}, and its backlog's starts`,
      first: "limit",
      second: `rate by ${by}`,
      unit: "/s",
    })),
  ];
  return table(
    ["measure", "first", "second", "ratio"],
    [
      ...comparisons.map((row) => comparison(samples, row)),
      [`${figure(SCHEDULES)} schedules due at once`, figure(seconds, " s")],
    ],
  );
}
