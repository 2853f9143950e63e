// Replicas on a PostgreSQL of their own, with a handle on each part that can fail.
import { existsSync } from "node:fs";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { eventually, issueToken, jobdock, restClient, startDatabase, startServer } from "../../support/jobdock.mjs";
import { startProxy } from "./proxy.mjs";

async function startPostgres() {
  const dataDir = await mkdtemp(join(tmpdir(), "jobdock-faults-"));
  const pidFile = join(dataDir, "postgres/data/postmaster.pid");
  const start = () => startDatabase({ JOBDOCK_DATA_DIR: dataDir });
  let cluster = await start();
  const socketPath = () => join(cluster.socketDir, ".s.PGSQL.5432");
  const network = await startProxy(socketPath);
  const listener = await startProxy(socketPath);

  async function connect() {
    const client = new pg.Client(cluster.url);
    await client.connect();
    return client;
  }

  return {
    url: network.url,
    network,
    listener,
    connect,
    async sql(text) {
      const client = await connect();
      return (await client.query(text).finally(() => client.end())).rows;
    },
    /** On SIGQUIT every process quits at once and writes nothing, so the next start is a crash recovery. */
    async crash() {
      process.kill(Number.parseInt(await readFile(pidFile, "utf8"), 10), "SIGQUIT");
      await eventually("PostgreSQL is gone", () => !existsSync(pidFile));
      network.close();
      listener.close();
      await cluster.stop();
      await rm(cluster.socketDir, { recursive: true, force: true });
    },
    /** Gives the time at which it could be reached again. */
    async restart() {
      cluster = await start();
      const backAt = Date.now();
      await Promise.all([network.reopen(), listener.reopen()]);
      return backAt;
    },
    async stop() {
      network.close();
      listener.close();
      await cluster.stop();
      await rm(dataDir, { recursive: true, force: true });
    },
  };
}

async function startReplica(postgres, settings) {
  let server = await startServer(postgres, settings);
  return {
    url: server.url,
    pid: () => server.pid,
    kill: () => server.stop("SIGKILL"),
    async restart() {
      server = await startServer(postgres, { ...settings, JOBDOCK_LISTEN: new URL(server.url).host });
    },
  };
}

/** Has the workspace `main` and the job type `chore`, and ends with the test `t`. So does a `postgres` that it is given. */
export async function install(t, { replicas: count = 1, settings = {}, postgres: given } = {}) {
  const postgres = given ?? (await startPostgres());
  const replicas = [];
  t.after(async () => {
    await Promise.all(replicas.map((replica) => replica.kill()));
    await postgres.stop();
  });
  await jobdock(postgres, "workspace", "create", "main");
  const token = await issueToken(postgres, "admin,write,release,work");
  while (replicas.length < count) {
    replicas.push(await startReplica(postgres, { JOBDOCK_LISTENER_DATABASE_URL: postgres.listener?.url, ...settings }));
  }
  const [{ url }] = replicas;
  const call = restClient(url, token);
  await call("PUT", "/v1/job-types/chore", { maxAttempts: 50, backoffSeconds: 0.1, credits: 1 });

  /** Unlike `call`, gives the response whatever its status. */
  const request = (path, options) => fetch(url + path, { headers: { authorization: `Bearer ${token}` }, ...options });
  return { postgres, replicas, url, token, call, request };
}
