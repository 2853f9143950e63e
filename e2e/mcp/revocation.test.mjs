import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { eventually } from "../support/jobdock.mjs";
import { bearer, http2, problemOf } from "./support/clients.mjs";
import { deploy } from "./support/deployment.mjs";
import { inSeconds, startIssuer } from "./support/issuer.mjs";

const issuer = await startIssuer();
const deployment = await deploy({ JOBDOCK_OIDC_ISSUER: issuer.url });
after(() => deployment.stop().then(issuer.stop));
await deployment.defineType("render");

async function signIn(workspace, claims) {
  const sub = `reader-of-${workspace.workspaceId}`;
  await workspace.rest("PUT", `/v1/members/${sub}`, { scopes: ["read"] });
  return { sub, token: issuer.token({ sub, aud: deployment.url, ...claims }) };
}

/** Each gives a token that can read, and the way in which it loses that right. */
const losses = {
  async "a revoked token"(workspace) {
    const { token, tokenId } = await workspace.grant(["read"]);
    return { token, code: "unauthorized", lose: () => workspace.rest("DELETE", `/v1/tokens/${tokenId}`) };
  },
  async "a removed member"(workspace) {
    const { token, sub } = await signIn(workspace);
    return { token, code: "forbidden", lose: () => workspace.rest("DELETE", `/v1/members/${sub}`) };
  },
  async "a token that expires"(workspace) {
    const exp = inSeconds(8);
    const { token } = await signIn(workspace, { exp });
    return { token, code: "unauthorized", lose: () => eventually("it expires", () => inSeconds(0) >= exp) };
  },
};

/** Opens an event stream, a REST wait and an MCP wait, and gives how each one ends. */
async function holdOpen(t, url, token, jobId) {
  const get = (path) => fetch(url + path, { headers: bearer(token) });
  const restWait = get(`/v1/jobs/${jobId}?wait=45`).then((response) => response.json());
  const stream = await get(`/v1/jobs/${jobId}/events`);
  assert.equal(stream.status, 200);
  const { attempt } = await http2(t, { url, token });
  const underWay = Promise.withResolvers();
  const mcpWait = attempt("get_job", { jobId, wait: 45 }, { onprogress: underWay.resolve });
  await Promise.race([underWay.promise, mcpWait]);
  return { get, restWait, mcpWait, streamEnd: stream.text() };
}

describe("losing access", { concurrency: true }, () => {
  for (const [who, arrange] of Object.entries(losses)) {
    test(`${who} stops on both replicas within seconds, open streams and waits included`, async (t) => {
      const workspace = await deployment.workspace();
      const { jobId } = await workspace.rest("POST", "/v1/jobs", { type: "render" });
      const { token, code, lose } = await arrange(workspace);
      const replicas = await Promise.all(deployment.replicaUrls.map((url) => holdOpen(t, url, token, jobId)));

      await lose();
      const lostAt = Date.now();
      for (const { get, restWait, mcpWait, streamEnd } of replicas) {
        assert.equal((await restWait).code, code);
        assert.equal(problemOf(await mcpWait).code, code);
        await streamEnd;
        assert.equal((await (await get("/v1/jobs")).json()).code, code);
      }
      assert.ok(Date.now() - lostAt < 10_000, `it took ${Date.now() - lostAt} ms`);
    });
  }
});
