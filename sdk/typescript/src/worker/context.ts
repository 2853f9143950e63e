// What a handler can ask of Jobdock.
import { format } from "node:util";
import { type JobType, nameOf } from "../definition.js";
import { ChildFailed, PermanentError, ReportRefused, Stopped, WaitTimeout } from "../errors.js";
import { type FileSource, nameFor } from "../files.js";
import type { Feedback, Item, Outcome, Review, StoredFile, Untyped } from "../models.js";
import { BatchItem, type ChildOptions } from "../options.js";
import { type AsJson, asJsonHasIt, shortened } from "../serialization.js";
import type { Fields, ProgressUpdate } from "./messages.js";
import { type Branches, runRace, type Winner } from "./race.js";
import { addAnnotations, type Run } from "./run.js";
import { currentStep, requireOutsideStep } from "./scope.js";
import { takeStep } from "./steps.js";
import { requireSeconds, Waits } from "./waits.js";

const LONGEST_SNOOZE = 365 * 86_400;

interface Timeout {
  /** In seconds, counted from the first call. After that the wait throws `WaitTimeout`, and its child is cancelled. */
  timeout?: number;
}

type Inputs<Input> = Iterable<NoInfer<Input | BatchItem<Input>>>;

/**
 * A handler's first argument.
 *
 * After each wait the handler runs again from the top, and calls that have finished return what they did before. They
 * are matched by `name`, which must be used only once in a run.
 */
export class Context {
  readonly jobId: string;
  readonly type: string;
  readonly workspaceId: string;
  readonly attempt: number;
  readonly maxAttempts: number | null;
  readonly timesOutAt: Date | null;
  readonly ref: string | null;
  readonly metadata: Record<string, Untyped>;
  readonly inputFileIds: string[];
  readonly feedback: Feedback[];
  readonly dependencies: Outcome[];
  readonly traceparent: string | null;
  readonly #run: Run;
  readonly #waits: Waits;

  /** @internal */
  constructor(run: Run) {
    const { job } = run;
    this.#run = run;
    this.#waits = new Waits(run);
    this.jobId = job.jobId;
    this.type = job.type;
    this.workspaceId = job.workspaceId;
    this.attempt = job.attempt;
    this.maxAttempts = job.maxAttempts;
    this.timesOutAt = job.timesOutAt ? new Date(job.timesOutAt) : null;
    this.ref = job.ref;
    this.metadata = job.metadata ?? {};
    this.inputFileIds = job.inputFileIds;
    this.feedback = job.feedback ?? [];
    this.dependencies = job.dependencies ?? [];
    this.traceparent = job.traceparent ?? null;
  }

  /** Aborts when the handler should stop. Pass it to `fetch`, and to whatever else may take long. */
  get signal(): AbortSignal {
    return this.#run.signal;
  }

  /** Shows how far the job is. Call it as often as you like: only the latest values are sent. */
  progress(percent?: number, { stage, message }: { stage?: string; message?: string } = {}): void {
    const fields: Fields = {};
    if (percent !== undefined && !Number.isNaN(percent)) fields.progress = Math.min(100, Math.max(0, percent));
    if (stage) fields.stage = stage.slice(0, 255);
    if (message !== undefined) fields.statusMessage = shortened(message);
    this.#sendProgress({ fields, lines: [] });
  }

  /** Adds a line to the job's log, as `console.log` would write it. Outside a step, each run adds it again. */
  log(...parts: unknown[]): void {
    this.#sendProgress({ fields: {}, lines: [shortened(format(...parts))] });
  }

  /** Inside a step, these are stored with it, and otherwise when the run ends. All `credits` add up. */
  annotate({ credits, ...rest }: { metrics?: Record<string, unknown>; credits?: number; degraded?: boolean }): void {
    addAnnotations((currentStep() ?? this.#run).annotations, { ...rest, creditsCharged: credits });
  }

  /** Runs `work` and saves its value, unless an earlier run has done so. It always gives the value as JSON has it. */
  step<T>(name: string, work: () => T): Promise<AsJson<Awaited<T>>> {
    return this.#run.handleCall(async () => {
      this.#run.useName(name);
      requireOutsideStep(name);
      if (typeof work !== "function")
        throw new PermanentError(`The step '${name}' needs a function to call, and not its value.`);
      return (await takeStep(this.#run, this.#waits, name, work)) as AsJson<Awaited<T>>;
    });
  }

  /** Suspends the job for this long. It takes up no worker meanwhile. */
  sleep(name: string, seconds: number): Promise<void> {
    return this.#run.handleCall(async () => {
      await this.#waits.untilOver(name, "sleep", requireSeconds(seconds));
    });
  }

