// Webhooks that have yet to arrive.
import assert from "node:assert/strict";
import { eventually } from "../../support/jobdock.mjs";
import { analyze, createSpec } from "./specs.mjs";
import { digits, HELD } from "./values.mjs";

/** Leaves one delivery to be retried, and a job's and a spec's in mid-attempt. */
export async function openDeliveries(stage) {
  const count = async (status) => (await stage.call("GET", `/v1/deliveries?status=${status}`)).items.length;
  await eventually("all so far is delivered", async () => (await count("pending")) === 0);

  stage.endpoint.status = 503;
  await stage.report(await stage.start("deliveryRetrying", { type: "fragile" }), "fail", { error: "Cracked." });
  await eventually("a delivery has failed once", async () => (await count("retrying")) === 1);

  stage.endpoint.status = null;
  const result = { total: digits("1.10") };
  await stage.report(await stage.start("deliveryPending", { type: "fragile" }), "complete", { result });
  const held = await stage.start("heldDeliveryPending", { type: "fragile", requiresRelease: true });
  await stage.report(held, "complete", { result: HELD, statusMessage: HELD });
  await createSpec(stage, "deliveryPending", { content: "a\n1\n", autoLoad: false });
  await analyze(stage, "deliveryPending", "ready");
}

async function addWebhook(stage, name, { rotations = 0, ...options }) {
  const { webhookId, secret } = await stage.call("POST", "/v1/webhooks", { url: stage.endpoint.url, ...options });
  const secrets = [secret];
  while (secrets.length <= rotations) {
    secrets.push((await stage.call("POST", `/v1/webhooks/${webhookId}/rotate`, {})).secret);
  }
  stage.webhooks[name] = { webhookId, secrets, headers: options.headers ?? {} };
}

/** Endpoints with the options of release 2, and the events that it added. The endpoint must not be answering. */
export async function openDeliveriesWithOptions(stage) {
  await stage.define({ notice: {}, bulletin: {} });
  const headers = { authorization: "Bearer for-the-receiver", "x-tenant": "initech" };
  await addWebhook(stage, "withHeaders", { types: ["notice", "sweep"], headers, rotations: 3 });
  await addWebhook(stage.as("root"), "forAllWorkspaces", { types: ["bulletin"], allWorkspaces: true });

  await stage.submit("approvalAnnounced", { type: "notice", requiresApproval: true });
  await stage.report(await stage.start("bulletin", { type: "bulletin" }), "complete", { result: "News." });
  assert.equal((await stage.send("POST", "/v1/schedules/resting/run")).status, 409);
}
