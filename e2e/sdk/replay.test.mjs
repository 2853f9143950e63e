// A replay takes the path that the first run took.
// The long form: SEED=7 PROGRAMS=500 node --test e2e/sdk/replay.test.mjs
import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { chanceOf } from "../faults/support/chance.mjs";
import { eventually } from "../support/jobdock.mjs";
import { assertTookOnePath, randomProgram, readJournal } from "./support/programs.mjs";
import { scenario } from "./support/scenarios.mjs";

const seed = process.env.SEED ?? "1";
const PROGRAMS = Number(process.env.PROGRAMS ?? 60);

const folder = mkdtempSync(join(tmpdir(), "jobdock-replay-"));
after(() => rmSync(folder, { recursive: true }));

function newJournal() {
  const journal = join(folder, crypto.randomUUID());
  writeFileSync(journal, "");
  return journal;
}

const effectsIn = (journal) => readJournal(journal).map(({ did }) => did);

async function untilCompleted({ ended, rest }, jobId) {
  let job = await ended(jobId);
  while (job.status !== "completed") {
    if (job.terminal) assert.equal(job.error, "A crash.");
    job = await ended(job.terminal ? (await rest("POST", `/v1/jobs/${job.jobId}/retry`, {})).jobId : job.jobId);
  }
  return job;
}

/** Each handler begins with as many waits as `history` says. After many, a worker keeps it through short ones. */
async function playRandomHandlers(scene, t, history) {
  t.diagnostic(`SEED=${seed}`);
  const chance = chanceOf(seed, "programs");
  const newInput = () => ({ program: randomProgram(chance), journal: newJournal(), history });
  const inputs = Array.from({ length: PROGRAMS }, newInput);
  const jobIds = await Promise.all(inputs.map((input) => scene.submit("program", input)));
  const ending = Promise.all(jobIds.map((jobId) => untilCompleted(scene, jobId)));

  for (const signal of ["SIGKILL", "SIGTERM", "SIGKILL", "SIGKILL"]) {
    const written = () => inputs.reduce((sum, { journal }) => sum + readJournal(journal).length, 0);
    const goal = written() + PROGRAMS + chance.below(2 * PROGRAMS);
    const worker = scene.startWorker({ leaseSeconds: 2, concurrency: 20 });
    const isDone = ending.then(() => true);
    while (written() < goal && !(await Promise.race([isDone, sleep(10)])));
    await worker.signal(signal);
  }
  scene.startWorker({ concurrency: 20 });

  for (const [index, { result }] of (await ending).entries()) {
    const { program, journal } = inputs[index];
    try {
      assertTookOnePath(program, result, readJournal(journal));
    } catch (error) {
      t.diagnostic(JSON.stringify({ program, result, journal: readJournal(journal) }));
      throw error;
    }
  }
}

scenario("random handlers keep to one path through waits, failures, kills and retries", (scene, t) =>
  playRandomHandlers(scene, t, 0),
);

scenario("so do random handlers that linger through their short waits", (scene, t) => playRandomHandlers(scene, t, 20));

scenario("another process catches a saved failure by its class, and reads its fields", async (scene) => {
  const first = scene.startWorker();
  const jobId = await scene.submit("recover", { how: "kinds" });
  await eventually("it waits", async () => {
    const job = await scene.get(jobId);
    assert.equal(job.error, null);
    return job.waitingFor === "callback";
  });
  await first.signal("SIGTERM");
  await scene.rest("POST", `/v1/jobs/${jobId}/cancel`);
  const retry = await scene.rest("POST", `/v1/jobs/${jobId}/retry`, {});
  const claimed = await scene.claim("recover");
  assert.doesNotMatch(JSON.stringify(claimed), /hunter2/);
  await claimed.report("requeue", { steps: { go: 1 } });

  scene.startWorker();
  const { result, error } = await scene.ended(retry.jobId);
  assert.deepEqual([error, result.first.length, result.replayed], [null, result.expected, result.first]);
});

