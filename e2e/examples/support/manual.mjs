// Runs the manual's commands as a reader would: in one shell, beside a running demo.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { binary, cleanEnv } from "../../support/jobdock.mjs";

export const repository = new URL("../../../", import.meta.url);
export const readPage = (path) => readFile(new URL(path, repository), "utf8");

/** Each `sh` block, with the `text` or `json` block that directly follows it, which shows what it prints. */
export function examplesIn(markdown) {
  const blocks = markdown.matchAll(/```sh\n(.*?)```\n(?:\n```(?:text|json)\n(.*?)```)?/gs);
  return [...blocks].map(([, commands, shown]) => ({ commands, shown }));
}

/** Gives the `export` lines that the demo prints. */
async function exportsOf(demo) {
  const exports = [];
  for await (const line of createInterface(demo.stdout)) {
    if (line.includes("export JOBDOCK_") && exports.push(line) === 2) return exports;
  }
  throw new Error("the demo ended before it printed its settings");
}

/** Gives what each example printed on stdout, and throws if a command fails. */
export async function runBesideDemo(t, examples) {
  const folder = await mkdtemp(join(tmpdir(), "jobdock-test-"));
  const PATH = dirname(binary) + delimiter + process.env.PATH;
  const env = cleanEnv({ PATH, JOBDOCK_DATA_DIR: folder, JOBDOCK_LISTEN: "127.0.0.1:0" });
  const options = { cwd: folder, env, stdio: ["ignore", "pipe", "inherit"] };
  const demo = spawn(binary, ["demo"], options);
  const demoEnded = once(demo, "exit");
  t.after(async () => {
    demo.kill();
    await demoEnded;
    await rm(folder, { recursive: true });
  });

  const script = [
    "set -e -o pipefail",
    "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT",
    ...(await exportsOf(demo)),
    ...examples.map(({ commands }) => `${commands}printf '\\0'`),
  ].join("\n");
  const shell = spawn("bash", ["-c", script], { ...options, env: { ...env, TMPDIR: folder }, timeout: 120_000 });
  const [stdout, [code]] = await Promise.all([text(shell.stdout), once(shell, "exit")]);
  const printed = stdout.split("\0");
  if (code !== 0) throw new Error(`this example failed:\n${examples[printed.length - 1]?.commands}${printed.at(-1)}`);
  return printed.slice(0, -1);
}
