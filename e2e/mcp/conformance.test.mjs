import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { notApplicable, proved } from "./conformance-scenarios.mjs";
import { bearer } from "./support/clients.mjs";
import { deploy, inRepository } from "./support/deployment.mjs";
import { startProxy } from "./support/proxy.mjs";

// The suite cannot send a token, so the public URL is a proxy that adds one.
const [targets, addedHeaders] = [[], {}];
const front = await startProxy(targets, addedHeaders);
const deployment = await deploy({ JOBDOCK_PUBLIC_URL: front.url });
after(() => front.stop().then(deployment.stop));
targets.push(deployment.url);
Object.assign(addedHeaders, bearer((await deployment.workspace()).token));

const suite = inRepository("node_modules/@modelcontextprotocol/conformance/dist/index.js");

/** Gives what it printed. Its exit code says nothing here, as it counts checks that cannot apply. */
const conformance = (...args) =>
  new Promise((resolve) => execFile(process.execPath, [suite, ...args], (_, stdout) => resolve(stdout)));

const listing = (await conformance("list", "--server")).matchAll(/^ +- (\S+) \[(.*)\]$/gm);
const revisionsOf = new Map([...listing].map(([, scenario, revisions]) => [scenario, revisions.split(",")]));

async function checksOf(t, scenario, revision) {
  const folder = await mkdtemp(join(tmpdir(), "jobdock-conformance-"));
  t.after(() => rm(folder, { recursive: true }));
  const version = revision === "extension" ? [] : ["--spec-version", revision];
  await conformance("server", "--url", `${front.url}/mcp`, "--scenario", scenario, "--output-dir", folder, ...version);
  const [run] = await readdir(folder);
  return JSON.parse(await readFile(join(folder, run, "checks.json")));
}

test("every scenario of the suite is either proved or listed with a reason", () => {
  const listed = [...Object.keys(proved), ...Object.values(notApplicable).flat()];
  assert.deepEqual(listed.sort(), [...revisionsOf.keys()].sort());
});

for (const [scenario, excused] of Object.entries(proved)) {
  test(`the scenario ${scenario} passes`, async (t) => {
    const revisions = revisionsOf.get(scenario).filter((revision) => revision !== "2025-03-26");
    const checks = (await Promise.all(revisions.map((revision) => checksOf(t, scenario, revision)))).flat();
    const failed = checks.filter((check) => check.status === "FAILURE");
    const account = failed.map((check) => `${check.id}: ${check.errorMessage}`).join("\n");
    assert.deepEqual(new Set(failed.map((check) => check.id)), new Set(Object.keys(excused)), account);
    assert.ok(checks.some((check) => check.status === "SUCCESS"));
  });
}
