// The views that an operator watches, and the actions on many jobs.
import assert from "node:assert/strict";
import { test } from "node:test";
import { loseNextAnswer } from "./browser.mjs";
import { issue, newWorkspace, operator, signedIn, signedInWith } from "./stage.mjs";

async function failWith({ submit, claim }, code) {
  await submit();
  await (await claim())("fail", { error: `It was ${code}.`, errorDetails: { code }, retry: false });
}

test("failures are grouped by cause across workspaces, and one cause is retried", async (t) => {
  const [north, south] = [await newWorkspace(), await newWorkspace()];
  await failWith(north, "jammed");
  await failWith(south, "jammed");
  await failWith(south, "empty");
  const { token } = await issue("ada", ["write", "admin"], [north.workspace, south.workspace]);
  const { page, open, card, press, dialog } = await signedInWith(t, token, north.workspace);
  await open("failures");
  await page.getByRole("link", { name: "All workspaces" }).click();
  const jammed = card("Causes").getByRole("row", { name: "It was jammed." });
  await jammed.getByRole("link", { name: "2" }).waitFor();
  await press("Retry all", jammed);
  await dialog.getByLabel("Note").fill("New roller");
  await press("Retry 2 jobs");
  await jammed.waitFor({ state: "detached" });
  await card("Causes").getByText("It was empty.").waitFor();
  assert.equal((await south.api("GET", "/v1/jobs?status=pending")).items.length, 1);

  await open("audit?action=bulk");
  await card("Entries").getByRole("row", { name: "ada" }).getByText("New roller").waitFor();
});

test("one dialog cancels more jobs than one call takes, and only those of the filter", async (t) => {
  const { page, api, open, press, submit } = await signedIn(t);
  const items = Array.from({ length: 1100 }, () => ({ input: {} }));
  await api("POST", "/v1/batches", { type: "report", items, metadata: { deploy: "bad" } });
  const spared = await submit({ metadata: { deploy: "good" } });
  await open("jobs?type=report");
  await press("More filters");
  await page.getByLabel("Metadata key").fill("deploy");
  await page.getByLabel("Metadata value").fill("bad");
  await press("Apply");
  await page.getByRole("link", { name: "deploy = bad" }).waitFor();
  await press("Cancel all");
  await press("Cancel 1,100 jobs");
  await page.getByText("Now cancelled: 1,100 jobs.").waitFor();
  const { items: left } = await api("GET", "/v1/jobs?status=pending");
  assert.deepEqual(
    left.map((job) => job.jobId),
    [spared.jobId],
  );
});

test("a bulk action takes only the jobs that it counted, and reports them truly after a lost answer", async (t) => {
  const { page, api, open, press, dialog, submit, claim } = await signedIn(t);
  const count = async (filter) => (await api("GET", `/v1/jobs/counts?${filter}`)).items[0].count;
  for (let made = 0; made < 5; made++) await submit();
  const running = [await claim(), await claim()];
  await open("jobs?status=pending");
  await press("Cancel all");
  await dialog.waitFor();
  // New jobs come, and one that is older than the dialog comes to match it.
  for (let made = 0; made < 20; made++) await submit();
  await running[0]("requeue");
  await loseNextAnswer(page, "**/v1/jobs/bulk?*");
  await press("Cancel 3 jobs");
  await dialog.getByText("did not answer").waitFor();
  await press("Cancel 3 jobs");
  await page.getByText("Now cancelled: 3 jobs.", { exact: true }).waitFor();
  assert.deepEqual([await count("status=cancelled"), await count("status=pending")], [3, 21]);

  await open("jobs?type=report");
  await press("Retry all");
  await dialog.waitFor();
  await running[1]("fail", { retry: false });
  await press("Retry 3 jobs");
  await page.getByText("Now retried: 3 jobs.", { exact: true }).waitFor();
  assert.equal(await count("retried=true"), 3);
});

test("a bulk cancel withdraws no result that waits for review, and says what it left", async (t) => {
  const { page, api, open, press, dialog, submit, claim, hold } = await signedIn(t);
  const held = await hold("held");
  for (let made = 0; made < 2; made++) await submit();
  await open("jobs?status=pending");
  await press("Cancel all");
  await dialog.waitFor();
  await (await claim())("complete");
  await press("Cancel 2 jobs");
  await page.getByText("Now cancelled: 1 job. 1 no longer matched").waitFor();
  assert.equal((await api("GET", `/v1/jobs/${held}`)).releaseStatus, "pending");
});

test("the average run leaves out jobs that never started, and a figure agrees with its list", async (t) => {
  const { page, api, open, submit, claim } = await signedIn(t);
  await submit();
  const report = await claim();
  await api("GET", `/v1/jobs/${report.jobId}?wait=1`);
  await report("complete");
  for (let made = 0; made < 9; made++) await api("POST", `/v1/jobs/${(await submit()).jobId}/cancel`);
  await submit({ requiresRelease: true });
  await submit({ runAt: "2099-01-01T00:00:00Z" });

  await open("overview?period=day");
  await page.getByText(/^took [\d.]+ s on average$/).waitFor();
  await page.getByRole("link", { name: "Pending 2" }).click();
  await page.getByRole("heading", { name: "Jobs" }).waitFor();
  assert.equal(await page.locator("tbody tr").count(), 2);
});

test("while the figures cannot be loaded, the page does not call itself live", async (t) => {
  const { page, submit } = await signedIn(t);
  await page.getByText("Live", { exact: true }).waitFor();
  await page.route("**/v1/stats?*", (route) =>
    route.fulfill({ status: 503, json: { detail: "The database is away." } }),
  );
  await submit();
  await page.getByText("Out of date", { exact: true }).waitFor();
  await page.getByText("The database is away.").waitFor();
  await page.unrouteAll();
  await page.getByText("Live", { exact: true }).waitFor();
});

test("a key shows who holds it and how many wait", async (t) => {
  const { open, card, submit, claim } = await signedIn(t);
  for (let made = 0; made < 3; made++) await submit({ concurrencyKey: "printer-7" });
  await claim();
  await open("keys");
  await card("Concurrency keys").getByRole("row", { name: "printer-7 report 1 of 1 2" }).waitFor();
});

test("usage counts a job in one month only, and a month ends where the next begins", async (t) => {
  const { page, open, card, submit, claim } = await signedIn(t);
  await operator("PUT", "/v1/job-types/cheap", { credits: 0.000002 });
  await submit({ type: "cheap" });
  await (await claim("cheap"))("complete");
  const spans = [];
  page.on(
    "request",
    (request) => request.url().includes("/v1/usage") && spans.push(new URL(request.url()).searchParams),
  );
  await open("usage");
  await card("By type").getByRole("row", { name: "cheap" }).getByText("0.000002").waitFor();
  await page.getByRole("link", { name: "Earlier" }).click();
  await card("By type").getByText("No job ended in this month").waitFor();
  assert.equal(spans[1].get("until"), spans[0].get("from"));
});
