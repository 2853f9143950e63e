// Two PostgreSQL servers under Patroni, with an etcd of their own, all on loopback.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chown, mkdtemp, open, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { freePort, serverUser } from "../../deployment/support/postgres.mjs";
import { eventually } from "../../support/jobdock.mjs";

const PATIENCE_MS = 90_000;
const freeAddress = async () => `127.0.0.1:${await freePort()}`;

function configuration({ name, folder, etcd, api, address }) {
  return {
    scope: "jobdock",
    name,
    etcd3: { host: etcd },
    restapi: { listen: api, connect_address: api },
    watchdog: { mode: "off" },
    bootstrap: {
      dcs: { ttl: 20, loop_wait: 1, retry_timeout: 5, synchronous_mode: true, postgresql: { use_pg_rewind: true } },
      initdb: [{ encoding: "UTF8" }, { locale: "C" }, "data-checksums"],
    },
    postgresql: {
      listen: address,
      connect_address: address,
      data_dir: join(folder, name),
      pgpass: join(folder, `${name}.pgpass`),
      bin_dir: execFileSync("pg_config", ["--bindir"], { encoding: "utf8" }).trim(),
      authentication: { superuser: { username: "admin" }, replication: { username: "replicator", password: "unused" } },
      pg_hba: ["local all all trust", "host all all 127.0.0.1/32 trust", "host replication all 127.0.0.1/32 trust"],
      parameters: { unix_socket_directories: folder, fsync: "off" },
      basebackup: [{ checkpoint: "fast" }],
    },
  };
}

export async function startPatroni() {
  const user = serverUser();
  const folder = await mkdtemp(join(tmpdir(), "jobdock-patroni-"));
  await chown(folder, user.uid, user.gid);
  const log = await open(join(folder, "log"), "a");
  const running = [];

  function start(program, ...args) {
    const env = { PATH: "/usr/local/bin:/usr/bin:/bin", HOME: folder };
    const child = spawn(program, args, { ...user, cwd: folder, env, stdio: ["ignore", log.fd, log.fd] });
    const exited = once(child, "exit");
    const stop = (signal) => {
      child.kill(signal);
      return exited;
    };
    running.unshift(stop);
    return stop;
  }

  const [etcd, peer] = [await freeAddress(), `http://${await freeAddress()}`];
  start(
    "etcd",
    ...["--listen-client-urls", "--advertise-client-urls"].map((flag) => `${flag}=http://${etcd}`),
    ...["--listen-peer-urls", "--initial-advertise-peer-urls"].map((flag) => `${flag}=${peer}`),
    `--initial-cluster=default=${peer}`,
  );

  async function startMember(name) {
    const [api, address] = [await freeAddress(), await freeAddress()];
    await writeFile(join(folder, `${name}.yml`), JSON.stringify(configuration({ name, folder, etcd, api, address })));
    const stop = start("patroni", `${name}.yml`);
    const is = (role) =>
      fetch(`http://${api}/${role}`).then(
        ({ ok }) => ok,
        () => false,
      );

    async function takesWrites() {
      const client = new pg.Client(`postgres://admin@${address}/postgres`).on("error", () => {});
      const asked = client.connect().then(() => client.query("select pg_current_xact_id()"));
      return asked.then(Boolean, () => false).finally(() => client.end());
    }

    return {
      name,
      api,
      address,
      becomes: (role) => eventually(`${name} is ${role}`, () => is(role), PATIENCE_MS),
      becomesWritable: () => eventually(`${name} takes writes`, takesWrites, PATIENCE_MS),
      /** As when its machine fails. */
      async crash() {
        await stop("SIGKILL");
        process.kill(Number.parseInt(await readFile(join(folder, name, "postmaster.pid"), "utf8"), 10), "SIGQUIT");
      },
    };
  }

  async function stop() {
    for (const stop of running) await stop("SIGTERM");
    await log.close();
    await rm(folder, { recursive: true, force: true });
  }

  try {
    const first = await startMember("db1");
    await first.becomes("primary");
    const second = await startMember("db2");
    await second.becomes("synchronous");
    return { url: `postgres://admin@${first.address},${second.address}/postgres`, first, second, stop };
  } catch (error) {
    console.error(await readFile(join(folder, "log"), "utf8"));
    await stop();
    throw error;
  }
}
