// `data_load` against psql's \copy into the same table. The upload and the analysis are not timed.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { createReadStream } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { request } from "undici";
import { open } from "../queues/jobdock.mjs";
import { eventually } from "../support/harness.mjs";
import { drain, JOBS, memory, rate, submitInBatches } from "../support/measure.mjs";
import { scaled } from "../support/options.mjs";
import { COLUMNS, writeOrders } from "../support/orders.mjs";
import { figure, interleaved, samplesOf, table } from "../support/report.mjs";

/** @import { Jobdock } from "../queues/jobdock.mjs" */
/** @import { Cluster, Database } from "../support/postgres.mjs" */
/** @typedef {Awaited<ReturnType<typeof upload>>} File */
/** @typedef {{ queue: Jobdock, database: Database, spec: { specId: string, table: string } }} Bench */

const ROWS = scaled(1_000_000);
const samples = samplesOf("load");

/** @param {Jobdock} queue @param {string} folder @param {number} rows */
async function upload({ access, token }, folder, rows) {
  const path = join(folder, `orders-${rows}.csv`);
  await writeOrders(path, rows);
  const { statusCode, body } = await request(`${access.url}/v1/files?name=orders.csv`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}` },
    body: createReadStream(path),
  });
  const answer = await body.text();
  assert(statusCode < 300, answer);
  return { path, rows, fileId: JSON.parse(answer).fileId };
}

/** @param {Jobdock} queue @param {string} query @param {string} expected */
async function awaitEnd({ user }, query, expected) {
  for (;;) {
    const subject = await user.call("GET", `/v1/status?${query}&wait=50`);
    if (!subject.terminal) continue;
    assert.equal(subject.status, expected, subject.error);
    return subject;
  }
}

/** @param {Jobdock} queue @param {File} file */
async function analyze(queue, { fileId }) {
  const { specId } = await queue.user.call("POST", "/v1/specs", { name: "orders", fileId, autoLoad: false });
  await queue.user.call("POST", `/v1/specs/${specId}/analyze`, {});
  const spec = await awaitEnd(queue, `specId=${specId}`, "ready");
  const types = spec.columns.map((/** @type {{ type: string }} */ column) => column.type);
  assert.deepEqual(types, Object.values(COLUMNS));
  return spec;
}

/** @param {Bench} bench @param {File} file */
const startLoad = ({ queue, spec: { specId } }, { fileId }) =>
  queue.user.call("POST", "/v1/jobs", { type: "data_load", input: { specId, fileId, mode: "append" } });

/** @type {Record<string, (bench: Bench, file: File) => Promise<unknown>>} */
const LOADERS = {
  data_load: async (bench, file) => awaitEnd(bench.queue, `jobId=${(await startLoad(bench, file)).jobId}`, "completed"),
  copy({ database, spec }, { path }) {
    const command = `\\copy ${spec.table} (${Object.keys(COLUMNS)}) from '${path}' (format csv, header)`;
    return promisify(execFile)("psql", ["-X", database.url, "-c", command]);
  },
};

/** @param {Bench} bench */
async function emptyTable({ database, spec }) {
  await database.column(`truncate ${spec.table}`);
  await database.settle();
}

/** @param {Bench} bench @param {string} loader @param {File} file */
async function rowsPerSecond(bench, loader, file) {
  await emptyTable(bench);
  const perSecond = await rate(file.rows, () => LOADERS[loader](bench, file));
  assert.equal(await bench.database.count(bench.spec.table), file.rows);
  return perSecond;
}

/** @param {Bench} bench @param {File} file */
async function drainDuringLoad(bench, file) {
  const { queue } = bench;
  let jobId = "";
  const perSecond = await drain(queue, JOBS, {
    whenReady: async () => {
      ({ jobId } = await startLoad(bench, file));
      await eventually("rows are being loaded", async () => (await queue.status(jobId)).stage === "loading", 120_000);
    },
  });
  await queue.user.call("POST", `/v1/jobs/${jobId}/cancel`, {});
  // A load that completes did not last as long as the drain.
  await awaitEnd(queue, `jobId=${jobId}`, "cancelled");
  return perSecond;
}

/** @param {Cluster} cluster */
export async function load(cluster) {
  const database = await cluster.createDatabase();
  const queue = await open(database);
  const file = await upload(queue, cluster.folder, ROWS);
  const bench = { queue, database, spec: await analyze(queue, file) };

  for (const loader of ["copy", "large"].some(samples.wants) ? interleaved(Object.keys(LOADERS)) : []) {
    samples.add(loader, await rowsPerSecond(bench, loader, file));
  }
  const large = ["large", "drain"].some(samples.wants) ? await upload(queue, cluster.folder, ROWS * 10) : file;
  if (samples.wants("large")) {
    samples.add("large", await rowsPerSecond(bench, "data_load", large));
    samples.add("memory", memory(queue.serverPid, "VmHWM"));
  }
  for (const when of samples.wants("drain") ? interleaved(["alone", "during"]) : []) {
    await submitInBatches(queue, JOBS);
    await emptyTable(bench);
    samples.add(`drain ${when}`, await (when === "alone" ? drain(queue) : drainDuringLoad(bench, large)));
  }
  await queue.close();
  await database.drop();

  const { median: of } = samples;
  const toCopy = of("data_load") / of("copy");
  return table(
    ["measure", "figure"],
    [
      [`\`data_load\` of ${figure(ROWS)} rows`, figure(of("data_load"), " rows/s")],
      ["`\\copy` of the same", figure(of("copy"), " rows/s")],
      ["ratio", figure(toCopy, "×")],
      [`\`data_load\` of ${figure(large.rows)} rows, once`, figure(of("large"), " rows/s")],
      ["its time, to that of a tenth of the rows", figure((10 * of("data_load")) / of("large"), "×")],
      ["the server's peak memory", figure(of("memory"), " MB")],
      ["drain with no load", figure(of("drain alone"), " jobs/s")],
      ["drain during the large load", figure(of("drain during"), " jobs/s")],
    ],
  );
}
