import assert from "node:assert/strict";
import { httpClients } from "../mcp/support/clients.mjs";
import { deployment, scenario } from "./support/scenarios.mjs";

const greetType = (method, body) => deployment.admin(method, "/v1/job-types/greet", body);

scenario("a handler with an input type is a typed MCP tool", async (scene, t) => {
  await greetType("PUT", {});
  await scene.sdk.syncTypes(deployment.adminEnv);
  scene.startWorker();
  const { inputSchema } = await greetType("GET");
  assert.deepEqual([inputSchema.required, inputSchema.properties.times.type], [["name"], "integer"]);

  const [[, connect]] = httpClients;
  const agent = await connect(t, scene);
  assert.deepEqual((await agent.call("run_greet", { name: "Ada", on: "2026-01-31" })).result, { text: "Hello Ada. " });
  await assert.rejects(scene.submit("greet", { name: "ada" }), /invalid_input/);
});

scenario("a sync keeps what an operator has set, and running changes no type", async ({ sdk, startWorker, run }) => {
  await greetType("PUT", { maxAttempts: 9, description: "Outdated." });
  startWorker();
  const unchecked = await run("greet", { name: 7 });
  assert.deepEqual([unchecked.attempt, unchecked.errorDetails.code], [1, "invalid_input"]);
  assert.match(unchecked.error, /^input\.name does not fit/);
  assert.equal((await greetType("GET")).description, "Outdated.");

  await sdk.syncTypes(deployment.adminEnv);
  const { maxAttempts, description, tool } = await greetType("GET");
  assert.deepEqual([maxAttempts, description, tool], [9, "Greets.", true]);
});

scenario("a sync needs admin over all workspaces", async ({ sdk, env }) => {
  await assert.rejects(sdk.syncTypes(env), /Forbidden/);
});

scenario("a worker whose type was never synced ends, and says what to do", async ({ startWorker }) => {
  const { code, log } = await startWorker({}, { NEW_TYPE: "unheard_of" }).ended;
  assert.equal(code, 1);
  assert.match(log, /Call worker\.sync_?types/i);
});