  /** Ends this run, at no cost in attempts. The handler runs again after this long. */
  snooze(seconds: number): Promise<never> {
    return this.#run.handleCall(async () => {
      // The server keeps whole milliseconds, and the job must not wake early.
      this.#run.suspend({ delaySeconds: Math.min(Math.max(requireSeconds(seconds), 0) + 0.002, LONGEST_SNOOZE) });
      throw new Stopped();
    });
  }

  /** Passes the point of no return: once this returns, the job cannot be cancelled and gets no other attempt. */
  commit(): Promise<void> {
    return this.#call(async () => {
      if (this.#run.setbacks.unhandled.size > 0) await this.#run.beginSomethingNew();
      this.#waits.requireNoneOpen();
      this.#run.commit ??= "sent";
      try {
        await this.#run.report({ action: "commit" });
      } catch (error) {
        if (error instanceof ReportRefused) this.#run.commit = undefined;
        throw error;
      }
      this.#run.commit = "accepted";
    });
  }

  /**
   * Runs the branches side by side, and gives the name and the value of the first to end, or throws its error.
   *
   * The others get no further, and the children that they wait for are cancelled. Later runs run only the winner.
   */
  race<Of extends Branches>(name: string, branches: Of): Promise<Winner<Of>> {
    return this.#run.handleCall(async () => {
      this.#run.useName(name);
      requireOutsideStep(name);
      if (Object.keys(branches).length === 0) throw new PermanentError(`The race '${name}' has no branches.`);
      const saved = Object.entries(branches).find(([key]) => key === this.#run.steps.get(name));
      return (
        saved ? [saved[0], await saved[1]()] : await runRace(this.#run, this.#waits, name, branches)
      ) as Winner<Of>;
    });
  }

  // Children

  /** Runs a job as a child, and gives its result. It throws `ChildFailed` if the child does not succeed. */
  invoke<Input, Result = Untyped>(
    name: string,
    type: JobType<Input, Result>,
    input?: NoInfer<Input>,
    options: ChildOptions & Timeout = {},
  ): Promise<AsJson<Result>> {
    return this.#run.handleCall(async () => {
      const outcome = await this.#child(name, type, { input: input ?? {} }, options);
      if (!outcome.succeeded) throw this.#setback(name, new ChildFailed(name, outcome));
      return outcome.result;
    });
  }

  /** Starts a child without waiting for it, and gives its id. Unless it is `detached`, it ends with this job. */
  start<Input>(name: string, type: JobType<Input>, input?: NoInfer<Input>, options?: ChildOptions): Promise<string> {
    return this.#run.handleCall(async () => {
      this.#run.useName(name);
      const started = this.#waits.children.get(name);
      if (started) return started.jobId;
      const child = { step: name, type: nameOf(type), input: input ?? {}, ...options };
      return await this.#waits.holding(async () => {
        await this.#run.beginSomethingNew();
        return String((await this.#run.report({ children: [child] })).children?.[name]);
      });
    });
  }

  /**
   * Runs a job for each input, as one batch, and gives their results in order once all have ended.
   *
   * It throws `ChildFailed` for the first that did not succeed. With `returnExceptions`, those are in the list.
   */
  map<Input, Result = Untyped>(
    name: string,
    type: JobType<Input, Result>,
    inputs: Inputs<Input>,
    options?: ChildOptions & Timeout & { returnExceptions?: false },
  ): Promise<AsJson<Result>[]>;
  map<Input, Result = Untyped>(
    name: string,
    type: JobType<Input, Result>,
    inputs: Inputs<Input>,
    options: ChildOptions & Timeout & { returnExceptions: boolean },
  ): Promise<(AsJson<Result> | ChildFailed)[]>;
  map(
    name: string,
    type: JobType,
    inputs: Iterable<unknown>,
    { returnExceptions, ...options }: ChildOptions & Timeout & { returnExceptions?: boolean } = {},
  ): Promise<unknown[]> {
    return this.#run.handleCall(async () => {
      const items = BatchItem.listOf(inputs);
      if (items.length === 0) {
        this.#run.useName(name);
        return [];
      }
      const batch = await this.#child(name, type, { items }, options);
      const ended = await this.#itemsOf(batch);
      const results = ended.map((item) => failureOf(name, batch, item) ?? item.result);
      const errors = results.filter((result) => result instanceof ChildFailed);
      if (errors.length > 0) this.#run.setbacks.add({ name, errors });
      if (errors.length > 0 && !returnExceptions) throw errors[0];
      return results;
    });
  }

  /** Puts `value` before a person, as the input of a job of a manual type, and gives their decision. */
  review<T>(name: string, type: string, value: T, options: ChildOptions & Timeout = {}): Promise<Review<AsJson<T>>> {
    return this.#run.handleCall(async () => {
      const outcome = await this.#child(name, type, { input: value }, options);
      if (!outcome.decision && outcome.succeeded) {
        throw new PermanentError(`No person has decided on '${name}', because the type ${type} is not manual.`);
      }
      if (!outcome.decision) throw this.#setback(name, new ChildFailed(name, outcome));
      if (!outcome.succeeded) this.#run.setbacks.add({ name, errors: [] });
      return {
        approved: outcome.succeeded,
        changesRequested: outcome.errorDetails?.code === "changes_requested",
        note: outcome.decision.note,
        by: outcome.decision.by,
        value: outcome.result ?? asJsonHasIt(value),
      };
    });
  }

  async #child(name: string, type: JobType, work: Fields, { timeout, ...options }: Timeout): Promise<Outcome> {
    const child = { step: name, type: nameOf(type), ...work, ...options };
    if (!(await this.#waits.untilOver(name, "child", timeout, child))) {
      throw this.#setback(name, new WaitTimeout(`The step '${name}' did not end in time, so its job was cancelled.`));
    }
    const outcome = this.#waits.children.get(name) as Outcome;
    if (!outcome.truncated || work.items) return outcome;
    return await this.#waits.holding(() => this.#run.backend.outcome(this.#run, outcome.jobId));
  }

  async #itemsOf(batch: Outcome): Promise<Item[]> {
    // A batch's result is the first page of its items, which may be all of them.
    if (batch.result?.nextCursor === null) return batch.result.items;
    return await this.#waits.holding(() => this.#run.backend.items(this.#run, batch.jobId));
  }

  #setback(name: string, error: Error): Error {
    this.#run.setbacks.add({ name, errors: [error] });
    return error;
  }

  // Callbacks

  /** The URL to which an outside service can post the answer. It is the same in every run. */
  callbackUrl(name: string): Promise<string> {
    return this.#run.handleCall(async () => {
      const { callbacks } = await this.#waits.holding(() => this.#run.report({ callbacks: [name] }));
      return String(callbacks?.[name]);
    });
  }

  /** Gives the JSON that was posted to `callbackUrl(name)`, also if that came before this call. */
  waitForCallback<T = Untyped>(name: string, { timeout }: Timeout = {}): Promise<T> {
    return this.#run.handleCall(async () => {
      if (await this.#waits.untilOver(name, "callback", timeout)) return this.#run.steps.get(name);
      throw this.#setback(name, new WaitTimeout(`The callback '${name}' did not come in time.`));
    });
  }

  // Files

  /** An input file, or an output file of this job, of a dependency or of a child. */
  readFile(fileId: string): Promise<Buffer> {
    return this.#call(() => this.#run.backend.readFile(this.#run, fileId));
  }

  /** Writes such a file to a path, without holding it in memory. */
  downloadFile(fileId: string, target: string): Promise<void> {
    return this.#call(() => this.#run.backend.downloadFile(this.#run, fileId, target));
  }

  /** Adds bytes, or the file at a path, to the job's output files. In a workflow, do this inside a step. */
  uploadFile(source: FileSource, { name }: { name?: string } = {}): Promise<StoredFile> {
    return this.#call(() => this.#run.backend.uploadFile(this.#run, source, nameFor(source, name)));
  }

  #call<T>(call: () => Promise<T>): Promise<T> {
    return this.#run.handleCall(() => this.#waits.busy(call));
  }

  #sendProgress(update: ProgressUpdate): void {
    if (!this.#run.isOver) this.#run.backend.sendProgress(this.#run.job, update);
  }
}

function failureOf(step: string, batch: Outcome, item: Item): ChildFailed | undefined {
  const wasRefused = item.releaseStatus === "rejected" || item.releaseStatus === "withdrawn";
  if (item.status === "completed" && !wasRefused) return undefined;
  const error = item.error ?? (wasRefused ? `its release was ${item.releaseStatus}.` : null);
  const unknown = { result: null, errorDetails: null, outputFiles: [], decision: null };
  const { jobId, status, ref } = item;
  return new ChildFailed(`${step}[${item.index}]`, {
    ...batch,
    ...unknown,
    jobId,
    status,
    ref,
    error,
    succeeded: false,
  });
}
