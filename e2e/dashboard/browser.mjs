// Headless browsers, from PATH.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { eventually } from "../support/jobdock.mjs";

export function findProgram(...names) {
  const candidates = names.flatMap((name) => process.env.PATH.split(delimiter).map((dir) => join(dir, name)));
  const path = candidates.find(existsSync);
  if (!path) throw new Error(`These tests need one of ${names.join(", ")} on PATH.`);
  return path;
}

export function launchChromium() {
  const executablePath = findProgram("chromium", "chromium-browser", "google-chrome");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** A window of its own. The test fails on a script error, a breach of the security policy or a request to elsewhere. */
export async function openWindow(t, browser, device = {}) {
  const context = await browser.newContext(device);
  context.setDefaultTimeout(15_000);
  const complaints = [];
  context.on("weberror", (error) => complaints.push(error.error().stack));
  context.on("console", (message) => {
    const isFailedCall =
      /status of [45]\d\d|net::ERR_/.test(message.text()) && /\/v1\/|\/sign-in/.test(message.location().url);
    if (message.type() === "error" && !isFailedCall) complaints.push(message.text());
  });
  await context.route(
    (url) => url.hostname !== "127.0.0.1",
    (route) => {
      complaints.push(`asked for ${route.request().url()}`);
      return route.abort();
    },
  );
  t.after(async () => {
    await context.close();
    assert.deepEqual(complaints, []);
  });

  const page = await context.newPage();
  return {
    page,
    card: (name) => page.getByRole("region", { name, exact: true }),
    press: (name, within = page) => within.getByRole("button", { name, exact: true }).click(),
    dialog: page.getByRole("dialog"),
  };
}

export const PHONE = { viewport: { width: 375, height: 700 }, hasTouch: true };

export async function isOnScreen(locator) {
  const [{ y, height }, screen] = [await locator.boundingBox(), locator.page().viewportSize()];
  return y >= 0 && y + height <= screen.height;
}

/** The server gets the next request that matches, but the page never gets its answer. */
export const loseNextAnswer = (page, url) =>
  page.route(url, (route) => route.fetch().then(() => route.abort()), { times: 1 });

/**
 * The server answers the next request that matches at once, but the page gets the answer only on `deliver()`.
 * `trigger` makes the page send it.
 */
export async function delayNextAnswer(page, url, trigger) {
  const routes = [];
  await page.route(url, (route) => void routes.push(route), { times: 1 });
  await trigger();
  await eventually("the page sends its request", () => routes.length);
  const [route] = routes;
  const response = await route.fetch();
  return { deliver: () => route.fulfill({ response }) };
}
