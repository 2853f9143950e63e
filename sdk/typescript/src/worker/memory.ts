// What a worker keeps of a job from one run to the next. It only saves work: any of it may be forgotten.
import { fromJson, toJson } from "../serialization.js";
import type { Pace } from "./pacing.js";

const MOST_BYTES = 32 << 20;
/** About what JavaScript needs to list a job or an answer. */
const ENTRY_BYTES = 400;

interface JobMemory {
  /** As text, since a handler may change the value that it is given. */
  answers: Map<string, string>;
  pace: Pace;
  size: number;
}

export class Memory {
  /** The job that was used longest ago is the first. */
  readonly #jobs = new Map<string, JobMemory>();
  #size = 0;

  paceOf(jobId: string): Pace {
    return this.#of(jobId).pace;
  }

  /** Gives the JSON that `fetch` gives, and asks only once for an answer that can no longer change. */
  async answer<T>(jobId: string, route: string, fetch: () => Promise<T>, isFinal: (answer: T) => boolean): Promise<T> {
    const kept = this.#of(jobId).answers.get(route);
    if (kept) return fromJson(kept);
    const answer = await fetch();
    if (isFinal(answer)) this.#keep(jobId, route, toJson(answer));
    return answer;
  }

  forget(jobId: string): void {
    this.#size -= this.#jobs.get(jobId)?.size ?? 0;
    this.#jobs.delete(jobId);
  }

  #keep(jobId: string, route: string, text: string): void {
    const memory = this.#of(jobId);
    // One wide character gives every character of a string two bytes.
    const size = text.length * (Buffer.byteLength(text) > text.length ? 2 : 1) + ENTRY_BYTES;
    // A replay reads from the top, so a job that dropped its oldest answers would never find one.
    if (memory.size + size > MOST_BYTES || memory.answers.has(route)) return;
    memory.answers.set(route, text);
    memory.size += size;
    this.#grow(size);
  }

  #of(jobId: string): JobMemory {
    const known = this.#jobs.get(jobId);
    const memory = known ?? { answers: new Map(), pace: { seconds: 0 }, size: ENTRY_BYTES };
    this.#jobs.delete(jobId);
    this.#jobs.set(jobId, memory);
    if (!known) this.#grow(ENTRY_BYTES);
    return memory;
  }

  #grow(size: number): void {
    this.#size += size;
    for (const jobId of this.#jobs.keys()) {
      if (this.#size <= MOST_BYTES) return;
      this.forget(jobId);
    }
  }
}
