// Two replicas of one database behind a round-robin proxy, and a workspace on them for each test.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { tmpdir } from "node:os";
import { fileURLToPath } from "node:url";
import { binary, cleanEnv, issueToken, restClient, startDatabase, startServer } from "../../support/jobdock.mjs";
import { startProxy } from "./proxy.mjs";

export const inRepository = (path) => fileURLToPath(new URL(`../../../${path}`, import.meta.url));
export const python = inRepository(".venv/bin/python");

/** Starts a program that ends with the test. */
export function runDuring(t, command, args, settings) {
  const env = cleanEnv({ JOBDOCK_LOG: "error", ...settings });
  const child = spawn(command, args, { env, cwd: tmpdir(), stdio: ["ignore", "pipe", "inherit"] });
  const closed = once(child, "exit");
  t.after(async () => {
    child.kill();
    await closed;
  });
  return child;
}

export async function deploy(settings = {}) {
  const database = await startDatabase();
  const replicaUrls = [];
  const proxy = await startProxy(replicaUrls);
  const { url } = proxy;
  const adminToken = await issueToken(database, "admin,write,release,work");
  const admin = restClient(url, adminToken);
  let replicas = [];
  let workspaces = 0;

  const stopReplicas = (signal) => Promise.all(replicas.map((replica) => replica.stop(signal)));
  async function startReplicas() {
    replicas = await Promise.all([1, 2].map(() => startServer(database, { JOBDOCK_PUBLIC_URL: url, ...settings })));
    replicaUrls.splice(0, 2, ...replicas.map((replica) => replica.url));
  }

  async function workspace() {
    const { workspaceId } = await admin("POST", "/v1/workspaces", { name: `team-${++workspaces}` });
    const grant = (scopes, subject = "agent") =>
      admin("POST", "/v1/tokens", { subject, scopes, workspaceIds: [workspaceId] });
    const { token } = await grant(["write", "release", "work", "admin"]);
    const rest = restClient(url, token);
    const env = { JOBDOCK_URL: url, JOBDOCK_TOKEN: token };
    return {
      workspaceId,
      url,
      token,
      env,
      rest,
      grant,
      /** Runs `jobdock work` until the test ends. */
      work: (t, type, ...command) => runDuring(t, binary, ["work", type, "--drain", "0s", "--", ...command], env),
      /** Takes the next job as a worker would, and gives it with a way to report on it. */
      async claim(type) {
        const { jobs } = await rest("POST", "/v1/workers/claim", { types: [type], wait: 20, leaseSeconds: 120 });
        const [{ jobId, lease, input }] = jobs;
        const report = (action, fields) =>
          rest("POST", "/v1/workers/report", { reports: [{ jobId, lease, action, ...fields }] });
        return { jobId, input, report };
      },
    };
  }

  await startReplicas();
  return {
    url,
    replicaUrls,
    databaseUrl: database.url,
    admin,
    adminEnv: { JOBDOCK_URL: url, JOBDOCK_TOKEN: adminToken },
    workspace,
    defineType: (type, definition = {}) => admin("PUT", `/v1/job-types/${type}`, definition),
    async killAndRestart() {
      await stopReplicas("SIGKILL");
      await startReplicas();
    },
    async stop() {
      await proxy.stop();
      await stopReplicas();
      await database.stop();
    },
  };
}
