// A worker at work, from its first claim until it has drained.
import { Api } from "../api.js";
import type { JobDefinition } from "../definition.js";
import type { ApiError } from "../errors.js";
import { log } from "../log.js";
import type { ClaimedJob } from "../models.js";
import { callHandler } from "./handlers.js";
import { type Host, serverHost } from "./host.js";
import { Link } from "./link.js";
import type { Settings, StopReason } from "./messages.js";
import { CANCELLED, HANDED_BACK, Run } from "./run.js";

/** For handlers to stop and for their reports to arrive, once the time for draining is up. */
const LAST_SECONDS = 4;

export class Shift {
  readonly #definitions: ReadonlyMap<string, JobDefinition>;
  readonly #drainSeconds: number;
  readonly #link: Link;
  readonly #host: Host;
  readonly #runs = new Map<string, Run>();
  #timer?: NodeJS.Timeout;
  #refusal?: ApiError;

  constructor(settings: Settings, definitions: ReadonlyMap<string, JobDefinition>, drainSeconds: number) {
    this.#definitions = definitions;
    this.#drainSeconds = drainSeconds;
    this.#link = new Link(settings, {
      onJob: (job) => this.#execute(job),
      onStop: (lease, reason) => this.#stopRun(lease, reason),
      onRefusal: (refusal) => this.#giveUp(refusal),
    });
    this.#host = serverHost(new Api(settings.address, Infinity), this.#link);
  }

  /** Whether a handler has not returned, although the shift has ended. */
  get hasStragglers(): boolean {
    return this.#runs.size > 0;
  }

  async ended(): Promise<void> {
    try {
      await this.#link.ended;
    } finally {
      clearTimeout(this.#timer);
      for (const run of this.#runs.values()) run.stop(HANDED_BACK);
    }
    if (this.#refusal) throw this.#refusal;
  }

  /** A second call ends the time for draining. */
  stop(): void {
    this.#link.drain();
    if (this.#timer) this.#handBack();
    else this.#after(this.#drainSeconds, () => this.#handBack());
  }

  #handBack(): void {
    for (const run of this.#runs.values()) {
      if (!run.commit) run.stop(HANDED_BACK);
    }
    this.#after(LAST_SECONDS, () => this.#leave());
  }

  #leave(): void {
    // A job that has committed can get no other attempt, so it must finish here.
    const mustStay = [...this.#runs.values()].some((run) => run.commit === "accepted" && !run.isOver);
    if (mustStay) this.#after(LAST_SECONDS, () => this.#handBack());
    else this.#link.abandon();
  }

  #after(seconds: number, next: () => void): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(next, Math.min(seconds * 1000, 2 ** 31 - 1));
  }

  #giveUp(refusal: ApiError): void {
    if (refusal.code === "unknown_type") refusal.message += " Call worker.syncTypes() to create the worker's types.";
    this.#refusal = refusal;
    this.stop();
  }

  async #execute(job: ClaimedJob): Promise<void> {
    const run = new Run(job, this.#host);
    // The last claim may be answered after the draining has begun.
    if (this.#timer) run.stop(HANDED_BACK);
    this.#runs.set(job.lease, run);
    const report = await run.execute(() => callHandler(this.#definitions.get(job.type) as JobDefinition, run));
    this.#runs.delete(job.lease);
    this.#link.finish(job, report);
  }

  #stopRun(lease: string, reason: StopReason): void {
    const run = this.#runs.get(lease);
    // A job that has committed gets no other attempt, so nothing can come to run beside it.
    if (!run || run.isOver || (run.commit && reason === "cut_off")) return;
    log.debug("Stopping the %s job %s: %s", run.job.type, run.job.jobId, reason);
    // After an outage the lease may still be good, and then the job loses no attempt.
    run.stop(reason === "cancel_requested" ? CANCELLED : HANDED_BACK);
  }
}
