// One Python worker process, beside the Python libraries that do the same on PostgreSQL.
import { options, scaled } from "../support/options.mjs";
import { drainInPython } from "../support/python.mjs";
import { figure, interleaved, samplesOf, table } from "../support/report.mjs";
import { drainWithSdk } from "../support/sdks.mjs";

/** @import { Cluster } from "../support/postgres.mjs" */

/**
 * In a measure, all contenders run equally many jobs at once, and each gets as many as take it some seconds.
 * awa-pg has no steps.
 */
const MEASURES = [
  { name: "plain", steps: 0, concurrency: 200, jobs: { jobdock: 30_000, dbos: 2_000, absurd: 4_000, awa: 15_000 } },
  { name: "many", steps: 0, concurrency: 1_024, jobs: { jobdock: 40_000, awa: 20_000 } },
  { name: "steps", steps: 5, concurrency: 200, jobs: { jobdock: 6_000, dbos: 600, absurd: 1_500 } },
];
const PEERS = ["dbos", "absurd", "awa"];
const samples = samplesOf("python");

/** @param {Cluster} cluster @param {string} contender @param {import("../support/python.mjs").Workload} workload */
async function drain(cluster, contender, workload) {
  if (contender === "jobdock") return drainWithSdk(cluster, "Python", workload);
  const database = await cluster.createDatabase();
  const perSecond = await drainInPython(contender, database, workload);
  await database.drop();
  return perSecond;
}

/** @param {Cluster} cluster */
export async function python(cluster) {
  const rows = [];
  for (const { name, steps, concurrency, jobs } of MEASURES.filter(({ name }) => samples.wants(name))) {
    const contenders = Object.entries(jobs).filter(([contender]) => contender === "jobdock" || !options.alone);
    for (const [contender, count] of interleaved(contenders)) {
      samples.add(`${name} ${contender}`, await drain(cluster, contender, { jobs: scaled(count), steps, concurrency }));
    }
    const [ours, ...theirs] = ["jobdock", ...PEERS].map((contender) => samples.median(`${name} ${contender}`));
    const ratio = ours / Math.max(0, ...theirs.filter(Number.isFinite));
    const kind = steps ? `workflows of ${steps} steps` : "no-op jobs";
    const title = `${kind}, ${concurrency.toLocaleString("en")} at once`;
    rows.push([title, ...[ours, ...theirs].map((rate) => figure(rate)), figure(ratio, "×")]);
  }
  return table(["jobs a second", "Jobdock", "DBOS", "Absurd", "awa-pg", "ratio"], rows);
}
