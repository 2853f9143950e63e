// One run of a handler: from a claim until the job ends, fails, suspends or is stopped.
import { HandlerError, PermanentError, ReportRefused, Stopped } from "../errors.js";
import { log } from "../log.js";
import type { ClaimedJob, ReportResult, Untyped } from "../models.js";
import { inSpanOfRun } from "../tracing.js";
import { failureReport } from "./failures.js";
import type { Host } from "./host.js";
import { encode, type Fields } from "./messages.js";

export const CANCELLED = { action: "cancelled" };
export const HANDED_BACK = { action: "requeue" };

export class Run {
  readonly steps: Map<string, Untyped>;
  /** What the report that ends the run carries besides. */
  readonly annotations: Fields = {};
  hasCommitted = false;
  isOver = false;
  #ending?: Fields;
  readonly #names = new Set<string>();
  readonly #abort = new AbortController();
  readonly #suspended = Promise.withResolvers<void>();
  readonly #unsettled = new Set<(stopped: Stopped) => void>();

  constructor(
    readonly job: ClaimedJob,
    readonly host: Host,
  ) {
    this.steps = new Map(Object.entries(job.steps ?? {}));
  }

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  /** Gives the report that ends the run. */
  async execute(callHandler: () => Promise<unknown>): Promise<string> {
    try {
      const result = await inSpanOfRun(this.job, () => Promise.race([this.#suspended.promise, callHandler()]));
      this.#ending ??= { action: "complete", result };
    } catch (error) {
      this.#ending ??= this.#failure(error);
    }
    this.isOver = true;
    try {
      return encode(this.job, { ...this.annotations, ...this.#ending });
    } catch (cause) {
      const message = `What the handler gave is not JSON: ${(cause as Error).message}`;
      return encode(this.job, this.#failure(new PermanentError(message, { code: "invalid_result" })));
    }
  }

  /** Asks the handler to return. Whatever it does from now on, the run ends with this report. */
  stop(ending: Fields): void {
    if (this.isOver) return;
    this.#end(ending);
    for (const reject of this.#unsettled) reject(new Stopped());
  }

  /** Ends the run at once. The handler's calls never settle, so no `catch` can take this for a failure. */
  suspend(fields: Fields): void {
    if (this.isOver) return;
    this.#suspended.resolve();
    this.#end({ action: "suspend", ...fields });
  }

  /** Carries out a call of the handler's. What becomes of it once the run is over no longer reaches the handler. */
  serve<T>(call: () => Promise<T>): Promise<T> {
    const { promise, resolve, reject } = Promise.withResolvers<T>();
    // A call that lost a race, or that is awaited only later, must not end the process.
    promise.catch(() => {});
    if (!this.isOver) {
      this.#unsettled.add(reject);
      call()
        .finally(() => this.#unsettled.delete(reject))
        .then(
          (value) => this.isOver || resolve(value),
          (error) => this.isOver || reject(error),
        );
    } else if (this.#ending === CANCELLED || this.#ending === HANDED_BACK) {
      // Not at once, or a loop that catches every error would block the process.
      setImmediate(reject, new Stopped());
    }
    return promise;
  }

  requireGoing(): void {
    if (this.isOver) throw new Stopped();
  }

  useName(name: string): void {
    if (typeof name !== "string") throw new PermanentError("A step's first argument is its name.");
    if (this.#names.has(name)) {
      const message = `The step name '${name}' is used twice in one run. In a loop, put the index or an id in it.`;
      throw new PermanentError(message, { code: "duplicate_step" });
    }
    this.#names.add(name);
  }

  /** Returns once the server has stored it. */
  async report(fields: Fields & { steps?: Fields }): Promise<ReportResult> {
    this.requireGoing();
    const result = await this.host.report(this.job, { action: "heartbeat", ...fields });
    this.requireGoing();
    if (result.outcome === "invalid") throw new ReportRefused(String(result.error), { code: result.code ?? undefined });
    for (const [name, value] of Object.entries(fields.steps ?? {})) this.steps.set(name, value);
    return result;
  }

  #end(ending: Fields): void {
    this.isOver = true;
    this.#ending = ending;
    this.#abort.abort(new Stopped());
  }

  #failure(error: unknown): Fields {
    const cause = error instanceof HandlerError ? error.message : error;
    log.warn(`The ${this.job.type} job ${this.job.jobId} failed:`, cause);
    return failureReport(error);
  }
}
