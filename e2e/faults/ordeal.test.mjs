// The long form: SEED=7 FAULT_SECONDS=600 node --test e2e/faults/ordeal.test.mjs
import assert from "node:assert/strict";
import { test } from "node:test";
import { FAULTS, ordeal } from "./support/ordeal.mjs";

const seed = process.env.SEED ?? "1";
const seconds = Number(process.env.FAULT_SECONDS ?? 15);

test("nothing acknowledged is lost or done twice while servers, workers and the database fail", async (t) => {
  const { breaches, tally } = await ordeal(t, { seed, seconds, faults: FAULTS });

  assert.deepEqual(breaches, []);
  for (const kind of ["accepted", "refused", "released", "hung up", ...Object.keys(FAULTS)]) {
    assert(tally[kind] > 0, `the run had no "${kind}", so it shows too little`);
  }
});

test("the ledger catches a stale worker once the fence is taken away", async (t) => {
  async function removeFence({ sql }) {
    for (const [name, given] of Object.entries({ judge_reports: "report", write_endings: "ending" })) {
      const [{ fenced }] = await sql(`select pg_get_functiondef('jobdock.${name}'::regproc) as fenced`);
      const unfenced = fenced.replace(`job.lease = ${given}.lease`, "true");
      assert.notEqual(unfenced, fenced, `${name} compares leases in another way now`);
      await sql(unfenced);
    }
  }
  const { breaches } = await ordeal(t, { seed, seconds: 3, faults: {}, tamper: removeFence });

  assert.deepEqual(new Set(breaches.map(({ rule }) => rule)), new Set(["exactly one completion counts"]));
});
