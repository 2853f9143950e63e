// Whether a server keeps its speed and its size under a long load, while retention deletes the jobs behind it.
import assert from "node:assert/strict";
import { now } from "../support/clock.mjs";
import { eventually } from "../support/harness.mjs";
import { MANNERS, runJobs } from "../support/lifecycle.mjs";
import { scaled } from "../support/options.mjs";
import { figure, samplesOf, table } from "../support/report.mjs";
import { openJobdock } from "../support/sides.mjs";

/** @import { MannerName } from "../support/lifecycle.mjs" */
/** @import { Cluster } from "../support/postgres.mjs" */

const MINUTES = 10;
const MINUTE_MS = scaled(60_000);
const DAY_MS = 86_400_000;
const COLUMNS = ["jobs a second", "jobs kept", "MB stored"];
const samples = samplesOf("retention");

/**
 * Jobs are kept for a minute. So none expire in minute 0, which only fills the database, and some do in all others.
 * @param {Cluster} cluster
 * @param {MannerName} manner
 */
async function measure(cluster, manner) {
  const { queue, database, close } = await openJobdock(cluster);
  await queue.operator.call("PATCH", "/v1/workspaces/main", { retentionDays: MINUTE_MS / DAY_MS });
  await database.settle();

  let total = 0;
  for (let minute = 0; minute <= MINUTES; minute++) {
    const start = now();
    const jobs = await runJobs(queue, manner, () => now() - start < MINUTE_MS);
    samples.add(`${manner} ${minute} jobs a second`, (jobs / (now() - start)) * 1000);
    samples.add(`${manner} ${minute} jobs kept`, await queue.completed());
    samples.add(`${manner} ${minute} MB stored`, (await database.storedBytes()) / 1e6);
    total += jobs;
  }

  // Usage outlasts the jobs that it counts.
  const isCounted = async () => (await queue.operator.call("GET", "/v1/usage?workspaceId=main")).completed === total;
  await eventually("usage counts every job as completed", isCounted);
  await eventually("jobs have expired", async () => (await queue.completed()) < total);
  assert.deepEqual(await queue.waitingIds(), []);
  await close();
}

/** @param {MannerName} manner */
function byMinute(manner) {
  const figuresOf = (/** @type {number} */ minute) =>
    COLUMNS.map((column) => samples.median(`${manner} ${minute} ${column}`));
  const rows = Array.from({ length: MINUTES + 1 }, (_, minute) => [
    minute === 0 ? "minute 0, before jobs expire" : `minute ${minute}`,
    ...figuresOf(minute).map((value) => figure(value)),
  ]);
  const ratios = figuresOf(MINUTES).map((last, column) => figure(last / figuresOf(1)[column], "×"));
  return table([MANNERS[manner].title, ...COLUMNS], [...rows, [`minute ${MINUTES} to minute 1`, ...ratios]]);
}

/** @param {Cluster} cluster */
export async function retention(cluster) {
  const manners = /** @type {MannerName[]} */ (Object.keys(MANNERS).filter(samples.wants));
  for (const manner of manners) await measure(cluster, manner);
  return manners.map(byMinute).join("\n\n");
}
