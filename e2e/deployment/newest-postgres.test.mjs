// Needs the programs of the newest PostgreSQL: in the folder NEWEST_POSTGRES_BIN, or installed as the default.
import assert from "node:assert/strict";
import { test } from "node:test";
import { jobdock, startDatabase } from "../support/jobdock.mjs";
import { cleanupOf, deploy, mainFlow } from "./support/flow.mjs";

const NEWEST = 18;
const folder = process.env.NEWEST_POSTGRES_BIN;

test(`all works on PostgreSQL ${NEWEST}`, async (t) => {
  const keep = cleanupOf(t);
  const database = keep(await startDatabase(folder ? { JOBDOCK_POSTGRES_BIN: folder } : {}));
  const version = await jobdock(database, "psql", "--", "-XAtc", "show server_version");
  assert(Number.parseInt(version, 10) >= NEWEST, `this is ${version}; set NEWEST_POSTGRES_BIN to a newer one's folder`);

  await mainFlow(await deploy(keep, database));
});
