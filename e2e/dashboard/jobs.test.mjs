import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "../support/jobdock.mjs";
import { delayNextAnswer, isOnScreen, loseNextAnswer } from "./browser.mjs";
import { operator, signedIn, whileServerIsAway } from "./stage.mjs";

test("a job submitted in the form is followed to its result, with every digit", async (t) => {
  const { page, open, card, press, claim } = await signedIn(t);
  await open("jobs/new?type=report");
  await page.getByLabel("Input", { exact: true }).fill("[]");
  await press("Submit job");
  await page.getByRole("alert").getByText("input schema").waitFor();
  await page.getByLabel("Input", { exact: true }).fill('{"account": 12345678901234567891}');
  await press("Submit job");
  await card("Input").getByText("12345678901234567891").waitFor();

  const report = await claim();
  await report("heartbeat", { progress: 40 });
  await card("Progress").getByText("40%").waitFor();
  await report("heartbeat", { logs: ["page 4 of 10"] });
  await card("Log").getByText("page 4 of 10").waitFor();
  await report("complete", { result: { total: JSON.rawJSON("0.12345678901234567891") } });
  await card("Result").getByText("0.12345678901234567891").waitFor();
});

test("a cancelled job can be retried as a new one", async (t) => {
  const { page, open, card, press, submit } = await signedIn(t);
  await open(`jobs/${(await submit()).jobId}`);
  await press("Cancel job");
  await press("Cancel job", page.getByRole("dialog"));
  await press("Retry");
  await card("Details").getByText("Retry of").waitFor();
});

test("a click counts although its job changes between press and release", async (t) => {
  const { page, open, card, dialog, submit, claim } = await signedIn(t);
  await open(`jobs/${(await submit()).jobId}`);
  await page.getByRole("button", { name: "Cancel job" }).hover();
  await page.mouse.down();
  await claim();
  await card("Timeline").getByText("On printer").waitFor();
  await page.mouse.up();
  await dialog.getByRole("button", { name: "Cancel job" }).waitFor();
  await page.locator(".heading").getByText("running").waitFor();
});

test("the page of a debounced job shows the input that it has now", async (t) => {
  const { open, card, submit } = await signedIn(t);
  const dedupe = { key: "digest", debounceSeconds: 300 };
  await open(`jobs/${(await submit({ dedupe, input: { to: "ada" } })).jobId}`);
  await submit({ dedupe, input: { to: "grace" } });
  await card("Input").getByText("grace").waitFor();
});

test("a held log appears once its result is released", async (t) => {
  const { page, api, open, card, submit, claim } = await signedIn(t, ["read"]);
  const { jobId } = await submit({ requiresRelease: true });
  await (await claim())("complete", { logs: ["page 4 of 10"] });
  await page.getByText("Live", { exact: true }).waitFor();
  await open(`jobs/${jobId}`);
  await card("Log").getByText("The log is held").waitFor();
  const slowRead = await delayNextAnswer(page, `**/jobs/${jobId}?*`, () => api("POST", `/v1/jobs/${jobId}/release`));
  await slowRead.deliver();
  await card("Log").getByText("page 4 of 10").waitFor();
});

test("a filtered list gains and loses jobs as they change, and survives a reload", async (t) => {
  const { page, open, submit, claim } = await signedIn(t);
  await open("jobs?status=pending");
  await page.getByText("No job matches").waitFor();
  await submit({ ref: "march" });
  await page.getByRole("link", { name: "march" }).waitFor();
  await page.reload();
  await page.getByRole("link", { name: "march" }).waitFor();
  await claim();
  await page.getByText("No job matches").waitFor();
});

test("a long list is paged, and a batch shows its items", async (t) => {
  const { page, api, open, card } = await signedIn(t);
  const items = Array.from({ length: 60 }, (_, index) => ({ ref: `item-${index}`, input: {} }));
  const { jobId } = await api("POST", "/v1/batches", { type: "report", items });
  await open(`jobs?parentJobId=${jobId}`);
  await page.getByRole("link", { name: "Next page" }).click();
  await page.getByRole("link", { name: "First page" }).waitFor();
  assert.equal(await page.locator("tbody tr").count(), 10);
  await open(`jobs/${jobId}`);
  await card("Items").getByRole("link", { name: "item-0" }).waitFor();
});

