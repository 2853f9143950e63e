// The benchmarks check their own work, so a tiny run shows that they still fit the server. Its figures mean nothing.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const main = fileURLToPath(new URL("../../benches/main.mjs", import.meta.url));

/** As many as fit in a minute, each with the number of rows in its table. */
const ROWS = {
  "peers:fields": 2,
  "python:steps": 1,
  views: 5,
  workspaces: 1,
  "sdks:steps": 2,
  "mixed:full": 5,
  "retention:single": 12,
  mcp: 15,
};

test("a tiny run of the benchmarks gives a figure in every row", async () => {
  const args = [main, ...Object.keys(ROWS), "--scale", "0.002", "--rounds", "1"];
  const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: 600_000 });
  const sections = stdout.split("\n## ");

  for (const [measure, count] of Object.entries(ROWS)) {
    const [suite] = measure.split(":");
    const section = sections.find((text) => text.startsWith(`${suite}\n`));
    const [_header, _rule, ...rows] = section.split("\n").filter((line) => line.startsWith("|"));
    assert.equal(rows.length, count, section);
    for (const row of rows) assert.match(row, /\d×? \|$/, section);
  }
});
