// Plain jobs and batches, ended and open.
import assert from "node:assert/strict";
import { digits, EVERY_BYTE, FAR_OFF, itemsOf } from "./values.mjs";

export async function endedJobs(stage) {
  const inputFileIds = [await stage.upload("input.bin", EVERY_BYTE)];
  const request = {
    type: "report",
    input: { month: "2030-01" },
    inputFileIds,
    ref: "january",
    metadata: { by: "Zoë" },
  };
  const completed = await stage.start("completed", request);
  await stage.report(completed, "heartbeat", { stage: "adding", progress: 40, logs: ["One line.", "Another: ✓"] });
  await stage.upload("output.bin", Buffer.from(EVERY_BYTE).reverse(), completed);
  const result = { total: digits("1.10"), id: digits("12345678901234567890123") };
  await stage.report(completed, "complete", { result, metrics: { pages: 3 } });

  const failure = { retry: false, error: "Out of paper.", errorDetails: { code: "no_paper" }, failedIds: ["page-2"] };
  await stage.report(await stage.start("failed", { type: "chore" }), "fail", failure);

  await stage.submit("cancelled", { type: "chore" });
  await stage.act("cancelled", "cancel");

  await stage.start("interrupted", { type: "fragile" }, 1);
  await stage.expect("interrupted", "interrupted");
}

export async function endedBatches(stage) {
  await stage.submit("finishedBatch", { type: "part", items: itemsOf("good", "bad") }, "/v1/batches");
  await stage.report(await stage.claim("part"), "complete", { result: { weight: digits("2.50") } });
  await stage.report(await stage.claim("part"), "fail", { retry: false, error: "Bent." });
  await stage.expect("finishedBatch", "completed");

  await stage.submit("abortedBatch", { type: "part", items: itemsOf("bad", "next"), onError: "abort" }, "/v1/batches");
  await stage.report(await stage.claim("part"), "fail", { retry: false, error: "Bent." });
  await stage.expect("abortedBatch", "failed");
}

export async function openJobs(stage) {
  const { leases } = stage;
  leases.processing = await stage.start("processing", {
    type: "chore",
    inputFileIds: [stage.files["input.bin"].fileId],
  });
  await stage.report(leases.processing, "heartbeat", { stage: "halfway", progress: 50, logs: ["Before the upgrade."] });
  await stage.upload("partial.txt", Buffer.from("The first half."), leases.processing);

  leases.committed = await stage.start("committed", { type: "chore" });
  await stage.report(leases.committed, "commit");

  leases.cancelRequested = await stage.start("cancelRequested", { type: "chore" });
  assert.equal((await stage.act("cancelRequested", "cancel")).cancel, "pending");

  await stage.report(await stage.start("backingOff", { type: "patient" }), "fail", { error: "Try later." });
  await stage.submit("scheduled", { type: "patient", runAt: FAR_OFF });
  await stage.submit("pending", { type: "chore", input: { n: 1 } });
  await stage.submit("urgent", { type: "chore", input: { n: 2 }, priority: 5 });

  await stage.submit("openBatch", { type: "part", items: itemsOf("done", "running", "waiting") }, "/v1/batches");
  await stage.report(await stage.claim("part"), "complete", { result: "done" });
  leases.batchItem = await stage.claim("part");
}

/** It has failed twice, and has one attempt left. */
export async function attempts(stage) {
  await stage.define({ flaky: { maxAttempts: 5, backoffSeconds: 0, retryOnTimeout: true } });
  await stage.submit("failedTwice", { type: "flaky", maxAttempts: 3, timeoutSeconds: 60 });
  for (const code of ["busy", "down"]) {
    await stage.report(await stage.claim("flaky"), "fail", { error: `It was ${code}.`, errorDetails: { code } });
  }
}
