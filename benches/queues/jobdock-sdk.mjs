// The TypeScript SDK's worker. It is a module of its own, so that the other workers do not load the SDK.
import { Worker } from "jobdock";

/** @type {import("./queue.mjs").Work} */
export function work({ url, token, concurrency, steps = 0 }, handle) {
  const worker = new Worker({ url, token, concurrency });
  worker.job("noop", async (ctx, input) => {
    for (let step = 0; step < steps; step++) await ctx.step(`step ${step}`, () => step);
    handle(input);
  });
  return worker.serve();
}
