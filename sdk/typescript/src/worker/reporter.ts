// Sends reports in order. Each request takes all that gathered during the last, so a busy worker makes few.
import { setImmediate as nextIteration } from "node:timers/promises";
import { type Api, path } from "../api.js";
import { ApiError, ConnectionFailed, InvalidRequest, Unavailable } from "../errors.js";
import { log } from "../log.js";
import type { ReportResult } from "../models.js";
import { encode, type JobLease, type ProgressUpdate } from "./messages.js";

const MOST_REPORTS = 1000;
const MOST_BYTES = 4 << 20;
/** The most that a server takes by default. */
const LARGEST_REQUEST = 16 << 20;
const PROGRESS_SECONDS = 0.2;
/** As much as the server keeps by default. Further lines are dropped while it is away. */
const MOST_UNSENT_LOG_BYTES = 1 << 20;

interface Unsent {
  report: string;
  onResult(result: ReportResult): void;
  freesSlot?: boolean;
}

/** Takes a list of reports and the number of slots that they free. It gives their results if it sent them in a claim. */
type Carry = (reports: string, endings: number) => Promise<ReportResult[] | undefined>;

export class Reporter {
  readonly #api: Api;
  readonly #carry: Carry;
  readonly #unsent: Unsent[] = [];
  readonly #progress = new Map<string, ProgressUpdate & { job: JobLease; logBytes: number }>();
  #isSending = false;

  constructor(api: Api, carry: Carry) {
    this.#api = api;
    this.#carry = carry;
  }

  sendProgress(job: JobLease, { fields, lines }: ProgressUpdate): void {
    if (this.#progress.size === 0) setTimeout(() => this.#sendAll(), PROGRESS_SECONDS * 1000);
    const update = this.#progress.get(job.lease) ?? { job, fields: {}, lines: [], logBytes: 0 };
    this.#progress.set(job.lease, update);
    Object.assign(update.fields, fields);
    if (update.logBytes < MOST_UNSENT_LOG_BYTES) {
      update.lines.push(...lines);
      for (const line of lines) update.logBytes += line.length + 1;
    }
  }

  send(job: JobLease, report: string, onResult: Unsent["onResult"], freesSlot = false): void {
    this.#queueProgress(job.lease);
    this.#unsent.push({ report, onResult, freesSlot });
    this.#sendAll();
  }

  async #sendAll(): Promise<void> {
    if (this.#isSending) return;
    this.#isSending = true;
    // More reports may be among the messages that have arrived.
    await nextIteration();
    for (const lease of this.#progress.keys()) this.#queueProgress(lease);
    if (this.#unsent.length > 0) await this.#deliver(this.#nextBatch());
    this.#isSending = false;
    if (this.#unsent.length > 0) this.#sendAll();
    else if (this.#progress.size > 0) setTimeout(() => this.#sendAll(), PROGRESS_SECONDS * 1000);
  }

  #queueProgress(lease: string): void {
    const update = this.#progress.get(lease);
    if (!update) return;
    this.#progress.delete(lease);
    this.#unsent.push({
      report: encode(update.job, { action: "heartbeat", logs: update.lines, ...update.fields }),
      onResult({ outcome, error }) {
        if (outcome === "invalid") log.warn(`The progress of job ${update.job.jobId} was refused: ${error}`);
      },
    });
  }

  #nextBatch(): Unsent[] {
    let size = 0;
    const firstLeftOut = this.#unsent.findIndex(({ report }, index) => {
      size += report.length;
      return index > 0 && (index === MOST_REPORTS || size > MOST_BYTES);
    });
    return this.#unsent.splice(0, firstLeftOut < 0 ? this.#unsent.length : firstLeftOut);
  }

  async #deliver(batch: Unsent[]): Promise<void> {
    const reports = `[${batch.map(({ report }) => report).join(",")}]`;
    const endings = reports.length <= MOST_BYTES ? batch.filter(({ freesSlot }) => freesSlot).length : 0;
    let results: ReportResult[];
    try {
      results = (await this.#carry(reports, endings)) ?? (await this.#post(`{"reports":${reports}}`)).results;
    } catch (refusal) {
      if (!(refusal instanceof ApiError)) throw refusal;
      // One report may have spoiled the request, and the others should not suffer for it.
      if (batch.length > 1 && [400, 413, 500].includes(refusal.status)) {
        await this.#deliver(batch.slice(0, batch.length >> 1));
        await this.#deliver(batch.slice(batch.length >> 1));
        return;
      }
      results = batch.map(() => ({ jobId: null, outcome: "invalid", error: refusal.message, code: refusal.code }));
    }
    batch.forEach(({ onResult }, index) => {
      onResult(results[index] as ReportResult);
    });
  }

  /** A proxy may just hang up on a request that is too large. Trying for ever would block all other reports. */
  async #post(body: string): Promise<{ results: ReportResult[] }> {
    const bytes = Buffer.byteLength(body);
    for (let tries = 0; tries < 3; tries++) {
      try {
        return await this.#api.call("POST", path("workers", "report"), {
          body,
          isRepeatable: bytes <= LARGEST_REQUEST,
        });
      } catch (error) {
        if (!(error instanceof ConnectionFailed || error instanceof Unavailable)) throw error;
      }
      // This returns once the server answers, so its absence does not use up the tries.
      await this.#api.call("POST", path("workers", "report"), { body: { reports: [] } });
    }
    throw new InvalidRequest(413, { code: "too_large", detail: `A report of ${bytes} bytes does not get through.` });
  }
}
