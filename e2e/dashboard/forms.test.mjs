// Forms that are open while others change things, and actions whose answers are slow or lost.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "../support/jobdock.mjs";
import { delayNextAnswer, loseNextAnswer } from "./browser.mjs";
import { newWorkspace, operator, signedIn, signedInAsOperator, signedInWith, startReceiver } from "./stage.mjs";

const API_NAME = /\b[a-z]+[A-Z][a-z]+/;

async function editingType(t, type, settings) {
  const window = await signedInAsOperator(t);
  const { page, open, press, dialog } = window;
  await operator("PUT", `/v1/job-types/${type}`, settings);
  await open("types");
  await press("Edit", page.getByRole("row", { name: type }));
  await dialog.waitFor();
  async function save() {
    await press("Save");
    await dialog.waitFor({ state: "detached" });
    return operator("GET", `/v1/job-types/${type}`);
  }
  return { ...window, save };
}

test("ticking and unticking manual leaves a type's gate as it was", async (t) => {
  const { page, save } = await editingType(t, "gated", { requiresRelease: true });
  await page.getByLabel("manual").check();
  await page.getByLabel("manual").uncheck();
  await page.getByLabel("Credits").fill("3");
  const { manual, requiresRelease, credits } = await save();
  assert.deepEqual([manual, requiresRelease, credits], [false, true, 3]);
});

test("changing who shares a rate keeps another admin's limit, and half a rate is refused", async (t) => {
  const { page, press, dialog, save } = await editingType(t, "paced", { rateLimit: { limit: 10, perSeconds: 60 } });
  await page.getByLabel("Rate limit").fill("");
  await press("Save");
  await dialog.getByText("A rate needs both “Rate limit” and “Per seconds”, or neither.").waitFor();
  await page.getByLabel("Rate limit").fill("10");
  await page.getByLabel("Shared by").selectOption("each workspace");
  await operator("PATCH", "/v1/job-types/paced", { rateLimit: { limit: 99, perSeconds: 60 } });
  assert.deepEqual((await save()).rateLimit, { limit: 99, perSeconds: 60, by: "workspace" });
});

test("every edit asks before it replaces a field that someone else has changed", async (t) => {
  const { page, api, workspace, open, card, press, dialog } = await signedInAsOperator(t);
  const { webhookId } = await api("POST", "/v1/webhooks", { url: (await startReceiver(t)).url, description: "Hook" });
  await api("PUT", "/v1/schedules/daily", { cron: "0 9 * * *", job: { type: "report" } });
  await operator("PUT", "/v1/job-types/shared", {});
  const edits = [
    ["types", "shared", "Attempts", operator, "job-types/shared", "maxAttempts", 5, 7],
    ["webhooks", "Hook", "Description", api, `webhooks/${webhookId}`, "description", "Theirs", "Mine"],
    ["schedules", "daily", "Cron", api, "schedules/daily", "cron", "0 5 * * *", "0 7 * * *"],
    ["settings", null, "Running jobs", operator, `workspaces/${workspace}`, "maxRunningJobs", 5, 7],
  ];
  for (const [view, row, label, call, path, key, theirs, mine] of edits) {
    const stored = async () => (await call("GET", `/v1/${path}`))[key];
    await open(view);
    await press("Edit", row ? page.getByRole("row", { name: row }) : page);
    await dialog.getByLabel(label).fill(String(mine));
    await call("PATCH", `/v1/${path}`, { [key]: theirs });
    await press("Save");
    await dialog.getByText(`Someone else has changed “${label}” to "${theirs}" meanwhile`).waitFor();
    assert.equal(await stored(), theirs);
    await press("Save");
    await eventually("the second press has saved it", async () => (await stored()) === mine);
  }
  await card("Limits").getByText("7").waitFor();
});

test("a member is added once and trimmed, and an edit neither undoes a grant nor brings a removed member back", async (t) => {
  const { page, api, open, press, dialog } = await signedIn(t);
  const members = async () => (await api("GET", "/v1/members")).items.map(({ subject, scopes }) => [subject, scopes]);
  await api("PUT", "/v1/members/grace", { scopes: ["write"] });
  await open("members");
  await press("Add member");
  await page.getByLabel("Subject").fill("grace ");
  await press("Save");
  await dialog.getByText("Subject is a member already").waitFor();
  await page.getByLabel("Subject").fill(" heidi ");
  await press("Save");
  await press("Edit", page.getByRole("row", { name: "heidi" }));
  await dialog.getByLabel("Submit, cancel and retry").check();
  await api("PUT", "/v1/members/heidi", { scopes: ["read", "release"] });
  await press("Save");
  await dialog.waitFor({ state: "detached" });
  assert.deepEqual(await members(), [
    ["grace", ["write"]],
    ["heidi", ["read", "write", "release"]],
  ]);

  await press("Edit", page.getByRole("row", { name: "grace" }));
  await dialog.getByLabel("Decide in the inbox").check();
  await api("DELETE", "/v1/members/grace");
  await press("Save");
  await dialog.getByText('Someone else has removed "grace"').waitFor();
  assert.equal((await members()).length, 1);
});

test("adding a schedule replaces none, although the check for its name gets no answer", async (t) => {
  const { page, api, open, press, dialog } = await signedIn(t);
  await api("PUT", "/v1/schedules/daily", { cron: "0 9 * * *", job: { type: "report" } });
  await open("schedules");
  await press("Add schedule");
  await page.getByLabel("Name").fill("daily");
  await page.getByLabel("Cron").fill("0 1 * * *");
  await page.getByLabel("Job", { exact: true }).fill('{"type": "report"}');
  await loseNextAnswer(page, "**/v1/schedules/daily?*");
  await press("Save");
  await dialog.getByText("did not answer").waitFor();
  assert.equal((await api("GET", "/v1/schedules/daily")).cron, "0 9 * * *");
});

