// People and workers who build random chains and trees of jobs, and do not give up when a call fails.
import { setTimeout as sleep } from "node:timers/promises";

export const ORIGINAL = "THE-ORIGINAL";
export const FLOW_TYPE = { childTypes: ["flow"], maxAttempts: 5, backoffSeconds: 0, timeoutSeconds: 2 };
const DEEPEST = 2;

/** Another actor may have come first. */
export const unlessConflict = (error) => {
  if (!/ answered (404|409): /.test(error.message)) throw error;
};

function randomRequest(chance, depth, after) {
  const gate = chance.pick([{}, {}, { requiresRelease: true }, { requiresApproval: true }]);
  return { type: "flow", input: { depth }, after, onDependencyFailure: chance.pick(["cancel", "run"]), ...gate };
}

/** Submits a chain of up to three jobs, and sometimes cancels one of them. */
export async function submitChain({ call, chance }, name) {
  const chain = [];
  for (let length = 1 + chance.below(3); chain.length < length; ) {
    const request = { ...randomRequest(chance, 0, chain.slice(-2)), idempotencyKey: `${name}-${chain.length}` };
    chain.push((await call("POST", "/v1/jobs", request)).jobId);
  }
  if (chance.oneIn(6)) {
    await sleep(chance.below(500));
    await call("POST", `/v1/jobs/${chance.pick(chain)}/cancel`, {});
  }
}

export async function reviewSome({ call, chance }) {
  for (const { jobId, gate } of (await call("GET", "/v1/releases?gate=all")).items) {
    const edit = gate === "start" ? { input: { depth: DEEPEST } } : { result: "edited" };
    const [action, body] = chance.pick([
      ["release", {}],
      ["release", edit],
      ["release", edit],
      ["reject", {}],
      ["request-changes", { note: "Again." }],
    ]);
    await call("POST", `/v1/jobs/${jobId}/${action}`, body).catch(unlessConflict);
  }
}

/**
 * `saw(key, value)` gets the step as the server tells it, and every run offers another value for the step.
 * `callBack(path)` is the outside service, which outlives the worker.
 */
export async function runFlow({ call, chance, saw, callBack }, { jobId, lease, input, steps = {}, children }) {
  const report = async (fields) => {
    const [result] = (await call("POST", "/v1/workers/report", { reports: [{ jobId, lease, ...fields }] })).results;
    if (result.outcome === "invalid") throw new Error(result.error);
    return result;
  };
  if (steps.draft) saw(`${jobId} saved`, steps.draft);
  const { callbacks } = await report({
    action: "heartbeat",
    steps: { draft: `${ORIGINAL} ${lease}` },
    callbacks: ["ping"],
  });
  if (callbacks) callBack(new URL(callbacks.ping).pathname);

  // Silence, until the job times out.
  if (chance.oneIn(15)) return;
  if (input.depth === DEEPEST || children || chance.oneIn(2)) {
    return report({ action: "complete", result: ORIGINAL, logs: [ORIGINAL] });
  }
  const first = { step: "first", ...randomRequest(chance, input.depth + 1, []) };
  const second = { step: "second", ...randomRequest(chance, input.depth + 1, chance.pick([[], ["first"]])) };
  const waitFor = ["first", "second", ...(chance.oneIn(3) ? ["ping"] : [])];
  await report({ action: "suspend", children: [first, second], waitFor, waitMode: chance.pick(["all", "any"]) });
}
