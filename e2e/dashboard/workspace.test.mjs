import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "../support/jobdock.mjs";
import { isOnScreen, PHONE } from "./browser.mjs";
import { newWorkspace, operator, signedIn, signedInAsOperator, startReceiver } from "./stage.mjs";

test("a new endpoint shows its secret, takes a test and has it replayed", async (t) => {
  const { page, open, card, press } = await signedIn(t);
  const receiver = await startReceiver(t);
  await open("webhooks");
  await press("Add endpoint");
  await page.getByLabel("URL").fill(receiver.url);
  await page.getByLabel("Headers").fill("X-Api-Key: sesame");
  await press("Save");
  await page.getByText("whsec_").waitFor();
  await press("Done");
  await press("Send test");
  await card("Deliveries").getByText("HTTP 200").waitFor();
  await press("Replay");
  await eventually("the replay arrives", () => receiver.requests.length === 2);
  const [first, second] = receiver.requests;
  assert.equal(first["webhook-id"], second["webhook-id"]);
  assert.equal(second["x-api-key"], "sesame");
});

test("an admin issues a token, and is signed out with no dialog left when its own is revoked", async (t) => {
  const { page, api, grant, open, press, dialog } = await signedIn(t, ["admin"]);
  await open("tokens");
  await press("Issue token");
  assert.equal(await page.getByRole("checkbox").count(), 2, "only read and admin are on offer");
  await page.getByLabel("Subject").fill("auditor");
  await press("Issue");
  await dialog.getByText("Copy it now").waitFor();
  await page.locator("td", { hasText: "auditor" }).waitFor();
  await api("DELETE", `/v1/tokens/${grant.tokenId}`);
  await page.getByText("You were signed out").waitFor();
  assert.equal(await dialog.count(), 0);
  assert.equal(await page.evaluate(() => localStorage.length + sessionStorage.length), 0);
});

test("a token is shown although the list cannot be loaded again, and its form is gone", async (t) => {
  const { page, open, press } = await signedIn(t);
  await open("tokens");
  await press("Issue token");
  await page.getByLabel("Subject").fill("auditor");
  await page.route("**/v1/tokens?*", (route) =>
    route.request().method() === "GET" ? route.abort() : route.continue(),
  );
  await press("Issue");
  await page.getByText("What you see may be out of date").waitFor();
  await page.getByRole("dialog", { name: "New token" }).waitFor();
  await page.getByLabel("Subject").waitFor({ state: "detached" });
});

test("a refusal is on screen in the form's own words, and outlasts a dialog that was closed", async (t) => {
  const { page, open, press, dialog } = await signedIn(t, undefined, { viewport: { width: 375, height: 400 } });
  await open("tokens");
  await press("Issue token");
  await page.getByLabel("Subject").fill("   ");
  await press("Issue");
  assert(await isOnScreen(dialog.getByText("Subject must have more than spaces")));

  await page.getByLabel("Subject").fill("auditor");
  await page.getByLabel("Expires").fill("2001-01-01T00:00");
  await press("Issue");
  await dialog
    .getByRole("alert")
    .getByText(/^Expires must/)
    .waitFor();

  await page.route("**/v1/tokens?*", async (route) => {
    if (route.request().method() === "POST") {
      await press("Close");
      await dialog.waitFor({ state: "detached" });
    }
    await route.continue();
  });
  await press("Issue");
  await page.locator("#toasts").getByRole("alert").getByText("must").waitFor();
});

test("every section fits a phone whatever the length of its names, and an unknown page says so", async (t) => {
  const { page, api, open, submit } = await signedIn(t, undefined, PHONE);
  const long = "long".repeat(15);
  await submit({ ref: long, requiresApproval: true, concurrencyKey: long });
  await api("POST", "/v1/webhooks", { url: `${(await startReceiver(t)).url}/${long.repeat(4)}` });
  await api("POST", "/v1/members", { subject: long, scopes: ["read"] });
  await api("PUT", `/v1/schedules/${long}`, { cron: "@yearly", job: { type: "report" } });
  const links = await page.getByRole("navigation", { name: "Sections" }).getByRole("link").all();
  assert.equal(links.length, 14);
  for (const link of links) {
    const [name] = (await link.innerText()).split("\n");
    await link.click();
    await page.getByRole("heading", { name, level: 1 }).waitFor();
    const tooWide = await page
      .locator("html, .scroller")
      .evaluateAll((nodes) => nodes.some((node) => node.scrollWidth > node.clientWidth));
    assert(!tooWide, name);
  }
  await open("nowhere");
  await page.getByRole("heading", { name: "Not found" }).waitFor();
});

test("whoever signs in next starts in a workspace of their own", async (t) => {
  const { page, press } = await signedIn(t);
  const other = await signedIn(t);
  await press("Sign out");
  await page.getByLabel("Token").fill(other.grant.token);
  await press("Sign in");
  await page.getByText(`flowing through ${other.workspace}`).waitFor();
});

