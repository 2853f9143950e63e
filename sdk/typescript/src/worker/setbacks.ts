// The failures that a run has given to its handler: of steps, of children and of waits.
//
// Once the handler has gone on from one, every later run must meet it again. Until then nothing has come of it, and
// the next attempt or retry may do better.
import { setImmediate as nextIteration, setTimeout as sleep } from "node:timers/promises";
import { isError } from "./failures.js";
import type { Fields } from "./messages.js";
import type { Run } from "./run.js";
import { describeFailure } from "./saved-errors.js";
import { currentScope, hasLost } from "./scope.js";

/** For an error that nothing catches to make its way out of the handler, past `finally`. */
const UNWINDING_MS = 20;

export interface Setback {
  name: string;
  /** What the handler was given. A rejected review gives none. */
  errors: unknown[];
  /** What is to be saved with a step's failure, if the server has not heard of that. */
  unsaved?: { durationMs: number; order?: number; annotations?: Fields };
  isHandled?: boolean;
}

export class Setbacks {
  readonly unhandled = new Set<Setback>();
  readonly #run: Run;
  readonly #byError = new Map<unknown, Setback>();
  #saving: Promise<unknown> = Promise.resolve();

  constructor(run: Run) {
    this.#run = run;
  }

  /** A branch that has lost its race is given nothing. */
  add(setback: Setback): void {
    if (hasLost(currentScope())) return;
    setback.isHandled = this.#run.details.get(setback.name)?.handled;
    for (const error of setback.errors) this.#byError.set(error, setback);
    if (!setback.isHandled) this.unhandled.add(setback);
  }

  /** Call this before anything new, which may be the handler's answer to a failure. */
  async goOn(mayBegin: () => boolean): Promise<void> {
    const known = [...this.unhandled];
    // The caller may be another branch, which only took over the failed one's place in a pool.
    await sleep(UNWINDING_MS);
    await nextIteration();
    const saved = this.#saving.then(async () => {
      if (mayBegin()) await this.#markHandled(known.filter((each) => !each.isHandled));
    });
    this.#saving = saved.catch(() => {});
    await saved;
  }

  async #markHandled(setbacks: Setback[]): Promise<void> {
    if (setbacks.length === 0) return;
    await this.#run.report({ stepDetails: detailsOf(setbacks, { handled: true }) });
    for (const setback of setbacks) {
      setback.isHandled = true;
      this.unhandled.delete(setback);
    }
  }

  /** The failures that the handler has let out as this error. */
  among(error: unknown): Setback[] {
    const setbacks = [];
    const errors = new Set([error]);
    for (const each of errors) {
      const setback = this.#byError.get(each);
      if (setback) setbacks.push(setback);
      if (setback || !isError(each)) continue;
      if (each.cause !== undefined) errors.add(each.cause);
      if (each instanceof AggregateError) for (const member of each.errors) errors.add(member);
    }
    return setbacks;
  }
}

export function detailsOf(setbacks: Setback[], more: Fields = {}): Fields {
  return Object.fromEntries(
    setbacks.map(({ name, errors, unsaved }) => [
      name,
      { ...(unsaved && { ...unsaved, failure: describeFailure(errors[0]) }), ...more },
    ]),
  );
}
