// Each package is built here, and then used in a folder that has nothing of the checkout.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cp, mkdtemp, readdir, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { deploy, inRepository, python } from "../mcp/support/deployment.mjs";
import { cleanEnv } from "../support/jobdock.mjs";

const deployment = await deploy();
after(deployment.stop);

async function emptyFolder(t) {
  const cwd = await mkdtemp(join(tmpdir(), "jobdock-test-"));
  t.after(() => rm(cwd, { recursive: true }));
  const env = cleanEnv({ ...deployment.adminEnv, JOBDOCK_WORKSPACE: (await deployment.workspace()).workspaceId });
  return {
    cwd,
    run: async (command, ...args) => (await promisify(execFile)(command, args, { cwd, env })).stdout.trim(),
    built: async (ending) => `./${(await readdir(cwd)).find((name) => name.endsWith(ending))}`,
  };
}

const PYTHON_PROGRAM = `
import threading
from importlib.resources import files
from jobdock import Client, Worker

assert files("jobdock").joinpath("py.typed").is_file()
worker = Worker()
double = worker.job("double")(lambda ctx, n: ctx.step("double", lambda: 2 * n))
worker.sync_types()
threading.Thread(target=worker.run).start()
client = Client()
print(client.result(client.submit(double, 21).job_id))
worker.stop()
`;

async function runWithPythonPackage(run, requirement) {
  await run(python, "-m", "venv", "venv");
  await run("venv/bin/pip", "install", "--quiet", requirement);
  return run("venv/bin/python", "-c", PYTHON_PROGRAM);
}

test("Python's wheel, built from its source package, works", async (t) => {
  const { run, built } = await emptyFolder(t);
  await run(python, "-m", "build", "--outdir", ".", inRepository("sdk/python"));
  assert.equal(await runWithPythonPackage(run, await built(".whl")), "42");
});

test("Python's SDK installs from a git URL", async (t) => {
  const { run, cwd } = await emptyFolder(t);
  // A repository of its own, so that changes which are not committed yet are tested too.
  await cp(inRepository("sdk/python"), join(cwd, "origin/sdk/python"), { recursive: true });
  const git = (...args) =>
    run("git", "-C", "origin", "-c", "user.name=test", "-c", "user.email=test@localhost", ...args);
  await git("init");
  await git("add", ".");
  await git("commit", "--message", "Add the SDK");
  assert.equal(await runWithPythonPackage(run, `git+file://${cwd}/origin#subdirectory=sdk/python`), "42");
});

const TYPESCRIPT_PROGRAM = `
import { Client, Worker } from "jobdock";
import { runJob } from "jobdock/testing";
import * as v from "valibot";

const worker = new Worker();
const double = worker.job("twice", { input: v.number() }, (ctx, n) => ctx.step("double", () => 2 * n));
await worker.syncTypes();
const working = worker.run();
const client = new Client();
const tried: number | null = (await runJob(double, 1)).result;
console.log(await client.result((await client.submit(double, 21)).jobId), tried);
// @ts-expect-error: the input is a number
console.log((await client.wait((await client.submit(double, "x")).jobId)).errorDetails?.code);
worker.stop();
await working;
`;

test("TypeScript's package works, with its types, and with a schema that is not Zod's", async (t) => {
  const { run, built, cwd } = await emptyFolder(t);
  await run("npm", "pack", inRepository("sdk/typescript"));
  await writeFile(join(cwd, "package.json"), '{"type": "module"}');
  await writeFile(join(cwd, "main.ts"), TYPESCRIPT_PROGRAM);
  await run("npm", "install", await built(".tgz"), "valibot@1", "@types/node@22");
  await run(inRepository("node_modules/.bin/tsc"), "--strict", "--noEmit", "--module", "nodenext", "main.ts");
  assert.equal(await run(process.execPath, "main.ts"), "42 2\ninvalid_input");
});

test("the server's wheel gives the jobdock command", async (t) => {
  const { run, built, cwd } = await emptyFolder(t);
  const build = ["build", "--profile", "dev", "--compression-level", "1", "--out", cwd];
  await promisify(execFile)(inRepository(".venv/bin/maturin"), build, { cwd: inRepository(".") });
  await run(python, "-m", "venv", "venv");
  await run("venv/bin/pip", "install", "--no-index", await built(".whl"));
  await deployment.defineType("from_the_wheel");
  const jobId = await run("venv/bin/jobdock", "submit", "from_the_wheel");
  assert.equal((await deployment.admin("GET", `/v1/jobs/${jobId}`)).type, "from_the_wheel");
});
