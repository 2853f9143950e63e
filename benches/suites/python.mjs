// One Python worker process, beside the Python libraries that do the same on PostgreSQL.
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { open } from "../queues/jobdock.mjs";
import { issueToken } from "../support/harness.mjs";
import { options, scaled } from "../support/options.mjs";
import { figure, interleaved, samplesOf, table } from "../support/report.mjs";

/** @import { Cluster } from "../support/postgres.mjs" */

/** Each contender gets as many jobs as take it some seconds. awa-pg has no steps. */
const MEASURES = [
  { name: "plain", jobs: { jobdock: 40_000, dbos: 2_000, absurd: 4_000, awa: 20_000 } },
  { name: "steps", jobs: { jobdock: 8_000, dbos: 600, absurd: 1_500 } },
];
const PEERS = ["dbos", "absurd", "awa"];
const samples = samplesOf("python");
const pathOf = (/** @type {string} */ relative) => fileURLToPath(new URL(relative, import.meta.url));

/** @param {Cluster} cluster @param {string} contender @param {string} measure @param {number} jobs */
async function drain(cluster, contender, measure, jobs) {
  const database = await cluster.createDatabase();
  const queue = contender === "jobdock" ? await open(database) : null;
  const env = {
    PATH: process.env.PATH,
    DATABASE_URL: database.url.replace("postgres:", "postgresql:"),
    ...(queue && { JOBDOCK_URL: queue.access.url, JOBDOCK_TOKEN: await issueToken(database, "write,work", "main") }),
  };
  const args = [pathOf(`../python/with_${contender}.py`), measure, String(jobs)];
  const { stdout } = await promisify(execFile)(pathOf("../../.venv/bin/python"), args, { env });
  await queue?.close();
  await database.drop();
  return Number(stdout.trim().split("\n").at(-1));
}

/** @param {Cluster} cluster */
export async function python(cluster) {
  const rows = [];
  for (const { name, jobs } of MEASURES.filter(({ name }) => samples.wants(name))) {
    const contenders = Object.entries(jobs).filter(([contender]) => contender === "jobdock" || !options.alone);
    for (const [contender, count] of interleaved(contenders)) {
      samples.add(`${name} ${contender}`, await drain(cluster, contender, name, scaled(count)));
    }
    const [ours, ...theirs] = ["jobdock", ...PEERS].map((contender) => samples.median(`${name} ${contender}`));
    const ratio = ours / Math.max(0, ...theirs.filter(Number.isFinite));
    rows.push([name, ...[ours, ...theirs].map((rate) => figure(rate)), figure(ratio, "×")]);
  }
  return table(["jobs a second", "Jobdock", "DBOS", "Absurd", "awa-pg", "ratio"], rows);
}
