// Keeps a run going through a short wait, where suspending would cost a long replay.
//
// The handler must see what a replay would show it. So it is given one ending at a time, when it can do nothing else,
// and only when no other open wait can have ended earlier. Its steps keep orders below those of all such endings.
import type { Outcome } from "../models.js";
import { now, sleep } from "../time.js";
import { earliestDeadline, latestDeadline, type OpenWait } from "./open-wait.js";
import type { Run } from "./run.js";

/** A shorter replay costs less than lingering does. */
const FEWEST_ENDED_WAITS = 16;
const SECONDS_PER_ENDED_WAIT = 0.02;
const LONGEST_SECONDS = 10;
/** Each is asked for by itself. */
const MOST_CHILDREN = 8;
/** For a child to start, as it may need the very place that its parent takes up under a cap. */
const PATIENCE_SECONDS = 0.25;
const LONGEST_PAUSE = 0.25;
const ANSWER_MS = 1000;
/** The server rounds a deadline, and its clock may run faster. */
const CLOCK_MARGIN = 0.05;

interface Ending {
  wait: OpenWait;
  /** A sleep has none. */
  outcome?: Outcome;
}

export class Lingering {
  readonly #run: Run;
  readonly #childIds: ReadonlyMap<string, string>;
  /** Children that have settled, but that the handler has not been given. */
  readonly #settled = new Map<OpenWait, Outcome>();
  /** When the handler went on from one child while others were open. */
  #leftOthersAt = Infinity;
  #hasGivenUp = false;

  constructor(run: Run, childIds: ReadonlyMap<string, string>) {
    this.#run = run;
    this.#childIds = childIds;
  }

  isWorthwhile(waits: OpenWait[], endedWaits: number): boolean {
    if (endedWaits < FEWEST_ENDED_WAITS || this.#hasGivenUp || !this.#run.isHandlerGoing) return false;
    const lone = loneSleep(waits);
    // A replay lets all the branches whose children have ended go on side by side, which is better for slow ones.
    if (!lone && !(canFollow(waits) && now() - this.#leftOthersAt < PATIENCE_SECONDS)) return false;
    const until = lone ? Math.max(latestDeadline(lone), now()) : now();
    const allowed = Math.min(endedWaits * SECONDS_PER_ENDED_WAIT, LONGEST_SECONDS);
    const isShort = until - newest(waits) <= allowed;
    return isShort && this.#run.backend.mayLinger(this.#run.job, until - this.#run.beganAt);
  }

  /** Gives the first of the waits to end, if that comes within a moment. */
  async look(waits: OpenWait[]): Promise<Ending | undefined> {
    this.#leftOthersAt = Infinity;
    const lone = loneSleep(waits);
    if (lone) {
      await sleep(Math.min(Math.max(latestDeadline(lone) - now(), 0), LONGEST_PAUSE));
      return now() >= latestDeadline(lone) ? { wait: lone } : undefined;
    }

    const children = childrenAmong(waits);
    if (!children.some((wait) => this.#settled.has(wait))) {
      await sleep(Math.min((now() - newest(waits)) / 2, LONGEST_PAUSE));
    }
    const isOverdue = now() - newest(waits) > PATIENCE_SECONDS;
    const unsettled = await this.#read(children).catch(() => undefined);
    if (!unsettled) {
      this.#hasGivenUp = true;
      return undefined;
    }
    const orderOf = (wait: OpenWait) => this.#settled.get(wait)?.settledOrder ?? 0;
    const [first] = children.filter((wait) => this.#settled.has(wait)).sort((a, b) => orderOf(a) - orderOf(b));
    this.#hasGivenUp = !first && isOverdue && unsettled.every(({ status }) => status === "pending");
    return first && canFollow(waits) ? { wait: first, outcome: this.#settled.get(first) } : undefined;
  }

  noteGiven(wait: OpenWait, waits: OpenWait[]): void {
    this.#settled.delete(wait);
    if (childrenAmong(waits).length > 1) this.#leftOthersAt = now();
  }

  /** Gives those that are open. Each was read after the others had settled, so it will come after them. */
  async #read(children: OpenWait[]): Promise<Outcome[]> {
    const { backend, job } = this.#run;
    const signal = AbortSignal.timeout(ANSWER_MS);
    for (;;) {
      const outcomes = [];
      for (const wait of children.filter((each) => !this.#settled.has(each))) {
        this.#run.requireGoing();
        const outcome = await backend.outcome({ job, signal }, String(this.#childIds.get(wait.name)));
        if (outcome.settled) this.#settled.set(wait, outcome);
        outcomes.push(outcome);
      }
      if (!outcomes.some(({ settled }) => settled)) return outcomes;
    }
  }
}

/** Whether only a child's ending can have ended any of them. Nothing but a claim tells of the other ways. */
function canFollow(waits: OpenWait[]): boolean {
  if (waits.length > MOST_CHILDREN || childrenAmong(waits).length === 0) return false;
  return waits.every((wait) => wait.kind !== "callback" && earliestDeadline(wait) > now() + CLOCK_MARGIN);
}

function loneSleep([first, second]: OpenWait[]): OpenWait | undefined {
  return first?.kind === "sleep" && !second ? first : undefined;
}

function childrenAmong(waits: OpenWait[]): OpenWait[] {
  return waits.filter(({ kind }) => kind === "child");
}

function newest(waits: OpenWait[]): number {
  return Math.max(...waits.map(({ storedAt }) => storedAt));
}
