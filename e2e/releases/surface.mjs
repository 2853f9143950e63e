// What a release offers to its callers and its operators.
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { tmpdir } from "node:os";
import { basename } from "node:path";
import { promisify } from "node:util";
import { cleanEnv } from "../support/jobdock.mjs";
import { git } from "../support/releases.mjs";

/** Those that docs/operate/psql.md names. */
const OPERATOR_VIEWS = [
  "job_overview",
  "queue_overview",
  "schedule_overview",
  "worker_overview",
  "pending_releases",
  "failing_deliveries",
  "usage_overview",
];
const OPERATOR_FUNCTIONS = ["submit", "cancel", "retry", "release", "reject", "request_changes"];

const linesOf = (text) => text.trim().split("\n");

export async function mcpTools(stage) {
  const headers = {
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
    "mcp-protocol-version": "2025-11-25",
  };
  const request = { jsonrpc: "2.0", id: 1, method: "tools/list" };
  const { result } = await stage.call("POST", "/mcp", request, { as: "root", headers });
  const tools = result.tools.map(({ name, inputSchema, outputSchema }) => ({ name, inputSchema, outputSchema }));
  return `[\n${tools.map((tool) => JSON.stringify(tool)).join(",\n")}\n]`;
}

/** The help of a command and of all commands under it, by their words. */
export async function helpTexts(program, words = []) {
  const env = cleanEnv({ COLUMNS: "1000", JOBDOCK_POSTGRES_BIN: undefined });
  const { stdout } = await promisify(execFile)(program, [...words, "--help"], { env, cwd: tmpdir() });
  const texts = { [words.join(" ")]: stdout.replaceAll(basename(program), "jobdock") };
  const commands = stdout.match(/^Commands:\n((?: {2}.*\n)+)/m)?.[1] ?? "";
  for (const [, command] of commands.matchAll(/^ {2}(?!help )(\S+)/gm)) {
    Object.assign(texts, await helpTexts(program, [...words, command]));
  }
  return texts;
}

export async function migrationChecksums({ commit }) {
  const checksums = {};
  for (const path of linesOf(await git("ls-tree", "--name-only", commit, "migrations/"))) {
    const text = await git("show", `${commit}:${path}`);
    checksums[basename(path)] = createHash("sha256").update(text).digest("hex");
  }
  return checksums;
}

/** The columns of the operator's views, and the arguments and results of their functions, as far as it has them. */
export async function operatorSql(sql) {
  return JSON.parse(
    await sql(`select json_build_object(
      'views', (
        select json_object_agg(relname, array(
          select attname || ' ' || format_type(atttypid, atttypmod) from pg_attribute
          where attrelid = pg_class.oid and attnum > 0 order by attnum) order by relname)
        from pg_class where relnamespace = 'jobdock'::regnamespace and relname = any ('{${OPERATOR_VIEWS}}')),
      'functions', (
        select json_object_agg(proname, json_build_object(
          'arguments', string_to_array(pg_get_function_arguments(oid), ', '),
          'result', pg_get_function_result(oid)) order by proname)
        from pg_proc where pronamespace = 'jobdock'::regnamespace and proname = any ('{${OPERATOR_FUNCTIONS}}')))`),
  );
}
