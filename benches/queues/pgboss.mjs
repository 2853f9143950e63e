// pg-boss, woken by NOTIFY, fetching 1,000 jobs at a time without a pause between full batches.
import { PgBoss } from "pg-boss";

/** @import { Open, Payload, Work } from "./queue.mjs" */

/** @param {string} connectionString */
const connect = (connectionString) =>
  new PgBoss({ connectionString, useListenNotify: true, max: 25, openTelemetry: { enabled: false } })
    .on("error", console.error)
    .start();

/** @type {Work} */
export async function work({ url, loners }, handle) {
  const boss = await connect(url);
  // Its own workers pause between jobs that they take one at a time, so these loops do as Jobdock's do.
  const loop = async () => {
    for (let [job] = await boss.fetch("noop"); job; [job] = await boss.fetch("noop")) {
      handle(/** @type {Payload} */ (job.data));
      await boss.complete("noop", job.id);
    }
  };
  if (loners) return Promise.all(Array.from({ length: loners }, loop));
  return boss.work("noop", { batchSize: 1000, localConcurrency: 2, burstWhenBatchFull: true }, async (jobs) => {
    for (const job of jobs) handle(/** @type {Payload} */ (job.data));
  });
}

/** @type {Open} */
export async function open(database) {
  const boss = await connect(database.url);
  await boss.createQueue("noop", { notify: true });
  return {
    module: import.meta.url,
    access: { url: database.url },
    add: (payload) => boss.send("noop", payload),
    addMany: (payloads) =>
      boss.insert(
        "noop",
        payloads.map((data) => ({ data })),
      ),
    status: async (id) => (await boss.findJobs("noop", { id }))[0],
    waitingIds: () => database.column("select id from pgboss.job where name = 'noop' and state = 'created'"),
    busy: async () =>
      (await database.count("(select from pgboss.job where name = 'noop' and state = 'active' limit 1) job")) > 0,
    completed: () => database.count("pgboss.job where name = 'noop' and state = 'completed'"),
    close: () => boss.stop(),
  };
}