test("markup in users' text stays text", async (t) => {
  const markup = "<b id=injected>bold</b>";
  const { page, open, card, submit, claim } = await signedIn(t);
  await submit({ ref: markup, input: { markup } });
  await (await claim())("fail", { error: markup, logs: [markup], retry: false });
  await open("jobs");
  await page.getByRole("link", { name: markup }).click();
  for (const name of ["Progress", "Log", "Input"]) await card(name).getByText(markup).first().waitFor();
  assert.equal(await page.locator("#injected").count(), 0);
});

test("a reader sees neither a held result nor controls that it cannot use", async (t) => {
  const { page, open, card, submit, claim } = await signedIn(t, ["read"]);
  const { jobId } = await submit({ requiresRelease: true });
  await (await claim())("heartbeat", { logs: ["confidential"] });
  await open(`jobs/${jobId}`);
  await card("Log").getByText("held").waitFor();
  assert.doesNotMatch(await page.locator("main").innerText(), /confidential|Cancel job|Review/);
  const sections = await page.getByRole("navigation", { name: "Sections" }).getByRole("link").allInnerTexts();
  assert.deepEqual(sections, [
    "Overview",
    "Jobs",
    "Failures",
    "Schedules",
    "Specs",
    "Job types",
    "Keys and rates",
    "Usage",
    "Settings",
  ]);
});

test("the list catches up with what it missed while the server was away", async (t) => {
  const { page, open, workspace } = await signedIn(t);
  await open("jobs");
  await page.getByText("No jobs yet").waitFor();
  await whileServerIsAway(async (api) => {
    await page.getByText("Reconnecting").waitFor();
    await api("POST", "/v1/jobs", { type: "report", input: {}, ref: "missed", workspaceId: workspace });
  });
  await page.getByRole("link", { name: "missed" }).waitFor({ timeout: 30_000 });
});

test("a submit and a retry whose answers are lost make one job each, and the retried job says so", async (t) => {
  const { page, api, open, card, press, claim } = await signedIn(t);
  const jobCount = async () => (await api("GET", "/v1/jobs")).items.length;
  await open("jobs/new?type=report");
  await loseNextAnswer(page, /\/v1\/jobs\?workspaceId=[^&]+$/);
  await press("Submit job");
  await page.getByText("Jobdock did not answer").waitFor();
  await press("Submit job");
  await card("Details").waitFor();
  assert.equal(await jobCount(), 1);

  const report = await claim();
  await report("fail", { error: "Out of paper.", retry: false });
  await page.getByRole("button", { name: "Retry" }).waitFor();
  // Its own page must not hear of the retry either.
  await page.route(`**/v1/jobs/${report.jobId}?*`, (route) => route.abort());
  await loseNextAnswer(page, "**/retry?*");
  await press("Retry");
  await press("Dismiss");
  await press("Retry");
  await card("Details").getByText("Retry of").waitFor();
  assert.equal(await jobCount(), 2);

  await page.unrouteAll();
  await open(`jobs/${report.jobId}`);
  await page.getByRole("link", { name: "See its retry" }).waitFor();
  assert.equal(await page.getByRole("button", { name: "Retry" }).count(), 0);
});

test("a job that failed after its commit is retried only once the risk is accepted", async (t) => {
  const { api, open, card, press, dialog, submit, claim } = await signedIn(t);
  const { jobId } = await submit();
  const report = await claim();
  await report("commit");
  await report("fail", { error: "The line went dead." });
  await open(`jobs/${jobId}`);
  await card("Progress").getByText("its effect may have happened").waitFor();
  await press("Retry");
  await dialog.getByText("a retry may repeat its effect").waitFor();
  assert.equal((await api("GET", `/v1/jobs/${jobId}`)).retryJobId, null);
  await press("Retry anyway", dialog);
  await card("Details").getByText("Retry of").waitFor();
});

test("a batch asks the same about an item that had committed", async (t) => {
  const { api, open, card, press, dialog, claim } = await signedIn(t);
  const { jobId } = await api("POST", "/v1/batches", { type: "report", items: [{ input: {} }, { input: {} }] });
  await (await claim())("complete");
  const report = await claim();
  await report("commit");
  await report("fail", { error: "The line went dead." });
  await open(`jobs/${jobId}`);
  await press("Retry");
  await press("Retry anyway", dialog);
  await card("Details").getByText("Retry of").waitFor();
});

