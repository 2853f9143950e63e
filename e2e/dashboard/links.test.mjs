// The pages for people who have no account.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "../support/jobdock.mjs";
import { delayNextAnswer, isOnScreen, PHONE } from "./browser.mjs";
import { newWorkspace, operator, signedIn, visitor } from "./stage.mjs";

const ONE_PIXEL = Buffer.from("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7", "base64");

async function reviewing(t, api, jobId) {
  const { url } = await api("POST", `/v1/jobs/${jobId}/review-links`, { subject: "grace" });
  const window = await visitor(t, PHONE);
  await window.page.goto(url);
  await window.page.getByText("Reviewing as grace").waitFor();
  return window;
}

async function following(t, api, jobId) {
  const { page } = await visitor(t, PHONE);
  await page.goto((await api("POST", `/v1/jobs/${jobId}/progress-links`)).url);
  return { page, says: (name) => page.getByRole("heading", { name, exact: true }).waitFor() };
}

test("a reviewer reads fields, a table, Markdown and a picture on a phone, and approves", async (t) => {
  const { api, submit, claim, upload } = await newWorkspace();
  const { jobId } = await submit({ ref: "Reply to Ada", requiresRelease: true });
  const report = await claim();
  await upload({ name: "chart.gif", jobId, lease: report.lease }, ONE_PIXEL);
  const body = `Dear Ada,\n\n**Thank you.**\n\n![Sales](chart.gif)\n\n${"More.\n\n".repeat(40)}`;
  await report("complete", { result: { dueDate: "Friday", lines: [{ item: "Lamp", price: 59.5 }], body } });

  const { page, card, press, dialog } = await reviewing(t, api, jobId);
  await card("Result").getByText("Due date").waitFor();
  await card("Result").getByRole("row", { name: "Lamp 59.5" }).waitFor();
  assert.equal(await card("Result").locator("strong").innerText(), "**Thank you.**");
  await eventually("the picture loads", () => page.getByAltText("Sales").evaluate((image) => image.naturalWidth));
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.viewport.width);
  assert(await isOnScreen(page.getByRole("button", { name: "Approve" })));
  assert.equal((await api("GET", `/v1/jobs/${jobId}`)).releaseStatus, "pending");

  await press("Approve");
  await press("Approve", dialog);
  await page.getByText("Approved by grace").waitFor();
  assert.equal((await api("GET", `/v1/jobs/${jobId}`)).decision.via, "agent");
});

test("a slow load of the review page does not bring back its buttons once it is decided", async (t) => {
  const { api, hold } = await newWorkspace();
  const { page, press, dialog } = await reviewing(t, api, await hold("march"));
  const comeBack = () => page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
  const slowLoad = await delayNextAnswer(page, page.url(), comeBack);
  await press("Approve");
  await press("Approve", dialog);
  await page.getByText("Approved by grace").waitFor();

  await slowLoad.deliver();
  // This load is begun after the slow one has arrived, and is never answered.
  await delayNextAnswer(page, page.url(), comeBack);
  assert.equal(await page.getByRole("button", { name: "Approve" }).count(), 0);
});

test("markup stays text on the review page, and nothing is fetched from elsewhere", async (t) => {
  const { api, hold } = await newWorkspace();
  const markup = "<b id=injected>bold</b>";
  const body = `${markup}\n\n![Logo](https://images.invalid/logo.png)\n\n[Click](javascript:void(0))`;
  const { page, card } = await reviewing(t, api, await hold(markup, { [markup]: markup, body }));
  await page.getByRole("heading", { name: markup }).waitFor();
  await card("Result").getByText("Image not shown: Logo").waitFor();
  assert.equal(await card("Result").getByText(markup).count(), 3);
  assert.equal(await card("Result").locator("#injected, img, a").count(), 0);
});

test("the next round shows what has changed, and an edit leaves every other value as it was", async (t) => {
  const { api, hold, claim } = await newWorkspace();
  const account = JSON.rawJSON("12345678901234567891");
  const jobId = await hold("refund", { text: "It will arrive soon.", amount: 80, account });
  const first = await reviewing(t, api, jobId);
  await first.press("Ask for changes");
  await first.page.getByLabel("What to change").fill("Say when.");
  await first.press("Ask for changes", first.dialog);
  await first.page.getByText("Sent back for changes").waitFor();
  const report = await claim();
  await report("complete", { result: { text: "It will arrive tomorrow.", amount: 80, account } });

  const { page, card, press } = await reviewing(t, api, report.jobId);
  await card("What changed").getByText("Say when.").waitFor();
  assert.match(await card("What changed").locator("del").innerText(), /^soon/);
  assert.match(await card("What changed").locator("ins").innerText(), /^tomorrow/);
  await press("Edit");
  await page.getByLabel("Amount").fill("84,50");
  await press("Approve with my edits");
  await page.getByText("Amount must be a number").waitFor();
  await page.getByLabel("Amount").fill("84.5");
  await press("Approve with my edits");
  await page.getByText("Edited and approved by grace").waitFor();
  await card("Result").getByText("12345678901234567891").waitFor();
  assert.equal((await api("GET", `/v1/jobs/${report.jobId}`)).result.amount, 84.5);
});

