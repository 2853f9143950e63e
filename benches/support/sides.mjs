// The sides of a comparison: queues that each have a new database.
import * as jobdock from "../queues/jobdock.mjs";

/** @import { Cluster, Database } from "./postgres.mjs" */
/** @typedef {Awaited<ReturnType<typeof openJobdock>>} JobdockSide */

/**
 * @template {import("../queues/queue.mjs").Queue} Opened
 * @param {Cluster} cluster
 * @param {(database: Database) => Promise<Opened>} open
 */
export async function openSide(cluster, open) {
  const database = await cluster.createDatabase();
  const queue = await open(database);
  return { database, queue, close: () => queue.close().then(() => database.drop()) };
}

/** @param {Cluster} cluster */
export const openJobdock = (cluster) => openSide(cluster, jobdock.open);
