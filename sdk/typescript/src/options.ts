// The options of submits and job types. They are the server's keys.
import type { JobType } from "./definition.js";
import type { Status } from "./models.js";
import type { components } from "./openapi.js";

type Schemas = components["schemas"];

/** A whole number is the same key as its digits in a string. */
export type Key = string | number | bigint;

export type Dedupe = Omit<Schemas["Dedupe"], "key"> & { key: Key };

export interface ScheduledOptions {
  ref?: string;
  metadata?: Record<string, unknown>;
  inputFileIds?: string[];
  priority?: number;
  requiresRelease?: boolean;
  requiresApproval?: boolean;
  concurrencyKey?: Key;
  rateKey?: Key;
  maxAttempts?: number;
  timeoutSeconds?: number;
  dedupe?: Dedupe;
}

export interface JobOptions extends Omit<ScheduledOptions, "dedupe"> {
  runAt?: Date | string;
  startBy?: Date | string;
}

export interface SubmitOptions extends JobOptions {
  after?: string[];
  onDependencyFailure?: "cancel" | "run";
  dedupe?: Dedupe;
  idempotencyKey?: string;
  traceparent?: string;
}

export interface ChildOptions extends JobOptions {
  /** The steps of earlier children. */
  after?: string[];
  onDependencyFailure?: "cancel" | "run";
  detached?: boolean;
}

export interface ScheduleOptions extends ScheduledOptions {
  timeZone?: string;
  overlap?: "skip" | "allow";
  catchUp?: "latest" | "none";
  paused?: boolean;
}

export interface JobFilter {
  status?: Status;
  type?: JobType;
  ref?: string;
  parentJobId?: string;
  spawnedByJobId?: string;
  createdAfter?: Date | string;
  createdBefore?: Date | string;
  endedAfter?: Date | string;
  endedBefore?: Date | string;
  /** `work`, `batch` or `release`; commas join several. */
  kind?: string;
  queueState?: Schemas["QueueState"];
  createdBy?: string;
  errorCode?: string;
  retried?: boolean;
  /** Jobs whose metadata has all of these values. */
  metadata?: Record<string, string | number | bigint | boolean>;
}

export type TypeSettings = Omit<Schemas["PutJobType"], "type" | "builtIn" | "workspaceId" | "childTypes"> & {
  childTypes?: JobType[];
};

/** An input with options of its own, among the inputs of a batch. */
export class BatchItem<Input = unknown> {
  readonly #item: JobOptions & { input: Input };

  constructor(input: Input, options: JobOptions = {}) {
    this.#item = { ...options, input };
  }

  /** @internal */
  static listOf(inputs: Iterable<unknown>): object[] {
    return Array.from(inputs, (input) => (input instanceof BatchItem ? input.#item : { input }));
  }
}
