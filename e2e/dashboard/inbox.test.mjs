import assert from "node:assert/strict";
import { test } from "node:test";
import { delayNextAnswer, isOnScreen, loseNextAnswer, PHONE } from "./browser.mjs";
import { issue, newWorkspace, operator, signedIn, signedInWith, startReceiver } from "./stage.mjs";

const opened = (card, name) => card("Decision").getByRole("heading", { name, exact: true }).waitFor();

test("a held result is reviewed and approved, and its webhook is seen to arrive", async (t) => {
  const { page, api, open, card, press, hold } = await signedIn(t);
  await api("POST", "/v1/webhooks", { url: (await startReceiver(t)).url });
  await open("releases");
  await page.getByText("Nothing to decide").waitFor();
  await hold("march", { verdict: "confidential" });
  await card("Result").getByText("confidential").waitFor();
  await press("Approve");
  await page.getByLabel("Note").fill("Checked twice");
  await page.keyboard.press("Enter");
  await card("Decision").getByText("Checked twice").waitFor();
  await card("Decision").getByText("Every enabled endpoint that listens has been told").waitFor();
});

test("one inbox has both gates of all the reviewer's workspaces, and is worked through by keyboard", async (t) => {
  const [north, south, foreign] = [await newWorkspace(), await newWorkspace(), await newWorkspace()];
  const first = await north.hold("first");
  const second = (await south.submit({ ref: "second", requiresApproval: true, input: { to: "all" } })).jobId;
  await foreign.hold("foreign");
  const third = await north.hold("third");
  const { token } = await issue("ada", ["release"], [north.workspace, south.workspace]);
  const { page, open, card, dialog } = await signedInWith(t, token, north.workspace);
  await open("releases");
  await opened(card, "first");
  assert.equal(await card("Inbox").getByRole("listitem").count(), 3);

  await page.keyboard.press("j");
  await opened(card, "second");
  await page.keyboard.press("e");
  await dialog.getByLabel("To", { exact: true }).fill("te");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Escape");
  await page.keyboard.type("am");
  await page.keyboard.press("Control+Enter");
  await opened(card, "third");
  await page.keyboard.press("r");
  await dialog.getByLabel("Reason").fill("Wrong month");
  await page.keyboard.press("Enter");
  await opened(card, "first");
  await page.keyboard.press("c");
  await dialog.getByLabel("What to change").fill("Shorter, please");
  await page.keyboard.press("Control+Enter");
  await card("Decision").getByText("Sent back for changes by ada").waitFor();

  const read = (jobId) => operator("GET", `/v1/jobs/${jobId}`);
  assert.notEqual((await read(first)).revisedAsJobId, null);
  assert.deepEqual((await read(second)).input, { to: "team" });
  assert.equal((await read(third)).decision.note, "Wrong month");
});

test("a reviewer who is quicker than the list is never led back to a decided item", async (t) => {
  const { page, api, open, card, press, dialog, hold } = await signedIn(t);
  for (const ref of ["first", "second", "third", "fourth"]) await hold(ref);
  const outdated = await api("GET", "/v1/releases?gate=all");
  await page.route("**/v1/releases?*", (route) => route.fulfill({ json: outdated }));
  await open("releases");

  for (const name of ["first", "third"]) await card("Inbox").getByLabel(`Select ${name}`).click();
  await press("Reject", card("Inbox"));
  await press("Reject 2 items", dialog);
  for (const name of ["second", "fourth"]) {
    await opened(card, name);
    await press("Approve", card("Decision"));
    await press("Approve", dialog);
  }
  await card("Decision").getByText("Approved by ada").waitFor();
  await dialog.waitFor({ state: "detached" });
  await opened(card, "fourth");
  assert.equal(await card("Inbox").getByRole("listitem").count(), 0);
});

test("a slow read of an item does not bring back its buttons once it is decided", async (t) => {
  const { page, api, open, card, hold } = await signedIn(t);
  await hold("first");
  const second = await hold("second");
  const { releaseJobId } = await api("GET", `/v1/jobs/${second}`);
  await open("releases");
  await opened(card, "first");
  const slowRead = await delayNextAnswer(page, `**/${releaseJobId}/review*`, () => page.keyboard.press("j"));
  await api("POST", `/v1/jobs/${second}/release`);
  await card("Decision").getByText("Approved by agent").waitFor();

  await slowRead.deliver();
  await page.locator("h2:focus", { hasText: "second" }).waitFor();
  assert.equal(await card("Decision").getByRole("button", { name: "Approve" }).count(), 0);
});

