// Those around the service: users, worker processes and a webhook receiver. All report to the ledger.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";

/** The `n`th thing that a user does, from the submit to the last answer. */
export async function errand({ call, chance, note }, n) {
  const input = () => ({ mishap: chance.pick(["fail", "oversleep", null, null, null, null]) });
  const plan = chance.pick(["plain", "plain", "held", "held", "batch", "cancel"]);
  const request = { type: "chore", idempotencyKey: `errand-${n}` };

  async function follow(jobId) {
    note({ kind: "acknowledged", jobId, mayBeCancelled: plan === "cancel" });
    for (;;) {
      const { terminal, status, endTime, askedAt } = await call("GET", `/v1/jobs/${jobId}?wait=50`);
      if (!terminal) continue;
      return note({ kind: "answered", jobId, status, lateMs: Date.now() - Math.max(askedAt, Date.parse(endTime)) });
    }
  }

  if (plan === "batch") {
    const items = Array.from({ length: 4 }, () => ({ input: input() }));
    const batch = await call("POST", "/v1/batches", { ...request, items });
    return Promise.all([batch, ...batch.result.items].map(({ jobId }) => follow(jobId)));
  }
  const job = await call("POST", "/v1/jobs", { ...request, input: input(), requiresRelease: plan === "held" });
  await Promise.all([follow(job.jobId), plan === "cancel" && call("POST", `/v1/jobs/${job.jobId}/cancel`, {})]);
  if (plan === "held") {
    await Promise.all([follow(job.releaseJobId), call("POST", `/v1/jobs/${job.jobId}/release`, {})]);
    note({ kind: "released", jobId: job.releaseJobId });
  }
}

export function startWorker(orders, note) {
  const child = spawn(process.execPath, [fileURLToPath(new URL("worker.mjs", import.meta.url))], {
    env: { WORKER: JSON.stringify(orders) },
    stdio: ["pipe", "pipe", "inherit"],
  });
  createInterface(child.stdout).on("line", (line) => note(JSON.parse(line)));
  const closed = once(child, "close").then(([code]) => {
    if (code) note({ kind: "trouble", message: `${orders.name} exited with ${code}` });
  });
  return {
    kill() {
      child.kill("SIGKILL");
      return closed;
    },
    finish() {
      child.stdin.end();
      return closed;
    },
  };
}

/** Refuses a quarter of the webhooks, and hangs up on another quarter. */
export async function startFlakyReceiver(chance, note) {
  const server = createServer(async (request, response) => {
    const event = await json(request).catch(() => null);
    if (!event) return;
    const mood = chance.pick(["take", "take", "refuse", "hang up"]);
    note({ kind: "webhook", jobId: event.data.jobId, id: request.headers["webhook-id"], taken: mood === "take" });
    if (mood === "hang up") response.destroy();
    else response.writeHead(mood === "take" ? 204 : 500).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${server.address().port}`, stop: () => server.close().closeAllConnections() };
}