test("a batch says in the list and on its page that its items are held, and then rejected", async (t) => {
  const { page, api, open, card, claim } = await signedIn(t);
  const items = [{ input: {} }, { input: {} }];
  await api("POST", "/v1/batches", { type: "report", ref: "spring", items, requiresRelease: true });
  const reports = [await claim(), await claim()];
  for (const report of reports) await report("complete");
  await open("jobs");
  const row = page.getByRole("row", { name: "spring" });
  await row.getByText("items held").waitFor();
  await row.getByText("Waiting for a person to decide on 2 items").waitFor();
  await row.getByRole("link").click();
  await card("Progress").getByText("of which 2 are in review").waitFor();

  for (const { jobId } of reports) await api("POST", `/v1/jobs/${jobId}/reject`);
  await card("Progress").getByText("of which 2 were rejected").waitFor();
  assert.deepEqual(await page.locator(".heading .badge").allInnerTexts(), ["completed", "items rejected"]);
});

test("a reader is told that a child is held with its parent, and sees it once that is released", async (t) => {
  const { api, open, card, submit, claim } = await signedIn(t, ["read"]);
  await operator("PUT", "/v1/job-types/digest", { childTypes: ["report"] });
  const { jobId } = await submit({ type: "digest", requiresRelease: true });
  const children = [{ step: "gather", type: "report", input: { month: "March" } }];
  await (await claim("digest"))("suspend", { children, waitFor: ["gather"] });
  const report = await claim();
  await report("complete", { result: "Twelve sales" });
  await (await claim("digest"))("complete");
  await open(`jobs/${report.jobId}`);
  for (const name of ["Input", "Result"]) await card(name).getByText("Held with a job above it").waitFor();
  await card("Log").getByText("The log is held").waitFor();

  await api("POST", `/v1/jobs/${jobId}/release`);
  await card("Input").getByText("March").waitFor();
  await card("Result").getByText("Twelve sales").waitFor();
});

test("cancelled items are not called failed, and rejected ones are called rejected", async (t) => {
  const { page, api, open, card, claim } = await signedIn(t);
  const items = ["first", "second", "third"].map((ref) => ({ ref, input: {} }));
  const batch = await api("POST", "/v1/batches", { type: "report", items, requiresRelease: true });
  const report = await claim();
  await report("complete");
  await api("POST", `/v1/jobs/${report.jobId}/reject`, { reason: "Wrong month" });
  await api("POST", `/v1/jobs/${batch.jobId}/cancel`);

  await open(`jobs/${batch.jobId}`);
  await card("Progress").getByText("of which 2 did not complete").waitFor();
  await card("Items").getByRole("row", { name: "first" }).getByText("rejected").waitFor();
  const reader = await api("POST", "/v1/tokens", {
    subject: "reader",
    scopes: ["read"],
    workspaceIds: [batch.workspaceId],
  });
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByLabel("Token").fill(reader.token);
  await page.keyboard.press("Enter");
  await card("Items").getByRole("link", { name: "first" }).click();
  await card("Result").getByText("Its release was rejected").waitFor();
});

test("a long log does not hold up its page, opens at its end and follows", async (t) => {
  const { page, open, card, submit, claim } = await signedIn(t);
  const { jobId } = await submit();
  const report = await claim();
  for (let first = 0; first < 1500; first += 100) {
    await report("heartbeat", { logs: Array.from({ length: 100 }, (_, index) => `line ${first + index}`) });
  }
  const { promise: mayLoad, resolve: allowLoad } = Promise.withResolvers();
  await page.route("**/logs?*", (route) => mayLoad.then(() => route.continue()));
  await open(`jobs/${jobId}`);
  await card("Details").waitFor();
  allowLoad();

  const log = page.getByRole("log");
  const isAtEnd = () =>
    log.evaluate((node) => node.scrollTop > 0 && node.scrollHeight - node.scrollTop - node.clientHeight < 8);
  await log.getByText("line 1499").waitFor();
  await eventually("the log is at its end", isAtEnd);
  await report("heartbeat", { logs: ["one more", "and the last"] });
  await log.getByText("and the last").waitFor();
  assert(await isAtEnd());
});

test("the next page starts at its top, and Back returns to the reader's place", async (t) => {
  const { page, api, open, card } = await signedIn(t);
  const items = Array.from({ length: 120 }, (_, index) => ({ ref: `item-${index}`, input: {} }));
  const { jobId } = await api("POST", "/v1/batches", { type: "report", items });
  await open(`jobs?parentJobId=${jobId}`);
  const item = (index) => page.getByRole("link", { name: `item-${index}`, exact: true });
  await page.getByRole("link", { name: "Next page" }).click();
  await item(69).waitFor();
  assert(await isOnScreen(item(69)));

  await item(25).click();
  await card("Details").waitFor();
  await page.goBack();
  await item(25).waitFor();
  assert(await isOnScreen(item(25)));
});

