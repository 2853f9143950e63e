// One server and one browser for a file of tests, and a workspace for each test.
import { after, before } from "node:test";
import { listen } from "../mcp/support/proxy.mjs";
import { issueToken, restClient, startDatabase, startServer } from "../support/jobdock.mjs";
import { launchChromium, openWindow } from "./browser.mjs";

let database, server, browser;
export let operator, operatorToken;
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

/** A new workspace, and the calls of an agent and a worker in it. */
export async function newWorkspace() {
  const workspace = `team-${++workspaces}`;
  await operator("POST", "/v1/workspaces", { name: workspace });
  const { token } = await issue("agent", ["write", "release", "work", "admin"], [workspace]);
  const api = restClient(server.url, token);
  const submit = (job) => api("POST", "/v1/jobs", { type: "report", input: {}, ...job });

  /** Gives a function that reports on the job, and has its `jobId` and `lease`. Null if none came. */
  async function claim(type = "report", options = {}) {
    const { jobs } = await api("POST", "/v1/workers/claim", { types: [type], wait: 10, worker: "printer", ...options });
    if (!jobs.length) return null;
    const [{ jobId, lease }] = jobs;
    const report = (action, rest) =>
      api("POST", "/v1/workers/report", { reports: [{ jobId, lease, action, ...rest }] });
    return Object.assign(report, { jobId, lease });
  }
  return {
    workspace,
    api,
    submit,
    claim,
    /** For an answer that is to be read as text. */
    rawCall: (path) => fetch(server.url + path, { headers: { authorization: `Bearer ${token}` } }),
    /** Gives the id of a job whose result waits for release. */
    async hold(ref, result = {}) {
      const { jobId } = await submit({ ref, requiresRelease: true });
      await (await claim())("complete", { result });
      return jobId;
    },
    async upload(query, body) {
      const headers = { authorization: `Bearer ${token}` };
      const url = `${server.url}/v1/files?${new URLSearchParams(query)}`;
      return (await (await fetch(url, { method: "POST", headers, body })).json()).fileId;
    },
  };
}

export const issue = (subject, scopes, workspaceIds) =>
  operator("POST", "/v1/tokens", { subject, scopes, workspaceIds });

/** A window of someone who has not signed in. */
export const visitor = (t, device) => openWindow(t, browser, device);

export async function signedInWith(t, token, workspace, device) {
  const window = await visitor(t, device);
  const { page } = window;
  await page.goto(server.url);
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "Overview" }).waitFor();
  async function open(path) {
    await page.goto(`${server.url}/#/${workspace}/${path}`);
    await page.locator("main:not([aria-busy])").waitFor();
  }
  return { ...window, open };
}

/** A window that is signed in to a new workspace. */
export async function signedIn(t, scopes = ["write", "release", "admin"], device = {}) {
  const team = await newWorkspace();
  const grant = await issue("ada", scopes, [team.workspace]);
  return { ...team, grant, ...(await signedInWith(t, grant.token, team.workspace, device)) };
}

/** The same for an admin of all workspaces. */
export async function signedInAsOperator(t) {
  const team = await newWorkspace();
  return { ...team, ...(await signedInWith(t, operatorToken, team.workspace)) };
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
  const requests = [];
  const receiver = await listen((request, response) => {
    requests.push(request.headers);
    response.end();
  });
  t.after(receiver.stop);
  return { requests, url: `${receiver.url}/hook` };
}
