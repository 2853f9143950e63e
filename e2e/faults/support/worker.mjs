// A worker process. It writes to stdout what it is about to do and what came of it, so that SIGKILL
// cannot take a completion off the record. It finishes its jobs and leaves when stdin ends.
import { writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { chanceOf } from "./chance.mjs";
import { stubbornClient } from "./client.mjs";

const { urls, token, seed, name } = JSON.parse(process.env.WORKER);
const chance = chanceOf(seed, name);
const note = (entry) => writeSync(1, `${JSON.stringify(entry)}\n`);
const call = stubbornClient({ urls, token, chance, note });

/** Like a process that was paused: it comes back only after its job has gone to someone else. */
async function oversleep({ jobId, attempt }) {
  let job = await call("GET", `/v1/jobs/${jobId}`);
  while (!job.terminal && job.attempt === attempt) {
    job = await call("GET", `/v1/jobs/${jobId}?wait=50&afterVersion=${job.version}`);
  }
}

async function perform(job) {
  const { jobId, lease, attempt, input } = job;
  const report = async (fields) =>
    (await call("POST", "/v1/workers/report", { reports: [{ jobId, lease, ...fields }] })).results[0].outcome;

  if (attempt === 1 && input.mishap === "fail") return report({ action: "fail", error: "Not this time." });
  if (attempt === 1 && input.mishap === "oversleep") {
    await oversleep(job);
  } else {
    const outcome = await report({ action: "heartbeat", progress: 50 });
    if (outcome === "cancel_requested") return report({ action: "cancelled" });
    await sleep(chance.below(300));
  }
  note({ kind: "completing", jobId, lease });
  const outcome = await report({ action: "complete", result: { lease, attempt } });
  note({ kind: outcome === "ok" ? "accepted" : "refused", jobId, lease });
}

process.stdin.resume();
while (!process.stdin.readableEnded) {
  const claim = { types: ["chore"], max: 10, wait: 1, leaseSeconds: 2, worker: name };
  for (const job of (await call("POST", "/v1/workers/claim", claim)).jobs) perform(job);
}
