// One run of a handler: from a claim until the job ends, fails, suspends or is stopped.
import { HandlerError, PermanentError, ReportRefused, Stopped } from "../errors.js";
import { log } from "../log.js";
import type { ClaimedJob, ReportResult, StepDetails, Untyped } from "../models.js";
import { now } from "../time.js";
import { inSpanOfRun } from "../tracing.js";
import type { Backend } from "./backend.js";
import { failureReport } from "./failures.js";
import { Flag } from "./flag.js";
import { encode, type Fields } from "./messages.js";
import { currentScope, hasLost, type Scope, type Step } from "./scope.js";
import { detailsOf, Setbacks } from "./setbacks.js";

export const CANCELLED = { action: "cancelled" };
export const HANDED_BACK = { action: "requeue" };
const LONGEST_NAME = 255;

export class Run {
  readonly steps: Map<string, Untyped>;
  readonly details: Map<string, StepDetails>;
  readonly setbacks = new Setbacks(this);
  /** What the report that ends the run carries besides. */
  readonly annotations: Fields = {};
  commit?: "sent" | "accepted";
  readonly beganAt = now();
  /** Whether it has saved or started anything, and so has done more than replay. */
  hasGoneOn = false;
  isOver = false;
  #ending?: Fields;
  #hasHandlerEnded = false;
  readonly #names = new Set<string>();
  #abort?: AbortController;
  readonly #suspended = Promise.withResolvers<void>();
  readonly #unsettled = new Set<(stopped: Stopped) => void>();
  readonly #stepsUnderWay = new Set<Step>();
  readonly #stepEnded = new Flag();

  constructor(
    readonly job: ClaimedJob,
    readonly backend: Backend,
  ) {
    this.steps = new Map(Object.entries(job.steps ?? {}));
    this.details = new Map(Object.entries(job.stepDetails ?? {}));
  }

  /** It is made at its first use, since aborting it would be much of what a short job costs. */
  get signal(): AbortSignal {
    if (!this.#abort) {
      this.#abort = new AbortController();
      if (this.isOver) this.#abort.abort(new Stopped());
    }
    return this.#abort.signal;
  }

  /** Before the handler and its hooks have returned, this means that the run was suspended or stopped. */
  get hasEnding(): boolean {
    return this.#ending !== undefined;
  }

  get isSuspended(): boolean {
    return this.#ending?.action === "suspend";
  }

  get isHandlerGoing(): boolean {
    return !this.hasEnding && !this.#hasHandlerEnded;
  }

