// One disposable PostgreSQL. Every contender reaches it through the same Unix socket.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { eventually, startDatabase } from "./harness.mjs";

/** @typedef {Awaited<ReturnType<typeof startCluster>>} Cluster */
/** @typedef {Awaited<ReturnType<Cluster["createDatabase"]>>} Database */

const SETTINGS = {
  fsync: "on",
  synchronous_commit: "on",
  shared_buffers: "2GB",
  max_wal_size: "8GB",
  max_connections: "200",
};

const SESSIONS = "select from pg_stat_activity where datname = $1 and backend_type = 'client backend'";
const STORED = `select sum(pg_total_relation_size(oid))::float8 as bytes from pg_class
  where relnamespace = 'jobdock'::regnamespace and relkind = 'r'`;

/** @param {string} url */
async function connect(url) {
  const client = new pg.Client(url);
  await client.connect();
  return client;
}

/** `shared_buffers` takes effect only at a start, so the cluster is made and configured first. @param {string} folder */
async function configure(folder) {
  const cluster = await startDatabase({ JOBDOCK_DATA_DIR: folder });
  const admin = await connect(cluster.url);
  for (const [name, value] of Object.entries(SETTINGS)) await admin.query(`alter system set ${name} = '${value}'`);
  await admin.end();
  await cluster.stop();
}

export async function startCluster() {
  const folder = await mkdtemp(join(tmpdir(), "jobdock-bench-"));
  await configure(folder);
  const cluster = await startDatabase({ JOBDOCK_DATA_DIR: folder });
  const admin = await connect(cluster.url);
  const inEffect = await admin.query(
    `select split_part(current_setting('server_version'), ' ', 1) as version,
      string_agg(name || '=' || current_setting(name), ', ') as settings from unnest($1::text[]) name`,
    [Object.keys(SETTINGS)],
  );
  let databases = 0;

  return {
    /** For files, which are removed with the cluster. */
    folder,
    description: `PostgreSQL ${inEffect.rows[0].version} on a Unix socket, with ${inEffect.rows[0].settings}`,

    async createDatabase() {
      const name = `bench_${++databases}`;
      await admin.query(`create database ${name}`);
      const url = `postgres:///${name}?host=${cluster.socketDir}&user=jobdock`;
      const client = (await connect(url)).on("error", (error) => console.error(error.message));
      return {
        url,
        /** The first column of each row. @type {(sql: string) => Promise<any[]>} */
        column: async (sql) => (await client.query({ text: sql, rowMode: "array" })).rows.map(([value]) => value),
        /** @type {(from: string) => Promise<number>} */
        count: async (from) => Number((await client.query(`select count(*) from ${from}`)).rows[0].count),
        /** The bytes of Jobdock's tables, with their indexes and dead rows. @type {() => Promise<number>} */
        storedBytes: async () => (await client.query(STORED)).rows[0].bytes,
        /** Gives the function that lets the snapshot go. */
        async holdSnapshot() {
          const holder = await connect(url);
          await holder.query("begin isolation level repeatable read; select 1");
          return () => holder.end();
        },
        /** Keeps a measure from paying for the writes before it. */
        async settle() {
          await client.query("vacuum analyze");
          await client.query("checkpoint");
        },
        /**
         * A pool says that it has ended while its connections are still closing. Dropping by force would break those,
         * and raise an error for which nothing listens any more.
         */
        async drop() {
          await client.end();
          const isUnused = async () => (await admin.query(SESSIONS, [name])).rowCount === 0;
          await eventually(`every connection to ${name} is closed`, isUnused);
          await admin.query(`drop database ${name}`);
        },
      };
    },

    async stop() {
      await admin.end();
      await cluster.stop();
      await rm(folder, { recursive: true });
    },
  };
}
