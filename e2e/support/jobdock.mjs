// Real servers on a real database, for the end-to-end tests and the benchmarks.
import { execFile, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const binary = process.env.JOBDOCK_BIN ?? fileURLToPath(new URL("../../target/debug/jobdock", import.meta.url));
export const secret = randomBytes(32).toString("hex");

/** The environment less the developer's own settings, which must not steer a test to a real database. */
export function cleanEnv(settings = {}) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(JOBDOCK_(?!POSTGRES_BIN)|DATABASE_URL|OTEL_|AWS_)/.test(name),
  );
  return { ...Object.fromEntries(inherited), ...settings };
}

async function firstLine(child) {
  for await (const line of createInterface(child.stdout)) return line;
  throw new Error(`${child.spawnargs.join(" ")} ended without a word`);
}

async function ended(child) {
  if (child.exitCode === null && child.signalCode === null) await once(child, "exit");
}

/** A private cluster, which lives as long as a psql that this process feeds. */
export async function startDatabase(settings = {}) {
  const dataDir = await mkdtemp(join(tmpdir(), "jobdock-test-"));
  const env = cleanEnv({ JOBDOCK_DATA_DIR: dataDir, ...settings });
  const psql = spawn(binary, ["psql", "--", "-XAt"], { env, cwd: dataDir, stdio: ["pipe", "pipe", "inherit"] });
  psql.stdin.write("show unix_socket_directories;\n");
  const socketDir = await firstLine(psql);
  return {
    dataDir,
    socketDir,
    url: `postgres:///postgres?host=${socketDir}&user=jobdock`,
    async stop() {
      psql.stdin.end();
      await ended(psql);
      await rm(dataDir, { recursive: true, force: true });
    },
  };
}

/** Runs a `jobdock` command against the database, with any `settings` that it has, and gives what it printed. */
export function jobdock(database, ...args) {
  return runProgram(binary, database, ...args);
}

/** The same with another build of `jobdock`. */
export async function runProgram(program, database, ...args) {
  const env = cleanEnv({ DATABASE_URL: database.url, JOBDOCK_SECRET: secret, ...database.settings });
  return (await promisify(execFile)(program, args, { env, cwd: tmpdir() })).stdout.trim();
}

/** A token for one workspace, or with none named for all. */
export function issueToken(database, scopes, workspace) {
  const reach = workspace ? ["--workspace", workspace] : ["--all-workspaces"];
  return jobdock(database, "token", "create", "--subject", "tester", "--scopes", scopes, ...reach);
}

export function serverEnv(database, settings) {
  return cleanEnv({
    DATABASE_URL: database.url,
    JOBDOCK_SECRET: secret,
    JOBDOCK_LISTEN: "127.0.0.1:0",
    JOBDOCK_WEBHOOK_ALLOW_CIDRS: "127.0.0.1/32",
    JOBDOCK_LOG: "error",
    ...settings,
  });
}

/** `program` is another build of `jobdock`. With `keepLog`, `log` promises all that the server logs until it ends. */
export async function startServer(database, settings = {}, { program = binary, keepLog = false } = {}) {
  const env = serverEnv(database, settings);
  const stdio = ["ignore", "pipe", keepLog ? "pipe" : "inherit"];
  const child = spawn(program, ["serve"], { env, cwd: tmpdir(), stdio });
  let logged = "";
  child.stderr?.on("data", (chunk) => {
    logged += chunk;
    process.stderr.write(chunk);
  });
  const log = new Promise((resolve) => child.on("close", () => resolve(logged)));
  const kill = () => child.kill("SIGKILL");
  process.on("exit", kill);
  child.on("exit", () => process.off("exit", kill));
  return {
    url: (await firstLine(child)).split(" ").at(-1),
    pid: child.pid,
    log,
    async stop(signal = "SIGTERM") {
      child.kill(signal);
      await ended(child);
    },
  };
}

/** `call(method, path, body)` gives the JSON of a success, and throws on anything else. */
export function restClient(url, token) {
  return async (method, path, body) => {
    const headers = { authorization: `Bearer ${token}` };
    const response = await fetch(url + path, { method, headers, body: body && JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path} answered ${response.status}: ${text}`);
    return text ? JSON.parse(text) : null;
  };
}

/** Gives the first truthy answer of `check`. */
export async function eventually(what, check, timeoutMs = 30_000) {
  const deadline = Date.now() + timeoutMs;
  do {
    const answer = await check();
    if (answer) return answer;
    await sleep(50);
  } while (Date.now() < deadline);
  throw new Error(`gave up waiting until ${what}`);
}
