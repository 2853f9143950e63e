// Submitting, following and deciding on jobs.
import {
  type Address,
  ANSWER_SECONDS,
  Api,
  type Fetch,
  findAddress,
  isPassingFault,
  LONGEST_PAUSE,
  path,
  RETRY_SECONDS,
  readJson,
} from "./api.js";
import { type JobType, nameOf } from "./definition.js";
import { JobFailed, WaitTimeout } from "./errors.js";
import * as files from "./files.js";
import type {
  Cancellation,
  Event,
  Item,
  Job,
  JobSummary,
  LogEntry,
  Schedule,
  ScheduleSummary,
  Status,
  StoredFile,
  Untyped,
} from "./models.js";
import { BatchItem, type JobFilter, type ScheduleOptions, type SubmitOptions } from "./options.js";
import { fromJson, toJson } from "./serialization.js";
import { now, sleep } from "./time.js";
import { currentTraceparent } from "./tracing.js";

const LONGEST_WAIT = 30;

export interface ClientOptions extends Partial<Address> {
  /** How long a call that meets a passing fault is repeated. No repeat makes a second job. The default is 300. */
  retrySeconds?: number;
  /** Makes the requests in place of the global `fetch`, for example through a proxy. */
  fetch?: Fetch;
}

export interface WaitOptions {
  /** In seconds. After that the call throws `WaitTimeout`, and the job goes on. */
  timeout?: number;
  signal?: AbortSignal;
}

export class Client {
  readonly #api: Api;

  constructor(options: ClientOptions = {}) {
    this.#api = new Api(findAddress(options), options.retrySeconds ?? RETRY_SECONDS, options.fetch);
  }

  /** Any other call of the REST API, such as `request("GET", "/v1/usage")`. It gives the answer's JSON. */
  request<T = Untyped>(method: string, path: string, body?: object, query?: object): Promise<T> {
    return this.#api.call(method, path, { body, query, isRepeatable: method.toUpperCase() !== "POST" });
  }

  // Submitting

  /** Stores a job, and gives it without waiting for it to run. */
  submit<Input>(type: JobType<Input>, input?: NoInfer<Input>, options: SubmitOptions = {}): Promise<Job> {
    return this.#submit("jobs", { type: nameOf(type), input: input ?? {} }, options);
  }

  /** Stores a job for each input or `BatchItem`, and gives the batch that follows them. */
  submitBatch<Input>(
    type: JobType<Input>,
    inputs: Iterable<NoInfer<Input | BatchItem<Input>>>,
    options: SubmitOptions & { onError?: "continue" | "abort" } = {},
  ): Promise<Job> {
    return this.#submit("batches", { type: nameOf(type), items: BatchItem.listOf(inputs) }, options);
  }

