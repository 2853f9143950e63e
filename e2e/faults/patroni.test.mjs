import assert from "node:assert/strict";
import { test } from "node:test";
import { assertWorkGoesOn, beginWork } from "./support/failover.mjs";
import { install } from "./support/installation.mjs";
import { startPatroni } from "./support/patroni.mjs";

test("work goes on through a switchover and a failover under Patroni", async (t) => {
  const postgres = await startPatroni();
  const { first, second } = postgres;
  const installation = await install(t, { postgres });

  const beforeSwitchover = await beginWork(installation);
  const switchover = fetch(`http://${first.api}/switchover`, {
    method: "POST",
    body: JSON.stringify({ leader: first.name, candidate: second.name }),
  });
  await second.becomesWritable();
  t.diagnostic(`after the switchover, claims worked in ${await assertWorkGoesOn(installation, beforeSwitchover)} ms`);
  assert((await switchover).ok);
  await first.becomes("synchronous");

  const beforeFailover = await beginWork(installation);
  await second.crash();
  await first.becomesWritable();
  t.diagnostic(`after the failover, claims worked in ${await assertWorkGoesOn(installation, beforeFailover)} ms`);
});
