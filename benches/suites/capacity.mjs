// What one primary sustains: jobs a second from submit to completion, and the room that each job takes.
import assert from "node:assert/strict";
import { MANNERS, runJobs } from "../support/lifecycle.mjs";
import { BATCH, CALLERS, rate } from "../support/measure.mjs";
import { scaled } from "../support/options.mjs";
import { figure, interleaved, samplesOf, table } from "../support/report.mjs";
import { openJobdock } from "../support/sides.mjs";

/** @import { MannerName } from "../support/lifecycle.mjs" */
/** @import { Cluster } from "../support/postgres.mjs" */

const JOBS = { single: scaled(30_000, CALLERS), bulk: scaled(150) * BATCH };
const LOGGED = "select (pg_current_wal_lsn() - '0/0')::float8";
const samples = samplesOf("capacity");

/** @param {Cluster} cluster @param {MannerName} manner */
async function measure(cluster, manner) {
  const jobs = JOBS[manner];
  const { queue, database, close } = await openJobdock(cluster);
  const sizes = async () => [await database.storedBytes(), ...(await database.column(LOGGED))];
  await database.settle();
  const before = await sizes();

  samples.add(`${manner} rate`, await rate(jobs, () => runJobs(queue, manner, (submitted) => submitted < jobs)));
  assert.equal(await queue.completed(), jobs);
  const [stored, logged] = (await sizes()).map((bytes, n) => (bytes - before[n]) / jobs);
  samples.add(`${manner} stored`, stored);
  samples.add(`${manner} logged`, logged);
  await close();
}

/** @param {Cluster} cluster */
export async function capacity(cluster) {
  const manners = /** @type {MannerName[]} */ (Object.keys(MANNERS).filter(samples.wants));
  for (const manner of interleaved(manners)) await measure(cluster, manner);
  return table(
    ["jobs are submitted, claimed and completed", "jobs a second", "bytes stored a job", "bytes of WAL a job"],
    manners.map((manner) => [
      MANNERS[manner].title,
      ...["rate", "stored", "logged"].map((what) => figure(samples.median(`${manner} ${what}`))),
    ]),
  );
}
