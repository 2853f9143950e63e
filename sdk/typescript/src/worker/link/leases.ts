// Keeps the leases of running jobs alive, and says when a job must stop.
import { type Api, now, path, readJson } from "../../api.js";
import { JobdockError } from "../../errors.js";
import type { ReportResult } from "../../models.js";
import { type Held, held, type StopReason } from "../messages.js";

/** The server answers a held heartbeat as soon as any of its jobs ends, and the others must then beat again. */
const MOST_JOBS_IN_A_BEAT = 100;

interface Lease {
  job: Held;
  renewedAt: number;
  isBeating?: boolean;
  isLost?: boolean;
}

export class Leases {
  readonly #api: Api;
  readonly #seconds: number;
  readonly #onStop: (lease: string, reason: StopReason) => void;
  readonly #held = new Map<string, Lease>();
  /** A job that ends sooner than this needs no heartbeat. */
  readonly #pause: number;

  constructor(api: Api, seconds: number, onStop: (lease: string, reason: StopReason) => void) {
    this.#api = api;
    this.#seconds = seconds;
    this.#onStop = onStop;
    this.#pause = Math.min(1, seconds / 4);
    setInterval(() => this.#tick(), (this.#pause / 4) * 1000);
  }

  get size(): number {
    return this.#held.size;
  }

  add(job: Held): void {
    this.#held.set(job.lease, { job: held(job), renewedAt: now() });
  }

  remove(job: Held): void {
    this.#held.delete(job.lease);
  }

  /** Takes the outcome of any report. */
  heed(job: Held, outcome: ReportResult["outcome"]): void {
    const lease = this.#held.get(job.lease);
    if (lease && outcome === "lease_lost") lease.isLost = true;
    if (outcome === "lease_lost" || outcome === "cancel_requested") this.#onStop(job.lease, outcome);
  }

  #tick(): void {
    const old = [...this.#held.values()].filter((lease) => now() - lease.renewedAt >= this.#pause);
    for (const lease of old) {
      if (now() - lease.renewedAt >= this.#seconds) this.#onStop(lease.job.lease, "cut_off");
    }
    const due = old.filter((lease) => !lease.isBeating && !lease.isLost);
    while (due.length > 0) this.#beat(due.splice(0, MOST_JOBS_IN_A_BEAT));
  }

  /** The server holds the answer until one of the jobs is cancelled, so the handler hears of that at once. */
  async #beat(leases: Lease[]): Promise<void> {
    const wait = Math.min(this.#seconds / 4, 30);
    const body = JSON.stringify({ reports: leases.map(({ job }) => ({ ...job, action: "heartbeat" })), wait });
    const request = { body, timeout: wait + this.#seconds / 4 };
    const sentAt = now();
    for (const lease of leases) lease.isBeating = true;
    try {
      const read = readJson<{ results: ReportResult[] }>;
      const { results } = await this.#api.send("POST", path("workers", "report"), request, read);
      leases.forEach((lease, place) => {
        lease.renewedAt = sentAt;
        this.heed(lease.job, (results[place] as ReportResult).outcome);
      });
    } catch (error) {
      // The next tick tries again, until the lease has run out.
      if (!(error instanceof JobdockError)) throw error;
    } finally {
      for (const lease of leases) lease.isBeating = false;
    }
  }
}
