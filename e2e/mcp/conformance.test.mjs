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

/** Runs the whole suite, which is quicker than starting it once for each scenario. */
async function runSuite(...options) {
  const folder = await mkdtemp(join(tmpdir(), "jobdock-conformance-"));
  await conformance("server", "--url", `${front.url}/mcp`, "--suite", "all", "--output-dir", folder, ...options);
  const checks = [];
  for (const run of await readdir(folder)) {
    const [, scenario] = run.match(/^server-(.+)-\d{4}-\d\d-\d\dT/);
    const results = JSON.parse(await readFile(join(folder, run, "checks.json")));
    checks.push(...results.map((check) => ({ ...check, scenario })));
  }
  await rm(folder, { recursive: true });
  return checks;
}

// With no revision named it speaks 2025-11-25 where it can, and adds the extensions.
const runs = [runSuite(), runSuite("--spec-version", "2025-06-18"), runSuite("--spec-version", "2026-07-28")];
const allChecks = (await Promise.all(runs)).flat();

test("every scenario of the suite is either proved or listed with a reason", async () => {
  const listing = (await conformance("list", "--server")).matchAll(/^ +- (\S+)/gm);
  const listed = [...Object.keys(proved), ...Object.values(notApplicable).flat()];
  assert.deepEqual(listed.sort(), [...listing].map(([, scenario]) => scenario).sort());
});

for (const [scenario, excused] of Object.entries(proved)) {
  test(`the scenario ${scenario} passes`, () => {
    const checks = allChecks.filter((check) => check.scenario === scenario);
    const failed = checks.filter((check) => check.status === "FAILURE");
    const account = failed.map((check) => `${check.id}: ${check.errorMessage}`).join("\n");
    assert.deepEqual(new Set(failed.map((check) => check.id)), new Set(Object.keys(excused)), account);
    assert.ok(checks.some((check) => check.status === "SUCCESS"));
  });
}
