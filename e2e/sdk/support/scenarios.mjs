// Runs a scenario against each SDK's worker, in a workspace of its own.
import { after, test } from "node:test";
import { deploy } from "../../mcp/support/deployment.mjs";
import { workers } from "./languages.mjs";

export const deployment = await deploy();
after(deployment.stop);

for (const sdk of Object.values(workers)) await sdk.syncTypes(deployment.adminEnv);

export function scenario(title, play, languages = Object.keys(workers)) {
  for (const language of languages) {
    test(`${language}: ${title}`, { timeout: 120_000 }, async (t) => play(await sceneOf(t, workers[language]), t));
  }
}

async function sceneOf(t, sdk) {
  const workspace = await deployment.workspace();
  const { rest } = workspace;
  const env = { ...workspace.env, JOBDOCK_TOKEN: (await workspace.grant(["work"])).token };
  const submit = async (type, input, options) => (await rest("POST", "/v1/jobs", { type, input, ...options })).jobId;
  const ended = (jobId) => rest("GET", `/v1/jobs/${jobId}?wait=45`);
  return {
    ...workspace,
    sdk,
    submit,
    ended,
    get: (jobId) => rest("GET", `/v1/jobs/${jobId}`),
    run: async (...job) => ended(await submit(...job)),
    childrenOf: async (jobId) => (await rest("GET", `/v1/jobs?spawnedByJobId=${jobId}`)).items,
    logOf: async (jobId) => (await rest("GET", `/v1/jobs/${jobId}/logs`)).items.map((entry) => entry.message),
    /** Its token has no scope but `work`. */
    startWorker: (options, settings) => sdk.start(t, { ...env, ...settings }, options),
  };
}
