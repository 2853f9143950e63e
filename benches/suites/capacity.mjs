// What one primary sustains: jobs a second from submit to completion, and the room that each job takes.
import { randomBytes } from "node:crypto";
import { completions, open } from "../queues/jobdock.mjs";
import { httpClient } from "../support/http.mjs";
import { BATCH, CALLERS, rate } from "../support/measure.mjs";
import { scaled } from "../support/options.mjs";
import { figure, interleaved, samplesOf, table } from "../support/report.mjs";

/** @import { Cluster } from "../support/postgres.mjs" */

const MANNERS = {
  single: { title: "one at a time, by 32 callers", callers: CALLERS, atOnce: 1, jobs: scaled(30_000, CALLERS) },
  bulk: { title: "1,000 at a time, by 3 callers", callers: 3, atOnce: BATCH, jobs: scaled(150_000, BATCH) },
};
const STORED = `select sum(pg_total_relation_size(oid))::float8 from pg_class
  where relnamespace = 'jobdock'::regnamespace and relkind = 'r'`;
const LOGGED = "select (pg_current_wal_lsn() - '0/0')::float8";
const samples = samplesOf("capacity");

/** Of 100 bytes as JSON. */
const payload = () => ({ text: randomBytes(66).toString("base64") });

/** @param {Cluster} cluster @param {keyof typeof MANNERS} manner */
async function measure(cluster, manner) {
  const { callers, atOnce, jobs } = MANNERS[manner];
  const database = await cluster.createDatabase();
  const queue = await open(database);
  const worker = httpClient(queue.access.url, queue.access.token);
  const sizes = async () => [...(await database.column(STORED)), ...(await database.column(LOGGED))];
  await database.settle();
  const before = await sizes();

  let submitted = 0;
  async function caller() {
    while (submitted < jobs) {
      submitted += atOnce;
      const items = Array.from({ length: atOnce }, () => ({ input: payload() }));
      const [path, request] = atOnce === 1 ? ["/v1/jobs", items[0]] : ["/v1/batches", { items }];
      await queue.user.call("POST", path, { type: "noop", ...request });
      for (let left = atOnce; left > 0; ) {
        const claimed = await worker.call("POST", "/v1/workers/claim", { types: ["noop"], max: left, wait: 5 });
        const reports = completions(claimed.jobs).reports.map((report) => ({ ...report, result: payload() }));
        await worker.call("POST", "/v1/workers/report", { reports });
        left -= reports.length;
      }
    }
  }
  const roundsASecond = await rate(1, () => Promise.all(Array.from({ length: callers }, caller)));
  const completed = await queue.completed();
  const [stored, logged] = (await sizes()).map((bytes, n) => (bytes - before[n]) / completed);
  samples.add(`${manner} rate`, roundsASecond * completed);
  samples.add(`${manner} stored`, stored);
  samples.add(`${manner} logged`, logged);
  await worker.close();
  await queue.close();
  await database.drop();
}

/** @param {Cluster} cluster */
export async function capacity(cluster) {
  const manners = /** @type {(keyof typeof MANNERS)[]} */ (Object.keys(MANNERS).filter(samples.wants));
  for (const manner of interleaved(manners)) await measure(cluster, manner);
  return table(
    ["jobs are submitted, claimed and completed", "jobs a second", "bytes stored a job", "bytes of WAL a job"],
    manners.map((manner) => [
      MANNERS[manner].title,
      ...["rate", "stored", "logged"].map((what) => figure(samples.median(`${manner} ${what}`))),
    ]),
  );
}
