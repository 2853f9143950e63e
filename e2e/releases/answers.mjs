// What the released server says about the recorded database. Answers stay text, so that no digit is lost.
import { eventually } from "../support/jobdock.mjs";

const asList = (entries) => `[\n${entries.join(",\n")}\n]`;

/** Pairs of a token's name and a path. */
async function* everyRead(stage) {
  for (const path of ["workspaces", "tokens", "job-types"]) yield ["root", `/v1/${path}`];
  for (const as of Object.keys(stage.tokens)) yield [as, "/v1/me"];
  // The default range would leave these days behind.
  const usage = "usage?from=2020-01-01T00:00:00Z&to=2120-01-01T00:00:00Z";
  for (const path of ["jobs?limit=1000", "specs", "releases", "members", "webhooks", "deliveries", "stats", usage]) {
    for (const as of ["acme", "globex"]) yield [as, `/v1/${path}`];
  }
  for (const filter of [
    "status=processing",
    "type=batch&status=failed",
    "ref=january",
    `specId=${stage.specs.failed}`,
  ]) {
    yield ["acme", `/v1/jobs?${filter}`];
  }
  const { nextCursor } = await stage.call("GET", "/v1/jobs?limit=2");
  yield ["acme", `/v1/jobs?limit=2&cursor=${nextCursor}`];

  for (const job of (await stage.call("GET", "/v1/jobs?limit=1000")).items) {
    const path = `/v1/jobs/${job.jobId}`;
    const isBatch = job.type === "batch";
    const touchesHold = job.releaseJobId || job.jobId === stage.jobs.heldBatch;
    for (const as of touchesHold ? ["acme", "reader"] : ["acme"]) {
      for (const part of isBatch ? ["", "/logs", "/items"] : ["", "/logs"]) yield [as, path + part];
    }
  }
  yield ["globex", `/v1/jobs/${stage.jobs.completed}`];
  yield ["acme", `/v1/jobs/${stage.jobs.inGlobex}`];

  for (const specId of Object.values(stage.specs)) yield ["acme", `/v1/specs/${specId}`];
  for (const part of ["rows", "search?q=lisbon"]) yield ["reader", `/v1/specs/${stage.specs.ready}/${part}`];
}

/** Of a refusal, only the status and the code are promised. */
export async function recordReads(stage) {
  const reads = [];
  for await (const [as, path] of everyRead(stage)) {
    const { status, text } = await stage.send("GET", path, undefined, { as });
    const answer = status < 300 ? text : JSON.stringify({ code: JSON.parse(text).code });
    reads.push(`{"token": "${as}", "path": "${path}", "status": ${status}, "answer": ${answer}}`);
  }
  return asList(reads);
}

export async function recordDeliveries(stage, makeDue) {
  const { items } = await stage.call("GET", "/v1/deliveries?limit=1000");
  const open = items.filter(({ nextAttemptAt }) => nextAttemptAt);
  Object.assign(stage.endpoint, { status: 204, received: [] });
  await makeDue();
  await eventually("the open deliveries arrive", () => stage.endpoint.received.length === open.length);
  return asList(stage.endpoint.received.map(({ id, body }) => `{"id": "${id}", "body": ${body}}`).sort());
}
