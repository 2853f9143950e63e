// Starts and controls the thread that claims, reports and renews leases, so that goes on while a handler blocks.
import { once } from "node:events";
import { Worker as Thread } from "node:worker_threads";
import type { Fetch } from "../api.js";
import { ApiError } from "../errors.js";
import { networkThreadFile } from "../host/commonjs.cjs";
import { log } from "../log.js";
import type { ClaimedJob, ReportResult } from "../models.js";
import { fromJson } from "../serialization.js";
import { openRelay } from "./fetch-relay.js";
import {
  type FromNetworkThread,
  type JobLease,
  leaseOf,
  type ProgressUpdate,
  type Settings,
  type StopReason,
  type ThreadData,
  type ToNetworkThread,
} from "./messages.js";

export interface Listener {
  onJob(job: ClaimedJob): void;
  onStop(lease: string, reason: StopReason): void;
  onRefusal(refusal: ApiError): void;
}

export class NetworkThread {
  /** Settles once the thread has drained and its last job has been reported. */
  readonly ended: Promise<unknown>;
  readonly #thread: Thread;
  readonly #listener: Listener;
  readonly #unanswered = new Map<number, (result: ReportResult) => void>();
  #reports = 0;

  /** With a `fetch`, the thread has its requests made by that, on this thread. */
  constructor(settings: Settings, listener: Listener, fetch?: Fetch) {
    this.#listener = listener;
    const relay = fetch && openRelay(fetch);
    this.#thread = new Thread(networkThreadFile(), {
      workerData: { settings, relay } satisfies ThreadData,
      transferList: relay ? [relay] : [],
      // The program's own flags are not meant for this thread.
      execArgv: settings.networkSetup ? ["--import", settings.networkSetup] : [],
    });
    this.#thread.on("message", (messages: FromNetworkThread[]) => {
      for (const message of messages) this.#receive(message);
    });
    this.ended = once(this.#thread, "exit");
  }

  sendProgress(job: JobLease, update: ProgressUpdate): void {
    this.#post({ kind: "progress", job: leaseOf(job), update });
  }

  report(job: JobLease, report: string): Promise<ReportResult> {
    const id = this.#reports++;
    this.#post({ kind: "report", job: leaseOf(job), report, id });
    return new Promise((resolve) => this.#unanswered.set(id, resolve));
  }

  /** Sends the report that ends a run. The job keeps its slot until the server has that. */
  finish(job: JobLease, report: string): void {
    this.#post({ kind: "finish", job: leaseOf(job), report });
  }

  drain(): void {
    this.#post({ kind: "drain" });
  }

  /** Ends at once. The leases that are left will lapse. */
  abandon(): void {
    this.#thread.terminate();
  }

  #post(message: ToNetworkThread): void {
    this.#thread.postMessage(message);
  }

  #receive(message: FromNetworkThread): void {
    switch (message.kind) {
      case "jobs":
        for (const job of fromJson(message.json).jobs) this.#listener.onJob(job);
        break;
      case "result":
        this.#unanswered.get(message.id)?.(message.result);
        this.#unanswered.delete(message.id);
        break;
      case "stop":
        this.#listener.onStop(message.lease, message.reason);
        break;
      case "refusal":
        this.#listener.onRefusal(ApiError.of(message.status, message.problem));
        break;
      case "warning":
        log.warn(message.text);
        break;
      case "drained":
        this.abandon();
    }
  }
}
