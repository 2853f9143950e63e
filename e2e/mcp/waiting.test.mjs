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

async function openWaits() {
  const pages = await Promise.all(deployment.replicaUrls.map(async (url) => (await fetch(`${url}/metrics`)).text()));
  return pages.reduce((sum, page) => sum + Number(page.match(/^jobdock_waiters (\d+)/m)[1]), 0);
}

for (const progressToken of [undefined, "token"]) {
  test(`a hang-up ends the wait on the server, ${progressToken ? "with" : "without"} progress`, async () => {
    const { token, rest } = await deployment.workspace();
    const { jobId } = await rest("POST", "/v1/jobs", { type: "render" });
    await eventually("earlier waits have ended", async () => (await openWaits()) === 0, 60_000);
    const hangUp = new AbortController();
    const params = { name: "get_job", arguments: { jobId, wait: 50 }, _meta: { progressToken } };
    const answer = fetch(`${deployment.replicaUrls[0]}/mcp`, {
      method: "POST",
      headers: {
        authorization: `Bearer ${token}`,
        accept: "application/json, text/event-stream",
        "content-type": "application/json",
      },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }),
      signal: hangUp.signal,
    }).then((response) => response.text());
    await eventually("the server waits", async () => (await openWaits()) === 1);
    hangUp.abort();
    await assert.rejects(answer, /abort/i);
    await eventually("the wait has ended", async () => (await openWaits()) === 0, 10_000);
  });
}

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
