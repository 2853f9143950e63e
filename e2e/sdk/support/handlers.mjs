// The scenarios' worker. handlers.py has the same handlers. See languages.mjs for its arguments.
import { writeSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { trace } from "@opentelemetry/api";
import { NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { BatchItem, ChildFailed, Client, PermanentError, RetryAfter, WaitTimeout, Worker } from "jobdock";
import { runJob } from "jobdock/testing";
import { z } from "zod";
import { addLongFlows } from "./long-flows.mjs";
import { addReplays } from "./replays.mjs";

new NodeTracerProvider().register();
const { stallsAt, ...options } = JSON.parse(process.env.WORKER_OPTIONS ?? "{}");
const worker = new Worker(options);

/** Tells the test what really ran. */
const mark = (what) => writeSync(1, `${what}\n`);

async function reach(place) {
  mark(place);
  if (place === stallsAt) await setTimeout(600_000);
  return place;
}

const Greeting = z.object({
  name: z
    .string()
    .min(1)
    .regex(/^[A-Z]/),
  times: z.int().default(1),
});

worker.job("greet", { input: Greeting, tool: true, description: "Greets." }, (_, input) => ({
  text: `Hello ${input.name}. `.repeat(input.times),
}));

const echo = worker.job("echo", (ctx, input) => {
  for (let percent = 0; percent <= 40; percent++) ctx.progress(percent, { stage: "echoing", message: `at ${percent}` });
  ctx.log("a line");
  ctx.annotate({ metrics: { echoes: 1 }, credits: 0.5 });
  ctx.annotate({ credits: 1.5 });
  return { input, ref: ctx.ref, dependencies: ctx.dependencies.map((each) => each.result) };
});

const fail = worker.job("fail", { maxAttempts: 2, backoffSeconds: 0 }, async (ctx, input) => {
  switch (input.how) {
    case "permanently":
      throw new PermanentError("No such order.", { code: "no_order", details: { order: 7 } });
    case "later":
      throw new RetryAfter("3600");
    case "with odd text":
      throw new PermanentError("half \ud83d and \0");
    case "with no JSON":
      return Number.NaN;
    case "with too much":
      return "x".repeat(input.bytes);
    case "with one name twice":
      await ctx.step("same", () => 1);
      return await ctx.step("same", () => 2);
    case "with a wait in a step":
      return await ctx.step("outer", () => ctx.sleep("inner", 1));
    case "with a wait after commit":
      await ctx.commit();
      return await ctx.sleep("late", 1);
    case "with a commit beside a wait":
      return await Promise.all([ctx.sleep("open", 60), ctx.commit()]);
    case "with a foreign child":
      return await ctx.invoke("child", "echo");
  }
  throw new Error(`Attempt ${ctx.attempt} broke.`);
});

worker.job("nap", async (ctx, input) => {
  if (input.commits) await ctx.commit();
  ctx.progress(10);
  mark("asleep");
  try {
    await setTimeout(input.seconds * 1000, null, { signal: ctx.signal });
  } catch (error) {
    mark("stopped");
    throw error;
  }
  mark("awake");
  return "z".repeat(input.resultBytes ?? 0);
});

worker.job("block", (_, input) => {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, input.seconds * 1000);
});

worker.job("snooze", async (ctx) => {
  mark("run");
  if (Date.now() < (await ctx.step("until", () => Date.now() + 1000))) await ctx.snooze(1);
});

worker.job("shout_file", async (ctx) => {
  const content = await ctx.readFile(ctx.inputFileIds[0]);
  await ctx.uploadFile(Buffer.from(String(content).toUpperCase()), { name: "loud.txt" });
});

worker.job("save_later", async (ctx, input) => {
  mark("asleep");
  await setTimeout(input.seconds * 1000);
  await Promise.all([ctx.uploadFile(Buffer.from("late"), { name: "late.txt" }), ctx.step("saved", () => 1)]);
});

function readLabel() {
  return new URL("<html>");
}

worker.job("shipping", { maxAttempts: 1 }, async (ctx) => {
  await ctx.step("pack", () => setTimeout(200, "packed"));
  await ctx.step("label", async () => {
    await setTimeout(100);
    return readLabel();
  });
});

worker.job("steps", { backoffSeconds: 0 }, async (ctx, input) => {
  const values = [];
  for (const name of input) {
    values.push(await ctx.step(name, () => reach(`in ${name}`)));
    await reach(`after ${name}`);
  }
  return values;
});

const square = worker.job("square", { maxAttempts: 1 }, (_, input) => {
  if (input < 0) throw new Error(`${input} is negative.`);
  return input * input;
});

const pad = worker.job("pad", (_, input) => "x".repeat(input));

const family = worker.job("family", { childTypes: [square, pad, "unserved"], maxAttempts: 1 }, async (ctx, input) => {
  const leftAndRight = () => ["left", "right"].map((name) => ctx.invoke(name, "unserved", name));
  switch (input.how) {
    case "invoke":
      return await ctx.invoke("one", square, input.n, { ref: "only" });
    case "map": {
      const inputs = input.ns.map((n) => new BatchItem(n, { ref: `n${n}` }));
      const results = await ctx.map("all", square, inputs, { returnExceptions: input.tolerant });
      return results.map((each) => (each instanceof ChildFailed ? each.outcome.error : each));
    }
    case "large":
      return (await Promise.all([0, 1, 2].map((n) => ctx.invoke(`pad ${n}`, pad, 600_000)))).map((text) => text.length);
    case "gather":
      return await Promise.all(leftAndRight());
    case "race": {
      const winner = await Promise.race(leftAndRight());
      await ctx.waitForCallback("go");
      return winner;
    }
    case "ctx.race": {
      const [winner] = await ctx.race("race", {
        async slow() {
          await ctx.sleep("first", 0.1);
          await ctx.step("slow", () => setTimeout(2000));
          mark("the loser went on");
        },
        child: () => ctx.invoke("child", "unserved"),
        quick: () => ctx.sleep("second", 0.11),
      });
      await setTimeout(100);
      mark(winner);
      await ctx.sleep("again", 0.1);
      return winner;
    }
    case "timeout":
      try {
        return await ctx.invoke("slow", "unserved", {}, { timeout: 1 });
      } catch (error) {
        if (!(error instanceof WaitTimeout)) throw error;
        await ctx.sleep("pause", 0.1);
        return "timed out";
      }
  }
});

const seen = new Set();

const snoozeOnce = worker.job("snooze_once", async (ctx) => {
  if (seen.has(ctx.jobId)) return;
  seen.add(ctx.jobId);
  await ctx.snooze(60);
});

worker.job("siblings", { backoffSeconds: 0 }, async (ctx, input) => {
  async function slow() {
    mark("slow");
    await setTimeout(input.seconds * 1000, null, { signal: ctx.signal }).finally(() => mark("slow ended"));
  }
  async function hasty() {
    if (seen.has(ctx.jobId)) return;
    seen.add(ctx.jobId);
    if (input.how === "snooze") await ctx.snooze(0);
    throw new Error("Too hasty.");
  }
  async function late() {
    await setTimeout(200);
    if (input.commits) await ctx.commit();
  }
  await Promise.all([ctx.step("slow", slow), ctx.step("hasty", hasty), late()]);
});

const sleep = worker.job("sleep", async (ctx, input) => {
  try {
    await ctx.sleep("pause", input.seconds);
  } catch {
    mark("caught");
  }
  mark("awake");
});

worker.job("ask", { childTypes: ["check"] }, (ctx, input) => ctx.review("check", "check", input));

const callBack = worker.job("call_back", async (ctx, input) => {
  mark(await ctx.callbackUrl("answer"));
  return await ctx.waitForCallback("answer", { timeout: input.timeout });
});

worker.job("traced", () => trace.getActiveSpan().spanContext().traceId);

if (process.env.NEW_TYPE) worker.job(process.env.NEW_TYPE, () => null);
addReplays(worker);
addLongFlows(worker);
worker.define("check", { manual: true });
worker.define("unserved");

switch (process.argv[2]) {
  case "sync":
    await worker.syncTypes();
    break;
  case "try": {
    const [type, input, given] = JSON.parse(process.argv[3]);
    const definition = [family, sleep, snoozeOnce, callBack, fail, echo].find((each) => each.type === type);
    console.log(JSON.stringify(await runJob(definition, input, given)));
    break;
  }
  case "submit":
    await trace.getTracer("test").startActiveSpan("order", async (span) => {
      console.log((await new Client().submit("traced")).jobId, span.spanContext().traceId);
    });
    break;
  default:
    await worker.run();
}
