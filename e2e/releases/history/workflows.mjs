// Workflows in mid-course. Each has a type of its own, so that a test can claim it and no other.
import { digits, itemsOf } from "./values.mjs";

async function asleep(stage) {
  const claimed = await stage.start("asleep", { type: "sleeper" });
  await stage.upload("kept.txt", Buffer.from("From before the sleep."), claimed);
  const steps = { quote: { price: digits("1.10") }, order: "A-17" };
  await stage.report(claimed, "suspend", { steps, delaySeconds: 3600, stage: "resting", creditsCharged: 2 });
}

async function betweenSteps(stage) {
  stage.leases.betweenSteps = await stage.start("betweenSteps", { type: "stepper" });
  await stage.report(stage.leases.betweenSteps, "heartbeat", { steps: { first: 1 } });
}

/** Of its children, one has completed, one is running, and one comes after that. */
async function fannedOut(stage) {
  const children = [
    { step: "done", type: "branch" },
    { step: "running", type: "branch" },
    { step: "last", type: "branch", after: ["running"] },
  ];
  const claimed = await stage.start("fannedOut", { type: "fan_out", metadata: { order: 17 } });
  await stage.report(claimed, "suspend", { children, waitFor: ["done", "running", "last"] });
  await stage.report(await stage.claim("branch"), "complete", { result: "done" });
  stage.leases.branch = await stage.claim("branch");
}

async function racing(stage) {
  const children = [
    { step: "hare", type: "runner" },
    { step: "tortoise", type: "runner" },
    { step: "steward", type: "runner", detached: true },
  ];
  const claimed = await stage.start("racing", { type: "race" });
  const started = await stage.report(claimed, "suspend", { children, waitFor: ["hare", "tortoise"], waitMode: "any" });
  Object.assign(stage.jobs, started.children);
}

/** As an SDK's `map` does it: one child that is a batch. */
async function mapping(stage) {
  const children = [{ step: "pages", type: "page", items: itemsOf("one", "two") }];
  await stage.report(await stage.start("mapping", { type: "mapper" }), "suspend", { children, waitFor: ["pages"] });
  await stage.report(await stage.claim("page"), "complete", { result: 1 });
}

async function awaitingCallback(stage) {
  const claimed = await stage.start("awaitingCallback", { type: "checkout" });
  const { callbacks } = await stage.report(claimed, "heartbeat", { callbacks: ["address", "payment"] });
  await stage.call("POST", new URL(callbacks.address).pathname, { city: "Lisbon" });
  await stage.report(claimed, "suspend", { waitFor: ["address", "payment"], delaySeconds: 86_400 });
  stage.links.callback = new URL(callbacks.payment).pathname;
}

/** As an SDK's `review` does it: one child of a manual type. */
async function awaitingReview(stage) {
  const children = [{ step: "check", type: "approval", input: { text: "A draft." } }];
  const claimed = await stage.start("awaitingReview", { type: "author" });
  stage.jobs.underReview = (await stage.report(claimed, "suspend", { children, waitFor: ["check"] })).children.check;
}

async function failedMidway(stage) {
  const claimed = await stage.start("failedMidway", { type: "importer" });
  await stage.report(claimed, "fail", { steps: { fetched: 40 }, retry: false, error: "The disk is full." });
}

export async function suspendedWorkflows(stage) {
  await stage.define({
    sleeper: {},
    stepper: {},
    fan_out: { childTypes: ["branch"] },
    branch: {},
    race: { childTypes: ["runner"] },
    runner: {},
    mapper: { childTypes: ["page"] },
    page: {},
    checkout: {},
    author: { childTypes: ["approval"] },
    importer: {},
  });
  for (const play of [
    asleep,
    betweenSteps,
    fannedOut,
    racing,
    mapping,
    awaitingCallback,
    awaitingReview,
    failedMidway,
  ]) {
    await play(stage);
  }
}

/** Two jobs come after one that has completed and one that is running. */
export async function dependencies(stage) {
  await stage.define({ extract: {}, publish: {}, clean_up: {} });
  await stage.report(await stage.start("endedDependency", { type: "extract" }), "complete", { result: "first" });
  stage.leases.runningDependency = await stage.start("runningDependency", { type: "extract" });

  const after = [stage.jobs.endedDependency, stage.jobs.runningDependency];
  await stage.submit("dependent", { type: "publish", after });
  await stage.submit("dependentAnyway", { type: "clean_up", after, onDependencyFailure: "run" });
}
