// Jobdock and the queues for Node that it is compared with.
import * as graphile from "../queues/graphile.mjs";
import * as jobdock from "../queues/jobdock.mjs";
import * as pgboss from "../queues/pgboss.mjs";
import { options } from "./options.mjs";
import { figure, rotated, table } from "./report.mjs";
import { openSide } from "./sides.mjs";

/** @import { Open, Queue } from "../queues/queue.mjs" */
/** @import { Cluster, Database } from "./postgres.mjs" */
/** @typedef {{ name: string, queue: Queue, database: Database, close: () => Promise<void> }} Contender */
/** @typedef {[name: string, title: string, better: typeof Math.max]} Line */

/** @type {[string, Open][]} */
const CONTENDERS = [
  ["Jobdock", jobdock.open],
  ["graphile-worker", graphile.open],
  ["pg-boss", pgboss.open],
];

/**
 * Runs each round with new databases, and with another contender first.
 * @param {Cluster} cluster
 * @param {(contenders: Contender[]) => Promise<void>} measure
 */
export async function inRounds(cluster, measure) {
  for (let round = 0; round < options.rounds; round++) {
    const contenders = [];
    for (const [name, open] of rotated(options.alone ? CONTENDERS.slice(0, 1) : CONTENDERS, round)) {
      contenders.push({ name, ...(await openSide(cluster, open)) });
    }
    await measure(contenders);
    for (const { close } of contenders) await close();
  }
}

/**
 * A table of the samples that are named by a contender and a line, as in "pg-boss drain".
 * @param {ReturnType<typeof import("./report.mjs").samplesOf>} samples
 * @param {Line[]} lines
 */
export function besidePeers(samples, lines) {
  const rows = lines.map(([line, title, better]) => {
    const [ours, ...theirs] = CONTENDERS.map(([name]) => samples.median(`${name} ${line}`));
    const ratio = ours / better(...theirs);
    return [title, ...[ours, ...theirs].map((value) => figure(value)), figure(ratio, "×")];
  });
  return table(["measure", ...CONTENDERS.map(([name]) => name), "to the better peer"], rows);
}