test("an operator switches workspace, and adds a type that is manual, and then is not", async (t) => {
  const other = await newWorkspace();
  await other.submit({ ref: "elsewhere" });
  const { page, press } = await signedInAsOperator(t);
  await page.getByRole("link", { name: "Jobs", exact: true }).click();
  await page.getByLabel("Workspace", { exact: true }).selectOption(other.workspace);
  await page.getByRole("link", { name: "elsewhere" }).waitFor();

  await page.getByRole("link", { name: "Job types" }).click();
  await press("Add type");
  await page.getByLabel("Name").fill("invoice");
  await page.getByLabel("Credits").fill("0.000002");
  await page.getByLabel("manual").check();
  await press("Save");
  const row = page.getByRole("row", { name: "invoice" });
  await row.getByText("0.000002").waitFor();
  await row.getByText("needs release").waitFor();
  await press("Edit", row);
  await page.getByLabel("manual").uncheck();
  await page.getByLabel("needs release").uncheck();
  await press("Save");
  await row.getByText("needs release").waitFor({ state: "detached" });
});

test("an edit of a type or an endpoint undoes nothing that was changed elsewhere meanwhile", async (t) => {
  const { page, api, open, press, dialog } = await signedInAsOperator(t);
  await operator("PUT", "/v1/job-types/letter", {});
  await open("types");
  await press("Edit", page.getByRole("row", { name: "letter" }));
  await page.getByLabel("paused").check();
  await operator("PATCH", "/v1/job-types/letter", { requiresRelease: true, inputSchema: { type: "string" } });
  await press("Save");
  await dialog.waitFor({ state: "detached" });
  const { paused, requiresRelease, inputSchema } = await operator("GET", "/v1/job-types/letter");
  assert.deepEqual([paused, requiresRelease, inputSchema], [true, true, { type: "string" }]);

  const { webhookId } = await api("POST", "/v1/webhooks", { url: (await startReceiver(t)).url, description: "Old" });
  await open("webhooks");
  await press("Edit", page.getByRole("row", { name: "Old" }));
  await page.getByLabel("Description").fill("");
  await api("PATCH", `/v1/webhooks/${webhookId}`, { enabled: false, events: ["job.failed"] });
  await press("Save");
  await dialog.waitFor({ state: "detached" });
  const { description, enabled, events } = await api("GET", `/v1/webhooks/${webhookId}`);
  assert.deepEqual([description, enabled, events], [null, false, ["job.failed"]]);
});

test("each of two rotations keeps its promise, and a delivery is listed under the URL that it went to", async (t) => {
  const { api, open, card, press, dialog } = await signedIn(t);
  const { url, requests } = await startReceiver(t);
  const { webhookId } = await api("POST", "/v1/webhooks", { url: `${url}/old` });
  await open("webhooks");
  for (const _ of ["first", "second"]) {
    await press("Rotate");
    await press("Rotate secret", dialog);
    await press("Done");
  }
  await press("Send test");
  await card("Deliveries").getByText("HTTP 200").waitFor();
  assert.equal(requests[0]["webhook-signature"].split(" ").length, 3);

  await api("PATCH", `/v1/webhooks/${webhookId}`, { url: `${url}/new` });
  await card("Endpoints").getByText("/new").waitFor();
  await card("Deliveries").getByText("/old").waitFor();
});

test("members and a workspace's limits are changed, and the audit log says by whom", async (t) => {
  const { page, open, card, press, dialog } = await signedInAsOperator(t);
  await open("members");
  await press("Add member");
  await page.getByLabel("Subject").fill("auth0|17");
  await press("Save");
  await press("Remove", page.getByRole("row", { name: "auth0|17" }));
  await press("Remove member", dialog);
  await page.getByText("No members").waitFor();

  await open("settings");
  await press("Edit");
  await page.getByLabel("Running jobs").fill("25");
  await press("Save");
  await card("Limits").getByText("25").waitFor();

  await open("audit");
  await card("Entries")
    .getByRole("row", { name: /tester.*Workspace updated.*Max running jobs 25/ })
    .waitFor();
  await card("Entries")
    .getByRole("row", { name: /tester.*Member deleted/ })
    .waitFor();
});

test("a schedule is added once its cron is right, and can be paused, edited and run", async (t) => {
  const { page, api, open, press } = await signedIn(t);
  await open("schedules");
  await press("Add schedule");
  await page.getByLabel("Name").fill("yearly");
  await page.getByLabel("Cron").fill("0 9 1");
  await page.getByLabel("Job", { exact: true }).fill('{"type": "report"}');
  await press("Save");
  await page.getByRole("alert").getByText("Cron must have five fields").waitFor();
  await page.getByLabel("Cron").fill("0 9 1 1 *");
  await press("Save");
  await press("Pause");
  await page.getByRole("cell", { name: "paused" }).waitFor();
  await press("Edit");
  await page.getByLabel("Cron").fill("0 9 2 1 *");
  await press("Save");
  await page.getByRole("row", { name: "0 9 2 1 *" }).getByText("paused").waitFor();
  await press("Run now");
  await page.getByRole("link", { name: "yearly" }).waitFor();
  assert.match(page.url(), new RegExp((await api("GET", "/v1/schedules/yearly")).lastJobId));
});
