// Bare requests, for what a client library would hide or refuse to send.
import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { bearer } from "./clients.mjs";

/** Not `fetch`, which does not let Host be set. */
export async function post({ url, token }, message, headers = {}) {
  const usual = { "content-type": "application/json", accept: "application/json, text/event-stream" };
  const outgoing = request(`${url}/mcp`, {
    method: "POST",
    agent: false,
    headers: { ...usual, ...(token && bearer(token)), ...headers },
  });
  outgoing.end(JSON.stringify({ jsonrpc: "2.0", id: 1, ...message }));
  const [response] = await once(outgoing, "response");
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

export const listTools = (target, headers) => post(target, { method: "tools/list" }, headers);
