// Plays the server in a unit test.
import { createHash } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { blobOf, type FileSource } from "../files.js";
import type { Item, Outcome, ReportResult, StepDetails, StoredFile, Untyped } from "../models.js";
import { asJsonHasIt } from "../serialization.js";
import type { Backend } from "../worker/backend.js";
import { isError } from "../worker/failures.js";
import type { Fields, ProgressUpdate } from "../worker/messages.js";
import { atAnyEnding, type Standing } from "../worker/pacing.js";

/** What became of a job. */
export class Trial<Result = Untyped> {
  /** It is `pending` if the job waits for a child or a callback that the test did not give. */
  status: "completed" | "failed" | "pending" = "pending";
  result: Result | null = null;
  error: string | null = null;
  exception: unknown;
  willRetry = false;
  waitingFor: string[] = [];
  steps: Record<string, Untyped> = {};
  /** What each child was started with, by step: its `type`, its `input` or `items`, and its options. */
  children: Record<string, Untyped> = {};
  logs: string[] = [];
  progress: Fields = {};
  outputFiles: Record<string, Buffer> = {};
  committed = false;
  runs = 0;
  secondsSlept = 0;
}

export interface Given {
  /**
   * Each child's result by step, or a function of its input, or an `Error` for a failure, or a decision. For a `map` it
   * is a list of those, or one function.
   */
  children?: Record<string, ((input: Untyped) => unknown) | NonNullable<unknown> | null>;
  /** What is posted to each callback. */
  callbacks?: Record<string, unknown>;
  /** The input files, by id. */
  files?: Record<string, Uint8Array | string>;
}

export class Decided {
  constructor(
    readonly verdict: "approved" | "rejected" | "changes_requested",
    readonly note: string | null = null,
    readonly by = "reviewer",
    readonly value: unknown = null,
  ) {}
}

export class FakeBackend implements Backend {
  readonly trial = new Trial();
  readonly outcomes = new Map<string, Outcome>();
  readonly details = new Map<string, Partial<StepDetails>>();
  readonly #deadlines = new Map<string, number>();
  readonly #children: Map<string, unknown>;
  readonly #callbacks: Map<string, unknown>;
  readonly #files: Map<string, Uint8Array | string>;
  readonly #items = new Map<string, Item[]>();
  #settled = 0;

  constructor({ children = {}, callbacks = {}, files = {} }: Given) {
    this.#children = new Map(Object.entries(children));
    this.#callbacks = new Map(Object.entries(callbacks));
    this.#files = new Map(Object.entries(files));
  }

