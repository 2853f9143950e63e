// Workflows with many children or many turns. long_flows.py has the same.
import { writeSync } from "node:fs";
import { ChildFailed } from "jobdock";

const mark = (what) => void writeSync(1, `${what}\n`);
const range = (length) => Array.from({ length }, (_, n) => n);
const sum = (numbers) => numbers.reduce((total, n) => total + n, 0);

async function wide(ctx, { how, width }) {
  mark("run");
  const child = (n) => ctx.invoke(`child ${n}`, "unserved", n);

  async function childAndStep(n) {
    await child(n);
    await ctx.step(`after ${n}`, () => mark(`after ${n}`));
  }

  const numbers = range(width);
  switch (how) {
    case "gather":
      return await Promise.all(numbers.map(child)).catch((failure) => {
        if (!(failure instanceof ChildFailed)) throw failure;
        return failure.outcome.error;
      });
    case "steps":
      return void (await Promise.all(numbers.map(childAndStep)));
    case "first":
      return await Promise.race(numbers.map(child));
    case "race":
      return (await ctx.race("race", Object.fromEntries(numbers.map((n) => [`n${n}`, () => child(n)]))))[1];
    case "abort": {
      mark(await ctx.callbackUrl("abort"));
      const branches = { work: () => Promise.all(numbers.map(child)), abort: () => ctx.waitForCallback("abort") };
      return (await ctx.race("race", branches))[0];
    }
  }
}

async function loop(ctx, { how, turns, history = 0, seconds, items }) {
  mark("run");
  // A history that is long enough for the handler to be kept through short waits.
  await Promise.all(range(history).map((n) => ctx.sleep(`history ${n}`, 0)));
  let total = 0;
  for (const turn of range(turns)) {
    const name = `turn ${turn}`;
    switch (how) {
      case "invoke":
        total += await ctx.invoke(name, "square", 1);
        break;
      case "pair":
        total += sum(await Promise.all(["a", "b"].map((side) => ctx.invoke(name + side, "square", 1))));
        break;
      case "sleep":
        await ctx.sleep(name, seconds);
        break;
      case "map":
        total += sum(await ctx.map(name, "square", Array(items).fill(1)));
        break;
      case "large":
        // A later run must not be given the list that this one has changed.
        total += (await ctx.invoke(name, "echo", ["x".repeat(600_000)])).input.pop().length;
        break;
      case "unserved":
        total += await ctx.invoke(name, "unserved");
    }
  }
  return total;
}

export function addLongFlows(worker) {
  worker.job("wide", { childTypes: ["unserved"], maxAttempts: 1 }, wide);
  worker.job("loop", { childTypes: ["square", "echo", "unserved"], maxAttempts: 1 }, loop);
}
