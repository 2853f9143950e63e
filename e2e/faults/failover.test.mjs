import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../support/jobdock.mjs";
import { assertWorkGoesOn, beginWork } from "./support/failover.mjs";
import { install } from "./support/installation.mjs";
import { startPair } from "./support/pair.mjs";

const isUnready = (request) => eventually("it is not ready", async () => (await request("/readyz")).status === 503);

for (const [reached, oneAddress] of [
  ["by a list of hosts", false],
  ["by one address", true],
]) {
  test(`work goes on when the primary crashes and its standby is promoted, ${reached}`, async (t) => {
    const postgres = await startPair({ oneAddress });
    const installation = await install(t, { postgres });
    const work = await beginWork(installation);

    await postgres.failOver();

    t.diagnostic(`claims worked after ${await assertWorkGoesOn(installation, work)} ms`);
  });

  test(`work goes on after a switchover that leaves the old primary up and read-only, ${reached}`, async (t) => {
    const postgres = await startPair({ oneAddress, synchronous: false });
    const installation = await install(t, { postgres });
    const work = await beginWork(installation);

    const promote = await postgres.switchOver();
    await isUnready(installation.request);
    const submit = await installation.request("/v1/jobs", { method: "POST", body: '{"type": "chore"}' });
    assert.equal(submit.status, 503);
    await promote();

    t.diagnostic(`claims worked after ${await assertWorkGoesOn(installation, work)} ms`);
  });
}

test("work goes on when the primary falls silent and its standby is promoted", async (t) => {
  const postgres = await startPair({ mayFallSilent: true });
  const installation = await install(t, { postgres });
  const work = await beginWork(installation);

  postgres.wayToFirst.fallSilent();
  await postgres.failOver();

  t.diagnostic(`claims worked after ${await assertWorkGoesOn(installation, work)} ms`);
});

test("a lease gets a whole period after a time in which the database was read-only", async (t) => {
  const postgres = await startPair({ oneAddress: true, synchronous: false });
  const { call } = await install(t, { postgres });
  await call("POST", "/v1/jobs", { type: "chore" });
  const [{ jobId, lease }] = (await call("POST", "/v1/workers/claim", { types: ["chore"], leaseSeconds: 8 })).jobs;
  const [shortlyBeforeItsEnd, afterItsEnd] = [sleep(6_000), sleep(10_000)];

  const promote = await postgres.switchOver();
  await shortlyBeforeItsEnd;
  await promote();
  await afterItsEnd;

  const { results } = await call("POST", "/v1/workers/report", { reports: [{ jobId, lease, action: "complete" }] });
  assert.equal(results[0].outcome, "ok");
});

test("a server is not ready while commits wait for a synchronous standby that has gone", async (t) => {
  const postgres = await startPair();
  const installation = await install(t, { postgres });
  const work = await beginWork(installation);

  await postgres.standby.stop();
  await isUnready(installation.request);
  await postgres.stopWaitingForStandby();

  await assertWorkGoesOn(installation, work);
});

test("a server is not ready while the database's disk is full", async (t) => {
  const { postgres, request } = await install(t);
  // As on a full disk, a row that fits into a page is stored, and one that needs new pages is not.
  await postgres.sql(`
    create function no_room() returns trigger language plpgsql as 'begin raise disk_full; end';
    create trigger no_room before insert on jobdock.file_chunks for each row execute function no_room();
    create trigger no_room before insert on jobdock.write_probes for each row
      when (length(new.filling) > 8192) execute function no_room()`);

  const upload = await request("/v1/files", { method: "POST", body: "a file" });
  assert.equal(upload.status, 503);
  assert.match((await upload.json()).detail, /disk is full/);
  await isUnready(request);

  await postgres.sql("drop function no_room cascade");
  await eventually("it is ready", async () => (await request("/readyz")).ok);
});
