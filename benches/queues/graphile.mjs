// graphile-worker, with the local queue and the batched completions of its performance guide.
import { Logger, makeWorkerUtils, run } from "graphile-worker";
import pg from "pg";

/** @import { Open, Payload, Work } from "./queue.mjs" */

const POOL = 25;

/** It retries after many errors and only logs them, so a figure could otherwise be low for no visible reason. */
const logger = new Logger(() => (level, message) => {
  if (level === "error") console.error(`graphile-worker: ${message}`);
});

/** @param {string} connectionString */
const tuned = (connectionString) => ({
  logger,
  preset: {
    worker: {
      connectionString,
      concurrentJobs: POOL - 1,
      maxPoolSize: POOL,
      localQueue: { size: 500 },
      completeJobBatchDelay: 0,
      failJobBatchDelay: 0,
    },
  },
});

/** Its defaults take one job at a time. @param {string} connectionString @param {number} loners */
const oneAtATime = (connectionString, loners) => ({
  logger,
  preset: { worker: { connectionString, concurrentJobs: loners, maxPoolSize: loners + 1 } },
});

/** @type {Work} */
export const work = ({ url, loners }, handle) =>
  run({
    ...(loners ? oneAtATime(url, loners) : tuned(url)),
    crontab: "",
    taskList: { noop: (payload) => handle(/** @type {Payload} */ (payload)) },
  });

/** @type {Open} */
export async function open(database) {
  const utils = await makeWorkerUtils(tuned(database.url));
  await utils.migrate();
  const pool = new pg.Pool({ connectionString: database.url, max: POOL });
  const jobs = "graphile_worker._private_jobs";
  let added = 0;
  return {
    module: import.meta.url,
    access: { url: database.url },
    add(payload) {
      added += 1;
      return utils.addJob("noop", payload);
    },
    addMany(payloads) {
      added += payloads.length;
      return utils.addJobs(payloads.map((payload) => ({ identifier: "noop", payload })));
    },
    // It has no call for a status, so this is a prepared statement on its public view.
    async status(id) {
      const text = "select * from graphile_worker.jobs where id = $1";
      return (await pool.query({ name: "status", text, values: [id] })).rows[0];
    },
    waitingIds: () => database.column(`select id from ${jobs}`),
    busy: async () => (await database.count(`(select from ${jobs} limit 1) job`)) > 0,
    // It deletes a job to complete it.
    completed: async () => added - (await database.count(jobs)),
    async close() {
      await Promise.all([utils.release(), pool.end()]);
    },
  };
}