test("the keys move on from an item although the mouse is held on one of its links", async (t) => {
  const { page, open, card, hold } = await signedIn(t);
  for (const ref of ["first", "second"]) await hold(ref);
  await open("releases");
  await card("Decision").getByRole("link", { name: "first" }).hover();
  await page.mouse.down();
  await page.keyboard.press("j");
  await opened(card, "second");
  await page.keyboard.press("a");
  await page.getByRole("dialog", { name: "Approve second?" }).waitFor();
});

test("deciding all of the second page leads back to the first, and leaves its items alone", async (t) => {
  const { page, api, open, card, press, dialog } = await signedIn(t);
  const items = Array.from({ length: 53 }, (_, index) => ({ ref: `item-${index}`, input: {} }));
  await api("POST", "/v1/batches", { type: "report", ref: "spring", items, requiresApproval: true });
  await open("releases");
  await page.getByRole("link", { name: "Next page" }).click();
  await opened(card, "item-50");
  await card("Decision").getByRole("link", { name: "spring" }).waitFor();
  await page.getByLabel("Select all").click();
  await press("Approve", card("Inbox"));
  await press("Approve 3 items", dialog);
  await opened(card, "item-0");
  assert.equal((await api("GET", "/v1/releases?gate=all&limit=100")).items.length, 50);
});

test("several items whose answer is lost are reported as approved when it is sent again", async (t) => {
  const { page, open, press, dialog, hold } = await signedIn(t);
  for (const ref of ["one", "two"]) await hold(ref);
  await open("releases");
  await page.getByLabel("Select all").click();
  await page.keyboard.press("a");
  await loseNextAnswer(page, "**/v1/jobs/bulk?*");
  await press("Approve 2 items");
  await dialog.getByText("did not answer").waitFor();
  await press("Approve 2 items");
  await page.getByText("Approved 2 items.", { exact: true }).waitFor();
});

test("on a phone the chosen item fills the screen, and leads to the next", async (t) => {
  const { page, api, open, card, press } = await signedIn(t, undefined, PHONE);
  const items = Array.from({ length: 40 }, (_, index) => ({ ref: `item-${index}`, input: {} }));
  await api("POST", "/v1/batches", { type: "report", items, requiresApproval: true });
  await open("releases");
  await card("Inbox").getByRole("link", { name: "item-30" }).click();
  await opened(card, "item-30");
  assert(await isOnScreen(page.getByRole("button", { name: "Approve" })));
  await press("Next");
  await page.locator("h2:focus", { hasText: "item-31" }).waitFor();
});

test("the second of two reviewers who give a manual job different results is told, and sees the first's", async (t) => {
  const { api, open, card, press, dialog, submit } = await signedIn(t);
  await operator("PUT", "/v1/job-types/question", { manual: true });
  const { jobId } = await submit({ type: "question" });
  await open(`releases/${jobId}`);
  await press("Edit");
  await dialog.getByLabel("Result").fill('{"region": "south"}');
  await api("POST", `/v1/jobs/${jobId}/release`, { result: { region: "north" } });
  await card("Decision").getByText("approved by agent").waitFor();
  await press("Approve with my edits");
  await dialog.getByRole("alert").getByText("already released by agent").waitFor();
  assert.equal(await dialog.getByLabel("Result").inputValue(), '{"region": "south"}');
  await press("Close");
  await card("Result").getByText("north").waitFor();
});

test("a decision that only a disabled endpoint listens for is not said to have been delivered", async (t) => {
  const { api, open, card, hold } = await signedIn(t);
  const { webhookId } = await api("POST", "/v1/webhooks", { url: (await startReceiver(t)).url });
  await api("PATCH", `/v1/webhooks/${webhookId}`, { enabled: false });
  const jobId = await hold("march");
  await api("POST", `/v1/jobs/${jobId}/release`);
  await open(`releases/${jobId}`);
  await card("Decision").getByText("No enabled endpoint listens for this").waitFor();
});
