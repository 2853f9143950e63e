import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { sql } from "jobdock";
import pg from "pg";
import { deploy, inRepository, python } from "../mcp/support/deployment.mjs";

const deployment = await deploy();
after(deployment.stop);
await deployment.defineType("report");

const text = "'); %s :name $1 {}";

async function refsIn({ rest }) {
  const { items } = await rest("GET", "/v1/jobs");
  for (const { jobId } of items) assert.deepEqual((await rest("GET", `/v1/jobs/${jobId}`)).input, { text });
  return items.map((job) => job.ref).sort();
}

test("Python: a job exists only if the caller's transaction commits", async () => {
  const workspace = await deployment.workspace();
  const program = inRepository("e2e/sdk/support/transactions.py");
  await promisify(execFile)(python, [program, deployment.databaseUrl, workspace.workspaceId, text]);
  const libraries = ["SQLAlchemy", "async SQLAlchemy", "async psycopg", "psycopg"];
  assert.deepEqual(
    await refsIn(workspace),
    libraries.map((library) => `${library} commit`),
  );
});

test("TypeScript: a job exists only if the caller's transaction commits", async () => {
  const workspace = await deployment.workspace();
  const connection = new pg.Client(deployment.databaseUrl);
  await connection.connect();
  for (const end of ["commit", "rollback"]) {
    await connection.query("begin");
    await sql.submit(connection, workspace.workspaceId, "report", { text }, { ref: end });
    await connection.query(end);
  }
  await connection.end();
  assert.deepEqual(await refsIn(workspace), ["commit"]);
});
