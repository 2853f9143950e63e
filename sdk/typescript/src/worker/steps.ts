// Carries out a step, or gives what came of it in an earlier run.
import { PermanentError, Stopped } from "../errors.js";
import { asJsonHasIt } from "../serialization.js";
import type { Run } from "./run.js";
import { rebuildError } from "./saved-errors.js";
import { currentScope, hasLost, type Step, workingOn } from "./scope.js";
import type { Waits } from "./waits.js";

type Timing = { durationMs: number; order?: number };

export function takeStep(run: Run, waits: Waits, name: string, work: () => unknown): Promise<unknown> {
  if (run.steps.has(name) || run.details.get(name)?.failure) return replay(run, waits, name);
  return waits.busy(async (isAlone) => {
    if (run.setbacks.unhandled.size > 0) await run.beginSomethingNew();
    const step = { name, annotations: {}, isWorking: false };
    return await run.asStep(step, async () => {
      const beganAt = performance.now();
      const [outcome] = await Promise.allSettled([workingOn(step, work)]);
      const durationMs = Math.floor(performance.now() - beganAt);
      return await end(run, waits, step, outcome, { durationMs, order: isAlone() ? undefined : waits.nextOrder() });
    });
  });
}

async function replay(run: Run, waits: Waits, name: string): Promise<unknown> {
  const { order, annotations, failure } = run.details.get(name) ?? {};
  if (order) await waits.turn(order);
  if (annotations) run.adopt(annotations);
  if (run.steps.has(name) || !failure) return run.steps.get(name);
  const error = rebuildError(name, failure);
  run.setbacks.add({ name, errors: [error] });
  throw error;
}

/** Saves the value of a step whose work is done. A failure is saved only if the handler goes on from it. */
async function end(run: Run, waits: Waits, step: Step, outcome: PromiseSettledResult<unknown>, timing: Timing) {
  const { name, annotations } = step;
  const details = { ...timing, ...(Object.keys(annotations).length > 0 && { annotations }) };
  const isSent = outcome.status === "fulfilled" && !run.isOver;
  try {
    await waits.turn(timing.order, async () => {
      if (outcome.status === "rejected") throw outcome.reason;
      await run.report({ steps: { [name]: asStepValue(name, outcome.value) }, stepDetails: { [name]: details } });
    });
    return run.steps.get(name);
  } catch (error) {
    if (isSent && error instanceof Stopped) throw error;
    if (hasLost(currentScope())) run.annotate(annotations);
    run.setbacks.add({ name, errors: [error], unsaved: details });
    throw error;
  } finally {
    run.adopt(annotations);
  }
}

function asStepValue(name: string, value: unknown): unknown {
  try {
    return asJsonHasIt(value);
  } catch (cause) {
    const message = `The value of the step '${name}' is not JSON: ${(cause as Error).message}`;
    throw new PermanentError(message, { code: "invalid_result", cause });
  }
}
