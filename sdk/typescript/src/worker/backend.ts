// What a running job needs from outside. In jobdock/testing, `FakeBackend` gives the same.
import { type Api, path } from "../api.js";
import * as files from "../files.js";
import type { ClaimedJob, Item, Outcome, ReportResult, StoredFile } from "../models.js";
import { Memory } from "./memory.js";
import { encode, type Fields, leaseOf, type ProgressUpdate, type Settings } from "./messages.js";
import type { NetworkThread } from "./network-thread.js";
import { atAnyEnding, MANY_CHILDREN, paced, type Standing } from "./pacing.js";

/** Each run has a whole timeout, so a run that lingers uses time which its later steps would have had. */
const LINGERING_SHARE_OF_TIMEOUT = 0.1;

export interface RunningJob {
  job: ClaimedJob;
  signal: AbortSignal;
}

export interface Backend {
  sendProgress(job: ClaimedJob, update: ProgressUpdate): void;
  report(job: ClaimedJob, fields: Fields): Promise<ReportResult>;
  wakeConditions(job: ClaimedJob, standing: Standing): Fields;
  mayLinger(job: ClaimedJob, secondsIntoRun: number): boolean;
  outcome(run: RunningJob, otherId: string): Promise<Outcome>;
  items(run: RunningJob, batchId: string): Promise<Item[]>;
  readFile(run: RunningJob, fileId: string): Promise<Buffer>;
  downloadFile(run: RunningJob, fileId: string, target: string): Promise<void>;
  uploadFile(run: RunningJob, source: files.FileSource, name: string): Promise<StoredFile>;
}

export class ServerBackend implements Backend {
  readonly #api: Api;
  readonly #network: NetworkThread;
  readonly #leaseSeconds: number;
  readonly #memory = new Memory();
  /** The leases of the runs that may linger. The other half of the slots is left for their children. */
  readonly #lingering = new Set<string>();
  #mostLingering: number;

  constructor(api: Api, network: NetworkThread, settings: Settings) {
    this.#api = api;
    this.#network = network;
    this.#leaseSeconds = settings.leaseSeconds;
    this.#mostLingering = Math.floor(settings.concurrency / 2);
  }

  stopLingering(): void {
    this.#mostLingering = 0;
    this.#lingering.clear();
  }

  endRun(job: ClaimedJob, isSuspended: boolean): void {
    this.#lingering.delete(job.lease);
    if (!isSuspended) this.#memory.forget(job.jobId);
  }

  sendProgress(job: ClaimedJob, update: ProgressUpdate): void {
    this.#network.sendProgress(job, update);
  }

  report(job: ClaimedJob, fields: Fields): Promise<ReportResult> {
    return this.#network.report(job, encode(job, fields));
  }

  wakeConditions(job: ClaimedJob, standing: Standing): Fields {
    if (standing.children < MANY_CHILDREN) return atAnyEnding(standing);
    return paced(standing, this.#memory.paceOf(job.jobId));
  }

  mayLinger(job: ClaimedJob, secondsIntoRun: number): boolean {
    if (secondsIntoRun > timeoutOf(job, this.#leaseSeconds) * LINGERING_SHARE_OF_TIMEOUT) return false;
    if (this.#lingering.size < this.#mostLingering) this.#lingering.add(job.lease);
    return this.#lingering.has(job.lease);
  }

  outcome({ job, signal }: RunningJob, otherId: string): Promise<Outcome> {
    const route = path("workers", "jobs", otherId);
    const fetch = () => this.#api.call<Outcome>("GET", route, { query: onBehalfOf(job), signal });
    return this.#memory.answer(job.jobId, route, fetch, ({ settled }) => settled);
  }

  /** Of a batch that has settled. */
  items({ job, signal }: RunningJob, batchId: string): Promise<Item[]> {
    const route = path("workers", "jobs", batchId, "items");
    const fetch = async () => {
      const items = [];
      for await (const item of this.#api.pages<Item>(route, onBehalfOf(job), signal)) items.push(item);
      return items;
    };
    return this.#memory.answer(job.jobId, route, fetch, () => true);
  }

  readFile(run: RunningJob, fileId: string): Promise<Buffer> {
    return files.read(this.#api, fileId, fileAccess(run));
  }

  downloadFile(run: RunningJob, fileId: string, target: string): Promise<void> {
    return files.download(this.#api, fileId, target, fileAccess(run));
  }

  uploadFile(run: RunningJob, source: files.FileSource, name: string): Promise<StoredFile> {
    return files.upload(this.#api, source, name, fileAccess(run));
  }
}

/** In seconds. Both of the job's times are by the server's clock. */
export function timeoutOf({ timesOutAt, leaseExpiresAt }: ClaimedJob, leaseSeconds: number): number {
  return timesOutAt ? (Date.parse(timesOutAt) - Date.parse(leaseExpiresAt)) / 1000 + leaseSeconds : Infinity;
}

function onBehalfOf(job: ClaimedJob): Fields {
  return { forJobId: job.jobId, lease: job.lease };
}

function fileAccess({ job, signal }: RunningJob) {
  return { query: leaseOf(job), signal };
}
