// What the released server says about the recorded database. Answers stay text, so that no digit is lost.
import { eventually } from "../support/jobdock.mjs";

/** The default range would leave these days behind. */
const USAGE = "usage?from=2020-01-01T00:00:00Z&to=2120-01-01T00:00:00Z";

const asList = (entries) => `[\n${entries.join(",\n")}\n]`;

/** Pairs of a token's name and a path. */
async function* readsSinceRelease1(stage) {
  for (const path of ["workspaces", "tokens", "job-types"]) yield ["root", `/v1/${path}`];
  for (const as of Object.keys(stage.tokens)) yield [as, "/v1/me"];
  for (const path of ["jobs?limit=1000", "specs", "releases", "members", "webhooks", "deliveries", "stats", USAGE]) {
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

/** The workspace `umbrella` is left out, as a server changes it as soon as it starts. */
async function* readsSinceRelease2(stage) {
  yield ["root", "/v1/webhooks?allWorkspaces=true"];
  for (const path of ["jobs?limit=1000", "job-types", "schedules"]) yield ["agent", `/v1/${path}`];
  for (const as of ["acme", "initech"]) yield [as, "/v1/audit?limit=1000"];
  const lists = ["specs", "releases?gate=all", "schedules", "keys", "webhooks", "deliveries", "stats", USAGE];
  for (const path of [...lists, "jobs/counts?groupBy=type,status"]) yield ["initech", `/v1/${path}`];

  for (const job of (await stage.as("initech").call("GET", "/v1/jobs?limit=1000")).items) {
    const parts = {
      "": true,
      "/logs": job.status !== "pending" || job.attempt > 0,
      "/attempts": job.attempt > 0,
      "/steps": job.attempt > 0,
      "/items": job.type === "batch",
      "/dependencies": job.after?.length > 0,
      "/input-files": job.inputFileIds.length > 0,
    };
    for (const [part, applies] of Object.entries(parts)) if (applies) yield ["initech", `/v1/jobs/${job.jobId}${part}`];
  }
  const { fannedOut, revision, editedResult } = stage.jobs;
  yield ["initech", `/v1/jobs/${fannedOut}/workflow`];
  yield ["initech", `/v1/jobs/${revision}/review`];
  for (const part of ["", "/logs", "/steps"]) yield ["onlooker", `/v1/jobs/${editedResult}${part}`];
  for (const part of ["", "/rows"]) yield ["initech", `/v1/specs/${stage.specs.edited}${part}`];
}

async function* everyRead(stage, release) {
  yield* readsSinceRelease1(stage);
  if (release.number >= 2) yield* readsSinceRelease2(stage);
}

/** For its first seconds, a job without a worker has other `nextSteps` than it has ever after. */
async function waitUntilNoJobIsNew(stage) {
  const hasNewJob = async (as) =>
    (await stage.as(as).call("GET", "/v1/jobs?limit=1000")).items.some(
      ({ waitingFor, nextSteps }) => waitingFor === "no_worker" && nextSteps.length > 0,
    );
  for (const as of ["acme", "globex", "initech"]) {
    await eventually("no job is new", async () => !(await hasNewJob(as)), 120_000);
  }
}

/** Of a refusal, only the status and the code are promised. */
export async function recordReads(stage, release) {
  if (release.number >= 2) await waitUntilNoJobIsNew(stage);
  const reads = [];
  for await (const [as, path] of everyRead(stage, release)) {
    const { status, text } = await stage.send("GET", path, undefined, { as });
    const answer = status < 300 ? text : JSON.stringify({ code: JSON.parse(text).code });
    reads.push(`{"token": "${as}", "path": "${path}", "status": ${status}, "answer": ${answer}}`);
  }
  return asList(reads);
}

export async function recordDeliveries(stage, makeDue) {
  const open = [];
  for (const { workspaceId } of (await stage.as("root").call("GET", "/v1/workspaces")).items) {
    const { items } = await stage.as("root").call("GET", `/v1/deliveries?limit=1000&workspaceId=${workspaceId}`);
    open.push(...items.filter(({ nextAttemptAt }) => nextAttemptAt));
  }
  Object.assign(stage.endpoint, { status: 204, received: [] });
  await makeDue();
  await eventually("the open deliveries arrive", () => stage.endpoint.received.length === open.length);

  function entry({ id, body }) {
    const { webhookId } = open.find(({ deliveryId }) => deliveryId === id);
    const name = Object.keys(stage.webhooks).find((name) => stage.webhooks[name].webhookId === webhookId);
    return `{"id": "${id}", ${name ? `"webhook": "${name}", ` : ""}"body": ${body}}`;
  }
  return asList(stage.endpoint.received.map(entry).sort());
}
