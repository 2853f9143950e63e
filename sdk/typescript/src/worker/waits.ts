// Decides when a handler's calls return, and when its job suspends.
//
// Steps and waits return one at a time and in the order in which they first ended, so every run sees the same order. A
// wait that was not over when the job was claimed stays open, and once the handler can do nothing more the job
// suspends, unless it is worth lingering.
import { setImmediate as nextIteration, setTimeout as sleep } from "node:timers/promises";
import { PermanentError } from "../errors.js";
import type { Outcome } from "../models.js";
import { toJson } from "../serialization.js";
import { now } from "../time.js";
import { Flag } from "./flag.js";
import { Lingering } from "./lingering.js";
import type { Fields } from "./messages.js";
import type { Kind, OpenWait } from "./open-wait.js";
import type { Run } from "./run.js";
import { currentScope, hasLost, requireOutsideStep } from "./scope.js";

/** For code that is about to make a call of the context. */
const GRACE_MS = 5;
/** The server numbers the ends of waits with whole numbers, and steps go between those. */
const ORDER_GAP = 2 ** -20;
const LONGEST_TIMEOUT = 100 * 365 * 86_400;

interface Turn extends PromiseWithResolvers<void> {
  order: number;
  isReady: boolean;
}

export class Waits {
  readonly children: Map<string, Outcome>;
  readonly #run: Run;
  readonly #started: Set<string>;
  readonly #childIds = new Map<string, string>();
  /** The next is the last. */
  readonly #turns: Turn[] = [];
  readonly #open = new Set<OpenWait>();
  readonly #unsent = new Set<OpenWait>();
  readonly #changed = new Flag();
  #lastOrder = 0;
  #endedWaits = 0;
  #callsBegun = 0;
  #busy = 0;
  #holds = 0;
  #isDriven = false;

  constructor(run: Run) {
    this.#run = run;
    this.children = new Map(Object.entries(run.job.children ?? {}));
    this.#started = new Set(this.children.keys());
    for (const [name, { jobId, settledOrder }] of this.children) {
      this.#childIds.set(name, jobId);
      this.#lastOrder = Math.max(this.#lastOrder, settledOrder ?? 0);
    }
    for (const { order } of run.details.values()) this.#lastOrder = Math.max(this.#lastOrder, order ?? 0);
  }

