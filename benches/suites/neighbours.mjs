// A quiet workspace's latency, when the server is calm and beside a workspace that abuses it.
import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { completions, open } from "../queues/jobdock.mjs";
import { ABUSES } from "../support/abuses.mjs";
import { now } from "../support/clock.mjs";
import { issueToken, jobdock } from "../support/harness.mjs";
import { httpClient } from "../support/http.mjs";
import { memory, p99 } from "../support/measure.mjs";
import { scaled } from "../support/options.mjs";
import { figure, interleaved, samplesOf, table } from "../support/report.mjs";

/** @import { Client } from "../support/http.mjs" */
/** @import { Cluster } from "../support/postgres.mjs" */

const CALLS = ["submit", "read", "claim"];
const WINDOW_MS = scaled(5_000, 200);
const samples = samplesOf("neighbours");

/** Takes one job after another through its life, and gives each call's p99. @param {Client} quiet */
async function probe({ call }, windowMs = WINDOW_MS) {
  /** @type {number[][]} */
  const times = CALLS.map(() => []);
  let errors = 0;
  /** @type {(name: string, ...request: Parameters<typeof call>) => Promise<any>} */
  const timed = async (name, ...request) => {
    const start = now();
    const answer = await call(...request);
    times[CALLS.indexOf(name)].push(now() - start);
    return answer;
  };
  for (const end = now() + windowMs; now() < end; await sleep(5)) {
    try {
      const { jobId } = await timed("submit", "POST", "/v1/jobs", { type: "noop" });
      await timed("read", "GET", `/v1/jobs/${jobId}`);
      const { jobs } = await timed("claim", "POST", "/v1/workers/claim", { types: ["noop"] });
      await call("POST", "/v1/workers/report", completions(jobs));
    } catch (error) {
      console.error(error);
      errors += 1;
    }
  }
  return { p99s: times.map(p99), errors };
}

/** Each abuse gets a database and a server of its own. Gives the quiet one's errors. @param {Cluster} cluster @param {string} abuse */
async function measure(cluster, abuse) {
  const database = await cluster.createDatabase();
  const queue = await open(database);
  const { url } = queue.access;
  await queue.operator.call("PUT", "/v1/job-types/noise", {});
  await jobdock(database, "workspace", "create", "noisy");
  const quiet = httpClient(url, await issueToken(database, "write,work", "main"));
  const target = { url, token: await issueToken(database, "admin,write,work", "noisy"), databaseUrl: database.url };
  await database.settle();
  await probe(quiet, WINDOW_MS / 5);
  const calm = await probe(quiet);

  const env = { TARGET: JSON.stringify(target) };
  const neighbour = fork(new URL("../support/neighbour.mjs", import.meta.url), [abuse], { env });
  const exited = once(neighbour, "exit");
  const hear = () =>
    Promise.race([once(neighbour, "message"), exited.then(() => Promise.reject(new Error("it died")))]);
  await hear();
  const beside = await probe(quiet);
  neighbour.send("statuses");
  console.error(`neighbours: ${abuse} was answered`, ...(await hear()).slice(0, 1));
  neighbour.kill("SIGKILL");
  await exited;

  for (const [n, name] of CALLS.entries()) {
    samples.add(`calm ${name}`, calm.p99s[n]);
    samples.add(`${abuse} ${name}`, beside.p99s[n]);
  }
  samples.add(`${abuse} memory`, memory(queue.serverPid, "VmHWM"));
  await quiet.close();
  await queue.close();
  await database.drop();
  return calm.errors + beside.errors;
}

/** @param {Cluster} cluster */
export async function neighbours(cluster) {
  const abuses = Object.keys(ABUSES).filter(samples.wants);
  const errors = Object.fromEntries(abuses.map((abuse) => [abuse, 0]));
  for (const abuse of interleaved(abuses)) errors[abuse] += await measure(cluster, abuse);

  const p99sOf = (/** @type {string} */ when) => CALLS.map((name) => samples.median(`${when} ${name}`));
  const cells = (/** @type {string} */ when) => p99sOf(when).map((ms) => figure(ms, " ms"));
  const rows = abuses.map((abuse) => {
    const worst = Math.max(...p99sOf(abuse).map((ms, n) => ms / p99sOf("calm")[n]));
    const peak = figure(samples.median(`${abuse} memory`), " MB");
    return [ABUSES[abuse].title, ...cells(abuse), String(errors[abuse]), peak, figure(worst, "×")];
  });
  const header = ["beside", ...CALLS.map((name) => `${name} p99`), "errors", "peak memory", "worst ratio"];
  return table(header, [["nobody", ...cells("calm")], ...rows]);
}
