// The long form: SEED=7 SCHEMATHESIS_EXAMPLES=500 node --test e2e/deployment/schemathesis.test.mjs
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { cleanEnv, issueToken, restClient, startDatabase, startServer } from "../support/jobdock.mjs";
import { CSV, cleanupOf, deploy, holdExport, loadCities } from "./support/flow.mjs";

const beside = (path) => fileURLToPath(new URL(path, import.meta.url));

const CHECKS = [
  "not_a_server_error",
  "status_code_conformance",
  "content_type_conformance",
  "response_schema_conformance",
];
/** The first two would have the server call whatever URL is made up. The streams never end. */
const LEFT_OUT = ["create_webhook", "update_webhook", "stream_workspace", "stream_job"];

/** Makes one of everything, on servers that may reach the loopback receiver, and stops those servers. */
async function populate(keep, database) {
  const { call, servers, receiver, webhook } = await deploy(keep, database);
  const specId = await loadCities(call);
  const held = await holdExport(call, specId);
  const job = await call("POST", "/v1/jobs", { type: "chore" });
  const batch = await call("POST", "/v1/batches", { type: "chore", items: [{ ref: "one" }] });
  const delivery = await call("POST", `/v1/webhooks/${webhook.webhookId}/test`);
  const spareWorkspace = await call("POST", "/v1/workspaces", { name: "spare" });
  const spareToken = await call("POST", "/v1/tokens", { subject: "spare", scopes: ["read"], workspaceIds: ["spare"] });
  const spareSpec = await call("POST", "/v1/specs?workspaceId=main", { name: "spare", content: CSV });
  const spareWebhook = await call("POST", "/v1/webhooks?workspaceId=main", { url: receiver.url });
  await Promise.all(servers.map((server) => server.stop()));
  return {
    real: {
      jobId: [job.jobId, batch.jobId, held.jobId, held.releaseJobId],
      jobIds: [[job.jobId, held.jobId]],
      type: ["chore"],
      types: [["chore"]],
      specId: [specId],
      fileId: [held.outputFiles[0].fileId],
      webhookId: [webhook.webhookId],
      deliveryId: [delivery.deliveryId],
      workspaceId: [job.workspaceId],
    },
    spare: {
      workspaceId: spareWorkspace.workspaceId,
      tokenId: spareToken.tokenId,
      specId: spareSpec.specId,
      webhookId: spareWebhook.webhookId,
    },
  };
}

test("generated requests meet no server error, and no answer that breaks the OpenAPI document", async (t) => {
  const keep = cleanupOf(t);
  const database = keep(await startDatabase());
  const { real, spare } = await populate(keep, database);
  const { url } = keep(await startServer(database, { JOBDOCK_WEBHOOK_ALLOW_CIDRS: "" }));
  const tokens = {
    member: await issueToken(database, "admin,write,release,work", "main"),
    operator: await issueToken(database, "admin,write,release,work"),
  };

  async function explore(token, ...selection) {
    const options = [
      ["--url", url],
      ["--header", `Authorization: Bearer ${token}`],
      ["--checks", CHECKS.join()],
      ["--phases", "examples,fuzzing"],
      ["--seed", process.env.SEED ?? "1"],
      ["--max-examples", process.env.SCHEMATHESIS_EXAMPLES ?? "15"],
      ["--suppress-health-check", "all"],
      ["--max-redirects", "0"],
      ["--no-color", "--no-shrink", ...selection],
      ...LEFT_OUT.map((operation) => ["--exclude-operation-id", operation]),
    ];
    const env = cleanEnv({
      SCHEMATHESIS_HOOKS: beside("support/schemathesis_hooks.py"),
      REAL_IDS: JSON.stringify(real),
      SPARE_IDS: JSON.stringify(spare),
    });
    const child = spawn(beside("../../.venv/bin/schemathesis"), ["run", `${url}/openapi.json`, ...options.flat()], {
      env,
      cwd: database.dataDir,
      stdio: ["ignore", "pipe", "inherit"],
    });
    const [report, [code]] = await Promise.all([text(child.stdout), once(child, "exit")]);
    assert.equal(code, 0, report);
    t.diagnostic(report.match(/\d+ generated.*/)[0]);
    // Had it lost its token or its workspace, every later answer would have been an easy refusal.
    assert.equal((await restClient(url, token)("GET", "/v1/workspaces/main")).name, "main");
  }

  const operatorsOwn = "^/v1/(workspaces|job-types|tokens)";
  await t.test("as a workspace's admin", () => explore(tokens.member, "--exclude-path-regex", operatorsOwn));
  await t.test("as the operator", () => explore(tokens.operator, "--include-path-regex", operatorsOwn));
});
