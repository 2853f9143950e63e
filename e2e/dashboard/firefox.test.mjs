// People who get a link open it in whatever browser they have. Playwright needs a Firefox of its own making, so
// Puppeteer drives the ordinary one.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import puppeteer from "puppeteer-core";
import { findProgram } from "./browser.mjs";
import { newWorkspace } from "./stage.mjs";

const browser = await puppeteer.launch({
  browser: "firefox",
  executablePath: findProgram("firefox-esr", "firefox"),
  defaultViewport: { width: 375, height: 700 },
  // It is to look up no name, and so call nobody.
  extraPrefsFirefox: { "network.dns.disabled": true, "toolkit.telemetry.enabled": false },
});
after(() => browser.close());

/** The test fails on a script error. */
async function opening(t, url) {
  const page = await browser.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  t.after(async () => {
    await page.close();
    assert.deepEqual(errors, []);
  });
  await page.goto(url);
  return {
    page,
    shows: (text, within = "body") => page.waitForSelector(`${within} ::-p-text(${text})`),
    press: (label) => page.locator(`button::-p-text(${label})`).click(),
  };
}

test("a reviewer reads a result in Firefox, keeps a note past Escape, and approves an edit with every digit", async (t) => {
  const { api, submit, claim, rawCall } = await newWorkspace();
  const { jobId } = await submit({ ref: "refund", requiresRelease: true });
  const result = { account: JSON.rawJSON("12345678901234567891"), amount: 900, text: "Totals:\n- 50\n+ 20" };
  await (await claim())("complete", { result });
  const { url } = await api("POST", `/v1/jobs/${jobId}/review-links`, { subject: "grace" });
  const { page, shows, press } = await opening(t, url);
  await shows("12345678901234567891");
  assert.deepEqual(await page.$$eval(".prose li", (items) => items.map((item) => item.textContent)), ["- 50", "+ 20"]);
  assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));

  await press("Edit");
  await page.locator('[name="result.amount"]').fill("850");
  await page.locator('[name="note"]').fill("Less the fee");
  await page.keyboard.press("Escape");
  await shows("choose Close", "dialog");
  await press("Approve with my edits");
  await shows("Edited and approved by grace");
  const released = await (await rawCall(`/v1/jobs/${jobId}`)).text();
  assert.match(released, /"result":\{"account":12345678901234567891,"amount":850,/);
  assert.equal(JSON.parse(released).decision.note, "Less the fee");
});

test("a progress link follows its job in Firefox, through a review", async (t) => {
  const { api, submit, claim } = await newWorkspace();
  const { jobId } = await submit({ requiresRelease: true });
  const { page, shows } = await opening(t, (await api("POST", `/v1/jobs/${jobId}/progress-links`)).url);
  await shows("Waiting", "header");
  const report = await claim();
  await report("heartbeat", { progress: 40, stage: "Printing" });
  await shows("Printing");
  assert.equal(await page.$eval("progress", (bar) => bar.value), 40);
  await report("complete");
  await shows("In review", "header");
  await api("POST", `/v1/jobs/${jobId}/release`);
  await shows("Done", "header");
});
