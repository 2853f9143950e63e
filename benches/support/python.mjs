// Runs the programs in benches/python.
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

/**
 * @typedef {object} Workload
 * @property {number} jobs
 * @property {number} steps How many each job saves, in sequence.
 * @property {number} [concurrency] How many jobs run at once. Only Jobdock's SDKs can be left to their default.
 */

const pathOf = (/** @type {string} */ relative) => fileURLToPath(new URL(relative, import.meta.url));

/**
 * Jobs a second, of a backlog that the contender's program submits and then drains.
 * @param {string} contender
 * @param {import("./postgres.mjs").Database} database
 * @param {Workload} workload
 * @param {Record<string, string>} [settings]
 */
export async function drainInPython(contender, database, workload, settings) {
  const env = { PATH: process.env.PATH, DATABASE_URL: database.url.replace("postgres:", "postgresql:"), ...settings };
  const args = [pathOf(`../python/with_${contender}.py`), JSON.stringify(workload)];
  const { stdout } = await promisify(execFile)(pathOf("../../.venv/bin/python"), args, { env });
  return Number(stdout.trim().split("\n").at(-1));
}
