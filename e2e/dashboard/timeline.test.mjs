// The page of a workflow.
import assert from "node:assert/strict";
import { test } from "node:test";
import { issue, operator, signedIn, signedInWith } from "./stage.mjs";

const TRACEBACK = 'File "shop.py", line 10, in print_label\nOSError: Out of paper';

async function withFlow(t, options = {}) {
  const window = await signedIn(t);
  await operator("PUT", "/v1/job-types/flow", { childTypes: ["report", "flow"], backoffSeconds: 0 });
  const { jobId } = await window.submit({ type: "flow", ref: "order", ...options });
  const entries = window.card("Timeline").getByRole("listitem");
  return {
    ...window,
    jobId,
    report: await window.claim("flow"),
    entries,
    entry: (hasText) => entries.filter({ hasText }),
  };
}

const children = (amount, type = "report") =>
  Array.from({ length: amount }, (_, index) => ({ step: `part ${index}`, type }));
const namesOf = (steps) => steps.map(({ step }) => step);

test("a failed workflow shows its runs, steps, waits and children, and the failing step first", async (t) => {
  const { open, card, press, claim, jobId, report, entries, entry } = await withFlow(t);
  const steps = { charge: { id: JSON.rawJSON("12345678901234567891") }, invoice: "x".repeat(5_000) };
  await report("heartbeat", { steps, stepDetails: { charge: { durationMs: 0 } } });
  await report("suspend", { waitFor: ["nap"], stepDetails: { nap: { timeoutSeconds: 0.2 } } });
  await (await claim("flow"))("suspend", { children: children(1), waitFor: ["part 0"] });
  await (await claim())("complete", { result: "Picked" });
  await (await claim("flow"))("fail", {
    error: "Out of paper",
    errorDetails: { step: "label" },
    traceback: TRACEBACK,
    stepDetails: { label: { failure: { error: "Out of paper" }, durationMs: 0 } },
    retry: false,
  });

  await open(`jobs/${jobId}`);
  await card("Progress").getByText("Failed in the step label").waitFor();
  assert.equal(await card("Progress").getByRole("group", { name: "Traceback" }).locator("pre").innerText(), TRACEBACK);
  const lines = await entries
    .locator("summary")
    .evaluateAll((all) =>
      all.map((line) => ["strong", ".state", ".gist"].map((part) => line.querySelector(part).textContent)),
    );
  assert.deepEqual(lines, [
    ["Run 1", "suspended", "On printer"],
    ["charge", "completed", '{"id":12345678901234567891}'],
    ["invoice", "completed", "A value of 4.9 KiB"],
    ["nap", "completed", ""],
    ["Run 2", "suspended", "On printer"],
    ["part 0", "completed", '"Picked"'],
    ["Run 3", "failed", "In label: Out of paper"],
    ["label", "failed", "Out of paper"],
  ]);
  assert.equal(await entry("nap").locator(".took").innerText(), "200 ms");
  await entry("invoice").locator("summary").click();
  await press("Show the value");
  await entry("invoice").getByText(steps.invoice).waitFor();

  await press("Retry");
  await entry("charge").getByText("kept from before the retry").waitFor();
  assert.equal(await entry("label").count(), 0);
});

test("a sleep after a failed attempt is called a sleep, and the page says what the job waits for", async (t) => {
  const { api, page, open, card, claim, jobId, report, entry } = await withFlow(t);
  await report("fail", { error: "Busy" });
  await (await claim("flow"))("suspend", { waitFor: ["nap"], stepDetails: { nap: { timeoutSeconds: 3_600 } } });
  await open(`jobs/${jobId}`);
  await card("Progress")
    .getByText(/^Sleeping, and due to go on in (60 min|1 h)/)
    .waitFor();
  assert.doesNotMatch(await card("Progress").innerText(), /Busy|failed/);
  await entry("Run 1").getByText("Busy").first().waitFor();

  const waiting = await api("POST", "/v1/jobs", { type: "flow" });
  const { results } = await (await claim("flow"))("suspend", {
    children: [{ step: "refund", type: "report", requiresApproval: true }],
    callbacks: ["courier"],
    stepDetails: { courier: { timeoutSeconds: 3 * 86_400 } },
    waitFor: ["refund", "courier"],
  });
  await open(`jobs/${waiting.jobId}`);
  const awaited = page.getByRole("list", { name: "Waits for" });
  await awaited.getByText("refund Waiting for a person's approval").waitFor();
  await awaited.getByText("courier Waiting for an outside service · times out in 3 d").waitFor();

  // An entry that the user has opened stays open while the page follows the job.
  await entry("courier").locator("summary").click();
  await fetch(results[0].callbacks.courier, { method: "POST", body: '{"parcel": 7}' });
  await entry("courier").locator("pre").getByText('"parcel": 7').waitFor();
  assert.doesNotMatch(await awaited.innerText(), /courier/);
});

