// The traffic's TypeScript worker. workers.mjs says what its handlers must do.
import { appendFileSync, existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "jobdock";

const worker = new Worker({ leaseSeconds: Number(process.env.LEASE_SECONDS) });

async function act(ctx, effect, gate) {
  appendFileSync(process.env.EFFECTS_FILE, `${effect}\n`);
  while (gate && !existsSync(gate)) await sleep(50, null, { signal: ctx.signal });
  return effect;
}

const plain = worker.job("typescript_plain", (ctx, { name, gate }) => act(ctx, name, gate));

worker.job("typescript_workflow", { childTypes: [plain] }, async (ctx, { name, gate }) => {
  const first = await ctx.step("first", () => act(ctx, `${name}/first`, gate));
  await ctx.sleep("pause", 0.5);
  const child = await ctx.invoke("child", plain, { name: `${name}/child` });
  return [first, child, await ctx.step("last", () => act(ctx, `${name}/last`))];
});

await worker.syncTypes();
await worker.run();
