// What the handlers' thread and the link's thread tell each other.
import type { Address } from "../api.js";
import type { Problem } from "../errors.js";
import type { ClaimedJob, ReportResult } from "../models.js";
import { toJson } from "../wire.js";

export interface Settings {
  address: Address;
  types: string[];
  name: string;
  concurrency: number;
  leaseSeconds: number;
}

export type Held = Pick<ClaimedJob, "jobId" | "lease">;
export type Fields = Record<string, unknown>;
export type StopReason = "cancel_requested" | "lease_lost" | "cut_off";

/** Progress and log lines, for which nobody waits. */
export interface Note {
  fields: Fields;
  lines: string[];
}

export type ToLink =
  | { kind: "note"; job: Held; note: Note }
  | { kind: "report"; job: Held; report: string; id: number }
  | { kind: "finish"; job: Held; report: string }
  | { kind: "drain" };

export type FromLink =
  | { kind: "jobs"; jobs: ClaimedJob[] }
  | { kind: "result"; id: number; result: ReportResult }
  | { kind: "stop"; lease: string; reason: StopReason }
  | { kind: "refusal"; status: number; problem: Problem }
  | { kind: "warning"; text: string }
  | { kind: "drained" };

export function held({ jobId, lease }: Held): Held {
  return { jobId, lease };
}

/** Each report is written by itself, so that a value which is not JSON fails only its own job. */
export function encode(job: Held, fields: Fields): string {
  return toJson({ ...held(job), ...fields });
}