scenario("reading a part of an error that was not saved fails by name", async ({ startWorker, run }) => {
  startWorker();
  const job = await run("recover", { how: "unsaved" });
  assert.match(job.error, /The step 'call' failed in an earlier run, and error\.\S+ was not saved/);
});

scenario(
  "so does calling a method of an error whose class the handler has not asked for",
  async ({ startWorker, run }) => {
    startWorker();
    assert.match((await run("recover", { how: "method" })).error, /error\.describe was not saved/);
  },
  ["TypeScript"],
);

scenario("a step inside a step fails in the first run", async ({ startWorker, run }) => {
  startWorker();
  const job = await run("recover", { how: "nested" });
  assert.deepEqual(
    [job.attempt, job.error],
    [1, "The step 'outer' waits for 'inner'. Move that call out of the step."],
  );
});

scenario(
  "a failure that is let out after its fallback ends the job, and only force runs the step again",
  async (scene) => {
    scene.startWorker();
    const journal = newJournal();
    const job = await scene.run("recover", { how: "rethrow", journal });
    assert.deepEqual([job.status, job.attempt, effectsIn(journal)], ["failed", 1, ["charge", "apologize"]]);
    await assert.rejects(scene.rest("POST", `/v1/jobs/${job.jobId}/retry`, {}), /went on to other steps/);
    const retry = await scene.rest("POST", `/v1/jobs/${job.jobId}/retry`, { force: true });
    assert.equal((await scene.ended(retry.jobId)).result, "charge");
  },
);

for (const [title, how, result, attempt, effects] of [
  ["a step runs again after a snooze in its catch", "snooze", "charge", 1, ["charge", "charge"]],
  ["a step runs again if only its place in a pool was taken", "pool", ["charge", "other"], 2, ["charge", "charge"]],
  ["a failed step does not run again when the wait beside it ends", "settled", "Declined", 1, ["charge"]],
]) {
  scenario(title, async ({ startWorker, run }) => {
    startWorker();
    const journal = newJournal();
    const job = await run("recover", { how, journal });
    assert.deepEqual([job.result, job.attempt, effectsIn(journal)], [result, attempt, effects]);
  });
}

scenario("what steps have annotated outlasts their worker and a wait, and counts once", async (scene) => {
  const jobId = await scene.submit("recover", { how: "annotate", journal: newJournal() });
  await scene.startWorker({ leaseSeconds: 1 }).ended;
  scene.startWorker();
  const { status, creditsCharged, degraded, metrics } = await scene.ended(jobId);
  assert.deepEqual([status, creditsCharged, degraded, metrics], ["completed", 42, true, { missing: 3 }]);
});

scenario("the waits of a job that began under release 0.2.0 end as they would have", async (scene) => {
  const jobId = await scene.submit("recover", { how: "old waits" });
  const now = Date.now() / 1000;
  const steps = {
    "over:deadline": now - 60,
    "late:deadline": now - 30,
    "late:ended": { rank: [0, 3], inTime: false },
    late: "an answer that came too late",
    "nearly over:deadline": now + 2,
  };
  await (await scene.claim("recover")).report("requeue", { steps });
  scene.startWorker();
  const job = await scene.ended(jobId);
  assert.deepEqual([job.result, Date.parse(job.endTime) / 1000 >= now + 1.99], ["timed out", true]);
});

for (const [title, type, how, result, effects] of [
  ["a plain handler keeps to its fallback", "plain_recover", null, "invoice", ["charge", "invoice"]],
  ["a step is saved although a TaskGroup cancels it", "recover", "group", "other", ["charge", "other", "charge"]],
  ["a race's loser can clean up with a step", "recover", "loser", "winner", ["clean up"]],
  ["a step that the handler's timer has cancelled does not run again", "recover", "timer", "timed out", ["slow"]],
]) {
  scenario(
    title,
    async ({ startWorker, run }) => {
      startWorker();
      const journal = newJournal();
      assert.deepEqual([(await run(type, { how, journal })).result, effectsIn(journal)], [result, effects]);
    },
    ["Python"],
  );
}
