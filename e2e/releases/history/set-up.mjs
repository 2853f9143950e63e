// The workspaces, tokens, job types and webhooks that every release has.
import { FAR_OFF } from "./values.mjs";

const EVERY_SCOPE = ["admin", "write", "release", "work"];

export async function issue(issuer, subject, workspace, scopes, more) {
  const request = { subject, scopes, workspaceIds: [workspace], expiresAt: FAR_OFF, ...more };
  const issued = await issuer.call("POST", "/v1/tokens", request);
  issuer.tokens[subject] = issued.token;
  return issued;
}

/** Gives the stage as the workspace's own token, which has its name and every scope. */
export async function addWorkspace(stage, name, settings) {
  const root = stage.as("root");
  await root.call("POST", "/v1/workspaces", { name, retentionDays: 36_500, ...settings });
  await issue(root, name, name, EVERY_SCOPE);
  return stage.as(name);
}

export async function setUp(stage) {
  const root = stage.as("root");
  await addWorkspace(stage, "acme", { maxRunningJobs: 50 });
  const globex = await addWorkspace(stage, "globex");
  await issue(root, "reader", "acme", ["read"]);
  await root.call("DELETE", `/v1/tokens/${(await issue(root, "revoked", "acme", ["write"])).tokenId}`);
  await stage.call("PUT", "/v1/members/ana", { scopes: ["write", "release"] });

  const inputSchema = { type: "object", properties: { month: { type: "string" } }, required: ["month"] };
  const types = {
    report: { description: "A month's report.", inputSchema, credits: 1.5, maxRunning: 10, tool: true },
    chore: {},
    part: {},
    fragile: { maxAttempts: 1, timeoutSeconds: 600 },
    patient: { backoffSeconds: 3600 },
    approval: { manual: true, requiresRelease: true },
    dormant: { paused: true },
  };
  await stage.define(types);

  const webhook = await stage.call("POST", "/v1/webhooks", { url: stage.endpoint.url, description: "All events" });
  const rotated = await stage.call("POST", `/v1/webhooks/${webhook.webhookId}/rotate`, {});
  stage.webhookSecrets = [webhook.secret, rotated.secret];

  await globex.call("POST", "/v1/webhooks", { url: stage.endpoint.url, events: ["release.released"] });
  await globex.submit("inGlobex", { type: "dormant" });
}
