import assert from "node:assert/strict";
import { test } from "node:test";
import { signedIn, startReceiver, whileServerIsAway } from "./stage.mjs";

test("a job submitted in the form is followed to its result, with every digit", async (t) => {
  const { page, open, card, press, claim } = await signedIn(t);
  await open("jobs/new");
  await page.getByLabel("Input", { exact: true }).fill("[]");
  await press("Submit job");
  await page.getByRole("alert").getByText("inputSchema").waitFor();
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

test("a held result is reviewed and released, and its webhook is seen to arrive", async (t) => {
  const { page, api, open, card, press, submit, claim } = await signedIn(t);
  await api("POST", "/v1/webhooks", { url: (await startReceiver(t)).url });
  await open("releases");
  await page.getByText("Nothing to decide").waitFor();
  await submit({ requiresRelease: true });
  await (await claim())("complete", { result: { verdict: "confidential" } });
  await card("Held result").getByText("confidential").waitFor();
  await press("Release");
  await page.getByLabel("Note").fill("Checked twice");
  await page.keyboard.press("Enter");
  await card("Decision").getByText("Checked twice").waitFor();
  await card("Decision").getByText("delivered").waitFor();
});

test("a rejection keeps its reason", async (t) => {
  const { page, open, card, press, submit, claim } = await signedIn(t);
  const { jobId } = await submit({ requiresRelease: true });
  await (await claim())("complete");
  await open(`releases/${jobId}`);
  await press("Reject");
  await page.getByLabel("Reason").fill("Wrong month");
  await page.keyboard.press("Enter");
  await card("Decision").getByText("Wrong month").waitFor();
});

test("a reader sees neither a held result nor controls that it cannot use", async (t) => {
  const { page, open, card, submit, claim } = await signedIn(t, ["read"]);
  const { jobId } = await submit({ requiresRelease: true });
  await (await claim())("heartbeat", { logs: ["confidential"] });
  await open(`jobs/${jobId}`);
  await card("Log").getByText("held").waitFor();
  assert.doesNotMatch(await page.locator("main").innerText(), /confidential|Cancel job|Review release/);
  const sections = await page.getByRole("navigation", { name: "Sections" }).getByRole("link").allInnerTexts();
  assert.deepEqual(sections, ["Overview", "Jobs", "Schedules", "Specs", "Job types"]);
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
