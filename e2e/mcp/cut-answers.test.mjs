import assert from "node:assert/strict";
import { after, test } from "node:test";
import { bearer, httpClients } from "./support/clients.mjs";
import { deploy } from "./support/deployment.mjs";

const deployment = await deploy();
after(deployment.stop);
await deployment.defineType("report");

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** The answers to a call and to each call that continues it, of which there must be several. */
async function readOn({ call }, tool, args) {
  const answers = [];
  for (let step = { tool, arguments: args }; step; ) {
    const answer = await call(step.tool, step.arguments);
    const { length } = [...JSON.stringify(answer)];
    assert.ok(length <= 20_000, `${step.tool} answered ${length} characters`);
    assert.ok(answers.push(answer) < 100, "the calls never end");
    const { truncated, nextCursor: cursor } = answer;
    step = truncated?.next ?? (cursor && { tool: step.tool, arguments: { ...step.arguments, cursor } });
  }
  assert.ok(answers[0].truncated, "the first answer says that it was cut");
  return answers;
}

async function allItems(agent, tool, args) {
  return (await readOn(agent, tool, args)).flatMap((page) => page.items);
}

async function finished(workspace, input, ending) {
  await workspace.rest("POST", "/v1/jobs", { type: "report", input });
  const { jobId, report } = await workspace.claim("report");
  await report("complete", ending);
  return jobId;
}

for (const [client, connect] of httpClients) {
  const scene = async (t) => {
    const workspace = await deployment.workspace();
    return { workspace, agent: await connect(t, workspace) };
  };

  test(`${client} reads a long result in pieces that join into the whole`, async (t) => {
    const { workspace, agent } = await scene(t);
    const result = { lines: times(2_000, (n) => `${n}: "é🦀" \\ \n`) };
    const jobId = await finished(workspace, {}, { result });
    for (const tool of ["get_job", "get_status"]) {
      const pieces = await readOn(agent, tool, { jobId });
      assert.deepEqual(JSON.parse(pieces.map((piece) => piece.result).join("")), result);
    }
  });

  test(`${client} gets a short result whole beside a long input, and a link to the rest`, async (t) => {
    const { workspace, agent } = await scene(t);
    const input = { text: "x".repeat(50_000) };
    const jobId = await finished(workspace, input, { result: { pages: 3 } });
    const [job] = await readOn(agent, "get_job", { jobId });
    assert.deepEqual(job.result, { pages: 3 });
    const whole = await fetch(job.truncated.url, { headers: bearer(workspace.token) });
    assert.deepEqual((await whole.json()).input, input);
  });

  test(`${client} reads every item of a long batch, starting from the batch`, async (t) => {
    const { workspace, agent } = await scene(t);
    const items = times(150, (n) => ({ ref: String(n).padEnd(200, "r"), input: {} }));
    const { jobId } = await workspace.rest("POST", "/v1/batches", { type: "report", items });
    const { jobs } = await workspace.rest("POST", "/v1/workers/claim", { types: ["report"], max: items.length });
    const reports = jobs.map(({ jobId, lease }) => ({ jobId, lease, action: "complete", result: "x".repeat(1_000) }));
    await workspace.rest("POST", "/v1/workers/report", { reports });

    const [batch, ...pages] = await readOn(agent, "get_job", { jobId, wait: 45 });
    const refs = [batch.result, ...pages].flatMap((page) => page.items).map((item) => item.ref);
    assert.deepEqual(
      refs,
      items.map((item) => item.ref),
    );
    assert.equal((await agent.call("cancel_job", { jobId })).truncated.next.tool, "get_job_items");
  });

  test(`${client} meets each job once when it lists or waits for many`, async (t) => {
    const { workspace, agent } = await scene(t);
    const submit = () => workspace.rest("POST", "/v1/jobs", { type: "report" });
    const jobIds = (await Promise.all(times(50, submit))).map((job) => job.jobId).sort();
    const idsOf = (jobs) => jobs.map((job) => job.jobId).sort();
    assert.deepEqual(idsOf(await allItems(agent, "list_jobs", { limit: 50 })), jobIds);
    const waits = await readOn(agent, "wait_for_jobs", { jobIds });
    assert.deepEqual(idsOf(waits.flatMap((answer) => answer.items)), jobIds);
  });

  test(`${client} reads every line of a long log`, async (t) => {
    const { workspace, agent } = await scene(t);
    const logs = times(60, (n) => `line ${n} ${"x".repeat(900)}`);
    const jobId = await finished(workspace, {}, { logs });
    const entries = await allItems(agent, "get_job_logs", { jobId });
    const lines = entries.flatMap((entry) => entry.message.split("\n")).filter((line) => line.startsWith("line "));
    assert.deepEqual(lines, logs);
  });

  test(`${client} reads every one of many wide rows`, async (t) => {
    const { agent } = await scene(t);
    const notes = times(60, (n) => `note ${n} ${"x".repeat(900)}`);
    const content = `id,note\n${notes.map((note, n) => `${n},${note}\n`).join("")}`;
    const { specId } = await agent.call("create_spec", { name: "notes", content });
    const { lastJobId } = await agent.call("start_analysis", { specId, wait: 45 });
    await agent.call("get_job", { jobId: lastJobId, wait: 45 });
    const rows = await allItems(agent, "read_rows", { specId });
    assert.deepEqual(
      rows.map((row) => row.note),
      notes,
    );
  });

  test(`${client} gets a spec of very many columns cut, with its next step intact`, async (t) => {
    const { agent } = await scene(t);
    const content = `${times(400, (n) => `column_number_${n}`)}\n${times(400, (n) => n)}\n`;
    const { specId } = await agent.call("create_spec", { name: "wide", content });
    const [spec] = await readOn(agent, "start_analysis", { specId, wait: 45 });
    assert.equal(spec.nextSteps[0].arguments.jobId, spec.lastJobId);
    assert.equal(spec.truncated.url, `${deployment.url}/v1/specs/${specId}`);
  });
}
