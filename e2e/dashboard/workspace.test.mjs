import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "../support/jobdock.mjs";
import { operatorToken, signedIn, startReceiver } from "./stage.mjs";

test("a file becomes a table, once an option has settled its doubt, and can be searched and exported", async (t) => {
  const { page, open, card, press } = await signedIn(t);
  await open("specs");
  const buffer = Buffer.from("part,count,due\nbolt,12,03/04/2025\nwasher,7,05/06/2025\n");
  await page.getByLabel("Drop a file").setInputFiles({ name: "parts.csv", mimeType: "text/csv", buffer });
  await card("SQL")
    .getByText(/create table/i)
    .waitFor();
  await card("Rows").getByText("washer").waitFor();
  await press("Set option");
  await page.getByLabel("Date order").selectOption("dmy");
  await press("Save and analyze");
  await card("Columns").getByRole("cell", { name: "date", exact: true }).waitFor();

  await press("Build search index");
  await page.getByLabel("Search rows").fill("bolt");
  await page.keyboard.press("Enter");
  await card("Rows").getByText("washer").waitFor({ state: "detached" });
  await card("Rows").getByText("bolt").waitFor();

  await press("Export");
  await press("Export", page.getByRole("dialog"));
  const [download] = await Promise.all([page.waitForEvent("download"), card("Result").getByRole("link").click()]);
  assert.equal(await download.failure(), null);
});

test("a new endpoint shows its secret, takes a test and has it replayed", async (t) => {
  const { page, open, card, press } = await signedIn(t);
  const receiver = await startReceiver(t);
  await open("webhooks");
  await press("Add endpoint");
  await page.getByLabel("URL").fill(receiver.url);
  await press("Save");
  await page.getByText("whsec_").waitFor();
  await press("Done");
  await press("Send test");
  await card("Deliveries").getByText("HTTP 200").waitFor();
  await press("Replay");
  await eventually("the replay arrives", () => receiver.ids.length === 2);
  assert.equal(receiver.ids[0], receiver.ids[1]);
});

test("an admin issues a token, and is signed out when its own is revoked", async (t) => {
  const { page, api, grant, open, press } = await signedIn(t, ["admin"]);
  await open("tokens");
  await press("Issue token");
  assert.equal(await page.getByRole("checkbox").count(), 2, "only read and admin are on offer");
  await page.getByLabel("Subject").fill("auditor");
  await press("Issue");
  await press("Done");
  await page.getByRole("cell", { name: "auditor" }).waitFor();
  await api("DELETE", `/v1/tokens/${grant.tokenId}`);
  await page.getByText("You were signed out").waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

test("every section fits a phone, and an unknown page says so", async (t) => {
  const { page, open, submit } = await signedIn(t, undefined, { viewport: { width: 375, height: 700 } });
  await submit({ ref: "long".repeat(30) });
  for (const name of ["Jobs", "Releases", "Specs", "Webhooks", "Job types", "Tokens", "Overview"]) {
    await page.getByRole("navigation", { name: "Sections" }).getByRole("link", { name }).click();
    await page.getByRole("heading", { name, level: 1 }).waitFor();
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375, name);
  }
  await open("nowhere");
  await page.getByRole("heading", { name: "Not found" }).waitFor();
});

test("a dropped file's column can be renamed, and the file loaded again", async (t) => {
  const { page, open, card, press } = await signedIn(t);
  await open("specs");
  const dataTransfer = await page.evaluateHandle(() => {
    const transfer = new DataTransfer();
    transfer.items.add(new File(["part,count\nbolt,12\n"], "parts.csv"));
    return transfer;
  });
  await page.getByText("Drop a file").dispatchEvent("drop", { dataTransfer });
  await card("Rows").getByText("bolt").waitFor();
  await press("Edit", card("Columns").getByRole("row", { name: "count" }));
  await page.getByLabel("Name", { exact: true }).fill("quantity");
  await press("Save and analyze");
  await card("Rows").getByText("quantity").waitFor();
  await press("Load a file");
  await press("Load");
  await card("Rows").getByText("bolt").nth(1).waitFor();
});

test("an operator switches workspace, and adds and edits a job type", async (t) => {
  const { page, press } = await signedIn(t);
  const other = await signedIn(t);
  await other.submit({ ref: "elsewhere" });
  await press("Sign out");
  await page.getByLabel("Token").fill(operatorToken);
  await press("Sign in");
  await page.getByRole("link", { name: "Jobs", exact: true }).click();
  await page.getByLabel("Workspace").selectOption(other.workspace);
  await page.getByRole("link", { name: "elsewhere" }).waitFor();

  await page.getByRole("link", { name: "Job types" }).click();
  await press("Add type");
  await page.getByLabel("Name").fill("invoice");
  await press("Save");
  const row = page.getByRole("row", { name: "invoice" });
  await press("Edit", row);
  await page.getByLabel("paused").check();
  await press("Save");
  await row.getByText("paused").waitFor();
});

test("a schedule is added once its cron is right, and can be paused and run", async (t) => {
  const { page, api, open, press } = await signedIn(t);
  await open("schedules");
  await press("Add schedule");
  await page.getByLabel("Name").fill("yearly");
  await page.getByLabel("Cron").fill("0 9 1");
  await page.getByLabel("Job", { exact: true }).fill('{"type": "report"}');
  await press("Save");
  await page.getByText("cron must have five fields").waitFor();
  await page.getByLabel("Cron").fill("0 9 1 1 *");
  await press("Save");
  await press("Pause");
  await page.getByRole("cell", { name: "paused" }).waitFor();
  await press("Run now");
  await page.getByRole("link", { name: "yearly" }).waitFor();
  assert.match(page.url(), new RegExp((await api("GET", "/v1/schedules/yearly")).lastJobId));
});