test("a job with 10,000 steps and 10,000 children can be searched, filtered and paged", async (t) => {
  const { api, page, open, card, claim, jobId, report, entries } = await withFlow(t);
  const steps = Object.fromEntries(
    Array.from({ length: 10_000 }, (_, index) => [`turn ${String(index).padStart(4, "0")}`, index]),
  );
  await report("heartbeat", { steps });
  await report("suspend", { children: children(10_000), waitFor: namesOf(children(10_000)) });
  await (await claim())("fail", { error: "Jammed", retry: false });
  await (await claim())("complete");

  await open(`jobs/${jobId}`);
  await card("Timeline").getByText("19,977–20,001 of 20,001").waitFor();
  await card("Progress").getByText("and 9,993 more").waitFor();
  const group = card("Workflow").getByRole("group", { name: "10,000 × report" });
  await group.waitFor();
  assert.deepEqual((await group.locator(".badge").allInnerTexts()).sort(), [
    "1 completed",
    "1 failed",
    "9,998 pending",
  ]);
  assert((await card("Workflow").boundingBox()).height < 300);

  await page.getByRole("link", { name: "First" }).click();
  await page.getByRole("link", { name: "Later" }).click();
  await card("Timeline").getByText("26–50 of 20,001").waitFor();
  await page.getByRole("link", { name: "failed 1" }).click();
  await card("Timeline").getByText("Jammed").first().waitFor();
  assert.equal(await entries.count(), 1);
  await open(`jobs/${jobId}`);
  await page.getByLabel("Find by name").fill("TURN 4711");
  await page.keyboard.press("Enter");
  await entries.filter({ hasText: "turn 4711" }).waitFor();
  assert.equal(await entries.count(), 1);

  await group.getByRole("link", { name: "1 failed" }).click();
  await card("Jobs").getByRole("link", { name: "part 0" }).waitFor();
  await api("POST", `/v1/jobs/${jobId}/cancel`);
});

test("many like dependencies share a box until it is opened", async (t) => {
  const { open, card, press, submit } = await signedIn(t);
  const after = [];
  for (let made = 0; made < 6; made++) after.push((await submit()).jobId);
  await open(`jobs/${(await submit({ after })).jobId}`);
  await card("Workflow").getByText("6 pending").waitFor();
  await press("6 × report");
  await card("Workflow").getByRole("link").nth(6).waitFor();
});

test("the Retry of a child offers to retry the workflow at the top, or says that it will not help", async (t) => {
  const { api, open, press, dialog, page, claim, jobId, report } = await withFlow(t);
  await report("suspend", { children: children(1, "flow"), waitFor: ["part 0"] });
  await (await claim("flow"))("suspend", { children: children(2), waitFor: namesOf(children(2)) });
  const first = await claim();
  await first("fail", { retry: false });
  await open(`jobs/${first.jobId}`);
  await press("Retry");
  await dialog.getByText("That job will not get the new result").waitFor();
  await press("Close");

  await (await claim())("complete");
  await (await claim("flow"))("fail", { retry: false });
  await (await claim("flow"))("fail", { retry: false });
  await press("Retry");
  await dialog.getByText("This job is part of order (flow)").waitFor();
  await press("Retry the workflow");
  await page.getByRole("heading", { name: "order" }).waitFor();
  assert.match(page.url(), new RegExp(`${(await api("GET", `/v1/jobs/${jobId}`)).retryJobId}$`));
  assert.equal((await api("GET", `/v1/jobs/${first.jobId}`)).retryJobId, null);
});

test("a child whose failure its parent has handled is not said to run again with the workflow", async (t) => {
  const { open, press, dialog, claim, report } = await withFlow(t);
  await report("suspend", { children: children(1), waitFor: ["part 0"] });
  const child = await claim();
  await child("fail", { retry: false });
  await (await claim("flow"))("fail", { stepDetails: { "part 0": { handled: true } }, retry: false });
  await open(`jobs/${child.jobId}`);
  await press("Retry");
  await dialog.getByText("which has gone on without it").waitFor();
});

test("a reader sees the runs of a held workflow, and its steps only once it is released", async (t) => {
  const { api, workspace, jobId, report } = await withFlow(t, { requiresRelease: true });
  await report("complete", { steps: { draft: "A secret" } });
  const { open, card } = await signedInWith(t, (await issue("bo", ["read"], [workspace])).token, workspace);
  await open(`jobs/${jobId}`);
  await card("Timeline").getByText("Its steps and errors are held").waitFor();
  assert.doesNotMatch(await card("Timeline").innerText(), /draft|secret/);
  await api("POST", `/v1/jobs/${jobId}/release`);
  await card("Timeline").getByText("A secret").first().waitFor();
  await card("Timeline").getByText("Decided by agent").waitFor();
});
