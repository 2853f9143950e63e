// Each operation on jobs through MCP, beside the same through REST: one server, one token and one kind of client.
import assert from "node:assert/strict";
import { httpClient } from "../support/http.mjs";
import { callMany, harmonicMean, rate, takeTurns } from "../support/measure.mjs";
import { reads, writes } from "../support/operations.mjs";
import { options, scaled } from "../support/options.mjs";
import { comparison, rotated, samplesOf, table } from "../support/report.mjs";
import { openJobdock } from "../support/sides.mjs";

/** @import { Client } from "../support/http.mjs" */
/** @import { Arguments, Operation } from "../support/operations.mjs" */
/** @import { Cluster } from "../support/postgres.mjs" */
/** @typedef {(client: Client, operation: Operation, args: Arguments) => Promise<unknown>} Send */

const CALLS_IN_A_TURN = scaled(1_000);
const TURNS = { turns: 4, warmUp: 1 };
const MCP_HEADERS = { accept: "application/json, text/event-stream", "mcp-protocol-version": "2025-11-25" };
const samples = samplesOf("mcp");

/** @type {Send} */
async function throughMcp({ call }, { tool }, args) {
  const message = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: tool, arguments: args } };
  const { result, error } = await call("POST", "/mcp", message);
  if (error || result.isError) assert.fail(`${tool} answered ${JSON.stringify(error ?? result.content)}`);
  return result.structuredContent;
}

/** @type {Send} */
function throughRest({ call }, { route, forRest }, toolArgs) {
  const args = forRest?.(toolArgs) ?? toolArgs;
  const { jobId, ...others } = args;
  const [method, path] = route.replace("{jobId}", jobId).split(" ");
  const notInPath = route.includes("{jobId}") ? others : args;
  return method === "GET" ? call(method, `${path}?${new URLSearchParams(notInPath)}`) : call(method, path, notInPath);
}

/** Calls a second. @param {{ client: Client, send: Send }} side @param {Operation} operation */
async function takeTurn({ client, send }, operation) {
  /** @type {Arguments[]} */
  const prepared = [];
  await callMany(CALLS_IN_A_TURN, async (n) => prepared.push(await operation.prepare(n)));
  const callAndCheck = async (/** @type {number} */ n) => {
    const answer = await send(client, operation, prepared[n]);
    if (!operation.isRight(answer, prepared[n])) assert.fail(`${operation.tool} answered ${JSON.stringify(answer)}`);
  };
  return rate(CALLS_IN_A_TURN, () => callMany(CALLS_IN_A_TURN, callAndCheck));
}

/** Gives the tools that it measured. @param {Cluster} cluster @param {number} round */
async function measure(cluster, round) {
  const { queue, database, close } = await openJobdock(cluster);
  const agent = httpClient(queue.access.url, queue.token, MCP_HEADERS);
  const sides = rotated(
    [
      { name: "REST", client: queue.user, send: throughRest },
      { name: "MCP", client: agent, send: throughMcp },
    ],
    round,
  );
  const operations = [
    ...(samples.wants("reads") ? await reads(queue, scaled(100)) : []),
    ...(samples.wants("writes") ? await writes(queue) : []),
  ];
  await database.settle();
  for (const operation of operations) {
    const rates = await takeTurns(sides, TURNS, (side) => takeTurn(side, operation));
    for (const [place, { name }] of sides.entries())
      samples.add(`${operation.tool} ${name}`, harmonicMean(rates[place]));
  }
  await agent.close();
  await close();
  return operations.map(({ tool }) => tool);
}

/** @param {Cluster} cluster */
export async function mcp(cluster) {
  /** @type {string[]} */
  let tools = [];
  for (let round = 0; round < options.rounds; round++) tools = await measure(cluster, round);
  return table(
    ["calls a second, by 32 callers", "REST", "MCP", "ratio"],
    tools.map((tool) => comparison(samples, { title: tool, first: `${tool} REST`, second: `${tool} MCP`, unit: "" })),
  );
}
