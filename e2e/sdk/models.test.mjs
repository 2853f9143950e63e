import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { inRepository } from "../mcp/support/deployment.mjs";

test("Python's models are those that the OpenAPI file gives", () => {
  const options = { cwd: inRepository("."), encoding: "utf8" };
  const { status, stdout, stderr } = spawnSync(inRepository(".venv/bin/datamodel-codegen"), ["--check"], options);
  assert.equal(status, 0, `Run .venv/bin/datamodel-codegen.\n${stdout}${stderr}`);
});