  /** Gives the report that ends the run. */
  async execute(callHandler: () => Promise<unknown>): Promise<string> {
    try {
      const result = await inSpanOfRun(this.job, callHandler);
      this.#ending ??= { action: "complete", result };
    } catch (error) {
      this.#ending ??= this.#failure(error);
    }
    this.#close();
    try {
      return encode(this.job, this.#lastReport(this.#ending));
    } catch (cause) {
      const message = `What the handler gave is not JSON: ${(cause as Error).message}`;
      return encode(this.job, this.#failure(new PermanentError(message, { code: "invalid_result" })));
    }
  }

  #lastReport(ending: Fields): Fields {
    const unsaved = [...this.setbacks.unhandled].filter((setback) => setback.unsaved);
    // Or those steps would run again at each wake.
    if (unsaved.length > 0 && ending.waitFor)
      return { ...this.annotations, ...ending, stepDetails: detailsOf(unsaved) };
    for (const setback of unsaved) this.annotate({ creditsCharged: setback.unsaved?.annotations?.creditsCharged });
    return { ...this.annotations, ...ending };
  }

  annotate(fields: Fields): void {
    addAnnotations(this.annotations, fields);
  }

  /** Takes over those of a step. Its credits are saved with it, and the 0 keeps the type's from being added. */
  adopt(annotations: Fields): void {
    this.annotate({ ...annotations, creditsCharged: annotations.creditsCharged === undefined ? undefined : 0 });
  }

  /** Runs the handler until it returns or suspends, and until its steps have ended. */
  async asHandler(handler: () => Promise<unknown>): Promise<unknown> {
    try {
      return await Promise.race([this.#suspended.promise, handler()]);
    } finally {
      this.#hasHandlerEnded = true;
      // A step that was left behind must not run beside its copy in the next attempt.
      while (this.#stepsUnderWay.size > 0) {
        this.#stepEnded.lower();
        await this.#stepEnded.raised();
      }
    }
  }

  /** Asks the handler to return. Whatever it does from now on, the run ends with this report. */
  stop(ending: Fields): void {
    if (this.isOver) return;
    this.#ending = ending;
    this.#close();
    for (const reject of this.#unsettled) reject(new Stopped());
  }

  /** Ends the run once the other steps have been saved. The handler's calls never settle, so no `catch` sees this. */
  suspend(fields: Fields): void {
    if (!this.#hasHandlerEnded) this.#ending ??= { action: "suspend", ...fields };
    const { step } = currentScope();
    if (step && this.#stepsUnderWay.has(step)) {
      this.annotate(step.annotations);
      this.#endStep(step);
    }
    if (!this.isOver) this.#suspended.resolve();
  }

  /** Runs `work`, and has the run wait for it. */
  async asStep<T>(step: Step, work: () => Promise<T>): Promise<T> {
    this.#stepsUnderWay.add(step);
    try {
      return await work();
    } finally {
      this.#endStep(step);
    }
  }

  /** It throws if the caller has been left behind meanwhile. */
  async beginSomethingNew(): Promise<void> {
    if (this.setbacks.unhandled.size === 0) return;
    const scope = currentScope();
    await this.setbacks.goOn(() => this.#mayGoOn(scope));
    if (!this.#mayGoOn(scope)) throw new Stopped();
  }

  /** Carries out a call of the handler's. */
  handleCall<T>(call: () => Promise<T>): Promise<T> {
    const { promise, resolve, reject } = Promise.withResolvers<T>();
    // A call that lost a race, or that is awaited only later, must not end the process.
    promise.catch(() => {});
    const scope = currentScope();
    if (this.#mayGoOn(scope)) {
      this.#unsettled.add(reject);
      call()
        .finally(() => this.#unsettled.delete(reject))
        .then(
          (value) => this.#answer(scope, () => resolve(value), reject),
          (error) => this.#answer(scope, () => reject(error), reject),
        );
    } else {
      // Not at once, or a loop that catches every error would block the process.
      setImmediate(() => this.#answer(scope, () => {}, reject));
    }
    return promise;
  }

  requireGoing(): void {
    if (this.isOver) throw new Stopped();
  }

  useName(name: string): void {
    if (typeof name !== "string" || name.length === 0 || name.length > LONGEST_NAME) {
      throw new PermanentError(`A step's first argument is its name, of 1 to ${LONGEST_NAME} characters.`);
    }
    if (this.#names.has(name)) {
      const message = `The step name '${name}' is used twice in one run. In a loop, put the index or an id in it.`;
      throw new PermanentError(message, { code: "duplicate_step" });
    }
    this.#names.add(name);
  }

  /** Returns once the server has stored it. */
  async report(fields: Fields & { steps?: Fields }): Promise<ReportResult> {
    this.requireGoing();
    const result = await this.backend.report(this.job, { action: "heartbeat", ...fields });
    this.requireGoing();
    if (result.outcome === "invalid") throw new ReportRefused(String(result.error), result.code);
    for (const [name, value] of Object.entries(fields.steps ?? {})) this.steps.set(name, value);
    this.hasGoneOn ||= [fields.steps, fields.children, fields.stepDetails].some(
      (part) => Object.keys(part ?? {}).length,
    );
    return result;
  }

  /** Once the handler has ended, or a branch has lost, only hooks and the steps that are under way go on. */
  #mayGoOn(scope: Scope): boolean {
    const isInStep = scope.step !== undefined && this.#stepsUnderWay.has(scope.step);
    const isLeftBehind = !this.isHandlerGoing || hasLost(scope);
    return !this.isOver && (isInStep || scope.isHook || !isLeftBehind);
  }

  /** Code that may not go on gets no answer, unless the run has been stopped and waits for it to return. */
  #answer(scope: Scope, settle: () => void, reject: (stopped: Stopped) => void): void {
    if (this.#mayGoOn(scope)) settle();
    else if (this.#ending === CANCELLED || this.#ending === HANDED_BACK) reject(new Stopped());
  }

  #endStep(step: Step): void {
    this.#stepsUnderWay.delete(step);
    this.#stepEnded.raise();
  }

  #close(): void {
    this.isOver = true;
    this.#abort?.abort(new Stopped());
  }

  #failure(error: unknown): Fields {
    const cause = error instanceof HandlerError ? error.message : error;
    log.warn(`The ${this.job.type} job ${this.job.jobId} failed:`, cause);
    const causes = this.setbacks.among(error);
    const report = failureReport(error, causes[0]);
    const names = causes.filter(({ isHandled }) => isHandled).map(({ name }) => name);
    if (names.length === 0) return report;
    // No attempt may run those steps again, but a retry by force does.
    const stepDetails = Object.fromEntries(names.map((name) => [name, { handled: false }]));
    const reason = `The handler had gone on from the failure of '${names[0]}', so the job gets no other attempt.`;
    const logs = [report.logs ?? [], reason].flat();
    return { ...report, retry: false, retryAfterSeconds: undefined, stepDetails, logs };
  }
}

export function addAnnotations(annotations: Fields, { creditsCharged, ...others }: Fields): void {
  for (const [key, value] of Object.entries(others)) if (value !== undefined) annotations[key] = value;
  if (creditsCharged === undefined) return;
  annotations.creditsCharged = Number(annotations.creditsCharged ?? 0) + Number(creditsCharged);
}
