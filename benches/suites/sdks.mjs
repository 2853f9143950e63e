// Each SDK's worker as it comes, and with a high concurrency, at which its jobs share more requests.
import { scaled } from "../support/options.mjs";
import { comparison, interleaved, samplesOf, table } from "../support/report.mjs";
import { drainWithSdk, SDKS } from "../support/sdks.mjs";

/** @import { Cluster } from "../support/postgres.mjs" */

/** Each side gets as many jobs as take it some seconds. */
const MEASURES = [
  { name: "plain", title: "no-op jobs", steps: 0, jobs: { default: 8_000, high: 40_000 } },
  { name: "steps", title: "workflows of 5 steps", steps: 5, jobs: { default: 1_500, high: 8_000 } },
];
const CONCURRENCIES = /** @type {const} */ ([
  ["default", undefined],
  ["high", 1_024],
]);
const samples = samplesOf("sdks");

/** @param {Cluster} cluster */
export async function sdks(cluster) {
  const rows = [];
  for (const { name, title, steps, jobs } of MEASURES.filter(({ name }) => samples.wants(name))) {
    for (const sdk of Object.keys(SDKS)) {
      const line = `${sdk} ${name}`;
      for (const [side, concurrency] of interleaved([...CONCURRENCIES])) {
        const workload = { jobs: scaled(jobs[side]), steps, concurrency };
        samples.add(`${line} ${side}`, await drainWithSdk(cluster, sdk, workload));
      }
      const [first, second] = [`${line} high`, `${line} default`];
      rows.push(comparison(samples, { title: `${sdk}, ${title}`, first, second, unit: "" }));
    }
  }
  return table(["jobs a second", "1,024 at once", "at the default concurrency", "ratio"], rows);
}
