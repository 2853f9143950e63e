// Starts a `Run` for each claimed job, stops runs, and drains the worker.
import { AsyncResource } from "node:async_hooks";
import { Api, type Fetch, globalFetch } from "../api.js";
import type { JobDefinition } from "../definition.js";
import type { ApiError } from "../errors.js";
import { log } from "../log.js";
import type { ClaimedJob } from "../models.js";
import { ServerBackend, timeoutOf } from "./backend.js";
import { hasProxySetInCode } from "./global-proxy.js";
import { callHandler } from "./handlers.js";
import type { Settings, StopReason } from "./messages.js";
import { type Listener, NetworkThread } from "./network-thread.js";
import { CANCELLED, HANDED_BACK, Run } from "./run.js";
import { Turns } from "./turns.js";

/** For handlers to stop and for their reports to arrive, once the time for draining is up. */
const LAST_SECONDS = 4;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export class Dispatcher {
  readonly #definitions: ReadonlyMap<string, JobDefinition>;
  readonly #drainSeconds: number;
  readonly #leaseSeconds: number;
  readonly #network: NetworkThread;
  readonly #backend: ServerBackend;
  readonly #runs = new Map<string, Run>();
  readonly #turns = new Turns();
  #timer?: NodeJS.Timeout;
  #refusal?: ApiError;

  constructor(
    settings: Settings,
    definitions: ReadonlyMap<string, JobDefinition>,
    drainSeconds: number,
    fetch?: Fetch,
  ) {
    this.#definitions = definitions;
    this.#drainSeconds = drainSeconds;
    this.#leaseSeconds = settings.leaseSeconds;
    const listener: Listener = {
      // Handlers see the asynchronous context in which the worker was started. Each job has its own copy of it.
      onJob: AsyncResource.bind((job: ClaimedJob) => {
        new AsyncResource("JobdockRun").runInAsyncScope(() => this.#execute(job));
      }),
      onStop: (lease, reason) => this.#stopRun(lease, reason),
      onRefusal: (refusal) => this.#stopOnRefusal(refusal),
    };
    const needsRelay = !settings.networkSetup && (fetch || hasProxySetInCode());
    this.#network = new NetworkThread(settings, listener, needsRelay ? (fetch ?? globalFetch) : undefined);
    this.#backend = new ServerBackend(new Api(settings.address, Infinity, fetch), this.#network, settings);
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
    this.#backend.stopLingering();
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
    this.#timer = setTimeout(next, Math.min(seconds * 1000, LONGEST_TIMER_MS));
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
    const hasTurn = this.#turns.take(job) || (await this.#waitForTurn(run));
    const report = await run.execute(() => callHandler(this.#definitions.get(job.type) as JobDefinition, run));
    if (hasTurn) this.#turns.release(job);
    this.#runs.delete(job.lease);
    this.#backend.endRun(job, run.isSuspended);
    this.#network.finish(job, report);
  }

  /** The wait must not use up the job's timeout. So the job is handed back, and its next claim has the whole time. */
  async #waitForTurn(run: Run): Promise<boolean> {
    const { type, jobId, timesOutAt } = run.job;
    log.warn(`The ${type} job ${jobId} waits for an earlier handler, which has not returned since it was stopped.`);
    if (!timesOutAt) return await this.#turns.takeWhenFree(run.job, run.signal);
    const timeoutMs = timeoutOf(run.job, this.#leaseSeconds) * 1000;
    const timer = setTimeout(() => run.stop(HANDED_BACK), Math.min(timeoutMs / 2, LONGEST_TIMER_MS));
    const hasTurn = await this.#turns.takeWhenFree(run.job, run.signal);
    clearTimeout(timer);
    run.stop(HANDED_BACK);
    return hasTurn;
  }

  #stopRun(lease: string, reason: StopReason): void {
    const run = this.#runs.get(lease);
    // A job that has committed gets no other attempt, so nothing can come to run beside it.
    if (!run || run.isOver || (run.commit && reason === "cut_off")) return;
    log.debug("Stopping the %s job %s: %s", run.job.type, run.job.jobId, reason);
    run.stop(reason === "cancel_requested" ? CANCELLED : HANDED_BACK);
  }
}
