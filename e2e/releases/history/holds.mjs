// Held results, decided and not.
import { HELD, itemsOf } from "./values.mjs";

export async function holds(stage) {
  const held = { type: "chore", requiresRelease: true };
  const output = { result: { verdict: HELD }, metrics: { note: HELD }, statusMessage: HELD, logs: [HELD] };
  for (const name of ["undecided", "released", "rejected"]) {
    const claimed = await stage.start(name, held);
    await stage.upload(`${name}.txt`, Buffer.from(HELD), claimed);
    await stage.report(claimed, "complete", output);
  }
  await stage.act("released", "release", { note: "Checked." });
  await stage.act("rejected", "reject", { reason: "The totals are off." });
  await stage.report(await stage.start("withdrawn", held), "fail", { retry: false, error: HELD, logs: [HELD] });
  await stage.submit("manual", { type: "approval", input: { question: "Ship it?" } });

  await stage.submit("heldBatch", { ...held, items: itemsOf("held") }, "/v1/batches");
  await stage.report(await stage.claim("chore"), "complete", output);
}
