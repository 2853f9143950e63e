// One server and one browser for a file of tests, and a workspace for each test.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, before } from "node:test";
import { issueToken, restClient, startDatabase, startServer } from "../support/jobdock.mjs";
import { launchChromium } from "./browser.mjs";

let database, server, browser, operator;
export let operatorToken;
let workspaces = 0;

before(async () => {
  [database, browser] = await Promise.all([startDatabase(), launchChromium()]);
  server = await startServer(database);
  operatorToken = await issueToken(database, "write,release,work,admin");
  operator = restClient(server.url, operatorToken);
  await operator("PUT", "/v1/job-types/report", { inputSchema: { type: "object" } });
});

after(async () => {
  await browser?.close();
  await server?.stop();
  await database?.stop();
});

/** A tab signed in to a new workspace. The test fails on any script error or breach of the security policy. */
export async function signedIn(t, scopes = ["write", "release", "admin"], device = {}) {
  const workspace = `team-${++workspaces}`;
  await operator("POST", "/v1/workspaces", { name: workspace });
  const issue = (subject, scopes) => operator("POST", "/v1/tokens", { subject, scopes, workspaceIds: [workspace] });
  const grant = await issue("ada", scopes);
  const { token } = await issue("agent", ["write", "release", "work", "admin"]);
  const api = restClient(server.url, token);

  const context = await browser.newContext(device);
  const page = await context.newPage();
  page.setDefaultTimeout(10_000);
  const complaints = [];
  page.on("pageerror", (error) => complaints.push(error.stack));
  page.on("console", (message) => {
    const isRefusal =
      /status of 4\d\d|net::ERR_CONNECTION_/.test(message.text()) && message.location().url.includes("/v1/");
    if (message.type() === "error" && !isRefusal) complaints.push(message.text());
  });
  t.after(async () => {
    await context.close();
    assert.deepEqual(complaints, []);
  });

  await page.goto(server.url);
  await page.getByLabel("Token").fill(grant.token);
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "Overview" }).waitFor();

  return {
    page,
    api,
    grant,
    workspace,
    open: (path) => page.goto(`${server.url}/#/${workspace}/${path}`),
    card: (name) => page.getByRole("region", { name, exact: true }),
    press: (name, within = page) => within.getByRole("button", { name, exact: true }).click(),
    submit: (job) => api("POST", "/v1/jobs", { type: "report", input: {}, ...job }),
    async claim() {
      const { jobs } = await api("POST", "/v1/workers/claim", { types: ["report"], wait: 5, worker: "printer" });
      const [{ jobId, lease }] = jobs;
      return (action, rest) => api("POST", "/v1/workers/report", { reports: [{ jobId, lease, action, ...rest }] });
    },
  };
}

/** Stops the server, and starts another in its place once `meanwhile` is done. */
export async function whileServerIsAway(meanwhile) {
  await server.stop();
  const replica = await startServer(database);
  await meanwhile(restClient(replica.url, operatorToken)).finally(() => replica.stop());
  server = await startServer(database, { JOBDOCK_LISTEN: new URL(server.url).host });
}

/** A webhook endpoint that accepts everything. */
export async function startReceiver(t) {
  const ids = [];
  const receiver = createServer((request, response) => {
    ids.push(request.headers["webhook-id"]);
    response.end();
  }).listen(0, "127.0.0.1");
  await once(receiver, "listening");
  t.after(() => receiver.close().closeAllConnections());
  return { ids, url: `http://127.0.0.1:${receiver.address().port}/hook` };
}
