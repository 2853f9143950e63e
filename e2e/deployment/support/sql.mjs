// Direct looks at a private cluster.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import pg from "pg";

/** Gives `sql(text, values)`, which runs on one connection of its own and gives the rows. */
export async function connect(keep, { socketDir }) {
  const client = new pg.Client({ host: socketDir, user: "jobdock", database: "postgres" });
  await client.connect();
  keep({ stop: () => client.end() });
  return async (text, values) => (await client.query(text, values)).rows;
}

/** The schema and all rows, less the random key that pg_dump puts around them. */
export async function dump({ url }) {
  const { stdout } = await promisify(execFile)("pg_dump", [url], { maxBuffer: 64 << 20 });
  return stdout.split("\n").filter((line) => !/^\\(un)?restrict /.test(line));
}
