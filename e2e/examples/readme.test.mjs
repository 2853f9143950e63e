import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { promisify } from "node:util";
import { binary, cleanEnv } from "../support/jobdock.mjs";

test("the README's first job runs as it is written, against the demo", async (t) => {
  const folder = await mkdtemp(join(tmpdir(), "jobdock-test-"));
  const PATH = dirname(binary) + delimiter + process.env.PATH;
  const options = { cwd: folder, env: cleanEnv({ PATH, JOBDOCK_DATA_DIR: folder, JOBDOCK_LISTEN: "127.0.0.1:0" }) };
  const demo = spawn(binary, ["demo"], { ...options, stdio: ["ignore", "pipe", "inherit"] });
  t.after(async () => {
    demo.kill();
    await once(demo, "exit");
    await rm(folder, { recursive: true });
  });
  const exports = [];
  for await (const line of createInterface(demo.stdout)) {
    if (line.includes("export JOBDOCK_") && exports.push(line) === 2) break;
  }

  const readme = await readFile(new URL("../../README.md", import.meta.url), "utf8");
  const section = readme.split("## Your first job")[1].split("\n## ")[0];
  const blocks = [...section.matchAll(/```sh\n(.*?)```/gs)].map(([, commands]) => commands);
  const script = ["set -e", "trap 'kill $!' EXIT", ...exports, ...blocks].join("\n");
  const { stdout } = await promisify(execFile)("bash", ["-c", script], options);
  assert.match(stdout, /"TEXT": "HELLO"/);
  assert.match(stdout, /completed, held.*completed, released.*"TEXT": "PUBLISH THIS"/s);
});
