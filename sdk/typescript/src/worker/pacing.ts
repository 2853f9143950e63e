// Decides what wakes a suspended job.
//
// Any wait that ends may let the handler go on. But a wake replays every child, so a job with many is woken for several
// endings at once, after a pause that is in proportion to that cost. This changes only when the handler learns of an
// ending, and never the order.
import type { Fields } from "./messages.js";

export const MANY_CHILDREN = 32;
const FIRST_PAUSE_PER_CHILD = 0.01;
const LONGEST_PAUSE_PER_CHILD = 1;

/** How a run stands when its handler can do nothing more. */
export interface Standing {
  /** The open waits. Children share a group unless they are in different branches of a race. Any other is by itself. */
  groups: string[][];
  /** How many the job has. */
  children: number;
  /** How many of them this run has started. */
  newChildren: number;
  endedWaits: number;
  /** Whether this run has done more than replay. */
  hasGoneOn: boolean;
}

/** The job's last pause, and how many of its waits had ended before that. */
export interface Pace {
  seconds: number;
  endedWaits?: number;
}

export function atAnyEnding({ groups }: Standing): Fields {
  return { waitFor: groups.flat(), waitMode: "any" };
}

export function paced(standing: Standing, pace: Pace): Fields {
  const { groups } = standing;
  const delaySeconds = nextPause(standing, pace);
  if (!delaySeconds) return atAnyEnding(standing);
  if (groups.length === 1) return { waitFor: groups[0], waitMode: "all", delaySeconds };
  // The other waits must still wake the job at once, so the child that was started last stands for its group.
  return { waitFor: groups.map((group) => group.at(-1)), waitMode: "any", delaySeconds };
}

function nextPause({ groups, children, newChildren, endedWaits, hasGoneOn }: Standing, pace: Pace): number | undefined {
  const isQuiet = pace.endedWaits === endedWaits;
  pace.endedWaits = endedWaits;
  const largestGroup = groups.reduce((largest, group) => Math.max(largest, group.length), 0);
  if (hasGoneOn) {
    // A handler that starts a little after each ending is waiting for the next one.
    const started = Math.min(newChildren, largestGroup);
    pace.seconds = started >= MANY_CHILDREN ? started * FIRST_PAUSE_PER_CHILD : 0;
    return pace.seconds;
  }
  // While nothing ends, waiting for the next ending costs nothing, and pause after pause would.
  if (isQuiet || largestGroup === 1) return undefined;
  const doubled = Math.max(2 * pace.seconds, children * FIRST_PAUSE_PER_CHILD);
  pace.seconds = Math.min(doubled, children * LONGEST_PAUSE_PER_CHILD);
  return pace.seconds;
}
