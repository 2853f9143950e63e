// A primary and a streaming standby, and the ways in which they change places.
import { join } from "node:path";
import pg from "pg";
import { startSite } from "../../deployment/support/postgres.mjs";
import { eventually } from "../../support/jobdock.mjs";
import { startProxy } from "./proxy.mjs";

const SETTINGS = { shared_buffers: "256MB", wal_keep_size: "256MB", log_connections: "off", max_wal_size: "2GB" };

async function set(server, name, value) {
  await server.sql(`alter system set ${name} = '${value}'`);
  await server.sql("select pg_reload_conf()");
  await eventually(`${name} is ${value}`, async () => (await server.sql(`show ${name}`)) === value);
}

/** Jobdock gets both hosts or, with `oneAddress`, an address that leads to the primary, as a DNS name would. */
export async function startPair({ synchronous = true, oneAddress = false, mayFallSilent = false } = {}) {
  const site = await startSite(SETTINGS);
  const first = await site.startFirst("first");
  const standby = await site.startCopy("second", first, { standby: true });
  let primary = first;
  if (synchronous) await set(first, "synchronous_standby_names", "*");
  const state = synchronous ? "sync" : "async";
  const follows = async () => (await first.sql("select sync_state from pg_stat_replication")) === state;
  await eventually("the standby follows", follows);

  const address = await startProxy(() => join(site.folder, `.s.PGSQL.${primary.port}`));
  const wayToFirst = await startProxy(() => join(site.folder, `.s.PGSQL.${first.port}`));
  const ports = oneAddress ? [address.port] : [mayFallSilent ? wayToFirst.port : first.port, standby.port];

  async function promote() {
    await standby.sql("select pg_promote()");
    primary = standby;
  }

  return {
    url: `postgres://anyhow@${ports.map((port) => `127.0.0.1:${port}`)}/postgres`,
    standby,
    wayToFirst,
    async sql(text) {
      const client = new pg.Client({ host: site.folder, port: primary.port, user: "admin", database: "postgres" });
      await client.connect();
      return (await client.query(text).finally(() => client.end())).rows;
    },
    async failOver() {
      await first.stop();
      await promote();
    },
    /** The old primary stays up, and its connections stay open. */
    async switchOver() {
      await set(first, "default_transaction_read_only", "on");
      const written = await first.sql("select pg_current_wal_lsn()");
      const caughtUp = async () => (await standby.sql(`select pg_last_wal_replay_lsn() >= '${written}'`)) === "t";
      await eventually("the standby has caught up", caughtUp);
      return promote;
    },
    stopWaitingForStandby: () => set(first, "synchronous_standby_names", ""),
    async stop() {
      address.close();
      wayToFirst.close();
      await site.stop();
    },
  };
}