  #submit(route: string, request: object, { traceparent = currentTraceparent(), ...options }: SubmitOptions) {
    const body = { ...request, ...options, idempotencyKey: options.idempotencyKey ?? randomKey() };
    return this.#api.call<Job>("POST", path(route), { body, headers: traceparent ? { traceparent } : {} });
  }

  // Following

  async get<Result = Untyped>(jobId: string): Promise<Job<Result>> {
    return await this.#api.call("GET", path("jobs", jobId));
  }

  /** Only these keys of the job, which is cheaper. `wait` holds the answer for up to 50 seconds, until it has ended. */
  async getFields<Key extends keyof Job>(
    jobId: string,
    fields: readonly Key[],
    { wait, signal }: { wait?: number; signal?: AbortSignal } = {},
  ): Promise<Pick<Job, Key | "jobId">> {
    const query = { fields: fieldsOf(fields), wait };
    return await this.#api.call("GET", path("jobs", jobId), { query, wait, signal });
  }

  /** Gives the job once it has ended, however it did. */
  wait<Result = Untyped>(jobId: string, { timeout = Infinity, signal }: WaitOptions = {}): Promise<Job<Result>> {
    return this.#wait(jobId, now() + timeout, "terminal", signal);
  }

  /**
   * Waits for the job, and for every decision on it. It gives the result, or throws `JobFailed`.
   * A batch's result has all its `items`.
   */
  async result<Result = Untyped>(jobId: string, { timeout = Infinity, signal }: WaitOptions = {}): Promise<Result> {
    const deadline = now() + timeout;
    let job = await this.#wait(jobId, deadline, "settled", signal);
    while (job.revisedAsJobId) job = await this.#wait(job.revisedAsJobId, deadline, "settled", signal);
    if (!job.succeeded) throw new JobFailed(job, whyUnsuccessful(job));
    let [result, parts] = [job.result, [job.result]];
    if (job.type === "batch") {
      const items: Item[] = [];
      for await (const item of this.#api.pages<Item>(path("jobs", job.jobId, "items"), {}, signal)) items.push(item);
      [result, parts] = [{ items, nextCursor: null }, items.map((item) => item.result)];
    }
    if (job.held && parts.every((part) => part === null)) throw new JobFailed(job, "it is held with a job above it.");
    return result;
  }

  async #wait(jobId: string, deadline: number, until: "terminal" | "settled", signal?: AbortSignal): Promise<Job> {
    let afterVersion: number | undefined;
    while (true) {
      const job = await this.#api.retrying(() => this.#poll(jobId, deadline, afterVersion, signal), { signal });
      if (job[until]) return job;
      if (now() >= deadline) {
        const state = job.terminal ? "in review" : job.status;
        throw new WaitTimeout(`The ${job.type} job ${jobId} is still ${state}. ${job.pollHint}`);
      }
      // On a job that has ended, a plain wait would answer at once.
      afterVersion = job.terminal ? job.version : undefined;
    }
  }

  /** One try, so that the deadline also holds while the server is away. */
  async #poll(jobId: string, deadline: number, afterVersion?: number, signal?: AbortSignal): Promise<Job> {
    const wait = Math.max(Math.min(deadline - now(), LONGEST_WAIT), 0);
    const request = { query: { wait: wait.toFixed(3), afterVersion }, timeout: wait + ANSWER_SECONDS, signal };
    try {
      return await this.#api.send("GET", path("jobs", jobId), request, readJson<Job>);
    } catch (error) {
      if (!isPassingFault(error) || now() < deadline) throw error;
      throw new WaitTimeout(`The job ${jobId} could not be read in time. ${error.message}`);
    }
  }

  /** Gives the job now and after each change, until it has ended. It may skip changes, but not the last. */
  async *watch(jobId: string, { signal }: { signal?: AbortSignal } = {}): AsyncGenerator<JobSummary> {
    let version = 0;
    for await (const { data } of this.#events(path("jobs", jobId, "events"), signal)) {
      if (!(data.version > version)) continue;
      version = data.version;
      yield data as JobSummary;
      if (data.terminal) return;
    }
  }

  /** The workspace's changes, without end. After an event of the type `resync`, read your lists again. */
  events({ signal }: { signal?: AbortSignal } = {}): AsyncGenerator<Event> {
    return this.#events(path("events"), signal);
  }

  async *#events(route: string, signal?: AbortSignal): AsyncGenerator<Event> {
    while (true) {
      for await (const { event, data } of this.#api.events(route, signal)) {
        yield { type: event ?? "message", data: fromJson(data) };
      }
      await sleep(LONGEST_PAUSE, signal);
    }
  }

  /** The workspace's jobs, newest first. */
  jobs(filter: JobFilter = {}): AsyncGenerator<JobSummary> {
    return this.#api.pages(path("jobs"), queryOf(filter));
  }

  /** The same with only these keys of each job. */
  listFields<Key extends keyof JobSummary>(
    fields: readonly Key[],
    filter: JobFilter = {},
  ): AsyncGenerator<Pick<JobSummary, Key | "jobId">> {
    return this.#api.pages(path("jobs"), { ...queryOf(filter), fields: fieldsOf(fields) });
  }

  /** A batch's items, in the order in which they were submitted. */
  items(batchId: string, filter: { status?: Status } = {}): AsyncGenerator<Item> {
    return this.#api.pages(path("jobs", batchId, "items"), filter);
  }

  logs(jobId: string): AsyncGenerator<LogEntry> {
    return this.#api.pages(path("jobs", jobId, "logs"));
  }

  // Acting on a job

  /** The answer's `cancel` is `pending` while a worker still has to stop, and `too_late` after a commit. */
  async cancel(jobId: string): Promise<Cancellation> {
    return await this.#api.call("POST", path("jobs", jobId, "cancel"));
  }

  /** Makes a new job of an ended one. `resume` keeps its steps, and one that had committed needs `force`. */
  retry(jobId: string, { resume = true, force = false }: { resume?: boolean; force?: boolean } = {}): Promise<Job> {
    return this.#act(jobId, "retry", { resume, force, idempotencyKey: randomKey() });
  }

  /** The release jobs that wait for a person. Each has the job to look at in `sourceJobId`. */
  releases({ gate = "all" }: { gate?: "result" | "start" | "all" } = {}): AsyncGenerator<JobSummary> {
    return this.#api.pages(path("releases"), { gate });
  }

  /**
   * Lets a held result out, or a job start, and gives the release job.
   * `result` or `input` is an edit. `files` has the ids of the output files to let out, and by default all are.
   */
  release(
    jobId: string,
    decision: { note?: string; result?: unknown; input?: unknown; files?: string[] } = {},
  ): Promise<Job> {
    return this.#act(jobId, "release", decision);
  }

  reject(jobId: string, reason?: string): Promise<Job> {
    return this.#act(jobId, "reject", { reason });
  }

  /** Rejects a held result, and gives the job that does the work again with this feedback. */
  requestChanges(jobId: string, note: string): Promise<Job> {
    return this.#act(jobId, "request-changes", { note });
  }

  async #act(jobId: string, action: string, body: object): Promise<Job> {
    return await this.#api.call("POST", path("jobs", jobId, action), { body });
  }

  // Files

  /** Stores bytes, or the file at a path. Put the `fileId` in a job's `inputFileIds`. */
  async uploadFile(source: files.FileSource, { name }: { name?: string } = {}): Promise<StoredFile> {
    return await files.upload(this.#api, source, files.nameFor(source, name));
  }

  /** Outside Node, it gives a plain `Uint8Array`. */
  readFile(fileId: string): Promise<Buffer> {
    return files.read(this.#api, fileId);
  }

  /** Writes the file to a path, without holding it in memory. */
  downloadFile(fileId: string, target: string): Promise<void> {
    return files.download(this.#api, fileId, target);
  }

  // Schedules

  /** Creates a schedule, or replaces the one of this name. That stays paused unless `paused` says otherwise. */
  async putSchedule<Input>(
    name: string,
    cron: string,
    type: JobType<Input>,
    input?: NoInfer<Input>,
    { timeZone, overlap, catchUp, paused, ...options }: ScheduleOptions = {},
  ): Promise<Schedule> {
    const job = { type: nameOf(type), input: input ?? {}, ...options };
    const body = { cron, timeZone, overlap, catchUp, paused, job };
    return await this.#api.call("PUT", path("schedules", name), { body });
  }

  async getSchedule(name: string): Promise<Schedule> {
    return await this.#api.call("GET", path("schedules", name));
  }

  schedules(): AsyncGenerator<ScheduleSummary> {
    return this.#api.pages(path("schedules"));
  }

  /** With `false`, this resumes it. */
  async pauseSchedule(name: string, paused = true): Promise<Schedule> {
    return await this.#api.call("PATCH", path("schedules", name), { body: { paused } });
  }

  /** Makes the schedule's job now. */
  async runSchedule(name: string): Promise<Job> {
    return await this.#api.call("POST", path("schedules", name, "run"), { isRepeatable: false });
  }

  async deleteSchedule(name: string): Promise<void> {
    await this.#api.call("DELETE", path("schedules", name));
  }
}

function queryOf(filter: JobFilter): object {
  const { type, metadata } = filter;
  return { ...filter, type: type && nameOf(type), metadata: metadata && toJson(metadata) };
}

/** The server would take an empty list for no `fields` at all. */
function fieldsOf(keys: readonly string[]): string {
  return ["jobId", ...keys].join(",");
}

function whyUnsuccessful(job: Job): string {
  if (job.status !== "completed") return job.error ?? `it is ${job.status}.`;
  if (job.rejectedItems) return `${job.rejectedItems} of its ${job.totalItems} items were rejected or withdrawn.`;
  return `its release was ${job.releaseStatus}.`;
}

/** A page that is served without TLS has no `crypto.randomUUID`. */
function randomKey(): string {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(16).padStart(8, "0")).join("");
}
