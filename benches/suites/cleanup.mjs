// How long the command line takes to count, cancel and retry many jobs that were submitted one by one.
import assert from "node:assert/strict";
import { open } from "../queues/jobdock.mjs";
import { now } from "../support/clock.mjs";
import { jobdock } from "../support/harness.mjs";
import { callMany } from "../support/measure.mjs";
import { options, scaled } from "../support/options.mjs";
import { figure, samplesOf, table } from "../support/report.mjs";

const JOBS = scaled(20_000);
const COMMANDS = {
  count: { args: ["count", "--metadata", "deploy=bad"], prints: `${JOBS}` },
  cancel: { args: ["bulk", "cancel", "--status", "pending"], prints: `${JOBS} matched, ${JOBS} changed, 0 skipped.` },
  retry: { args: ["bulk", "retry", "--status", "cancelled"], prints: `${JOBS} matched, ${JOBS} changed, 0 skipped.` },
};
const samples = samplesOf("cleanup");

/** @param {import("../support/postgres.mjs").Database} database */
async function cleanUp(database) {
  const queue = await open(database);
  await callMany(JOBS, () => queue.user.call("POST", "/v1/jobs", { type: "noop", metadata: { deploy: "bad" } }));

  for (const [name, { args, prints }] of Object.entries(COMMANDS)) {
    const start = now();
    assert.equal(await jobdock(database, ...args, "--url", queue.access.url, "--token", queue.token), prints);
    samples.add(name, (now() - start) / 1000);
  }
  await queue.close();
}

/** @param {import("../support/postgres.mjs").Cluster} cluster */
export async function cleanup(cluster) {
  for (let round = 0; round < options.rounds; round++) {
    const database = await cluster.createDatabase();
    await cleanUp(database);
    await database.drop();
  }
  return table(
    [`command, for ${figure(JOBS)} jobs`, "time"],
    Object.entries(COMMANDS).map(([name, { args }]) => [args.join(" "), figure(samples.median(name), " s")]),
  );
}