test("a job's page has each attempt's error with its line breaks, and explains a backoff and a cancel", async (t) => {
  const { api, open, card, submit, claim } = await signedIn(t);
  await operator("PUT", "/v1/job-types/hasty", { backoffSeconds: 0 });
  await operator("PUT", "/v1/job-types/patient", { backoffSeconds: 3600 });
  const { jobId } = await submit({ type: "hasty" });
  await (await claim("hasty"))("fail", { error: "No route to host\n  at connect" });
  await (await claim("hasty"))("fail", { error: "Out of paper" });
  await claim("hasty");
  await open(`jobs/${jobId}`);
  await card("Timeline").getByText("Out of paper").first().waitFor();
  await card("Timeline").getByText("Run 1").click();
  assert.match(await card("Timeline").innerText(), /No route to host\n {2}at connect/);
  await api("POST", `/v1/jobs/${jobId}/cancel`);
  await card("Progress").getByText("its worker has been asked to stop").waitFor();

  await open(`jobs/${(await submit({ type: "patient" })).jobId}`);
  await (await claim("patient"))("fail", { error: "Busy" });
  await card("Progress")
    .getByText(/Attempt 1 failed, and the next is due in \d/)
    .waitFor();
  await card("Progress").getByText("Busy").waitFor();
});

test("a list of two statuses shows both, and marks both tabs", async (t) => {
  const { page, api, open, submit, claim } = await signedIn(t);
  await submit({ ref: "broken" });
  await (await claim())("fail", { error: "Out of paper", retry: false });
  await api("POST", `/v1/jobs/${(await submit({ ref: "dropped" })).jobId}/cancel`);
  await submit({ ref: "waiting" });
  await open("jobs?status=failed,cancelled");
  await page.getByRole("link", { name: "broken" }).waitFor();
  assert.deepEqual(await page.locator("tbody a").allInnerTexts(), ["dropped", "broken"]);
  assert.equal(await page.getByRole("navigation", { name: "Status" }).locator("[aria-current]").count(), 2);
});

test("an input file is uploaded once however often the job is refused, and downloads under its name", async (t) => {
  const { page, open, card, press } = await signedIn(t);
  let uploads = 0;
  page.on("request", (request) => {
    if (request.method() === "POST" && request.url().includes("/v1/files")) uploads++;
  });
  await open("jobs/new?type=report");
  await page
    .getByLabel("Files")
    .setInputFiles({ name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from("Hi") });
  await page.getByLabel("Input", { exact: true }).fill("[]");
  await press("Submit job");
  await page.getByRole("alert").getByText("input schema").waitFor();
  await page.getByLabel("Input", { exact: true }).fill("{}");
  await press("Submit job");

  const href = await card("Input").getByRole("link", { name: "notes.txt" }).getAttribute("href");
  const download = await fetch(href);
  assert.equal(await download.text(), "Hi");
  assert.match(download.headers.get("content-disposition"), /filename="notes\.txt"/);
  assert.equal(uploads, 1);
});

test("a workflow is drawn, says why each job waits, and follows their changes", async (t) => {
  const { open, card, submit, claim } = await signedIn(t);
  await operator("PUT", "/v1/job-types/digest", { childTypes: ["report"] });
  const { jobId } = await submit({ type: "digest", ref: "weekly" });
  const children = [
    { step: "gather", type: "report" },
    { step: "send", type: "report", after: ["gather"], requiresApproval: true },
  ];
  await (await claim("digest"))("suspend", { children, waitFor: ["send"] });
  await open(`jobs/${jobId}`);
  const box = (name) => card("Workflow").getByRole("group", { name: "Graph" }).getByRole("link", { name });
  await box("weekly").getByText("Waiting for the jobs that it started").waitFor();
  await box("send").getByText("Waiting for the jobs before it").waitFor();

  await (await claim())("complete");
  await box("gather").getByText("completed").waitFor();
  await box("send").getByText("Waiting for a person's approval").waitFor();
  const lefts = await Promise.all(["weekly", "gather", "send"].map(async (name) => (await box(name).boundingBox()).x));
  assert(lefts[0] < lefts[1] && lefts[1] < lefts[2]);
  assert.deepEqual(await card("Timeline").locator("summary strong").allInnerTexts(), ["Run 1", "gather", "send"]);
});
