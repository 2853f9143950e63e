// Runs the suites on one disposable PostgreSQL. Markdown goes to stdout, and progress to stderr.
import { availableParallelism, cpus, totalmem } from "node:os";
import { capacity } from "./suites/capacity.mjs";
import { cleanup } from "./suites/cleanup.mjs";
import { load } from "./suites/load.mjs";
import { mcp } from "./suites/mcp.mjs";
import { mixed } from "./suites/mixed.mjs";
import { neighbours } from "./suites/neighbours.mjs";
import { peers } from "./suites/peers.mjs";
import { python } from "./suites/python.mjs";
import { retention } from "./suites/retention.mjs";
import { scale } from "./suites/scale.mjs";
import { sdks } from "./suites/sdks.mjs";
import { starts } from "./suites/starts.mjs";
import { views } from "./suites/views.mjs";
import { waits } from "./suites/waits.mjs";
import { workflows } from "./suites/workflows.mjs";
import { workspaces } from "./suites/workspaces.mjs";
import { options } from "./support/options.mjs";
import { startCluster } from "./support/postgres.mjs";

const cluster = await startCluster();
try {
  const memory = Math.round(totalmem() / 2 ** 30);
  console.log(`${availableParallelism()} cores of ${cpus()[0].model}, ${memory} GiB, Node ${process.versions.node}.`);
  console.log(`${cluster.description}.`);
  console.log(options.rounds === 1 ? "One round." : `Medians of ${options.rounds} interleaved rounds.`);
  if (options.scale !== 1) console.log(`Run at ${options.scale} of full size.`);

  for (const [name, suite] of Object.entries({
    peers,
    scale,
    starts,
    waits,
    workflows,
    python,
    load,
    neighbours,
    capacity,
    cleanup,
    views,
    workspaces,
    sdks,
    mixed,
    retention,
    mcp,
  })) {
    if (options.suites.includes(name)) console.log(`\n## ${name}\n\n${await suite(cluster)}`);
  }
} catch (error) {
  console.error(error);
  process.exitCode = 1;
}
await cluster.stop();
// A suite that failed may have left connections open.
process.exit();
