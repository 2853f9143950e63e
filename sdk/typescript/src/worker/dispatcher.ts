// Starts a `Run` for each claimed job, stops runs, and drains the worker.
import { Api } from "../api.js";
import type { JobDefinition } from "../definition.js";
import type { ApiError } from "../errors.js";
import { log } from "../log.js";
import type { ClaimedJob } from "../models.js";
import { type Backend, serverBackend } from "./backend.js";
import { callHandler } from "./handlers.js";
import type { Settings, StopReason } from "./messages.js";
import { NetworkThread } from "./network-thread.js";
import { CANCELLED, HANDED_BACK, Run } from "./run.js";

/** For handlers to stop and for their reports to arrive, once the time for draining is up. */
const LAST_SECONDS = 4;

export class Dispatcher {
  readonly #definitions: ReadonlyMap<string, JobDefinition>;
  readonly #drainSeconds: number;
  readonly #network: NetworkThread;
  readonly #backend: Backend;
  readonly #runs = new Map<string, Run>();
  #timer?: NodeJS.Timeout;
  #refusal?: ApiError;

  constructor(settings: Settings, definitions: ReadonlyMap<string, JobDefinition>, drainSeconds: number) {
    this.#definitions = definitions;
    this.#drainSeconds = drainSeconds;
    this.#network = new NetworkThread(settings, {
      onJob: (job) => this.#execute(job),
      onStop: (lease, reason) => this.#stopRun(lease, reason),
      onRefusal: (refusal) => this.#stopOnRefusal(refusal),
    });
    this.#backend = serverBackend(new Api(settings.address, Infinity), this.#network);
  }

  /** Whether a handler has not returned, although the worker has stopped. */
  get hasUnfinishedHandlers(): boolean {
    return this.#runs.size > 0;
  }

  async ended(): Promise<void> {
    try {
      await this.#network.ended;
    } finally {
      clearTimeout(this.#timer);
      for (const run of this.#runs.values()) run.stop(HANDED_BACK);
    }
    if (this.#refusal) throw this.#refusal;
  }

  /** A second call ends the time for draining. */
  stop(): void {
    this.#network.drain();
    if (this.#timer) this.#handBack();
    else this.#after(this.#drainSeconds, () => this.#handBack());
  }

  #handBack(): void {
    for (const run of this.#runs.values()) {
      if (!run.commit) run.stop(HANDED_BACK);
    }
    this.#after(LAST_SECONDS, () => this.#exitUnlessCommitted());
  }

  #exitUnlessCommitted(): void {
    // A job that has committed can get no other attempt, so it must finish here.
    const mustStay = [...this.#runs.values()].some((run) => run.commit === "accepted" && !run.isOver);
    if (mustStay) this.#after(LAST_SECONDS, () => this.#handBack());
    else this.#network.abandon();
  }

  #after(seconds: number, next: () => void): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(next, Math.min(seconds * 1000, 2 ** 31 - 1));
  }

  #stopOnRefusal(refusal: ApiError): void {
    if (refusal.code === "unknown_type") refusal.message += " Call worker.syncTypes() to create the worker's types.";
    this.#refusal = refusal;
    this.stop();
  }

  async #execute(job: ClaimedJob): Promise<void> {
    const run = new Run(job, this.#backend);
    // The last claim may be answered after the draining has begun.
    if (this.#timer) run.stop(HANDED_BACK);
    this.#runs.set(job.lease, run);
    const report = await run.execute(() => callHandler(this.#definitions.get(job.type) as JobDefinition, run));
    this.#runs.delete(job.lease);
    this.#network.finish(job, report);
  }

  #stopRun(lease: string, reason: StopReason): void {
    const run = this.#runs.get(lease);
    // A job that has committed gets no other attempt, so nothing can come to run beside it.
    if (!run || run.isOver || (run.commit && reason === "cut_off")) return;
    log.debug("Stopping the %s job %s: %s", run.job.type, run.job.jobId, reason);
    run.stop(reason === "cancel_requested" ? CANCELLED : HANDED_BACK);
  }
}
