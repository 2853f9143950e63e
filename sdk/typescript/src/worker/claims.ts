// Asks the server for jobs, as far as the worker has slots for them.
import { ANSWER_SECONDS, type Api, path } from "../api.js";
import { ApiError, JobdockError } from "../errors.js";
import { log } from "../log.js";
import type { ReportResult } from "../models.js";
import { now, sleep } from "../time.js";
import { Flag } from "./flag.js";
import type { Leases } from "./leases.js";
import type { Fields, JobLease, Settings } from "./messages.js";

const CLAIM_WAIT = 20;
/** A worker with more room claims again while it runs these. */
const LARGEST_CLAIM = 500;
/** A claim that has gone unanswered for this long is only waiting, and can be dropped without losing a job. */
const CLAIM_ANSWER_SECONDS = 1;
/** For more, it is faster to have the server work on the claim and on the next reports side by side. */
const LARGEST_CLAIM_WITH_REPORTS = 100;

export class Claims {
  readonly #api: Api;
  readonly #concurrency: number;
  readonly #claim: Fields;
  readonly #leases: Leases;
  readonly #onJobs: (json: string) => void;
  readonly #slotFreed = new Flag();
  readonly #dropClaim = new AbortController();
  #isDraining = false;
  #claimedAt = -Infinity;

  constructor(api: Api, settings: Settings, leases: Leases, onJobs: (json: string) => void) {
    this.#api = api;
    this.#concurrency = settings.concurrency;
    this.#claim = { types: settings.types, worker: settings.name, leaseSeconds: settings.leaseSeconds };
    this.#leases = leases;
    this.#onJobs = onJobs;
  }

  freeSlot(job: JobLease): void {
    this.#leases.remove(job);
    this.#slotFreed.raise();
  }

  drain(): void {
    this.#isDraining = true;
    this.#slotFreed.raise();
    setTimeout(() => this.#dropClaim.abort(), Math.max(this.#claimedAt + CLAIM_ANSWER_SECONDS - now(), 0) * 1000);
  }

  /** Claims until it is told to drain, and returns once every slot is free. */
  async untilDrained(onRefusal: (refusal: ApiError) => void): Promise<void> {
    await this.#fillSlots(onRefusal);
    while (this.#leases.size > 0) await this.#untilASlotIsFreed();
  }

  /** Sends reports in a claim for the slots that they free. It gives nothing if they must go by themselves. */
  async carry(reports: string, endings: number): Promise<ReportResult[] | undefined> {
    // A worker with room has a claim waiting already, and probably no jobs to get.
    const isFull = this.#leases.size >= this.#concurrency;
    if (!isFull || this.#isDraining || endings === 0 || endings > LARGEST_CLAIM_WITH_REPORTS) return undefined;
    // It must not wait, since the results come only with its answer.
    const body = `${JSON.stringify({ ...this.#claim, max: endings }).slice(0, -1)},"reports":${reports}}`;
    try {
      const request = { body, timeout: ANSWER_SECONDS };
      return this.#take(await this.#api.send("POST", path("workers", "claim"), request, (answer) => answer.text()));
    } catch (error) {
      if (!(error instanceof JobdockError)) throw error;
      return undefined;
    }
  }

  async #fillSlots(onRefusal: (refusal: ApiError) => void): Promise<void> {
    const { signal } = this.#dropClaim;
    while (!this.#isDraining) {
      const room = Math.min(this.#concurrency - this.#leases.size, LARGEST_CLAIM);
      if (room <= 0) {
        await this.#untilASlotIsFreed();
        continue;
      }
      this.#claimedAt = now();
      const call = {
        body: { ...this.#claim, max: room, wait: CLAIM_WAIT },
        wait: CLAIM_WAIT,
        signal,
        isUnparsed: true,
      };
      try {
        this.#take(await this.#api.call<string>("POST", path("workers", "claim"), call));
      } catch (error) {
        if (signal.aborted) return;
        if (!(error instanceof ApiError)) throw error;
        if (error.status < 500) return onRefusal(error);
        log.warn(`A claim failed: ${error.message}`);
        await sleep(1);
      }
    }
  }

  /** Gives the results of the claim's reports. */
  #take(json: string): ReportResult[] | undefined {
    const { jobs, results }: { jobs: JobLease[]; results?: ReportResult[] } = JSON.parse(json);
    for (const job of jobs) this.#leases.add(job);
    if (jobs.length > 0) this.#onJobs(json);
    return results;
  }

  #untilASlotIsFreed(): Promise<void> {
    this.#slotFreed.lower();
    return this.#slotFreed.raised();
  }
}