test("a reviewer sees every character of a text, also those that Markdown or a screen would hide", async (t) => {
  const { api, hold } = await newWorkspace();
  const text =
    "# of boxes: 2*3*4\n\n- 50 refund\n+ 20 fee\n\n> 5 kg\n\n7. seventh\n7) again\n\n~~9~~ `x` C:\\*.txt &amp;\n\n---";
  const { card } = await reviewing(t, api, await hold("signs", { text, payee: "acme\u202etxt.exe" }));
  const shown = await card("Result").locator(".prose").innerText();
  assert.equal(shown.replace(/\s/g, ""), text.replace(/\s/g, ""));
  await card("Result").getByText("acmeU+202Etxt.exe").waitFor();
});

test("what is typed into an empty field follows the schema, or else the reviewer is asked", async (t) => {
  const { api, submit } = await newWorkspace();
  const inputSchema = {
    properties: { fee: { anyOf: [{ $ref: "#/$defs/money" }, { type: "null" }] }, zip: { type: ["string", "null"] } },
    $defs: { money: { type: "number" } },
  };
  await operator("PUT", "/v1/job-types/refund", { inputSchema, requiresApproval: true });
  const { jobId } = await submit({
    type: "refund",
    input: { fee: null, zip: null, boxes: null, memo: null, spare: null },
  });
  const { page, press, dialog } = await reviewing(t, api, jobId);
  await press("Edit");
  for (const [label, text] of Object.entries({ Fee: "12.5", Zip: "10115", Boxes: "3", Memo: "Call first" })) {
    await dialog.getByLabel(label).fill(text);
  }
  await press("Approve with my edits");
  await dialog.getByText("Boxes was empty, so choose what kind of value it is.").waitFor();
  await dialog.getByLabel("Kind of value").first().selectOption("A number");
  await press("Approve with my edits");
  await page.getByText("The job may now run.").waitFor();
  const { input } = await api("GET", `/v1/jobs/${jobId}`);
  assert.deepEqual(input, { fee: 12.5, zip: "10115", boxes: 3, memo: "Call first", spare: null });
});

test("Escape keeps a note, and whoever asks for changes is told what comes next", async (t) => {
  const { api, hold } = await newWorkspace();
  const { page, press, dialog } = await reviewing(t, api, await hold("draft"));
  await press("Ask for changes");
  await page.keyboard.press("Escape");
  await dialog.waitFor({ state: "detached" });

  await press("Ask for changes");
  await page.getByLabel("What to change").fill("Make it shorter.");
  for (let presses = 0; presses < 3; presses++) await page.keyboard.press("Escape");
  assert.equal(await page.getByLabel("What to change").inputValue(), "Make it shorter.");
  await press("Ask for changes", dialog);
  await page.getByText(/The job now runs again with this note.*a new one from agent/).waitFor();
});

test("a reviewer keeps a file back, and cannot blank the result with a null", async (t) => {
  const { api, submit, claim, upload } = await newWorkspace();
  const { jobId } = await submit({ requiresRelease: true });
  const report = await claim();
  for (const name of ["letter.txt", "notes.txt"]) await upload({ name, jobId, lease: report.lease }, name);
  await report("complete", { result: { pages: 2 } });

  const { card, press, dialog } = await reviewing(t, api, jobId);
  await press("Edit");
  await dialog.getByRole("group", { name: "Files to release" }).getByLabel("notes.txt").uncheck();
  await press("Edit as JSON, to add or remove parts");
  await dialog.getByLabel("Result").fill("null");
  await press("Approve with my edits");
  await dialog.getByRole("alert").getByText("To leave it empty").waitFor();
  await dialog.getByLabel("Result").fill('{"pages": 2}');
  await press("Approve with my edits");
  const withheld = card("Result").getByRole("listitem").filter({ hasText: "withheld" });
  assert.equal(await withheld.getByRole("link").innerText(), "notes.txt");
});