test("a schedule shows its next times in its own zone, also while it is typed", async (t) => {
  const { page, open, press } = await signedIn(t, undefined, { timezoneId: "America/New_York", locale: "en-GB" });
  await open("schedules");
  await press("Add schedule");
  await page.getByLabel("Name").fill("morning");
  await page.getByLabel("Job", { exact: true }).fill('{"type": "report"}');
  const preview = page.getByRole("status", { name: "Next runs" });
  await page.getByLabel("Cron").fill("30 9 * * MON");
  await page.getByLabel("Time zone").fill("Asia/Tok");
  await preview.getByText("Time zone must be").waitFor();
  await page.getByLabel("Time zone").fill("Asia/Tokyo");
  await preview.getByText("Next runs, in Asia/Tokyo").waitFor();
  const mondays = (text) => text.match(/Mon,? \d+ \w+ \d{4}, 0?9:30 GMT\+9/g);
  const previewed = mondays(await preview.innerText());
  assert.equal(new Set(previewed).size, 3);
  await press("Save");
  assert.deepEqual(mondays(await page.getByRole("row", { name: "morning" }).innerText()), previewed);
});

test("a token whose only type does not exist is told that it cannot submit", async (t) => {
  const { workspace } = await newWorkspace();
  const grant = { subject: "ada", scopes: ["write"], workspaceIds: [workspace], types: ["unborn"] };
  const { page, open } = await signedInWith(t, (await operator("POST", "/v1/tokens", grant)).token, workspace);
  await open("jobs/new");
  await page.getByText("There is no type to submit").waitFor();
});

test("a slow answer does not take the user back to the workspace that they have left", async (t) => {
  const other = await newWorkspace();
  const { page, api, open, press, submit, workspace } = await signedInAsOperator(t);
  await api("PUT", "/v1/schedules/daily", { cron: "0 9 * * *", job: { type: "report" } });
  const { jobId } = await submit({ ref: "old" });
  await api("POST", `/v1/jobs/${jobId}/cancel`);
  for (const [view, label, url, news] of [
    ["jobs/new?type=report", "Submit job", "**/v1/jobs?*", "The job is submitted."],
    [`jobs/${jobId}`, "Retry", "**/retry?*", "old has been retried."],
    ["schedules", "Run now", "**/run?*", "daily has made its job."],
  ]) {
    await open(view);
    const answer = await delayNextAnswer(page, url, () => press(label));
    await page.getByLabel("Workspace", { exact: true }).selectOption(other.workspace);
    await page.waitForFunction((name) => document.title.includes(`· ${name} ·`), other.workspace);
    await answer.deliver();
    await page.getByText(news).waitFor();
    assert(!page.url().includes(`#/${workspace}/`));
    assert.equal(await page.locator(".toast").count(), 1);
  }
  const [toast, main] = await Promise.all([".toast", "main"].map((part) => page.locator(part).boundingBox()));
  assert(toast.x + toast.width <= main.x);
});

test("a double click replays a delivery once, however quick the answer", async (t) => {
  const { page, api, open, card } = await signedIn(t);
  const { url, requests } = await startReceiver(t);
  await api("POST", `/v1/webhooks/${(await api("POST", "/v1/webhooks", { url })).webhookId}/test`);
  await open("webhooks");
  await card("Deliveries").getByText("HTTP 200").waitFor();
  let replays = 0;
  page.on("request", (request) => request.url().includes("/replay") && replays++);
  const replay = page.getByRole("button", { name: "Replay" });
  await replay.click();
  await page.getByRole("button", { name: "Attempts (2)" }).waitFor();
  await replay.dispatchEvent("click", { detail: 2 });
  await page.getByRole("button", { name: "Attempts (2)" }).click();
  assert.deepEqual([replays, requests.length], [1, 2]);
});

test("errors and views speak in the words of the screen", async (t) => {
  const { page, api, workspace, open, press, dialog, submit, claim } = await signedInAsOperator(t);
  await submit({ ref: "paid" });
  const paid = await claim();
  await paid("commit");
  await paid("fail", { error: "Lost" });
  await api("PUT", "/v1/schedules/daily", { cron: "0 9 * * *", job: { type: "report" } });
  await operator("PATCH", `/v1/workspaces/${workspace}`, { maxPendingJobs: 1 });
  await submit();

  await open(`jobs/${paid.jobId}`);
  await press("Retry");
  assert.doesNotMatch(await dialog.innerText(), /force/);
  await press("Retry anyway");
  await dialog.getByText("(“Pending jobs” in Settings)").waitFor();

  await open("types");
  await press("Add type");
  await page.getByLabel("Name").fill("twice");
  await page.getByLabel("needs release").check();
  await page.getByLabel("needs approval").check();
  await press("Save");
  await dialog.getByText("needs approval cannot go with “needs release”").waitFor();

  await open("jobs/new?type=report");
  await page.getByLabel("Input").fill("7");
  await press("Submit job");
  await page.getByText("Input does not fit the type's input schema").waitFor();

  const views = ["overview", "jobs", `jobs/${paid.jobId}`, "failures", "releases", "schedules", "types", "keys"];
  for (const view of [...views, "webhooks", "usage", "tokens", "members", "audit?action=workspace", "settings"]) {
    await open(view);
    // The descriptions of the built-in types are written for agents.
    const text = (await page.locator("main").innerText()).replace(/^data_.*\n.*$/gm, "");
    assert.doesNotMatch(text, API_NAME, view);
    assert.doesNotMatch(text, /processing/i, view);
  }
});
