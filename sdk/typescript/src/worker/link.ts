// The way to the thread that talks to the server. It is a thread so that heartbeats go on while a handler blocks.
import { once } from "node:events";
import { Worker as Thread } from "node:worker_threads";
import { ApiError } from "../errors.js";
import { log } from "../log.js";
import type { ClaimedJob, ReportResult } from "../models.js";
import { type FromLink, type Held, held, type Note, type Settings, type StopReason, type ToLink } from "./messages.js";

export interface Listener {
  onJob(job: ClaimedJob): void;
  onStop(lease: string, reason: StopReason): void;
  onRefusal(refusal: ApiError): void;
}

export class Link {
  /** Settles once the link has drained and its last job has been reported. */
  readonly ended: Promise<unknown>;
  readonly #thread: Thread;
  readonly #listener: Listener;
  readonly #unanswered = new Map<number, (result: ReportResult) => void>();
  #reports = 0;

  constructor(settings: Settings, listener: Listener) {
    this.#listener = listener;
    // The program's own flags, such as --import, are not meant for this thread.
    this.#thread = new Thread(new URL("./link/thread.js", import.meta.url), { workerData: settings, execArgv: [] });
    this.#thread.on("message", (message: FromLink) => this.#receive(message));
    this.ended = once(this.#thread, "exit");
  }

  note(job: Held, note: Note): void {
    this.#post({ kind: "note", job: held(job), note });
  }

  report(job: Held, report: string): Promise<ReportResult> {
    const id = this.#reports++;
    this.#post({ kind: "report", job: held(job), report, id });
    return new Promise((resolve) => this.#unanswered.set(id, resolve));
  }

  /** Sends the report that ends a run. The job keeps its slot until the server has that. */
  finish(job: Held, report: string): void {
    this.#post({ kind: "finish", job: held(job), report });
  }

  drain(): void {
    this.#post({ kind: "drain" });
  }

  /** Ends at once. The leases that are left will lapse. */
  abandon(): void {
    this.#thread.terminate();
  }

  #post(message: ToLink): void {
    this.#thread.postMessage(message);
  }

  #receive(message: FromLink): void {
    switch (message.kind) {
      case "jobs":
        for (const job of message.jobs) this.#listener.onJob(job);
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
