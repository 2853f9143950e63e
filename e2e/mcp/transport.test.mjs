import assert from "node:assert/strict";
import { after, test } from "node:test";
import { clientInfo, stdioClients } from "./support/clients.mjs";
import { deploy } from "./support/deployment.mjs";
import { listTools, post } from "./support/raw.mjs";

// These names only ever appear in headers: every request goes to loopback.
const deployment = await deploy({
  JOBDOCK_PUBLIC_URL: "https://jobs.example.com",
  JOBDOCK_CORS_ORIGINS: "https://app.example.com",
});
after(deployment.stop);
const workspace = await deployment.workspace();

const statusWith = async (headers) => (await listTools(workspace, headers)).status;

for (const protocolVersion of ["2025-06-18", "2025-11-25"]) {
  test(`a client of ${protocolVersion} gets no session, so the other replica serves it too`, async () => {
    const [first, second] = deployment.replicaUrls.map((url) => ({ url, token: workspace.token }));
    const params = { protocolVersion, clientInfo, capabilities: {} };
    const { headers, body } = await post(first, { method: "initialize", params });
    assert.equal(JSON.parse(body).result.protocolVersion, protocolVersion);
    assert.equal(headers["mcp-session-id"], undefined);
    const listed = await listTools(second, { "mcp-protocol-version": protocolVersion });
    assert.ok(JSON.parse(listed.body).result.tools.length > 0);
  });
}

test("the public URL's host and loopback are served, and no other", async () => {
  for (const host of ["jobs.example.com", "jobs.example.com:443", "localhost:8080"]) {
    assert.equal(await statusWith({ host }), 200, host);
  }
  for (const host of ["other.example.com", "jobs.example.com.example.net"]) {
    assert.equal(await statusWith({ host }), 403, host);
  }
});

test("pages of the public URL and of the CORS origins are served, and no others", async () => {
  for (const origin of ["https://jobs.example.com", "https://app.example.com"]) {
    assert.equal(await statusWith({ origin }), 200, origin);
  }
  for (const origin of [
    "https://other.example.com",
    "http://app.example.com",
    "https://app.example.com:8443",
    "null",
  ]) {
    assert.equal(await statusWith({ origin }), 403, origin);
  }
});

test("without an issuer, a challenge points nowhere and there is no metadata", async () => {
  const { status, headers } = await listTools({ url: deployment.url });
  assert.deepEqual([status, headers["www-authenticate"]], [401, 'Bearer realm="jobdock"']);
  assert.equal((await fetch(`${deployment.url}/.well-known/oauth-protected-resource/mcp`)).status, 404);
});

for (const [client, connect] of stdioClients) {
  test(`${client} is told that its token is bad`, async (t) => {
    await assert.rejects(connect(t, { env: { ...workspace.env, JOBDOCK_TOKEN: "stale" } }), /token is invalid/);
  });
}
