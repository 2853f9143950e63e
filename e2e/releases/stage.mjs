// A client of the released server that remembers, by name, what it has made.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { eventually } from "../support/jobdock.mjs";

/** A webhook endpoint that answers with its `status`, or never while that is null. */
export async function startEndpoint() {
  const endpoint = { status: 204, received: [], stop: () => server.close().closeAllConnections() };
  const server = createServer(async (request, response) => {
    const { status } = endpoint;
    endpoint.received.push({ id: request.headers["webhook-id"], body: await text(request) });
    if (status) response.writeHead(status).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  endpoint.url = `http://127.0.0.1:${server.address().port}`;
  return endpoint;
}

export class Stage {
  url;
  /** The name of the token that calls carry. */
  caller = "acme";
  tokens = {};
  jobs = {};
  leases = {};
  specs = {};
  files = {};
  webhookSecrets = [];
  keyedRequests = [];
  keyedStatements = [];
  webhooks = {};
  links = {};

  constructor(endpoint) {
    this.endpoint = endpoint;
  }

  contents() {
    const { url, caller, endpoint, ...contents } = this;
    return Object.fromEntries(Object.entries(contents).filter(([, named]) => Object.keys(named).length > 0));
  }

  /** The same stage, called with another token. */
  as(caller) {
    return Object.assign(Object.create(this), { caller });
  }

  /** Sends the body as it is. `as` names a token. */
  async send(method, path, body, { as = this.caller, headers } = {}) {
    const authorization = `Bearer ${this.tokens[as]}`;
    const response = await fetch(this.url + path, { method, body, headers: { authorization, ...headers } });
    const bytes = Buffer.from(await response.arrayBuffer());
    return { status: response.status, bytes, text: bytes.toString() };
  }

  async call(method, path, body, options) {
    const sent = typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body);
    const { status, text } = await this.send(method, path, sent, options);
    assert(status < 300, `${method} ${path} answered ${status}: ${text}`);
    return text ? JSON.parse(text) : null;
  }

  async define(types) {
    for (const [type, settings] of Object.entries(types)) {
      await this.call("PUT", `/v1/job-types/${type}`, settings, { as: "root" });
    }
  }

  async submit(name, request, path = "/v1/jobs") {
    this.jobs[name] = (await this.call("POST", path, request)).jobId;
  }

  act(name, action, body = {}) {
    return this.call("POST", `/v1/jobs/${this.jobs[name]}/${action}`, body);
  }

  async expect(name, status) {
    const job = await this.call("GET", `/v1/jobs/${this.jobs[name]}?wait=50`);
    assert.equal(job.status, status, `${name}: ${job.error}`);
    return job;
  }

  /** For what the server does a moment after the call that caused it. */
  async expectWait(name, reason) {
    const waitingFor = async () => (await this.call("GET", `/v1/jobs/${this.jobs[name]}`)).waitingFor;
    await eventually(`${name} waits for ${reason}`, async () => (await waitingFor()) === reason);
  }

  async claim(type, leaseSeconds = 3600) {
    const request = { types: [type], wait: 30, leaseSeconds, worker: "worker-1" };
    const [{ jobId, lease }] = (await this.call("POST", "/v1/workers/claim", request)).jobs;
    return { jobId, lease };
  }

  /** Submits a job and claims it, so no other of its type may be waiting. */
  async start(name, request, leaseSeconds) {
    await this.submit(name, request);
    const claimed = await this.claim(request.type, leaseSeconds);
    assert.equal(claimed.jobId, this.jobs[name]);
    return claimed;
  }

  async report(claimed, action, fields) {
    const { results } = await this.call("POST", "/v1/workers/report", { reports: [{ ...claimed, action, ...fields }] });
    assert.equal(results[0].outcome, "ok", results[0].error);
    return results[0];
  }

  /** With `claimed`, it is that job's output. */
  async upload(name, bytes, claimed) {
    const { fileId } = await this.call("POST", `/v1/files?${new URLSearchParams({ name, ...claimed })}`, bytes);
    this.files[name] = { fileId, hex: bytes.toString("hex") };
    return fileId;
  }
}