  /** The job does not suspend during this. `work` can ask whether no other call has overlapped with it. */
  async busy<T>(work: (isAlone: () => boolean) => Promise<T>): Promise<T> {
    const beganAlone = this.#busy++ === 0 && this.#open.size === 0;
    const number = ++this.#callsBegun;
    try {
      return await work(() => beganAlone && this.#callsBegun === number);
    } finally {
      this.#busy--;
      this.#changed.raise();
    }
  }

  /** Nothing else returns during this, as that could overtake the caller in one run and not in the next. */
  holding<T>(work: () => Promise<T>): Promise<T> {
    this.#holds++;
    return this.busy(() => work().finally(() => this.#holds--));
  }

  nextOrder(): number {
    this.#lastOrder += ORDER_GAP;
    return this.#lastOrder;
  }

  /** Keeps a place in the order while `work` runs, and then waits for it. With no `order` it is the next. */
  turn(order: number | undefined, work = async () => {}): Promise<void> {
    if (order === undefined) return this.holding(work);
    const turn = { order, isReady: false, ...Promise.withResolvers<void>() };
    this.#turns.splice(placeAmong(this.#turns, order), 0, turn);
    return this.busy(() =>
      work().finally(() => {
        turn.isReady = true;
        this.#wakeDriver();
        return this.#run.isOver ? undefined : turn.promise;
      }),
    );
  }

  requireNoneOpen(): void {
    const [wait] = this.#open;
    if (wait)
      throw new PermanentError(`The job cannot commit while it waits for '${wait.name}'. Use ctx.race to end a wait.`);
  }

  /** Closes the waits of branches that have lost their race, and gives the steps of their children. */
  closeLost(): string[] {
    const lost = [...this.#open].filter((wait) => hasLost(wait.scope));
    for (const wait of lost) this.#close(wait);
    return lost.map((wait) => wait.name).filter((name) => this.#started.has(name));
  }

  /** Starts the `child` if it is new. It gives false if the wait ended because its `seconds` had passed. */
  async untilOver(name: string, kind: Kind, seconds?: number, child?: Fields): Promise<boolean> {
    const scope = currentScope();
    requireOutsideStep(name);
    if (scope.isHook) throw new PermanentError(`A hook waits for '${name}'. Move that wait into the handler.`);
    if (this.#run.commit) throw new PermanentError(`The job has committed, so it cannot wait for '${name}'.`);
    this.#run.useName(name);
    const end = this.#endOf(name, kind);
    if (end) {
      this.#endedWaits++;
      await this.turn(end.order);
      return end.isInTime;
    }

    const unsent: OpenWait["unsent"] = {};
    const hasOldDeadline = Boolean(this.#run.details.get(name)?.deadline);
    if (seconds !== undefined && !hasOldDeadline) {
      const left = this.#secondsToSavedDeadline(name) ?? requireSeconds(seconds);
      unsent.timeoutSeconds = Math.min(Math.max(left, 0), LONGEST_TIMEOUT);
    }
    if (kind === "callback") unsent.callback = name;
    if (kind === "child" && !this.children.has(name)) unsent.child = child;

    const times = { hasOldDeadline, openedAt: now(), storedAt: now() };
    const wait = { name, kind, scope, unsent, ...times, ...Promise.withResolvers<boolean>() };
    // So that a value which is not JSON throws here, and not among the others.
    if (toJson(unsent) !== "{}") this.#unsent.add(wait);
    this.#open.add(wait);
    this.#callsBegun++;
    this.#wakeDriver();
    return await wait.promise.finally(() => this.#close(wait));
  }

  /** It is undefined while the wait is open. */
  #endOf(name: string, kind: Kind): { order: number; isInTime: boolean } | undefined {
    const details = this.#run.details.get(name);
    const order = details?.order ?? 0;
    if (details?.timedOut) return { order, isInTime: false };
    // Jobs that began under release 0.2.0 have their deadlines, and what came of them, among their steps.
    const ended = this.#run.steps.get(`${name}:ended`);
    if (ended) return { order: ended.rank[0] + ended.rank[1] * ORDER_GAP, isInTime: ended.inTime };
    if (kind === "sleep" && !details && (this.#secondsToSavedDeadline(name) ?? 1) <= 0)
      return { order, isInTime: false };

    if (kind !== "child") return this.#run.steps.has(name) ? { order, isInTime: true } : undefined;
    const settledOrder = this.children.get(name)?.settledOrder;
    return typeof settledOrder === "number" ? { order: settledOrder, isInTime: true } : undefined;
  }

  #secondsToSavedDeadline(name: string): number | undefined {
    const deadline = this.#run.steps.get(`${name}:deadline`);
    return deadline && deadline - Date.now() / 1000;
  }

  #close(wait: OpenWait): void {
    this.#open.delete(wait);
    this.#unsent.delete(wait);
    this.#changed.raise();
  }

  #wakeDriver(): void {
    this.#changed.raise();
    if (this.#isDriven) return;
    this.#isDriven = true;
    // The run waits for its steps to end, so none may be left waiting for its turn.
    this.#run.signal.addEventListener("abort", () => {
      for (const turn of this.#turns) turn.resolve();
    });
    this.#drive();
  }

  async #drive(): Promise<void> {
    const lingering = new Lingering(this.#run, this.#childIds);
    while (!this.#run.isOver) {
      do {
        this.#changed.lower();
        await nextIteration();
      } while (this.#changed.isRaised);

      if (this.#unsent.size > 0 && this.#run.isHandlerGoing) await this.#send();
      else if (this.#turns.at(-1)?.isReady && this.#holds === 0) this.#turns.pop()?.resolve();
      else if (this.#busy > 0 || this.#open.size === 0 || !this.#run.isHandlerGoing) await this.#changed.raised();
      else {
        await sleep(GRACE_MS);
        if (this.#changed.isRaised) continue;
        if (lingering.isWorthwhile([...this.#open], this.#endedWaits)) await this.#linger(lingering);
        else this.#suspend();
      }
    }
  }

  async #linger(lingering: Lingering): Promise<void> {
    const waits = [...this.#open];
    const ending = await lingering.look(waits);
    // The handler may have made another call meanwhile.
    if (!ending || this.#busy > 0 || this.#changed.isRaised) return;
    const { wait, outcome } = ending;
    lingering.noteGiven(wait, waits);
    if (outcome) this.children.set(wait.name, outcome);
    this.#endedWaits++;
    wait.resolve(outcome !== undefined);
  }

  #suspend(): void {
    const { backend, job, hasGoneOn } = this.#run;
    const groups = new Map<unknown, string[]>();
    for (const { name, kind, scope } of this.#open) {
      const key = kind === "child" ? scope.branches.at(-1) : name;
      if (!groups.has(key)) groups.set(key, []);
      groups.get(key)?.push(name);
    }
    const children = this.#started.size;
    const newChildren = children - Object.keys(job.children ?? {}).length;
    const standing = { groups: [...groups.values()], children, newChildren, endedWaits: this.#endedWaits, hasGoneOn };
    this.#run.suspend(backend.wakeConditions(job, standing));
  }

  /** In one report, so that children start side by side. If it is refused, all of its waits throw. */
  async #send(): Promise<void> {
    let waits = [...this.#unsent];
    this.#unsent.clear();
    try {
      const { setbacks } = this.#run;
      if (setbacks.unhandled.size > 0) await setbacks.goOn(() => this.#run.isHandlerGoing);
      waits = waits.filter((wait) => this.#open.has(wait));
      if (!this.#run.isHandlerGoing) return;
      for (const { name, unsent } of waits) if (unsent.child) this.#started.add(name);
      const { children } = await this.#run.report(reportOf(waits));
      for (const [name, jobId] of Object.entries(children ?? {})) this.#childIds.set(name, jobId);
      for (const wait of waits) wait.storedAt = now();
    } catch (refusal) {
      for (const wait of waits) wait.reject(refusal);
    }
  }
}

function reportOf(waits: OpenWait[]): Fields {
  const timed = waits.filter(({ unsent }) => unsent.timeoutSeconds !== undefined);
  return {
    children: waits.flatMap(({ unsent }) => unsent.child ?? []),
    callbacks: waits.flatMap(({ unsent }) => unsent.callback ?? []),
    stepDetails: Object.fromEntries(timed.map(({ name, unsent }) => [name, { timeoutSeconds: unsent.timeoutSeconds }])),
  };
}

/** Before those with the same order, so that it comes after them. */
function placeAmong(turns: Turn[], order: number): number {
  let [low, high] = [0, turns.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((turns[middle] as Turn).order > order) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function requireSeconds(seconds: number): number {
  if (!Number.isFinite(seconds)) throw new PermanentError(`A time is a number of seconds, and this is '${seconds}'.`);
  return seconds;
}
