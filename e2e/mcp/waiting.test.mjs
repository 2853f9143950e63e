import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { eventually } from "../support/jobdock.mjs";
import { http1, httpClients, stdioClients } from "./support/clients.mjs";
import { deploy } from "./support/deployment.mjs";

const deployment = await deploy();
after(deployment.stop);
await deployment.defineType("render", { tool: true });

describe("during a wait", { concurrency: true }, () => {
  for (const [client, connect] of [...httpClients, ...stdioClients]) {
    test(`${client} hears of a job's progress while it waits`, async (t) => {
      const workspace = await deployment.workspace();
      const { call } = await connect(t, workspace);
      const { jobId } = await call("submit_job", { type: "render" });
      const { report } = await workspace.claim("render");
      await report("heartbeat", { stage: "binding", progress: 40 });

      const notices = [];
      const waiting = call("get_job", { jobId, wait: 45 }, { onprogress: (notice) => notices.push(notice) });
      await eventually("progress is told", () => notices.some((notice) => notice.message === "binding: 40%"));
      await report("complete");
      assert.equal((await waiting).status, "completed");
    });

    test(`${client} gives up on a wait, and a second try finds the same job alive`, async (t) => {
      const workspace = await deployment.workspace();
      const { call } = await connect(t, workspace);
      const hangUp = new AbortController();
      const request = { type: "render", idempotencyKey: "once" };
      const options = { signal: hangUp.signal, onprogress: () => hangUp.abort() };
      await assert.rejects(call("submit_job", { ...request, wait: 45 }, options), /abort/i);

      const { jobId, report } = await workspace.claim("render");
      assert.equal((await report("complete")).results[0].outcome, "ok");
      const again = await call("submit_job", request);
      assert.deepEqual([again.jobId, again.status, again.cancelRequestedAt], [jobId, "completed", null]);
    });
  }
});

test("a wait that runs out is a success, and says to ask again", async (t) => {
  const { call } = await http1(t, await deployment.workspace());
  const { jobId } = await call("submit_job", { type: "render" });
  const { terminal, nextSteps } = await call("get_job", { jobId, wait: 0.1 });
  assert.deepEqual([terminal, nextSteps[0].arguments], [false, { jobId, wait: 45 }]);
});

test("one call waits for many jobs, and leaves their results out", async (t) => {
  const workspace = await deployment.workspace();
  const { call } = await http1(t, workspace);
  const submitted = await Promise.all([1, 2, 3].map((n) => call("submit_job", { type: "render", input: { n } })));
  const waiting = call("wait_for_jobs", { jobIds: submitted.map((job) => job.jobId), until: "all", wait: 45 });
  workspace.work(t, "render", "cat");
  const { done, items } = await waiting;
  assert.equal(done, true);
  assert.deepEqual(
    items.map((job) => [job.status, "result" in job]),
    Array(3).fill(["completed", false]),
  );
});
