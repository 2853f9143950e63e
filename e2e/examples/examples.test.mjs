import assert from "node:assert/strict";
import { delimiter, dirname } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { gunzipSync } from "node:zlib";
import { deploy, inRepository, python, runDuring } from "../mcp/support/deployment.mjs";
import { binary, eventually } from "../support/jobdock.mjs";

const deployment = await deploy();
after(deployment.stop);
await deployment.defineType("count_primes");
await deployment.defineType("gzip");

async function withPythonWorker(t) {
  const workspace = await deployment.workspace();
  const { token } = await workspace.grant(["work"]);
  // -S leaves out installed packages, to hold the example to the standard library.
  runDuring(t, python, ["-S", inRepository("examples/worker.py")], { ...workspace.env, JOBDOCK_TOKEN: token });
  return workspace;
}

test("worker.py completes a job, and fails one with bad input for good", async (t) => {
  const { rest } = await withPythonWorker(t);
  const run = (input) => rest("POST", "/v1/jobs", { type: "count_primes", input, wait: 45 });
  const bad = await run({ below: "many" });
  assert.deepEqual([bad.status, bad.attempt], ["failed", 1]);
  assert.deepEqual((await run({ below: 100 })).result, { primes: 25 });
});

test("worker.py sends heartbeats, and stops when its job is cancelled", async (t) => {
  const { rest } = await withPythonWorker(t);
  const { jobId } = await rest("POST", "/v1/jobs", { type: "count_primes", input: { below: 1e12 } });
  await eventually("it is counting", async () => (await rest("GET", `/v1/jobs/${jobId}`)).stage === "counting");
  await rest("POST", `/v1/jobs/${jobId}/cancel`);
  // Sooner than its lease could lapse, so it is the worker that ends the job.
  assert.equal((await rest("GET", `/v1/jobs/${jobId}?wait=15`)).status, "cancelled");
});

async function withGzipWorker(t) {
  const workspace = await deployment.workspace();
  const env = { ...workspace.env, PATH: dirname(binary) + delimiter + process.env.PATH };
  runDuring(t, binary, ["work", "gzip", "--", inRepository("examples/gzip.sh")], env);
  return workspace;
}

test("gzip.sh compresses a job's files and reports its progress", async (t) => {
  const { rest } = await withGzipWorker(t);
  const files = { "first.txt": "one\n".repeat(100), "second file.txt": "two\n" };
  const uploads = Object.entries(files).map(([name, content]) => rest("POST", "/v1/uploads", { name, content }));
  const inputFileIds = (await Promise.all(uploads)).map((upload) => upload.fileId);

  const job = await rest("POST", "/v1/jobs", { type: "gzip", inputFileIds, wait: 45 });
  assert.deepEqual([job.result, job.processedItems, job.totalItems], [{ files: 2 }, 2, 2]);
  const unpacked = {};
  for (const { name, downloadUrl } of job.outputFiles) {
    unpacked[name.replace(/\.gz$/, "")] = String(gunzipSync(await (await fetch(downloadUrl)).arrayBuffer()));
  }
  assert.deepEqual(unpacked, files);
});

test("gzip.sh fails a job without files for good", async (t) => {
  const { rest } = await withGzipWorker(t);
  const job = await rest("POST", "/v1/jobs", { type: "gzip", wait: 45 });
  assert.deepEqual([job.status, job.attempt], ["failed", 1]);
});

test("webhook_receiver.py prints a signed event once, and refuses an unsigned one", async (t) => {
  const { rest } = await deployment.workspace();
  // The receiver needs the secret to start, and the webhook needs the receiver's port.
  const { webhookId, secret } = await rest("POST", "/v1/webhooks", { url: deployment.url });
  const receiver = runDuring(t, python, [inRepository("examples/webhook_receiver.py"), "0"], {
    WEBHOOK_SECRET: secret,
  });
  const lines = createInterface(receiver.stdout)[Symbol.asyncIterator]();
  const nextLine = async () => (await lines.next()).value;
  const url = (await nextLine()).split(" ").at(-1);
  await rest("PATCH", `/v1/webhooks/${webhookId}`, { url });

  async function cancelledJob() {
    const { jobId } = await rest("POST", "/v1/jobs", { type: "gzip" });
    await rest("POST", `/v1/jobs/${jobId}/cancel`);
    return jobId;
  }
  const delivered = () =>
    eventually("it is delivered", async () => {
      const { items } = await rest("GET", "/v1/deliveries");
      return items.every((delivery) => delivery.status === "delivered") && items[0];
    });

  const first = await cancelledJob();
  assert.equal(await nextLine(), `job.cancelled ${first}`);
  await rest("POST", `/v1/deliveries/${(await delivered()).deliveryId}/replay`);
  await delivered();
  assert.equal((await fetch(url, { method: "POST", body: "{}" })).status, 401);
  const second = await cancelledJob();
  assert.equal(await nextLine(), `job.cancelled ${second}`);
});
