// Handlers that go on from failures. replays.py has the same, and programs.mjs says what a program is.
import assert from "node:assert/strict";
import { appendFileSync, readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { ChildFailed, PermanentError, WaitTimeout } from "jobdock";
import { z } from "zod";
import { readJournal } from "./programs.mjs";

class PaymentError extends Error {}

class Declined extends PaymentError {
  constructor({ code }) {
    super(`The card was declined: ${code}`);
    Object.assign(this, { code, missing: 2n ** 70n, at: new Date(0) });
  }

  describe() {
    return `${this.code} lacks ${this.missing} since ${this.at.getUTCFullYear()}`;
  }
}

/** Gives how often it has been written before. */
function write(journal, entry) {
  appendFileSync(journal, `${JSON.stringify(entry)}\n`);
  return readJournal(journal).filter(({ did }) => did === entry.did).length - 1;
}

function act(journal, { name, fails }, path) {
  const isFirst = write(journal, { did: name, path }) === 0;
  if (fails === "always" || (fails === "once" && isFirst)) throw new Declined({ code: name });
  return name;
}

async function interpret(ctx, { journal, program, history }) {
  const path = [];

  async function resultOf(node) {
    const { name, ms } = node;
    const seen = [...path];
    const errand = { journal, node, path: seen };
    switch (node.kind) {
      case "step":
        return await ctx.step(name, () =>
          ms ? setTimeout(ms).then(() => act(journal, node, seen)) : act(journal, node, seen),
        );
      case "child":
        return await ctx.invoke(name, "errand", errand);
      case "map": {
        const [result] = await ctx.map(name, "errand", [errand], { returnExceptions: true });
        return result instanceof ChildFailed ? "failed" : result;
      }
      case "sleep":
        return (await ctx.sleep(name, ms / 1000)) ?? name;
      case "timeout":
        return await ctx.invoke(name, "unserved", {}, { timeout: ms / 1000 });
      case "callback": {
        const url = await ctx.callbackUrl(name);
        await ctx.step(`post ${name}`, async () => (await fetch(url, { method: "POST", body: '"posted"' })).status);
        return await ctx.waitForCallback(name);
      }
      case "race":
        return (await ctx.race(name, Object.fromEntries(node.of.map((each) => [each.name, () => resultOf(each)]))))[0];
    }
  }

  async function run(node) {
    if (node.kind === "sequence") {
      for (const part of node.of) await run(part);
    } else if (node.kind === "gather") {
      await Promise.all(node.of.map(run));
    } else if (node.kind === "crash") {
      const Crash = node.isForGood ? PermanentError : Error;
      if (write(journal, { did: node.name, path: [] }) === 0) throw new Crash("A crash.");
    } else {
      const outcome = await resultOf(node).catch((error) => {
        if (![Declined, ChildFailed, WaitTimeout].some((kind) => error instanceof kind)) throw error;
        assert.ok(!(error instanceof Declined) || error.code === node.name);
        return "failed";
      });
      path.push(`${node.name}=${outcome}`);
      if (outcome !== "failed") write(journal, { saw: node.name });
      else if (node.fallback) await run(node.fallback);
    }
  }

  await Promise.all(Array.from({ length: history }, (_, n) => ctx.sleep(`history ${n}`, 0)));
  await run(program);
  return path;
}

const throwing = (error) => () => Promise.reject(error);

const callAService = throwing(
  Object.assign(new Error("Too many requests."), {
    response: new Response(null, { status: 429, headers: { "Retry-After": "7" } }),
    request: { headers: { authorization: "Bearer hunter2" } },
  }),
);

const ERRORS_AND_READINGS = [
  [throwing(new Declined({ code: "x" })), Declined, (e) => e.describe()],
  [throwing(new Declined({ code: "y" })), PaymentError, (e) => [e instanceof TypeError, e instanceof Declined]],
  [throwing(new PermanentError("No.", { code: "c", details: { a: [1] } })), PermanentError, (e) => [e.code, e.details]],
  [() => JSON.parse("{"), SyntaxError, (e) => e.stack.includes("JSON.parse")],
  [() => readFileSync("/no/such/file"), Error, (e) => [e.code, e.path]],
  [() => AbortSignal.abort().throwIfAborted(), DOMException, (e) => e.code],
  [callAService, Error, (e) => [e.response.status, e.response.headers.get("retry-after")]],
  [() => Promise.any([Promise.reject(new RangeError("a"))]), AggregateError, (e) => e.errors[0] instanceof RangeError],
  [throwing(new Error("Outer.", { cause: new Declined({ code: "z" }) })), Error, (e) => e.cause instanceof Declined],
  [() => z.array(z.int()).parse(["a"]), z.ZodError, (e) => e.issues[0].path],
  [throwing(new Declined({ code: "w" })), Error, (e) => e.constructor.name],
  [throwing(new Response(null, { status: 402 })), Response, (e) => [e.status, e.ok]],
  [throwing({ status: 402 }), Object, (e) => e.status],
];

async function recover(ctx, { how, journal }) {
  const charge = () => act(journal, { name: "charge", fails: "once" }, []);
  switch (how) {
    case "kinds": {
      const readings = [];
      for (const [index, [work, kind, read]] of ERRORS_AND_READINGS.entries()) {
        await ctx.step(`fail ${index}`, work).catch((error) => {
          if (error instanceof kind) readings.push([error.name ?? null, error.message ?? null, read(error)]);
        });
      }
      const first = await ctx.step("first", () => readings);
      await ctx.waitForCallback("go");
      return { first, replayed: readings, expected: ERRORS_AND_READINGS.length };
    }
    case "unsaved":
      return await ctx.step("call", callAService).catch(async (error) => {
        await ctx.sleep("pause", 0);
        return error.request?.headers.authorization;
      });
    case "method":
      return await ctx.step("call", throwing(new Declined({ code: "x" }))).catch(async (error) => {
        await ctx.sleep("pause", 0);
        return error.describe?.();
      });
    case "nested":
      return await ctx.step("outer", () => ctx.step("inner", () => 1));
    case "rethrow":
      return await ctx.step("charge", charge).catch(async (error) => {
        await ctx.step("apologize", () => write(journal, { did: "apologize" }));
        throw error;
      });
    case "snooze":
      return await ctx.step("charge", charge).catch(() => ctx.snooze(0));
    case "pool": {
      const first = ctx.step("charge", charge);
      return await Promise.all([first, Promise.allSettled([first]).then(() => ctx.step("other", () => "other"))]);
    }
    case "settled": {
      const [ended] = await Promise.allSettled([ctx.step("charge", charge), ctx.sleep("a", 0.2)]);
      return ended.reason instanceof Declined ? "Declined" : ended.value;
    }
    case "annotate":
      await ctx.step("ask", () => ctx.annotate({ credits: 40, degraded: true, metrics: { missing: 3 } }));
      await ctx
        .step("charge", () => ctx.annotate({ credits: 2 }) ?? charge())
        .catch(() => ctx.step("invoice", () => 1));
      if (ctx.attempt === 1) process.kill(process.pid, "SIGKILL");
      return await ctx.sleep("pause", 0);
    case "old waits":
      await ctx.sleep("over", 3600);
      return await ctx.waitForCallback("late", { timeout: 3600 }).catch(async () => {
        await ctx.sleep("nearly over", 3600);
        return "timed out";
      });
  }
}

function runErrand(_, { journal, node, path }) {
  try {
    return act(journal, node, path);
  } catch (error) {
    throw new PermanentError(error.message);
  }
}

export function addReplays(worker) {
  worker.job("program", { childTypes: ["errand", "unserved"], maxAttempts: 50, backoffSeconds: 0 }, interpret);
  worker.job("errand", { maxAttempts: 50, backoffSeconds: 0 }, runErrand);
  worker.job("recover", { backoffSeconds: 0, credits: 5 }, recover);
}
