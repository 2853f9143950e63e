// A wait that was not over when the job was claimed.
import type { Fields } from "./messages.js";
import type { Scope } from "./scope.js";

export type Kind = "child" | "callback" | "sleep";

export interface OpenWait {
  /** Resolves only if the run lingers until the wait ends. */
  promise: Promise<boolean>;
  resolve: (value: boolean) => void;
  reject: (reason: unknown) => void;
  name: string;
  kind: Kind;
  scope: Scope;
  /** What the server must hear of before the job can suspend. */
  unsent: { child?: Fields; callback?: string; timeoutSeconds?: number };
  /** Whether an earlier run has given it a deadline, which this worker's clock cannot place. */
  hasOldDeadline: boolean;
  /** The server has begun the wait between this moment and `storedAt`. */
  openedAt: number;
  storedAt: number;
}

export function earliestDeadline(wait: OpenWait): number {
  return wait.hasOldDeadline ? -Infinity : wait.openedAt + (wait.unsent.timeoutSeconds ?? Infinity);
}

export function latestDeadline(wait: OpenWait): number {
  return wait.hasOldDeadline ? Infinity : wait.storedAt + (wait.unsent.timeoutSeconds ?? Infinity);
}
