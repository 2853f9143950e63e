// What a server does a moment after the change that calls for it, such as waking a dependent. An operator makes the
// changes while no server runs, so that the record has that work still to be done.
import assert from "node:assert/strict";

export async function prepareUnfinishedWork(stage) {
  await stage.define({
    earlier: {},
    later: {},
    guardian: { childTypes: ["ward"] },
    ward: {},
    one_by_one: {},
    metered: { rateLimit: { limit: 1, perSeconds: 3600, by: "key" } },
  });

  const held = await stage.start("releasedUnseen", { type: "earlier", requiresRelease: true });
  await stage.report(held, "complete", { result: "released" });
  await stage.submit("toBeWoken", { type: "later", after: [held.jobId] });
  await stage.submit("cancelledUnseen", { type: "earlier" });
  await stage.submit("toBeCancelled", { type: "later", after: [stage.jobs.cancelledUnseen] });

  const parent = await stage.start("cancelledParent", { type: "guardian" });
  const suspension = { children: [{ step: "child", type: "ward" }], waitFor: ["child"] };
  stage.jobs.toBeStopped = (await stage.report(parent, "suspend", suspension)).children.child;

  // A suspended job keeps its key, and a cancel ends it without a worker.
  const keyed = { type: "one_by_one", concurrencyKey: "shop" };
  await stage.report(await stage.start("cancelledKeyHolder", keyed), "suspend", { delaySeconds: 3600 });
  await stage.submit("nextForKey", keyed);
  await stage.expectWait("nextForKey", "key");

  for (const name of ["cancelledFirstForRate", "nextForRate"])
    await stage.submit(name, { type: "metered", rateKey: "north" });
  await stage.expectWait("nextForRate", "rate");
}

export async function leaveUnfinishedWork({ jobs }, sql) {
  await sql(`select jobdock.release('${jobs.releasedUnseen}')`);
  for (const name of ["cancelledUnseen", "cancelledParent", "cancelledKeyHolder", "cancelledFirstForRate"]) {
    assert.equal(await sql(`select jobdock.cancel('${jobs[name]}')`), "accepted");
  }

  const due = await sql(`
    select task from jobdock.follow_ups union select kind from jobdock.line_notes where due_at <= now() order by 1`);
  assert.deepEqual(due.split("\n"), ["key", "rate", "stop_children", "tell_waiters"]);
}