  /** Ends the first of the waits that the test has an answer for, or else lets the time pass. */
  async wake({ waitFor, delaySeconds, stepDetails }: Untyped): Promise<boolean> {
    if (!waitFor) {
      this.trial.secondsSlept += delaySeconds;
      for (const [name, { failure, handled }] of this.details) if (failure && !handled) this.details.delete(name);
      return true;
    }
    this.#saveDetails(stepDetails);
    const names: string[] = waitFor;
    const deadlineOf = (name: string) => this.#deadlines.get(name) ?? Infinity;
    const answered = names.find((name) => (this.outcomes.has(name) ? this.#children : this.#callbacks).has(name));
    const first = names.reduce((soonest, name) => (deadlineOf(name) < deadlineOf(soonest) ? name : soonest));
    if (answered && this.outcomes.has(answered)) {
      await this.#settle(answered);
    } else if (answered) {
      this.trial.steps[answered] = asJsonHasIt(this.#callbacks.get(answered));
      this.details.set(answered, { order: ++this.#settled });
    } else if (this.#deadlines.has(first)) {
      this.trial.secondsSlept = Math.max(this.trial.secondsSlept, deadlineOf(first));
      this.details.set(first, { order: ++this.#settled, timedOut: true });
    } else {
      this.trial.waitingFor = names;
    }
    return this.trial.waitingFor.length === 0;
  }

  #saveDetails(stepDetails: Record<string, Untyped> = {}): void {
    for (const [name, { timeoutSeconds, ...given }] of Object.entries(stepDetails)) {
      if (timeoutSeconds !== undefined) {
        this.#deadlines.set(name, this.trial.secondsSlept + timeoutSeconds);
        given.deadline = new Date().toISOString();
      }
      this.details.set(name, { ...this.details.get(name), ...given });
    }
  }

  async #settle(step: string): Promise<void> {
    const { type, input, items } = this.trial.children[step];
    const given = this.#children.get(step);
    if (items) {
      if (Array.isArray(given) && given.length !== items.length) {
        throw new Error(`The step '${step}' has ${items.length} items, and the test gives ${given.length}.`);
      }
      const ended: Item[] = [];
      for (const [index, item] of items.entries()) {
        const outcome = await outcomeOf(step, type, item.input, Array.isArray(given) ? given[index] : given);
        ended.push({ ...outcome, index, releaseJobId: null, releaseStatus: null });
      }
      this.#items.set(step, ended);
    }
    const outcome = await outcomeOf(step, type, input, items ? null : given);
    this.outcomes.set(step, { ...outcome, settledOrder: ++this.#settled });
  }

  sendProgress(_: unknown, { fields, lines }: ProgressUpdate): void {
    this.trial.logs.push(...lines);
    Object.assign(this.trial.progress, fields);
  }

  async report(_: unknown, fields: Fields): Promise<ReportResult> {
    const { action, steps, stepDetails, children = [], callbacks = [] }: Untyped = asJsonHasIt(fields);
    this.#saveDetails(stepDetails);
    this.trial.committed ||= action === "commit";
    this.trial.steps = { ...steps, ...this.trial.steps };
    for (const { step, ...child } of children) {
      this.trial.children[step] = child;
      this.outcomes.set(step, { ...OPEN, jobId: step, type: child.type });
    }
    return {
      jobId: "test",
      outcome: "ok",
      error: null,
      children: Object.fromEntries([...this.outcomes.keys()].map((step) => [step, step])),
      callbacks: Object.fromEntries(
        callbacks.map((name: string) => [name, `https://jobdock.invalid/callbacks/${name}`]),
      ),
    };
  }

  wakeConditions(_: unknown, standing: Standing): Fields {
    return atAnyEnding(standing);
  }

  mayLinger(): boolean {
    return false;
  }

  async outcome(_: unknown, otherId: string): Promise<Outcome> {
    return this.outcomes.get(otherId) as Outcome;
  }

  async items(_: unknown, batchId: string): Promise<Item[]> {
    return asJsonHasIt<Untyped>(this.#items.get(batchId) ?? []);
  }

  async readFile(_: unknown, fileId: string): Promise<Buffer> {
    const content = this.#files.get(fileId);
    if (content === undefined) throw new Error(`The test gives no file '${fileId}'.`);
    return Buffer.from(content);
  }

  async downloadFile(run: unknown, fileId: string, target: string): Promise<void> {
    await writeFile(target, await this.readFile(run, fileId));
  }

  async uploadFile(_: unknown, source: FileSource, name: string): Promise<StoredFile> {
    const content = Buffer.from(await (await blobOf(source)).arrayBuffer());
    this.trial.outputFiles[name] = content;
    this.#files.set(name, content);
    return { fileId: name, name, size: content.length, sha256: createHash("sha256").update(content).digest("hex") };
  }
}

const OPEN: Omit<Outcome, "jobId" | "type"> = {
  ref: null,
  status: "pending",
  settled: false,
  settledOrder: null,
  succeeded: false,
  degraded: false,
  totalItems: null,
  successItems: null,
  failedItems: null,
  rejectedItems: null,
  result: null,
  error: null,
  errorDetails: null,
  outputFiles: [],
  decision: null,
  truncated: false,
};

export async function outcomeOf(jobId: string, type: string, input: unknown, given: unknown): Promise<Outcome> {
  const ended = { ...OPEN, jobId, type, settled: true };
  const value = await (async () => (typeof given === "function" ? given(input) : given))().catch((error) => error);
  if (isError(value)) return { ...ended, status: "failed", error: value.message };
  if (!(value instanceof Decided))
    return { ...ended, status: "completed", succeeded: true, result: asJsonHasIt(value) };
  const succeeded = value.verdict === "approved";
  const edited = value.value !== null;
  return {
    ...ended,
    status: "completed",
    succeeded,
    result: asJsonHasIt(value.value),
    errorDetails: succeeded ? null : { code: value.verdict },
    decision: { by: value.by, at: new Date().toISOString(), note: value.note, via: null, edited, original: null },
  };
}
