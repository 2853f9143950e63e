import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, test } from "node:test";
import * as client2 from "@modelcontextprotocol/client";
import * as auth1 from "@modelcontextprotocol/sdk/client/auth.js";
import { restClient } from "../support/jobdock.mjs";
import { bearer, clientInfo, http1, problemOf } from "./support/clients.mjs";
import { deploy } from "./support/deployment.mjs";
import { asSharedSecret, inSeconds, makeKey, startIssuer, unsigned } from "./support/issuer.mjs";
import { listTools } from "./support/raw.mjs";

const issuer = await startIssuer();
const deployment = await deploy({ JOBDOCK_OIDC_ISSUER: issuer.url });
after(() => deployment.stop().then(issuer.stop));
await deployment.defineType("render");
const { url } = deployment;
const resource = `${url}/mcp`;

async function member(scopes) {
  const workspace = await deployment.workspace();
  const sub = randomUUID();
  await workspace.rest("PUT", `/v1/members/${sub}`, { scopes });
  return { workspace, sub, tokenWith: (claims, key) => issuer.token({ sub, aud: resource, ...claims }, key) };
}

/** The statuses that the token meets, on MCP and on REST, at each replica. */
async function statuses(token) {
  const asked = deployment.replicaUrls.flatMap((url) => [
    listTools({ url, token }),
    fetch(`${url}/v1/jobs`, { headers: bearer(token) }),
  ]);
  return [...new Set((await Promise.all(asked)).map((answer) => answer.status))];
}

test("a challenge points to metadata that names the issuer", async () => {
  const pointer = `resource_metadata="${url}/.well-known/oauth-protected-resource/mcp"`;
  const bare = await listTools({ url });
  assert.deepEqual([bare.status, bare.headers["www-authenticate"]], [401, `Bearer realm="jobdock", ${pointer}`]);
  const bad = await listTools({ url, token: "stale" });
  assert.equal(bad.headers["www-authenticate"], `Bearer realm="jobdock", error="invalid_token", ${pointer}`);

  for (const path of ["/mcp", ""]) {
    const metadata = await (await fetch(`${url}/.well-known/oauth-protected-resource${path}`)).json();
    assert.deepEqual([metadata.resource, metadata.authorization_servers], [url + path, [issuer.url]]);
  }
});

test("both official clients discover the issuer from the server's URL", async () => {
  for (const { discoverOAuthServerInfo } of [auth1, client2]) {
    const { authorizationServerMetadata, resourceMetadata } = await discoverOAuthServerInfo(resource);
    assert.deepEqual([authorizationServerMetadata.issuer, resourceMetadata.resource], [issuer.url, resource]);
  }
});

test("the official client signs in by itself, and works as the member", async (t) => {
  const { sub } = await member(["write"]);
  const authProvider = new client2.ClientCredentialsProvider({
    clientId: sub,
    clientSecret: "unchecked",
    expectedIssuer: issuer.url,
  });
  const client = new client2.Client(clientInfo);
  await client.connect(new client2.StreamableHTTPClientTransport(new URL(resource), { authProvider }));
  t.after(() => client.close());
  const job = await client.callTool({ name: "submit_job", arguments: { type: "render" } });
  assert.equal(job.structuredContent.createdBy, sub);
});

test("one token serves MCP and REST, for either audience", async () => {
  const { tokenWith } = await member(["read"]);
  for (const aud of [resource, url, ["another-api", resource]]) {
    assert.deepEqual(await statuses(tokenWith({ aud })), [200], String(aud));
  }
});

const flaws = {
  "from another issuer": () => [{ iss: `${issuer.url}/other` }],
  "for another audience": () => [{ aud: "another-api" }],
  "with no audience": () => [{ aud: undefined }],
  "that has expired": () => [{ exp: inSeconds(-60) }],
  "that never expires": () => [{ exp: undefined }],
  "that is not valid yet": () => [{ nbf: inSeconds(60) }],
  "with no subject": () => [{ sub: undefined }],
  "with the algorithm none": (key) => [{}, unsigned(key)],
  "signed by HS256 with the public key": (key) => [{}, asSharedSecret(key)],
  "signed by another key under a known id": ({ kid }) => [{}, { ...makeKey("RS256"), kid }],
};

for (const [flaw, spoil] of Object.entries(flaws)) {
  test(`a token ${flaw} is refused`, async () => {
    const { tokenWith } = await member(["read"]);
    assert.deepEqual(await statuses(tokenWith(...spoil(issuer.keys[0]))), [401]);
  });
}

test("a new key works at once, and the one that it replaced stops", async (t) => {
  const { tokenWith } = await member(["read"]);
  const { keys } = issuer;
  t.after(() => Object.assign(issuer, { keys }));
  for (const algorithm of ["ES256", "EdDSA"]) {
    const old = tokenWith();
    assert.deepEqual(await statuses(old), [200]);
    issuer.keys = [makeKey(algorithm)];
    assert.deepEqual(await statuses(tokenWith()), [200], algorithm);
    assert.deepEqual(await statuses(old), [401]);
  }
});

test("a member has the scopes of each membership there, whatever the token claims", async (t) => {
  const { workspace: home, sub, tokenWith } = await member(["write"]);
  const visited = await deployment.workspace();
  await visited.rest("PUT", `/v1/members/${sub}`, { scopes: ["read"] });
  const { call, attempt, tools } = await http1(t, { url, token: tokenWith({ scope: "admin release write" }) });

  assert.ok(!tools.some((tool) => tool.name === "decide_release"));
  assert.equal((await call("submit_job", { type: "render" })).workspaceId, home.workspaceId);
  const refused = await attempt("submit_job", { type: "render", workspaceId: visited.workspaceId });
  assert.equal(problemOf(refused).code, "forbidden");
});

test("someone who signs in but is no member can do nothing", async (t) => {
  const token = issuer.token({ sub: "stranger", aud: resource });
  const { tools, attempt } = await http1(t, { url, token });
  assert.deepEqual(tools, []);
  assert.equal(problemOf(await attempt("list_jobs")).code, "forbidden");
  const { status, headers } = await fetch(`${url}/v1/jobs`, { headers: bearer(token) });
  assert.equal(status, 403);
  assert.match(headers.get("www-authenticate"), /error="insufficient_scope"/);
});

test("an issued token inherits nothing from a membership of its subject", async () => {
  const { workspace: joined, sub } = await member(["write"]);
  const here = restClient(url, (await joined.grant(["read"], sub)).token);
  await assert.rejects(here("POST", "/v1/jobs", { type: "render" }), /answered 403/);
  const elsewhere = restClient(url, (await (await deployment.workspace()).grant(["read"], sub)).token);
  await assert.rejects(elsewhere("GET", `/v1/jobs?workspaceId=${joined.workspaceId}`), /answered 404/);
});