test("an open review page learns who else has decided, and keeps what was typed", async (t) => {
  const { api, hold } = await newWorkspace();
  const jobId = await hold("march", { text: "Soon." });
  const { page, press, dialog } = await reviewing(t, api, jobId);
  await press("Edit");
  await dialog.getByLabel("Text").fill("Tomorrow.");
  await api("POST", `/v1/jobs/${jobId}/reject`);
  await page.getByText("Rejected by agent").waitFor();
  await press("Approve with my edits");
  await dialog.getByRole("alert").getByText("already rejected by agent").waitFor();
  assert.equal(await dialog.getByLabel("Text").inputValue(), "Tomorrow.");
});

test("a link that is made in the inbox rejects a job before it runs, and ends with its maker's token", async (t) => {
  const maker = await signedIn(t);
  const { jobId } = await maker.submit({ requiresApproval: true, input: { to: "everyone" } });
  await maker.open("releases");
  await maker.press("Send for review");
  await maker.page.getByLabel("Reviewer").fill("grace");
  await maker.press("Make link");

  const { page, card, press, dialog } = await visitor(t);
  await page.goto(await maker.dialog.locator("pre").innerText());
  await card("What it will run with").getByText("everyone").waitFor();
  await press("Reject");
  await press("Reject", dialog);
  await page.getByText("Rejected by grace").waitFor();
  assert.equal((await maker.api("GET", `/v1/jobs/${jobId}`)).status, "cancelled");

  await maker.api("DELETE", `/v1/tokens/${maker.grant.tokenId}`);
  await maker.page.getByText("You were signed out").waitFor();
  await page.reload();
  await page.getByText("This link no longer works").waitFor();
});

test("a progress link shows a live bar and nothing more", async (t) => {
  const { api, submit, claim } = await newWorkspace();
  const { jobId } = await submit({ ref: "private", input: { note: "private" } });
  const { page, says } = await following(t, api, jobId);
  await says("Waiting");
  const report = await claim();
  await report("heartbeat", { progress: 40, stage: "printing", statusMessage: "private" });
  await page.getByText("40%").waitFor();
  assert.deepEqual((await page.locator("body").innerText()).split(/\n+/), ["In progress", "40%", "printing"]);
  await report("complete", { result: "private" });
  await says("Done");
});

test("a progress link follows a review and a further round, and says that it was rejected", async (t) => {
  const { api, hold, claim } = await newWorkspace();
  const jobId = await hold("march");
  const { says } = await following(t, api, jobId);
  await says("In review");
  await api("POST", `/v1/jobs/${jobId}/request-changes`, { note: "Shorter." });
  await says("Waiting");
  const report = await claim();
  await report("complete");
  await says("In review");
  await api("POST", `/v1/jobs/${report.jobId}/reject`);
  await says("Rejected");
});

test("a progress link counts the items that failed, are in review or were rejected", async (t) => {
  const { api, claim } = await newWorkspace();
  const items = Array(3).fill({ input: {} });
  const { jobId } = await api("POST", "/v1/batches", { type: "report", items, requiresRelease: true });
  const [broken, good, bad] = [await claim(), await claim(), await claim()];
  await broken("fail", { retry: false });
  for (const report of [good, bad]) await report("complete");
  const { page, says } = await following(t, api, jobId);
  await says("In review");
  await page.getByText("3 of 3 items, of which 1 did not complete and 2 are in review").waitFor();
  await api("POST", `/v1/jobs/${good.jobId}/release`);
  await api("POST", `/v1/jobs/${bad.jobId}/reject`);
  await says("Most of this did not succeed");
  await page.getByText("of which 1 did not complete and 1 was rejected").waitFor();
});

test("a progress link says that a degraded job lacks a part", async (t) => {
  const { api, submit, claim } = await newWorkspace();
  const { page, says } = await following(t, api, (await submit()).jobId);
  await (await claim())("complete", { degraded: true, statusMessage: "No chart." });
  await says("Finished in part");
  await page.getByText("A part of the result is missing").waitFor();
});

test("an EventSource on a job that has ended stops reconnecting by itself", async (t) => {
  const { api, submit, claim } = await newWorkspace();
  const { jobId } = await submit();
  await (await claim())("complete");
  const { url } = await api("POST", "/v1/streams", { jobId });
  const { page } = await visitor(t);
  await page.goto(new URL(url).origin);
  const eventsUntilClosed = await page.evaluate(
    (url) =>
      new Promise((resolve) => {
        const [source, seen] = [new EventSource(url), []];
        source.addEventListener("job", (event) => seen.push(JSON.parse(event.data).status) > 1 && resolve(seen));
        source.addEventListener("error", () => source.readyState === EventSource.CLOSED && resolve(seen));
      }),
    url,
  );
  assert.deepEqual(eventsUntilClosed, ["completed"]);
});
