// The dashboard as it is deployed: behind a proxy with two replicas, and with a real issuer to sign in at.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { deploy } from "../mcp/support/deployment.mjs";
import { signIn, startProvider } from "../mcp/support/provider.mjs";
import { eventually, restClient } from "../support/jobdock.mjs";
import { launchChromium, openWindow } from "./browser.mjs";

const client = { client_id: "dashboard", client_secret: "with spaces & signs" };
const provider = await startProvider("jobdock");
const deployment = await deploy({
  JOBDOCK_OIDC_ISSUER: provider.url,
  JOBDOCK_OIDC_SCOPES: "openid jobdock",
  JOBDOCK_OIDC_CLIENT_ID: client.client_id,
  JOBDOCK_OIDC_CLIENT_SECRET: client.client_secret,
});
provider.register({
  ...client,
  redirect_uris: [`${deployment.url}/`],
  grant_types: ["authorization_code", "refresh_token"],
});
const browser = await launchChromium();
after(async () => {
  await browser.close();
  await deployment.stop();
  await provider.stop();
});
await deployment.defineType("report");

/** A member who has asked for `view`, and has been through the issuer's pages. `answer` may change what it sends back. */
async function signedInAtIssuer(t, view, answer = (url) => url) {
  const workspace = await deployment.workspace();
  const login = `member-of-${workspace.workspaceId}`;
  await workspace.rest("PUT", `/v1/members/${login}`, { scopes: ["write", "release"] });
  const window = await openWindow(t, browser);
  await window.page.route(`${provider.url}/**`, async (route) => {
    const location = String(answer(await signIn(route.request().url(), login)));
    await route.fulfill({ status: 303, headers: { location } });
  });
  await window.page.goto(`${deployment.url}/#/${workspace.workspaceId}/${view}`);
  await window.page.getByRole("button", { name: "Sign in at" }).click();
  return { ...window, workspace, login };
}

test("a member signs in at the issuer, follows a job through a restart of both replicas, and decides it", async (t) => {
  const { page, card, press, dialog, workspace, login } = await signedInAtIssuer(t, "jobs?type=report");
  await page.getByText("No job matches").waitFor();
  assert.equal(new URL(page.url()).search, "");
  await workspace.rest("POST", "/v1/jobs", { type: "report", ref: "march", requiresRelease: true });
  await page.getByRole("link", { name: "march" }).click();
  const { jobId, report } = await workspace.claim("report");
  await report("heartbeat", { progress: 40 });
  await card("Progress").getByText("40%").waitFor();

  await deployment.killAndRestart();
  await report("complete", { result: "Forty pages" });
  await page.getByRole("link", { name: "Review" }).click();
  await press("Approve");
  await press("Approve", dialog);
  await card("Decision").getByText(`Approved by ${login}`).waitFor();
  assert.equal((await workspace.rest("GET", `/v1/jobs/${jobId}`)).releaseStatus, "released");
});

test("all tabs share one sign-in, renew a token that is refused, and sign out together", async (t) => {
  const { page, press } = await signedInAtIssuer(t, "jobs");
  await page.getByText("No jobs yet").waitFor();
  await page.evaluate(() => {
    const session = JSON.parse(localStorage.getItem("jobdock.session"));
    localStorage.setItem("jobdock.session", JSON.stringify({ ...session, accessToken: "expired" }));
  });
  const others = [await page.context().newPage(), await page.context().newPage()];
  await Promise.all(others.map((tab) => tab.goto(page.url())));
  for (const tab of others) await tab.getByText("No jobs yet").waitFor();

  await press("Sign out");
  for (const tab of others) await tab.getByRole("heading", { name: "Sign in" }).waitFor();
});

test("a member stays signed in while short tokens expire, until the issuer stops renewing them", async (t) => {
  Object.assign(provider.issued, { lifetime: 3, renewals: 0 });
  t.after(() => Object.assign(provider.issued, { lifetime: 600 }));
  const { page, card, workspace, login } = await signedInAtIssuer(t, "jobs");
  await page.getByText("No jobs yet").waitFor();
  const storedToken = () => page.evaluate(() => JSON.parse(localStorage.getItem("jobdock.session")).accessToken);
  const first = restClient(deployment.url, await storedToken());

  // The issuer replaces the refresh token at each use, so the second renewal needs what the first one stored.
  await eventually("the token has been renewed twice", () => provider.issued.renewals >= 2);
  await assert.rejects(first("GET", "/v1/me"), /401.*expired/);
  await workspace.rest("POST", "/v1/jobs", { type: "report", ref: "later" });
  await card("Jobs").getByRole("link", { name: "later" }).waitFor();

  provider.disabled.add(login);
  await page.getByText("You were signed out.").waitFor();
  assert.equal(await page.evaluate(() => localStorage.length), 0);
});

test("an answer that the tab did not ask for signs nobody in, and the issuer's refusal is shown", async (t) => {
  const changing = (name, value) => (url) => {
    url.searchParams.set(name, value);
    return url;
  };
  const unasked = await signedInAtIssuer(t, "jobs", changing("state", "of another tab"));
  await unasked.page.waitForFunction(() => performance.getEntriesByType("navigation")[0].name.includes("state="));
  await unasked.page.getByRole("heading", { name: "Sign in" }).waitFor();
  assert.equal(await unasked.page.evaluate(() => localStorage.length), 0);

  const refused = await signedInAtIssuer(t, "jobs", changing("code", "used up"));
  await refused.page.getByText("The sign-in provider refused").waitFor();
});
